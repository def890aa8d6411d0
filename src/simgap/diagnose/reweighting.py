"""What a difference in content costs: weigh the sim frames to hold what the real ones do."""

from collections.abc import Sequence

import numpy as np

from simgap.core.results import Shift
from simgap.diagnose.sides import Points, Side, fall

MIN_FRAMES = 12  # that the weighted frames are worth
MIN_SHARE = 0.15  # the same, as a share of all
TOLERANCE = 0.02  # standard deviations


def reweighted(sim: Side, shifts: Sequence[Shift]) -> dict[str, Points]:
    """The cost of each of `shifts`, given those before it. One is left out if too few sim frames
    are like the real ones."""
    costs = {}
    columns: list[np.ndarray] = []
    before = _of_all_frames(sim, np.ones(len(sim.profile.indices)))
    for shift in shifts:
        values = sim.profile.statistics[shift.name]
        column = np.nan_to_num(values - shift.real) / (np.nanstd(values) + 1e-9)
        if (weights := balancing(np.column_stack([*columns, column]))) is not None:
            after = _of_all_frames(sim, weights)
            clips = sim.clips(range(len(sim.truth)))
            costs[shift.name] = fall(sim.tally, sim.tally, clips, (before, after))
            columns.append(column)
            before = after
    return costs


def _of_all_frames(side: Side, weights: np.ndarray) -> np.ndarray:
    spread = np.zeros(len(side.truth))
    spread[side.profile.indices] = weights
    return spread


def balancing(offsets: np.ndarray) -> np.ndarray | None:
    """The most even weights (N,) under which each column of `offsets` (N, D) has a mean of zero:
    entropy balancing. None if they would rest on few frames."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp, softmax

    def dual(tilt: np.ndarray) -> tuple[float, np.ndarray]:
        return logsumexp(offsets @ tilt), softmax(offsets @ tilt) @ offsets

    count, columns = offsets.shape
    tilt = minimize(dual, np.zeros(columns), jac=True, bounds=[(-5, 5)] * columns).x
    weights = softmax(offsets @ tilt)
    is_balanced = np.abs(weights @ offsets).max() < TOLERANCE
    is_broad = 1 / np.square(weights).sum() >= max(MIN_FRAMES, MIN_SHARE * count)
    return weights if is_balanced and is_broad else None


def share_outside(sim: np.ndarray, real: np.ndarray) -> float:
    """Of the real frames, those beyond the range of the sim ones."""
    known = real[np.isfinite(real)]
    return float(np.mean((known < np.nanmin(sim)) | (known > np.nanmax(sim))))
