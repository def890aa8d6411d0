"""Successive halving: spend most of a sweep's training on the runs that validate best."""

import math
from collections import defaultdict
from statistics import fmean

from simgap.pipeline.steps import Runner
from simgap.study.config import Halving
from simgap.study.steps.model import Job


def train_jobs(jobs: list[Job], halving: Halving | None, runner: Runner) -> None:
    """Runs on real labels alone are controls, and always train in full."""
    starts = [fold.pretrained for job in jobs for fold in job.folds if fold.pretrained]
    runner.attempt([start.train_until(1.0) for start in starts])
    controls, going = ([a for a in jobs if a.is_control == kind] for kind in (True, False))
    for rung, keep in zip(halving.rungs, halving.keep, strict=True) if halving else ():
        _train(going, rung, runner)
        going = _best([job for job in going if job.is_trained()], keep)
    _train(going + controls, 1.0, runner)
    refined = (fold for job in jobs if job.settings.crf and job.is_trained() for fold in job.folds)
    runner.attempt([fold.crf_step() for fold in refined if fold.card().status == "done"])


def _train(jobs: list[Job], share: float, runner: Runner) -> None:
    folds = (fold for job in jobs for fold in job.folds)
    unfinished = (fold for fold in folds if not fold.training or fold.card().status == "stopped")
    runner.attempt([fold.train_until(share) for fold in unfinished])


def setting_of(job: Job) -> tuple[str, str]:
    """The same for runs that differ only in their seed."""
    return job.run.model_dump_json(exclude={"train"}), job.settings.model_dump_json(
        exclude={"seed"}
    )


def _best(jobs: list[Job], keep: float) -> list[Job]:
    """The seeds of one setting stay or go together, by their mean."""
    groups = defaultdict(list)
    for job in jobs:
        groups[setting_of(job)].append(job)

    def merit(seeds: list[Job]) -> float:
        return fmean(-1 if job.status() == "diverged" else job.val_score() or 0 for job in seeds)

    ranked = sorted(groups.values(), key=merit, reverse=True)
    return [job for seeds in ranked[: math.ceil(keep * len(ranked))] for job in seeds]


def expected_share(halving: Halving | None) -> float:
    """About how much of a full sweep's training is done."""
    total = 0.0
    going = 1.0
    reached = 0.0
    for rung, keep in zip(halving.rungs, halving.keep, strict=True) if halving else ():
        total = total + going * (rung - reached)
        going = going * keep
        reached = rung
    return total + going * (1 - reached)
