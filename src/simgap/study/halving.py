"""Successive halving: spend most of a sweep's training on the runs that validate best."""

import math
from collections import defaultdict
from statistics import fmean

from simgap.study.model_steps import Arm
from simgap.study.spec import Halving
from simgap.study.steps import Runner


def train_arms(arms: list[Arm], halving: Halving | None, runner: Runner) -> None:
    """Runs on real labels alone are controls, and always train in full."""
    starts = [fold.pretrained for arm in arms for fold in arm.folds if fold.pretrained]
    runner.attempt([start.train_until(1.0) for start in starts])
    controls, going = ([a for a in arms if a.is_control == kind] for kind in (True, False))
    for rung, keep in zip(halving.rungs, halving.keep, strict=True) if halving else ():
        _train(going, rung, runner)
        going = _best([arm for arm in going if arm.is_trained()], keep)
    _train(going + controls, 1.0, runner)
    refined = (fold for arm in arms if arm.settings.crf and arm.is_trained() for fold in arm.folds)
    runner.attempt([fold.fitting_crf() for fold in refined if fold.card().status == "done"])


def _train(arms: list[Arm], share: float, runner: Runner) -> None:
    folds = (fold for arm in arms for fold in arm.folds)
    unfinished = (fold for fold in folds if not fold.training or fold.card().status == "stopped")
    runner.attempt([fold.train_until(share) for fold in unfinished])


def setting_of(arm: Arm) -> tuple[str, str]:
    """The same for runs that differ only in their seed."""
    return arm.run.model_dump_json(exclude={"train"}), arm.settings.model_dump_json(
        exclude={"seed"}
    )


def _best(arms: list[Arm], keep: float) -> list[Arm]:
    """The seeds of one setting stay or go together, by their mean."""
    groups = defaultdict(list)
    for arm in arms:
        groups[setting_of(arm)].append(arm)

    def merit(seeds: list[Arm]) -> float:
        return fmean(-1 if arm.status() == "diverged" else arm.val_score() or 0 for arm in seeds)

    ranked = sorted(groups.values(), key=merit, reverse=True)
    return [arm for seeds in ranked[: math.ceil(keep * len(ranked))] for arm in seeds]


def expected_share(halving: Halving | None) -> float:
    """About how much of a full sweep's training is done."""
    total, going, reached = 0.0, 1.0, 0.0
    for rung, keep in zip(halving.rungs, halving.keep, strict=True) if halving else ():
        total, going, reached = total + going * (rung - reached), going * keep, rung
    return total + going * (1 - reached)
