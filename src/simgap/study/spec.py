"""A study as it is written in YAML."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from simgap.core.errors import unknown_name
from simgap.core.files import check_version, read_yaml
from simgap.core.settings import Settings, Size, nested, overlay
from simgap.data.loading import anchored
from simgap.measure.resampling import DRAWS
from simgap.render.settings import Engine
from simgap.train.settings import TrainSettings
from simgap.worlds.catalogue import PRESETS

FORMAT_VERSION = 1
BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "builtin").glob("*.yaml"))}
MAX_RUNS = 10_000
REAL_RUN = "real"


class Frames(Settings):
    train: int = Field(160, ge=1, le=1_000_000)
    test: int = Field(40, ge=1, le=1_000_000)


class RunSpec(Settings):
    """One model: how its training set is rendered, and what differs in its training."""

    engine: Engine = "pathtrace"
    spp: int | None = Field(None, ge=1, le=65536)
    bounces: int = Field(3, ge=0, le=256)
    world: dict[str, Any] = {}  # changes to the study's world or its sensor
    train: dict[str, Any] = {}


class Study(Settings):
    format_version: Literal[1] = 1
    name: str
    world: dict[str, Any]  # a world file's contents
    stand_in: dict[str, Any] = {"world": "street-shifted"}  # takes the place of absent real data
    real: str | None = None
    classes: str | dict[str, Any] | None = None
    names: str | list[str] | None = None
    clips: str = "auto"
    train_on_real: bool = True  # adds the run "real" where real training labels exist
    frames: Frames = Frames()
    size: Size = (480, 360)
    seed: int = Field(0, ge=0)
    train: dict[str, Any] = {}
    draws: int = Field(DRAWS, ge=0, le=100_000)
    runs: dict[str, RunSpec | None] = Field(max_length=MAX_RUNS)  # null leaves one out

    @model_validator(mode="after")
    def _check_runs(self) -> Self:
        if not self.rendered_runs:
            raise ValueError("it has no runs; add one under 'runs'")
        for name in (self.name, *self.runs):
            if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
                raise ValueError(f"'{name}' cannot name a folder; use letters, digits, '-' and '_'")
        folded = [name.casefold() for name in (REAL_RUN, *self.runs)]
        if len(set(folded)) < len(folded):
            raise ValueError(f"two runs share a name, or one is called '{REAL_RUN}'; rename it")
        return self

    @property
    def rendered_runs(self) -> dict[str, RunSpec]:
        return {name: run for name, run in self.runs.items() if run}

    def training(self, run: RunSpec | None = None) -> TrainSettings:
        return TrainSettings.parse(
            {"seed": self.seed, **self.train, **(run.train if run else {})}, "train"
        )


def load_study(study: str | Path, changes: dict[str, Any]) -> Study:
    """From a built-in's name or a file, with `changes` by dotted key. The paths in a file are
    taken from its folder, and made absolute so that the resolved study runs from anywhere."""
    path = BUILT_IN.get(str(study), Path(study))
    if not path.suffix and not path.is_file():
        raise unknown_name("study", str(study), BUILT_IN)
    values = {
        "name": re.sub(r"[^\w.+-]+", "-", path.stem).strip(".+-"),
        "world": "street",
        **read_yaml(path),
    }
    check_version(path, {"format_version": values.get("format_version", 1)}, FORMAT_VERSION)
    merged = overlay(_resolved(values, path.parent), _resolved(nested(changes), Path()))
    return Study.parse(merged, study)


def _resolved(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    values = dict(values)
    for name in ("world", "stand_in"):
        if isinstance(world := values.get(name), str):
            is_file = world not in PRESETS and bool(Path(world).suffix)
            values[name] = read_yaml(folder / world) if is_file else {"world": world}
    for name in ("real", "classes", "names"):
        if isinstance(values.get(name), str):
            values[name] = anchored(values[name], folder)
    if isinstance(train := values.get("train"), dict) and isinstance(train.get("weights"), str):
        values["train"] = {**train, "weights": anchored(train["weights"], folder)}
    return values
