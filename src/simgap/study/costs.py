"""A dry run: what a study would do, and its time and disk."""

from math import prod
from typing import Any

from simgap.core.results import Plan, PlannedRun
from simgap.pipeline.steps import Runner
from simgap.study.config import Study
from simgap.study.datasets.refs import DatasetRef
from simgap.study.halving import expected_share
from simgap.study.steps.model import Job
from simgap.study.timings import Timings

BYTES_A_PIXEL = 11.5  # radiance and labels in a shard, and the dataset's PNG files


def plan_of(
    study: Study, datasets: list[DatasetRef], jobs: list[Job], runner: Runner, measure: bool
) -> Plan:
    timings = Timings(runner, measure)
    traced = [(dataset, dataset.tracing[1]) for dataset in datasets if dataset.tracing]
    # Datasets that are snapshots of one render cost the time of the one with the most samples.
    longest = {
        dataset.shards[0].key: dataset for dataset, _ in sorted(traced, key=lambda t: t[1].samples)
    }
    rendering_seconds = sum(
        _tracing_seconds(dataset, runner, timings) for dataset in longest.values()
    )
    pixels = sum(
        _frames_to_trace(dataset, runner) * prod(tracing.size) for dataset, tracing in traced
    )
    share = expected_share(study.halving)
    shared_work = set[Any]()
    runs = [_run(job, share, shared_work, timings) for job in jobs]
    starts = [job.pretrained.train_until(1.0) for job in jobs if job.pretrained]
    for fold in (fold for job in jobs for fold in job.other_folds):
        fold.train_until(1.0)
    first = [job.train_until(study.halving.rungs[0] if study.halving else 1.0) for job in jobs]
    later = [
        make(side)
        for job in jobs
        if not study.halving
        for make in (job.predict_step, job.score_step)
        for side in job.tests
    ]
    steps = [
        step for dataset in datasets for step in (*dataset.shards, dataset.develop_step) if step
    ]
    steps = list({step.key: step for step in steps + starts + first + later}.values())
    for run, step in zip(runs, first, strict=True):
        if not study.halving and runner.is_done(step):
            run.seconds = run.bytes = 0
    return Plan(
        name=study.name,
        runs=runs,
        seconds=rendering_seconds + sum(run.seconds for run in runs),
        bytes=pixels * BYTES_A_PIXEL + sum(run.bytes for run in runs),
        rendering_seconds=rendering_seconds,
        scaled=timings.scaled,
        share_of_steps=share,
        to_do=[step.label for step in steps if not runner.is_done(step)],
    )


def _frames_to_trace(dataset: DatasetRef, runner: Runner) -> float:
    waiting = sum(not runner.is_done(shard) for shard in dataset.shards)
    return (
        sum(data.images for data in dataset.splits.values()) * waiting / max(1, len(dataset.shards))
    )


def _tracing_seconds(dataset: DatasetRef, runner: Runner, timings: Timings) -> float:
    frames = _frames_to_trace(dataset, runner)
    return frames * timings.tracing(*dataset.tracing) if frames and dataset.tracing else 0


def _run(job: Job, share: float, shared_work: set[Any], timings: Timings) -> PlannedRun:
    settings = job.settings
    if settings.trainer:  # nothing tells what a command costs
        return PlannedRun(
            name=job.name, settings=settings.model_dump(), steps=0, seconds=0, bytes=0
        )
    trained = list(job.train.values())
    cost = timings.model(settings, trained[0].size)
    steps = settings.steps_for(sum(data.images for data in trained)) * len(job.folds)
    tested = sum(data.images for data in job.tests.values())
    repeated = 0
    if job.pretrained:  # the runs that start from one model share its training
        first = job.pretrained.settings
        trained += job.pretrained.train.values()
        start = (trained[-1].key, first.model_dump_json())
        steps += first.steps or 0
        repeated = (first.steps or 0) if start in shared_work else 0
        shared_work.add(start)
    seconds = share * (steps - repeated) * settings.batch * cost["train"]
    size_on_disk = 2 * cost["weight_bytes"]
    if settings.spec.frozen:  # an image is embedded once, by the first run that needs it
        sets = {
            (d.key, d.split): d.images * (settings.views if d in trained else 1)
            for d in (*trained, job.unlabelled, job.val, *job.tests.values())
            if d
        }
        embedded = sum(count for key, count in sets.items() if key not in shared_work)
        shared_work.update(sets)
        seconds = seconds + embedded * cost["embed"]
        size_on_disk = size_on_disk + embedded * cost["feature_bytes"]
    else:
        seconds += (
            tested + share * settings.reports() * (job.val.images if job.val else 0)
        ) * cost["predict"]
    if share < 1:  # a rung keeps its checkpoint
        size_on_disk += 6 * cost["weight_bytes"]
    return PlannedRun(
        name=job.name,
        settings=settings.model_dump(),
        steps=steps,
        seconds=seconds,
        bytes=size_on_disk,
    )
