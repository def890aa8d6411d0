"""A dry run: what a study would do, and its time and disk, from short measurements."""

import os
import platform
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from simgap.core.files import read_json, write_json
from simgap.core.results import Plan, PlannedRun
from simgap.render.backend import render_device
from simgap.render.pipeline import trace_frames
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.study.halving import expected_share
from simgap.study.model_steps import Arm
from simgap.study.sides import Side
from simgap.study.spec import Study
from simgap.study.steps import Runner, Stage, Step

MEASURE = Stage("timing", 1)
BYTES_A_PIXEL = 11.5  # radiance and labels in a shard, and the dataset's PNG files
WARM_FRAMES, TIMED_FRAMES = 2, 3
_COSTLY = {"model", "crop", "image_size", "width", "regions", "max_patches", "random_crop"}


def plan_of(study: Study, sides: list[Side], arms: list[Arm], runner: Runner) -> Plan:
    rendering = [_rendering(side, runner) for side in sides]
    share, shared_work = expected_share(study.halving), set[Any]()
    runs = [_run(arm, share, shared_work, runner) for arm in arms]
    starts = [arm.pretrained.train_until(1.0) for arm in arms if arm.pretrained]
    for fold in (fold for arm in arms for fold in arm.other_folds):
        fold.train_until(1.0)
    first = [arm.train_until(study.halving.rungs[0] if study.halving else 1.0) for arm in arms]
    later = [
        make(side)
        for arm in arms
        if not study.halving
        for make in (arm.predicting, arm.scoring)
        for side in arm.tests
    ]
    steps = [step for side in sides for step in (*side.shards, side.developing) if step]
    steps = list({step.key: step for step in steps + starts + first + later}.values())
    for run, step in zip(runs, first, strict=True):
        if not study.halving and runner.is_done(step):
            run.seconds = run.bytes = 0
    return Plan(
        name=study.name,
        runs=runs,
        seconds=sum(seconds for seconds, _ in rendering) + sum(run.seconds for run in runs),
        bytes=sum(size for _, size in rendering) + sum(run.bytes for run in runs),
        rendering_seconds=sum(seconds for seconds, _ in rendering),
        share_of_steps=share,
        to_do=[step.label for step in steps if not runner.is_done(step)],
    )


def _measured(label: str, identity: Any, measure: Callable[[], Any], runner: Runner) -> Any:
    """A measurement is a step, so it is made once for each machine."""
    step = Step(
        MEASURE,
        f"timing {label}",
        (identity, platform.node(), os.cpu_count()),
        partial(_store, measure),
    )
    runner.complete([step])
    return read_json(runner.folder(step) / "measured.json")


def _store(measure: Callable[[], Any], folder: Path) -> None:
    write_json(folder / "measured.json", measure())


def _seconds_a_frame(source: Source, settings: TraceSettings) -> float:
    frames = trace_frames(source.world, settings, range(WARM_FRAMES + TIMED_FRAMES))
    ends = [time.perf_counter() for _ in frames]
    return (ends[-1] - ends[WARM_FRAMES - 1]) / TIMED_FRAMES


def _rendering(side: Side, runner: Runner) -> tuple[float, float]:
    waiting = sum(not runner.is_done(shard) for shard in side.shards)
    if not waiting or not side.tracing:
        return 0, 0
    source, settings = side.tracing
    identity = (source.settings, settings.model_dump(exclude={"seed"}), render_device())
    each = _measured("the renderer", identity, partial(_seconds_a_frame, source, settings), runner)
    frames = sum(data.images for data in side.splits.values()) * waiting / len(side.shards)
    return frames * each, frames * settings.size[0] * settings.size[1] * BYTES_A_PIXEL


def _run(arm: Arm, share: float, shared_work: set[Any], runner: Runner) -> PlannedRun:
    from simgap.models.device import precision
    from simgap.train.timing import measure_model

    settings, trained = arm.settings, list(arm.train.values())
    size = trained[0].size
    identity = (settings.model_dump(include=_COSTLY), size, precision())
    cost = _measured(settings.model, identity, partial(measure_model, settings, size), runner)
    steps, tested = (
        settings.steps_for(sum(data.images for data in trained)) * len(arm.folds),
        sum(data.images for data in arm.tests.values()),
    )
    seconds, size_on_disk = share * steps * settings.batch * cost["train"], 2 * cost["weight_bytes"]
    if settings.spec.frozen:  # an image is embedded once, by the first run that needs it
        sets = {
            (d.key, d.split): d.images * (settings.views if d in trained else 1)
            for d in (*trained, arm.unlabelled, arm.val, *arm.tests.values())
            if d
        }
        embedded = sum(count for key, count in sets.items() if key not in shared_work)
        shared_work.update(sets)
        seconds, size_on_disk = (
            seconds + embedded * cost["embed"],
            size_on_disk + embedded * cost["feature_bytes"],
        )
    else:
        seconds += (
            tested + share * settings.reports() * (arm.val.images if arm.val else 0)
        ) * cost["predict"]
    size_on_disk += 6 * cost["weight_bytes"] * (share < 1)  # a rung keeps its checkpoint
    return PlannedRun(
        name=arm.name,
        settings=settings.model_dump(),
        steps=steps,
        seconds=seconds,
        bytes=size_on_disk,
    )
