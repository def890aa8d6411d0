"""Scores with their intervals, from tallies that are kept frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from simgap.core.labels import Classes
from simgap.core.results import Difference, Interval, Score
from simgap.measure.resampling import DRAWS, Units, choose_units

MAX_CLIPS_LISTED = 24


class Tally(Protocol):
    """What a metric keeps of each frame, so that any weighting of the frames can be scored."""

    @property
    def metric(self) -> Literal["mIoU", "mAP"]: ...

    def quality(self) -> np.ndarray:
        """(N,) how well each frame went, from 0 to 100; NaN if it has nothing to score."""

    def weighted(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """For weights (N, D): class scores (D, K), NaN for an absent class, and other figures."""

    def by_class(self) -> dict[str, np.ndarray]:
        """Further figures (K,) of each class, which have no interval."""

    def details(self) -> dict[str, Any]:
        """Figures that have no interval."""

    def notes(self) -> list[str]:
        """What a reader of the score should know."""


@dataclass(frozen=True)
class Estimate:
    score: Score
    draws: np.ndarray  # (D,) of the score, widened for the number of units; empty for one unit
    class_draws: dict[str, np.ndarray]


def class_mean(per_class: np.ndarray) -> np.ndarray:
    """The mean of each row, over the classes that are present."""
    with np.errstate(invalid="ignore"):
        return np.nansum(per_class, axis=-1) / np.isfinite(per_class).sum(axis=-1)


def overall(tally: Tally) -> float:
    """The score of the whole set, with no interval; 0 if there is nothing to score."""
    once = np.ones((len(tally.quality()), 1), np.uint8)
    return float(np.nan_to_num(class_mean(tally.weighted(once)[0])[0]))


def interval(draws: np.ndarray, low: float = -np.inf, high: float = np.inf) -> Interval | None:
    finite = draws[np.isfinite(draws)]
    if not len(finite):
        return None
    lower, upper = np.quantile(finite, (0.025, 0.975)).clip(low, high).tolist()
    return lower, upper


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
    return [_estimate(tally, classes, units, listed, weights) for tally in tallies]


def _estimate(
    tally: Tally, classes: Classes, units: Units, clips: list[str], weights: np.ndarray
) -> Estimate:
    """Column 0 of `weights` is the whole set, then come `clips`, then the resamples."""

    def widened(values: np.ndarray) -> np.ndarray:
        return values[0] + (values[1 + len(clips) :] - values[0]) * units.widening()

    def intervals(named: dict[str, np.ndarray]) -> dict[str, Interval]:
        limits = {
            n: interval(v, 0, np.inf if n.endswith("per_image") else 100) for n, v in named.items()
        }
        return {name: limit for name, limit in limits.items() if limit}

    per_class, figures = tally.weighted(weights)
    means = class_mean(per_class)
    present = {
        name: per_class[:, k] for k, name in enumerate(classes) if np.isfinite(per_class[0, k])
    }
    class_draws = {name: widened(values) for name, values in present.items()}
    score = Score(
        metric=tally.metric,
        score=means[0],
        interval=interval(widened(means), 0, 100),
        per_class={name: values[0] for name, values in present.items()},
        per_class_intervals=intervals(class_draws),
        intervals=intervals({name: widened(values) for name, values in figures.items()}),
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
            key: {n: v for n, v in zip(classes, values.tolist(), strict=True) if n in present}
            for key, values in tally.by_class().items()
        },
        **tally.details(),
    )
    return Estimate(score, widened(means), class_draws)


def paired_difference(names: tuple[str, str], first: Estimate, second: Estimate) -> Difference:
    """For two estimates from one call of `estimate`."""
    return difference_of(names, first.score.score - second.score.score, first.draws - second.draws)


def difference_of(names: tuple[str, str], difference: float, draws: np.ndarray) -> Difference:
    limits = interval(draws, -100, 100)
    lower, upper = limits or (0, 0)
    return Difference(
        first=names[0],
        second=names[1],
        difference=difference,
        interval=limits,
        verdict="better" if lower > 0 else "worse" if upper < 0 else "cannot tell",
    )


def less(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The difference of two sides' draws; empty if either has none."""
    count = min(len(first), len(second))
    return first[:count] - second[:count]
