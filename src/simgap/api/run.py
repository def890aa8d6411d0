"""The command `run`."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError, some
from simgap.core.files import PathLike
from simgap.core.results import Plan, Results
from simgap.pipeline.cache import open_runner
from simgap.study.config import load_study
from simgap.study.running import run_study


def run(
    study: str | Path,
    real: PathLike | Sequence[PathLike] | None = None,
    out: PathLike | None = None,
    *,
    sim: PathLike | None = None,
    unlabelled: PathLike | None = None,
    meshes: PathLike | None = None,
    task: str | None = None,
    boxes: str | None = None,
    set: dict[str, Any] | None = None,
    scale: str | None = None,
    cache: PathLike | None = None,
    allow_commands: bool = False,
    dry_run: bool = False,
    measure: bool = False,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Results | Plan:
    """Run a study. If a step fails, the others are finished and reported first.

    Args:
        study: A built-in study's name, or a study file.
        real: One or more datasets of real photos to score on.
        out: The study's folder; by default, `runs/NAME`.
        sim: A dataset to train on instead of renders.
        unlabelled: Real images or videos to learn from, with no labels.
        meshes: A folder of the user's own meshes, for the world.
        task: A task's name; by default, that of the study's model.
        boxes: `visible` or `amodal`, for the datasets that have both.
        set: Changes to the study, by dotted key.
        scale: One of the study's `scales`.
        cache: The folder of finished steps; by default, the user's cache.
        allow_commands: Run the trainers that the study names as commands.
        dry_run: Return the runs with their time and disk, and train nothing.
        measure: In a dry run, time every part on this machine.
        scheduler: The address of a Dask scheduler, whose workers share the folders.
        executor: Any `concurrent.futures.Executor`, instead of a scheduler.
    """
    if measure and not dry_run:
        raise SimgapError("--measure refines a dry run's estimate; pass --dry-run too")
    reals = [real] if isinstance(real, str | os.PathLike) else real or []
    given = {
        "real": [*map(str, reals)],
        "sim": sim and str(sim),
        "unlabelled": unlabelled and str(unlabelled),
        "world.assets.meshes": meshes and str(meshes),
        "task": task,
        "boxes": boxes,
    }
    spec = load_study(study, {**(set or {}), **{k: v for k, v in given.items() if v}}, scale)
    commands = {
        trainer.shown for _, run in spec.expanded() if (trainer := spec.training(run).trainer)
    }
    if commands and not (allow_commands or dry_run):
        raise SimgapError(
            f"{study}: would run {some(sorted(commands), 10)}; if you trust that, pass "
            "--allow-commands"
        )
    with open_runner(cache, scheduler, executor) as runner:
        return run_study(spec, runner, out, dry_run, measure)
