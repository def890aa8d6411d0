"""Scores with their intervals, from tallies that are kept frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from simgap.core.labels import Classes
from simgap.core.results import Difference, Metric, Score
from simgap.measure.draws import (
    debiased,
    interval_round,
    never_vary,
    scattered,
    with_missed_classes,
    with_steps,
    with_unseen,
)
from simgap.measure.resampling import DRAWS, ENOUGH_CLIPS, Units, choose_units, widening

MAX_CLIPS_LISTED = 24
STEPS = {"mAP": 1.0, "mask mAP": 1.0}  # AP is a mean over 101 recalls, each worth up to a point
RARE = 20  # a class in fewer frames may hold surprises that a bootstrap cannot know of


class Tally(Protocol):
    """What a metric keeps of each frame, so that any weighting of the frames can be scored."""

    @property
    def metric(self) -> Metric: ...

    def quality(self) -> np.ndarray:
        """(N,) how well each frame went, from 0 to 100; NaN if it has nothing to score."""

    def weighted(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """For weights (N, D): class scores (D, K), NaN for an absent class, and other figures."""

    def bias(self, unit_of_frame: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        """By how much the class scores (K,), and some other figures, are likely to exceed those
        of a very large set of such frames."""

    def holders(self) -> tuple[np.ndarray, np.ndarray]:
        """The frame (M,) and the class (M,) of each thing that is truly there."""

    def by_class(self) -> dict[str, np.ndarray]:
        """Further figures (K,) of each class, which have no interval."""

    def details(self) -> dict[str, Any]:
        """Figures that have no interval."""

    def notes(self) -> list[str]:
        """What a reader of the score should know."""


@dataclass(frozen=True)
class Estimate:
    score: Score
    draws: np.ndarray  # (D,) of the score on a very large set; empty for one unit
    class_draws: dict[str, np.ndarray]
    class_biases: dict[str, float] = field(default_factory=dict)
    units: int = 0  # that were resampled
    class_units: dict[str, int] = field(default_factory=dict)  # those that truly hold each class


def class_mean(per_class: np.ndarray) -> np.ndarray:
    """The mean of each row, over the classes that are present."""
    with np.errstate(invalid="ignore"):
        return np.nansum(per_class, axis=-1) / np.isfinite(per_class).sum(axis=-1)


def overall(tally: Tally) -> float:
    """The score of the whole set, with no interval; 0 if there is nothing to score."""
    once = np.ones((len(tally.quality()), 1), np.uint8)
    return float(np.nan_to_num(class_mean(tally.weighted(once)[0])[0]))


def estimate(
    tallies: Sequence[Tally],
    classes: Classes,
    clips: Sequence[str | None],
    draws: int = DRAWS,
    stream: str = "real",
) -> list[Estimate]:
    """Estimates for several models on the same frames. They share resamples, and so are paired."""
    units = choose_units(clips, [tally.quality() for tally in tallies])
    resampled = units.weights(draws if units.count > 1 else 0, stream)
    listed = sorted({clip for clip in clips if clip}) if units.few_clips else []
    listed = listed if len(listed) <= MAX_CLIPS_LISTED else []
    whole_and_clips = [np.ones(len(clips)), *(np.array(clips, object) == clip for clip in listed)]
    weights = np.hstack([np.array(whole_and_clips, np.uint8).T, resampled])
    return [_estimate(tally, classes, units, listed, weights, stream) for tally in tallies]


def _estimate(
    tally: Tally, classes: Classes, units: Units, clips: list[str], weights: np.ndarray, stream: str
) -> Estimate:
    """Column 0 of `weights` is the whole set, then come `clips`, then the resamples."""
    per_class, figures = tally.weighted(weights)
    means = class_mean(per_class)
    biases, figure_biases = tally.bias(units.of_frame)
    present = {name: k for k, name in enumerate(classes) if np.isfinite(per_class[0, k])}
    bias = float(class_mean(biases[list(present.values())]))
    frames_with, units_with = _support(tally, units, len(classes))

    def drawn(values: np.ndarray, bias: float, is_percentage: bool = True) -> np.ndarray:
        draws = scattered(values[0], values[1 + len(clips) :], units.widening())
        if is_percentage and never_vary(draws):
            draws = with_unseen(draws, len(weights), stream)
        return debiased(draws, bias, stream)

    def drawn_for_class(name: str, k: int) -> np.ndarray:
        # Few units give Student's factor no bound, and the unseen unit stands in for it there.
        factor = max(units.widening(), widening(max(units_with[k], ENOUGH_CLIPS)))
        draws = scattered(per_class[0, k], per_class[1 + len(clips) :, k], factor)
        seen = units_with[k] if units_with[k] < ENOUGH_CLIPS else frames_with[k]
        if seen < RARE or never_vary(draws):
            draws = with_unseen(draws, seen, stream, name)
        return debiased(draws, biases[k], stream)

    draws = with_unseen(drawn(means, bias), len(tally.holders()[0]), stream, "objects")
    draws = with_steps(draws, STEPS.get(tally.metric, 0) / max(len(present), 1) ** 0.5, stream)
    draws = with_missed_classes(draws, per_class[0] - biases, units_with, stream)
    class_draws = {name: drawn_for_class(name, k) for name, k in present.items()}
    class_limits = {
        name: interval_round(per_class[0, k], class_draws[name], 0, 100)
        for name, k in present.items()
    }
    figure_limits = {}
    for name, values in figures.items():
        is_percentage = not name.endswith("per_image")
        own = drawn(values, figure_biases.get(name, 0), is_percentage)
        figure_limits[name] = interval_round(values[0], own, 0, 100 if is_percentage else np.inf)
    score = Score(
        metric=tally.metric,
        score=means[0],
        corrected=means[0] - bias,
        interval=interval_round(means[0], draws, 0, 100),
        per_class={name: per_class[0, k] for name, k in present.items()},
        per_class_intervals={name: limits for name, limits in class_limits.items() if limits},
        intervals={name: limits for name, limits in figure_limits.items() if limits},
        per_clip={
            clip: mean for clip, mean in zip(clips, means[1:], strict=False) if np.isfinite(mean)
        },
        absent=[name for name in classes if name not in present],
        images=len(weights),
        resampling=units.description,
        **{
            name: float(values[0]) if np.isfinite(values[0]) else None
            for name, values in figures.items()
        },
        **{
            key: {name: float(values[k]) for name, k in present.items()}
            for key, values in tally.by_class().items()
        },
        **tally.details(),
    )
    return Estimate(
        score,
        draws,
        class_draws,
        {name: float(biases[k]) for name, k in present.items()},
        units.count,
        {name: int(units_with[k]) for name, k in present.items()},
    )


def _support(tally: Tally, units: Units, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """How many frames hold each class, and how many units."""
    frames, labels = tally.holders()
    in_frames, in_units = (
        np.bincount(np.unique(owners * classes + labels) % classes, minlength=classes)
        for owners in (frames.astype(np.int64), units.of_frame[frames])
    )
    return in_frames, in_units


def paired_difference(names: tuple[str, str], first: Estimate, second: Estimate) -> Difference:
    """For two estimates from one call of `estimate`."""
    return difference_of(names, first.score.score - second.score.score, first.draws - second.draws)


def difference_of(names: tuple[str, str], difference: float, draws: np.ndarray) -> Difference:
    limits = interval_round(difference, draws, -100, 100)
    lower, upper = limits or (0, 0)
    return Difference(
        first=names[0],
        second=names[1],
        difference=difference,
        interval=limits,
        verdict="better" if lower > 0 else "worse" if upper < 0 else "cannot tell",
    )
