"""The command `run`: from a study to its steps, its results and its report."""

import shutil
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from simgap.core.cache import default_cache
from simgap.core.errors import SimgapError
from simgap.core.files import new_folder, read_yaml, require_unused, write_yaml
from simgap.core.progress import say
from simgap.core.results import Plan, Results
from simgap.report.pages import write_results
from simgap.study.costs import plan_of
from simgap.study.halving import train_arms
from simgap.study.inputs import Inputs, Side
from simgap.study.model_steps import Arm
from simgap.study.paths import PathLike, free_folder
from simgap.study.pictures import best_and_worst, same_scenes
from simgap.study.scoring import ScoreSettings
from simgap.study.spec import REAL_RUN, Study, load_study
from simgap.study.steps import Runner
from simgap.study.summary import summarise
from simgap.train.card import CHECKPOINT
from simgap.train.settings import TrainSettings

MAX_ENGINES_SHOWN = 6


def run(
    study: str | Path,
    real: PathLike | None = None,
    out: PathLike | None = None,
    *,
    sim: PathLike | None = None,
    set: dict[str, Any] | None = None,
    scale: str | None = None,
    cache: PathLike | None = None,
    dry_run: bool = False,
    executor: Executor | None = None,
) -> Results | Plan:
    """Run a built-in study or a study file. Finished steps are reused from `cache`.

    `sim` is a dataset to train on instead of renders, and `set` changes settings by dotted key.
    A dry run returns the runs with their time and disk, and trains nothing.
    """
    datasets = {key: str(path) for key, path in (("real", real), ("sim", sim)) if path}
    spec = load_study(study, {**(set or {}), **datasets}, scale)
    written = spec.written()
    folder = _output_folder(spec, written, out)
    runner = Runner(Path(cache or default_cache()), executor)
    inputs = Inputs(spec, runner)
    arms = _arms(spec, inputs, runner)
    if dry_run:
        return plan_of(spec, inputs.sides, arms, runner)
    _render(inputs.sides, arms, runner)
    train_arms([arm for arm in arms if arm.name != REAL_RUN], spec.halving, runner)
    train_arms([arm for arm in arms if arm.name == REAL_RUN], None, runner)
    runner.complete([arm.predicting(side) for arm in arms for side in arm.tests])
    runner.complete([arm.scoring(side) for arm in arms for side in arm.tests])
    say(f"{len(runner.ran)} steps ran, and {len(runner.reused - runner.ran)} came from the cache")
    results = summarise(spec, arms)
    _publish(folder, results, written, arms)
    results.folder = str(folder)
    return results


def _output_folder(spec: Study, written: dict[str, Any], out: PathLike | None) -> Path:
    def holds_this_study(folder: Path) -> bool:
        return (folder / "study.yaml").is_file() and read_yaml(folder / "study.yaml") == written

    folder = Path(out) if out else free_folder(spec.name, holds_this_study)
    if (folder / "study.yaml").is_file() and not holds_this_study(folder):
        raise SimgapError(
            f"{folder}: holds a study with other settings; choose another --out or remove it"
        )
    if not holds_this_study(folder):
        require_unused(folder)
    return folder


def _arms(spec: Study, inputs: Inputs, runner: Runner) -> list[Arm]:
    def arm(name: str, settings: TrainSettings, sim: Side, trains_on: Side) -> Arm:
        val = (
            (sim if spec.validate_on == "sim" else inputs.real).splits["val"]
            if spec.validate_on
            else None
        )
        tests = {"sim": sim.splits["test"], "real": inputs.real.splits["test"]}
        return Arm(runner, name, settings, trains_on.splits["train"], val, tests)

    runs = [
        (name, spec.training(entry), inputs.sim(name, entry)) for name, entry in spec.expanded()
    ]
    arms = [arm(name, settings, sim, sim) for name, settings, sim in runs]
    if "train" in inputs.real.splits:  # the control trains as the last run does
        arms.append(arm(REAL_RUN, *runs[-1][1:], inputs.real))
    return arms


def _render(sides: list[Side], arms: list[Arm], runner: Runner) -> None:
    shards = [shard for side in sides for shard in side.shards]
    if not all(map(runner.is_done, shards)):  # weights that cannot be had should not wait for this
        from simgap.train.model import backbone_weights

        for settings in {
            (arm.settings.model, arm.settings.weights): arm.settings for arm in arms
        }.values():
            backbone_weights(settings)
    runner.complete(shards)
    runner.complete([step for side in sides for step in side.developing])


def _publish(folder: Path, results: Results, written: dict[str, Any], arms: list[Arm]) -> None:
    shown = next(arm for arm in arms if arm.name == results.headline().name)
    again = (folder / "study.yaml").exists()
    if again:
        say(f"refreshing {folder}, which holds this same study")
    with new_folder(folder, refresh=again) as scratch:
        write_yaml(scratch / "study.yaml", written)
        for arm in arms:
            shutil.copytree(
                arm.folder, scratch / "models" / arm.name, ignore=shutil.ignore_patterns(CHECKPOINT)
            )
        rendered = {arm.tests["sim"].key: arm for arm in arms if arm.name != REAL_RUN}
        engines = {
            arm.name: arm.tests["sim"].load() for arm in list(rendered.values())[:MAX_ENGINES_SHOWN]
        }
        results.pictures = same_scenes(scratch, engines) if len(engines) > 1 else []
        quality = shown.tally("real").quality()
        results.pictures += best_and_worst(
            scratch, shown.paired("real"), quality, ScoreSettings().confidence
        )
        write_results(scratch, results)
