"""A study as it is written in YAML."""

import math
import re
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.files import check_version, read_yaml
from simgap.core.settings import Settings, Size, flattened, nested, overlay
from simgap.data.loading import anchored
from simgap.measure.resampling import DRAWS
from simgap.models.catalogue import counterpart
from simgap.render.settings import EngineSettings
from simgap.render.source import load_source
from simgap.study.tune.settings import TuneSettings
from simgap.tasks import Task, task_named
from simgap.train.settings import TrainSettings
from simgap.worlds.catalogue import PRESETS, anchored_world, read_world

FORMAT_VERSION = 1
BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "builtin").glob("*.yaml"))}
MAX_RUNS = 10_000
REAL_RUN = "real"
_KEPT_IN_STAND_IN = ("assets", "finishes", "calibration")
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


def _is_budget(value: int | str) -> int | str:
    if not re.fullmatch(r"[1-9]\d*|(100|(?!0+(\.0*)?%)\d{1,2}(\.\d+)?)%", str(value)):
        raise ValueError("give a number of frames, or a share such as 10%")
    return value if str(value).endswith("%") else int(value)


Budget = Annotated[int | str, AfterValidator(_is_budget)]


class RunSpec(EngineSettings):
    """One model: how its training set is rendered, and what differs in its training."""

    world: dict[str, Any] = {}  # changes to the study's world or its sensor
    tuned: Literal["sensor", "world"] | None = None  # what is fitted to the unlabelled images
    mix: list[str] | dict[str, PositiveFloat] = Field(["sim"], min_length=1)  # a list goes by size
    real_frames: Budget | None = None  # how many of the real training labels it may use
    choose: Literal["random", "select"] = "random"  # those frames
    pretrain: float = Field(0, ge=0, lt=1)  # the share of its steps that come first, on sim alone
    self_training: bool = False
    train: dict[str, Any] = {}

    def changed(self, changes: dict[str, Any]) -> RunSpec:
        """A key is the run's own, or one of the world's if it has a dot, or one of training."""
        dotted = {}
        for key, value in changes.items():
            is_own = key.partition(".")[0] in RunSpec.model_fields
            is_world = "." in key and not key.startswith("trainer.")
            dotted[key if is_own else f"world.{key}" if is_world else f"train.{key}"] = value
        values = self.model_dump(exclude={"mix"} & changes.keys())
        return RunSpec.parse(overlay(values, nested(dotted)), "sweep")


class Study(Settings):
    format_version: Literal[1] = 1
    name: str
    world: dict[str, Any]  # a world file's contents
    sim: str | None = None  # a dataset to use instead of rendering the world
    stand_in: dict[str, Any] | None = None  # the world that takes the place of absent real data
    real: list[str] = []  # every run is scored on each; they are named real, real2 and so on
    unlabelled: str | None = None  # real images to learn from; by default, those of real's train
    datasets: dict[str, str | dict[str, Any]] = {}  # more to train on, by name: a path or a world
    classes: str | dict[str, Any] | None = None
    names: str | list[str] | None = None
    clips: str = "auto"
    boxes: Literal["visible", "amodal"] = "visible"  # of the datasets that have both
    test_on: Literal["split", "all"] = "split"  # "all" pools real splits that nothing else uses
    half: Literal[1, 2] | None = None  # of the real test set, to score; the other may be trained on
    preview: bool = False  # draw the first frames before the long work
    predictions: bool = False  # keep the best model's predictions for the real images, drawn too
    train_on_real: bool = True  # adds the run "real" where real training labels exist
    validate_on: Literal["sim", "real"] | None = None  # what chooses checkpoints and runs
    frames: Frames = Frames()
    size: Size = (480, 360)
    seed: int = Field(0, ge=0)
    train: dict[str, Any] = {}
    models: dict[
        str, dict[str, Any] | None
    ] = {}  # named changes to training, crossed with the runs
    sweep: dict[str, list[Any] | None] = {}  # values of settings, crossed with the runs
    budgets: list[Budget] = []  # values of real_frames, for the runs that use real labels
    folds: Annotated[int, Field(ge=2, le=100)] | Literal["auto"] | None = None  # of the real set
    question: Literal["fidelity", "labels", "ladder"] | None = None  # adds that analysis
    tuning: TuneSettings = TuneSettings()
    halving: Halving | None = None
    converged: float = 30  # runs under this sim score stay out of the analysis
    draws: int = Field(DRAWS, ge=0, le=100_000)
    runs: dict[str, RunSpec | None] = {}  # null leaves one out

    @field_validator("real", mode="before")
    @classmethod
    def _listed(cls, real: Any) -> Any:
        return [real] if isinstance(real, str) else real or []

    @field_validator("sweep", mode="before")
    @classmethod
    def _by_dotted_key(cls, sweep: Any) -> Any:
        return flattened(sweep) if isinstance(sweep, dict) else sweep

    @model_validator(mode="after")
    def _check(self) -> Self:
        crossed = [self.runs, self.models, self.budgets, *self.sweep.values()]
        if [] in self.sweep.values() or math.prod(len(v or [1]) for v in crossed) > MAX_RUNS:
            raise ValueError(f"a sweep must make from 1 to {MAX_RUNS:,} runs")
        names = [name for name, _ in self.expanded()]
        for name in (self.name, *names):
            if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
                raise ValueError(f"'{name}' cannot name a folder; use letters, digits, '-' and '_'")
        if len({name.casefold() for name in (REAL_RUN, *names)}) <= len(names) or not names:
            raise ValueError(f"it needs runs with names of their own, none of them '{REAL_RUN}'")
        if self.halving and not self.validate_on:
            raise ValueError("halving ranks runs by validation; set validate_on to sim or real")
        if self.halving and any(
            {**self.train, **r.train}.get("trainer") for _, r in self.expanded()
        ):
            raise ValueError("halving cannot stop a command and go on with it; set halving to null")
        if (
            self.validate_on
            and not self.frames.val
            and not (self.real if self.validate_on == "real" else self.sim)
        ):
            raise ValueError("it validates, but renders no frames for that; set frames.val")
        if self.sim and not self.real:
            raise ValueError("a dataset of your own has no stand-in; pass --real too")
        if self.half and (self.folds or not self.real):
            raise ValueError("half needs a real set, and no folds; pass --real, or leave it out")
        if self.folds and self.validate_on == "real":
            raise ValueError("folds leave no real frames to validate on; set validate_on to sim")
        self._check_sources()
        return self

    def _check_sources(self) -> None:
        if taken := [
            name for name in self.datasets if re.fullmatch(r"sim|real.*|unlabelled", name)
        ]:
            raise ValueError(
                f"datasets: '{taken[0]}' is taken, as is any name that starts with real; rename it"
            )
        for name, run in self.expanded():
            for source in run.mix:
                if source not in self.datasets and not re.fullmatch(r"sim|real([2-9]\d*)?", source):
                    known = ["sim", "real", *self.datasets]
                    raise ValueError(f"{name}: {unknown_name('dataset', source, known)}")
            if {**self.train, **run.train}.get("mix"):
                raise ValueError(f"{name}: has train.mix; write the run's own, as mix: {{sim: 1}}")
            if run.real_frames and "real" not in run.mix:
                raise ValueError(f"{name}: has real_frames, but no real data; add real to its mix")
            if self.sim and (run.tuned or run.world):
                raise ValueError(f"{name}: changes the world, but --sim is used; set it to null")

    def expanded(self) -> list[tuple[str, RunSpec]]:
        """Each run with each model, at each budget, under each combination of the sweep."""
        runs = {name: run for name, run in (self.runs or {"sim": RunSpec()}).items() if run}
        models = {name: train for name, train in self.models.items() if train is not None} or {
            "": {}
        }
        sweep = {key: values for key, values in self.sweep.items() if values is not None}
        found = []
        for (name, run), (model, train) in product(runs.items(), models.items()):
            budgets: list[Any] = self.budgets if "real" in run.mix and not run.real_frames else []
            for budget, *values in product(budgets or [None], *sweep.values()):
                changes = dict(zip(sweep, values, strict=True))
                parts = [name] if len(runs) > 1 or set(sweep) <= {"seed"} else []
                if len(models) > 1:
                    parts.append(model)
                if budget:
                    parts.append(_label("real_frames", budget))
                parts += [_label(key, v) for key, v in changes.items() if len(sweep[key]) > 1]
                label = "_".join(parts) or name
                own = {"train": {**train, **run.train}, "real_frames": budget or run.real_frames}
                found.append((label, run.model_copy(update=own).changed(changes)))
        return found

    def training(self, run: RunSpec | None = None) -> TrainSettings:
        changes = run.train if run else {}
        values = {"seed": self.seed, **overlay(self.train, changes), "boxes": self.boxes}
        return TrainSettings.parse(values, "train")

    def task(self) -> Task:
        tasks = {self.training(run).task for _, run in self.expanded()}
        if len(tasks) > 1:
            raise SimgapError(
                f"{self.name}: mixes the models of several tasks; give each a study of its own"
            )
        return tasks.pop()

    def frame_size(self) -> tuple[int, int]:
        """`size`, or as many pixels in the shape of a calibrated camera's frames."""
        priors = load_source(self.world).priors
        if not (optics := priors and priors.calibration):
            return self.size
        scale = math.sqrt(math.prod(self.size) / (optics.width * optics.height))
        return round(scale * optics.width), round(scale * optics.height)

    def stand_in_world(self) -> dict[str, Any]:
        """By default the shifted preset, with the world's own assets, finishes and camera."""
        own = load_source(self.world).settings
        kept: dict[str, Any] = {key: own[key] for key in _KEPT_IN_STAND_IN if key in own}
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
            "train": {
                k: v for k, v in shared.items() if (k, v) != ("seed", self.seed) and k != "boxes"
            },
            "models": {},
            "sweep": {},
            "budgets": [],
            "runs": {
                name: {
                    **run.model_dump(),
                    "train": {k: v for k, v in own.items() if k not in shared},
                }
                for name, (run, own) in runs.items()
            },
        }


def _label(key: str, value: Any) -> str:
    bare = dict.fromkeys(("model", "optimiser", "engine", "real_frames"), "")
    prefix = {**bare, "learning_rate": "lr"}.get(
        key, re.sub(r"^(world|trainer\.options)\.", "", key)
    )
    return re.sub(r"[^\w.+-]+", "-", f"{prefix}{value}".replace("%", "pc")).rstrip("-")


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
    scales = {"small": {}, **scales}
    scale = scale or "small"
    if scale not in scales:
        raise SimgapError(f"{study}: {unknown_name('scale', scale, scales)}")
    values = _resolved(values, path.parent)
    # A world's name comes before changes to its settings, wherever it stands among them.
    whole = {key: value for key, value in changes.items() if "." not in key}
    dotted = nested({key: value for key, value in changes.items() if "." in key})
    for layer, folder in ((scales[scale], path.parent), (whole, Path()), (dotted, Path())):
        # A world given by name or file replaces the earlier one, while its sections merge.
        values = {k: v for k, v in values.items() if not isinstance(layer.get(k), str)}
        values = overlay(values, _resolved(layer, folder))
    return Study.parse(_for_task(values, values.pop("task", None)), study)


def _for_task(values: dict[str, Any], name: str | None) -> dict[str, Any]:
    """With each model that it names changed for its counterpart in that task."""
    if not name:
        return values
    task = task_named(name)

    def suited(model: Any) -> str:
        if not (other := counterpart(str(model), task.name)):
            raise SimgapError(
                f"{model}: is not for the task {task.name}; set train.model={task.default_model}"
            )
        return other

    values = overlay({"train": {"model": task.default_model}}, values)
    return _with_each(
        values, "model", lambda m: [*map(suited, m)] if type(m) is list else suited(m)
    )


def _with_each(values: Any, key: str, change: Callable[[Any], Any]) -> Any:
    """With `change` applied to what stands under `key`, wherever that is a training setting."""
    if not isinstance(values, dict):
        return values
    return {
        name: change(value)
        if name == key and value
        else _with_each(value, key, change)
        if name not in ("world", "stand_in", "datasets", "classes", "options")
        else value
        for name, value in values.items()
    }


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
    for name in ("sim", "real", "unlabelled", "classes", "names"):
        if isinstance(values.get(name), str):
            values[name] = anchored(values[name], folder)
    if isinstance(values.get("real"), list):
        values["real"] = [anchored(str(data), folder) for data in values["real"]]
    if isinstance(values.get("datasets"), dict):
        values["datasets"] = {
            name: anchored_world(data, folder)
            if isinstance(data, dict)
            else anchored(str(data), folder)
            for name, data in values["datasets"].items()
        }
    if isinstance(train := values.get("train"), dict) and isinstance(train.get("weights"), str):
        values["train"] = {**train, "weights": anchored(train["weights"], folder)}

    def placed(trainer: Any) -> Any:
        if not isinstance(trainer, dict) or not trainer.keys() & {"command", "directory"}:
            return trainer
        return {**trainer, "directory": str((folder / str(trainer.get("directory", ""))).resolve())}

    return _with_each(values, "trainer", placed)
