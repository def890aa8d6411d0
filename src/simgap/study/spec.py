"""A study as it is written in YAML."""

import math
import re
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.files import check_version, read_yaml
from simgap.core.labels import Task
from simgap.core.settings import Settings, Size, nested, overlay
from simgap.data.loading import anchored
from simgap.measure.resampling import DRAWS
from simgap.render.settings import Engine
from simgap.render.source import load_source
from simgap.train.settings import TrainSettings
from simgap.worlds.catalogue import PRESETS, anchored_world, read_world

FORMAT_VERSION = 1
BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "builtin").glob("*.yaml"))}
MAX_RUNS = 10_000
REAL_RUN = "real"
Share = Annotated[float, Field(gt=0, le=1)]


class Frames(Settings):
    train: int = Field(160, ge=1, le=1_000_000)
    val: int = Field(0, ge=0, le=1_000_000)
    test: int = Field(40, ge=1, le=1_000_000)


class Halving(Settings):
    """At each rung, a share of the training, only the best share `keep` of the runs go on."""

    rungs: list[Share] = [0.1, 0.3]
    keep: list[Share] = [0.25, 0.5]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.rungs) != len(self.keep) or self.rungs != sorted({*self.rungs} - {1}):
            raise ValueError("give rising rungs below 1, and a share to keep for each")
        return self


class RunSpec(Settings):
    """One model: how its training set is rendered, and what differs in its training."""

    engine: Engine = "pathtrace"
    spp: int | None = Field(None, ge=1, le=65536)
    bounces: int = Field(3, ge=0, le=256)
    denoise: bool = False
    world: dict[str, Any] = {}  # changes to the study's world or its sensor
    train: dict[str, Any] = {}


class Study(Settings):
    format_version: Literal[1] = 1
    name: str
    world: dict[str, Any]  # a world file's contents
    sim: str | None = None  # a dataset to use instead of rendering the world
    stand_in: dict[str, Any] | None = None  # the world that takes the place of absent real data
    real: str | None = None
    classes: str | dict[str, Any] | None = None
    names: str | list[str] | None = None
    clips: str = "auto"
    train_on_real: bool = True  # adds the run "real" where real training labels exist
    validate_on: Literal["sim", "real"] | None = None  # what chooses checkpoints and runs
    frames: Frames = Frames()
    size: Size = (480, 360)
    seed: int = Field(0, ge=0)
    train: dict[str, Any] = {}
    sweep: dict[str, list[Any] | None] = {}  # values of training settings, crossed with the runs
    halving: Halving | None = None
    converged: float = 30  # runs under this sim score stay out of the analysis
    draws: int = Field(DRAWS, ge=0, le=100_000)
    runs: dict[str, RunSpec | None] = {}  # null leaves one out

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (
            not 0
            < len(self.runs or [1])
            * math.prod(len(v) for v in self.sweep.values() if v is not None)
            <= MAX_RUNS
        ):
            raise ValueError(f"a sweep must make from 1 to {MAX_RUNS:,} runs")
        names = [name for name, _ in self.expanded()]
        for name in (self.name, *names):
            if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
                raise ValueError(f"'{name}' cannot name a folder; use letters, digits, '-' and '_'")
        if len({name.casefold() for name in (REAL_RUN, *names)}) <= len(names) or not names:
            raise ValueError(f"it needs runs with names of their own, none of them '{REAL_RUN}'")
        if self.halving and not self.validate_on:
            raise ValueError("halving ranks runs by validation; set validate_on to sim or real")
        if (
            self.validate_on
            and not self.frames.val
            and not (self.real if self.validate_on == "real" else self.sim)
        ):
            raise ValueError("it validates, but renders no frames for that; set frames.val")
        if self.sim and not self.real:
            raise ValueError("a dataset of your own has no stand-in; pass --real too")
        return self

    def expanded(self) -> list[tuple[str, RunSpec]]:
        """Each run under each combination of the sweep."""
        runs = {name: run for name, run in (self.runs or {"sim": RunSpec()}).items() if run}
        sweep = {key: values for key, values in self.sweep.items() if values is not None}
        found = []
        for (name, run), values in product(runs.items(), product(*sweep.values())):
            changes = dict(zip(sweep, values, strict=True))
            parts = [_label(key, value) for key, value in changes.items() if len(sweep[key]) > 1]
            label = "_".join([name] * (len(runs) > 1 or not parts) + parts)
            found.append((label, run.model_copy(update={"train": {**run.train, **changes}})))
        return found

    def training(self, run: RunSpec | None = None) -> TrainSettings:
        values = {"seed": self.seed, **self.train, **(run.train if run else {})}
        return TrainSettings.parse(values, "train")

    def task(self) -> Task:
        tasks = {self.training(run).spec.task for _, run in self.expanded()}
        if len(tasks) > 1:
            raise SimgapError(
                f"{self.name}: mixes detectors and segmenters; give each a study of its own"
            )
        return tasks.pop()

    def stand_in_world(self) -> dict[str, Any]:
        """By default the shifted preset, with the world's own assets and camera."""
        own = load_source(self.world).settings
        kept: dict[str, Any] = {key: own[key] for key in ("assets", "calibration") if key in own}
        return self.stand_in or {"world": f"{own['world']}-shifted", **kept}

    def written(self) -> dict[str, Any]:
        """Every setting written out, so that the study reruns alike when defaults change."""
        runs = {name: (run, self.training(run).model_dump()) for name, run in self.expanded()}
        first = next(iter(runs.values()))[1]
        shared = {k: v for k, v in first.items() if all(own[k] == v for _, own in runs.values())}
        return {
            **self.model_dump(mode="json"),
            "world": load_source(self.world).written(),
            "stand_in": load_source(self.stand_in_world()).written(),
            "train": {k: v for k, v in shared.items() if (k, v) != ("seed", self.seed)},
            "sweep": {},
            "runs": {
                name: {
                    **run.model_dump(),
                    "train": {k: v for k, v in own.items() if k not in shared},
                }
                for name, (run, own) in runs.items()
            },
        }


def _label(key: str, value: Any) -> str:
    prefix = {"model": "", "optimiser": "", "learning_rate": "lr"}.get(key, key)
    return re.sub(r"[^\w.+-]+", "-", f"{prefix}{value}")


def load_study(study: str | Path, changes: dict[str, Any], scale: str | None = None) -> Study:
    """From a built-in's name or a file, then one of its `scales`, then `changes` by dotted key.
    A file's paths are taken from its folder and made absolute, so the study runs from anywhere."""
    path = BUILT_IN.get(str(study), Path(study))
    if not path.suffix and not path.is_file():
        raise unknown_name("study", str(study), BUILT_IN)
    values = {
        "name": re.sub(r"[^\w.+-]+", "-", path.stem).strip(".+-"),
        "world": "street",
        **read_yaml(path),
    }
    check_version(path, {"format_version": values.get("format_version", 1)}, FORMAT_VERSION)
    scales = values.pop("scales", None) or {}
    if not isinstance(scales, dict) or not all(
        isinstance(entry, dict) for entry in scales.values()
    ):
        raise SimgapError(
            f"{study}: scales: give each scale's name with the settings that it changes"
        )
    scales, scale = {"small": {}, **scales}, scale or "small"
    if scale not in scales:
        raise SimgapError(f"{study}: {unknown_name('scale', scale, scales)}")
    values = _resolved(values, path.parent)
    for layer, folder in ((scales[scale], path.parent), (nested(changes), Path())):
        # A world given by name or file replaces the earlier one, while its sections merge.
        values = {k: v for k, v in values.items() if not isinstance(layer.get(k), str)}
        values = overlay(values, _resolved(layer, folder))
    return Study.parse(values, study)


def _resolved(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    values = dict(values)
    for name in ("world", "stand_in"):
        if isinstance(world := values.get(name), str):
            is_file = world not in PRESETS and bool(Path(world).suffix)
            values[name] = (
                {"world": "street", **read_world(folder / world)} if is_file else {"world": world}
            )
        elif isinstance(world, dict):
            values[name] = anchored_world(world, folder)
    for name in ("sim", "real", "classes", "names"):
        if isinstance(values.get(name), str):
            values[name] = anchored(values[name], folder)
    if isinstance(train := values.get("train"), dict) and isinstance(train.get("weights"), str):
        values["train"] = {**train, "weights": anchored(train["weights"], folder)}
    return values
