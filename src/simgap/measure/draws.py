"""From a figure's resamples to draws of the value that it would have on a very large set."""

import numpy as np

from simgap.core.results import Interval
from simgap.core.seeds import generator


def interval(draws: np.ndarray, low: float = -np.inf, high: float = np.inf) -> Interval | None:
    finite = draws[np.isfinite(draws)]
    if not len(finite):
        return None
    lower, upper = np.quantile(finite, (0.025, 0.975)).clip(low, high).tolist()
    return lower, upper


def interval_round(
    value: float, draws: np.ndarray, low: float = -np.inf, high: float = np.inf
) -> Interval | None:
    """Stretched to hold the measured `value`, from which a correction may have moved the draws."""
    limits = interval(draws, low, high)
    return limits and (min(limits[0], float(value)), max(limits[1], float(value)))


def less(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The difference of two sides' draws; empty if either has none."""
    count = min(len(first), len(second))
    return first[:count] - second[:count]


def scattered(value: float, resamples: np.ndarray, widening: float) -> np.ndarray:
    """Draws round `value` that scatter as the resamples do, times `widening`."""
    finite = resamples[np.isfinite(resamples)]
    return value + (resamples - finite.mean()) * widening if len(finite) else resamples


def debiased(draws: np.ndarray, bias: float, stream: str) -> np.ndarray:
    """An estimate of a bias is rough, so each draw loses from none of it to twice as much."""
    return draws - bias * generator("bias", stream).uniform(0, 2, len(draws))


def with_unseen(draws: np.ndarray, units: int, *stream: str) -> np.ndarray:
    """Of a percentage, as if the sample lacked a kind of unit that scores 0 or 100.

    A bootstrap knows only what was seen. Where all of n units score alike, this gives the rule
    of three: up to about 3 / n of others may not.
    """
    rng = generator("unseen", *stream)
    extremes = rng.choice((0, 100), len(draws))
    return draws + rng.beta(1, max(units, 1), len(draws)) * (extremes - draws)


def with_steps(draws: np.ndarray, step: float, stream: str) -> np.ndarray:
    """Of a figure that moves in steps, at which a sample may stand on the wrong side of one."""
    return draws + step * generator("steps", stream).uniform(-0.5, 0.5, len(draws))


def with_missed_classes(
    draws: np.ndarray, scores: np.ndarray, class_units: np.ndarray, stream: str
) -> np.ndarray:
    """Of a mean over classes, as if the set had also caught those that it missed by chance.

    Chao's estimate counts them from the classes seen in one unit or two. They may all be hard or
    all easy, so each draw gives them the score (K,) of one class that was seen, not NaN.
    """
    if not len(seen := scores[np.isfinite(scores)]):
        return draws
    once, twice = ((class_units == count).sum() for count in (1, 2))
    missed = min(len(scores) - len(seen), once * (once - 1) / (2 * twice + 2))
    others = generator("missed", stream).choice(seen, len(draws))
    return draws + missed / (len(seen) + missed) * (others - seen.mean())


def never_vary(draws: np.ndarray) -> bool:
    finite = draws[np.isfinite(draws)]
    return bool(len(finite)) and bool(np.ptp(finite) < 1e-9)
