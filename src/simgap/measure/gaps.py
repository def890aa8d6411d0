"""The gap between one model's scores on simulated and on real images (Rüter et al., 2024)."""

from collections.abc import Sequence

import numpy as np

from simgap.core.results import Gap
from simgap.measure.draws import debiased, interval_round, less
from simgap.measure.estimates import Estimate


def relative_gap(sim: float, real: float) -> float | None:
    return 100 * (sim - real) / sim if sim else None


def measure_gap(sim: Estimate, real: Estimate) -> Gap:
    """The two estimates must come from separate streams of resamples."""
    gap = sim.score.score - real.score.score
    relative = relative_gap(sim.score.score, real.score.score)
    # A small set lacks rare classes, which are often the hard ones.
    shared = [name for name in sim.score.per_class if name in real.score.per_class]
    corrected = _corrected(sim, shared) - _corrected(real, shared)
    unevenness = _corrected(sim) - _corrected(real) - corrected
    drops = debiased(less(sim.draws, real.draws), unevenness, "classes")
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = 100 * drops / np.maximum(sim.draws[: len(drops)], 0)
    return Gap(
        sim=sim.score,
        real=real.score,
        gap_abs=gap,
        gap_corrected=corrected,
        gap_interval=interval_round(gap, drops, -100, 100),
        gap_rel=relative,
        gap_rel_interval=None if relative is None else interval_round(relative, shares, high=100),
    )


def _corrected(side: Estimate, classes: Sequence[str] = ()) -> float:
    """The mean of these classes' corrected scores; of all, if there are none."""
    scores = side.score.per_class
    return float(np.mean([scores[name] - side.class_biases[name] for name in classes or scores]))
