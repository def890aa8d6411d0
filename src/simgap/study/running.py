"""The command `run`: from a study to its steps, its results and its report."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from filelock import FileLock

from simgap.core.cache import digest
from simgap.core.errors import SimgapError, some
from simgap.core.files import new_file, new_folder, read_yaml, require_unused, yaml_text
from simgap.core.progress import say
from simgap.core.results import Plan, Results
from simgap.report.pages import REPORT, write_results
from simgap.study.arms import Planner
from simgap.study.caching import open_runner
from simgap.study.costs import plan_of
from simgap.study.halving import train_arms
from simgap.study.inputs import Inputs
from simgap.study.model_steps import Arm
from simgap.study.paths import PathLike, free_folder
from simgap.study.pictures import best_and_worst, same_scenes
from simgap.study.scoring import ScoreSettings
from simgap.study.sealing import SEAL
from simgap.study.set_steps import filtering, profiling
from simgap.study.sides import Side
from simgap.study.spec import Study, load_study
from simgap.study.steps import Runner
from simgap.study.summary import summarise
from simgap.train.card import BACKBONE, CHECKPOINT

MAX_ENGINES_SHOWN = 6


def run(
    study: str | Path,
    real: PathLike | Sequence[PathLike] | None = None,
    out: PathLike | None = None,
    *,
    sim: PathLike | None = None,
    unlabelled: PathLike | None = None,
    set: dict[str, Any] | None = None,
    scale: str | None = None,
    cache: PathLike | None = None,
    dry_run: bool = False,
    measure: bool = False,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Results | Plan:
    """Run a built-in study or a study file. Finished steps are reused from `cache`.

    `sim` is a dataset to train on instead of renders, and `set` changes settings by dotted key.
    Steps go to a Dask `scheduler` or any `executor`. A dry run returns the runs with their time
    and disk, and trains nothing; with `measure`, it times every part itself. If a step fails, the
    others are finished and reported first.
    """
    if measure and not dry_run:
        raise SimgapError("--measure refines a dry run's estimate; pass --dry-run too")
    reals = [real] if isinstance(real, str | os.PathLike) else real or []
    given = {
        "real": [*map(str, reals)],
        "sim": sim and str(sim),
        "unlabelled": unlabelled and str(unlabelled),
    }
    spec = load_study(study, {**(set or {}), **{k: v for k, v in given.items() if v}}, scale)
    written = spec.written()
    folder = _output_folder(spec, written, out)
    with open_runner(cache, scheduler, executor) as runner:
        inputs = Inputs(spec, runner, dry_run)
        planner = Planner(spec, inputs, runner)
        if not (arms := planner.arms()):
            raise SimgapError(
                f"{spec.name}: no run can be made, for want of {some(planner.left_out)}"
            )
        if dry_run:
            return plan_of(spec, inputs.sides, arms, runner, measure)
        _render(inputs.sides, arms, runner)
        train_arms(arms, spec.halving, runner)
        if not (arms := _scored(spec, arms, runner)):
            raise runner.failure()
        say(f"{len(runner.ran)} steps ran, and {len(runner.reused)} came from the cache")
        results = summarise(spec, inputs, arms, planner.left_out)
        results.failures = runner.failures
        with FileLock(runner.cache / "steps" / f"out-{digest(str(folder.resolve()))}.lock"):
            _output_folder(spec, written, folder)  # another study may have taken it meanwhile
            _publish(folder, results, written, arms)
    if results.failures:
        raise SimgapError(
            f"{runner.failure()}; the runs that did not need it are in {folder / REPORT}"
        )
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


def _render(sides: list[Side], arms: list[Arm], runner: Runner) -> None:
    developing = [side.developing for side in sides if side.developing]
    shards = [
        s
        for side in sides
        if side.developing and not runner.is_done(side.developing)
        for s in side.shards
    ]
    if not all(map(runner.is_done, shards)):  # weights that cannot be had should not wait for this
        from simgap.train.model import backbone_weights

        for settings in {(a.settings.model, a.settings.weights): a.settings for a in arms}.values():
            backbone_weights(settings)
    runner.attempt(shards)
    runner.attempt(developing)


def _scored(spec: Study, arms: list[Arm], runner: Runner) -> list[Arm]:
    """Predict and score; return the runs for which every step succeeded."""
    describe = [profiling, *[filtering] * (spec.question == "fidelity")]
    last = [
        [arm.scoring(side) for side in arm.tests]
        + [make(arm, side) for make in describe for side in ("sim", "real")]
        for arm in arms
    ]
    runner.attempt([arm.predicting(side) for arm in arms for side in arm.tests])
    runner.attempt([step for steps in last for step in steps])
    return [
        arm
        for arm, steps in zip(arms, last, strict=True)
        if arm.is_trained() and all(map(runner.is_done, steps))
    ]


def _publish(folder: Path, results: Results, written: dict[str, Any], arms: list[Arm]) -> None:
    shown = next(arm for arm in arms if arm.name == results.headline().name)
    if (folder / "results.json").exists():
        say(f"refreshing {folder}, which holds this same study")
    # It comes first, so that a rerun knows the folder for its own however little else is there.
    new_file(folder / "study.yaml", yaml_text(written).encode())
    for litter in folder.glob(".*.partial"):
        shutil.rmtree(litter, ignore_errors=True)
    with new_folder(folder, refresh=True) as scratch:
        _copy_models(arms, scratch / "models")
        rendered = {arm.tests["sim"].key: arm for arm in reversed(arms) if not arm.is_control}
        shown_sets = [arm for arm in arms if rendered.get(arm.tests["sim"].key) is arm]
        engines = {arm.name: arm.tests["sim"].load() for arm in shown_sets[:MAX_ENGINES_SHOWN]}
        results.pictures = same_scenes(scratch, engines) if len(engines) > 1 else []
        quality = shown.tally("real").quality()
        results.pictures += best_and_worst(
            scratch, shown.paired("real"), quality, ScoreSettings().confidence
        )
        write_results(scratch, results)


def _copy_models(arms: list[Arm], folder: Path) -> None:
    """Models on one frozen backbone share its file, where the file system has hard links."""
    backbones: dict[str | None, Path] = {}
    for arm in arms:
        skipped = shutil.ignore_patterns(CHECKPOINT, SEAL, BACKBONE)
        copy = Path(shutil.copytree(arm.folder, folder / arm.name, ignore=skipped)) / BACKBONE
        if (arm.folder / BACKBONE).exists():
            try:
                copy.hardlink_to(backbones.setdefault(arm.settings.weights, copy))
            except OSError:  # it is the first, too
                shutil.copyfile(arm.folder / BACKBONE, copy)
