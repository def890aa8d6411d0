"""The gap between one model's scores on simulated and on real images (Rüter et al., 2024)."""

import numpy as np

from simgap.core.results import Gap
from simgap.measure.estimates import Estimate, interval, less


def relative_gap(sim: float, real: float) -> float | None:
    return 100 * (sim - real) / sim if sim else None


def measure_gap(sim: Estimate, real: Estimate) -> Gap:
    """The two estimates must come from separate streams of resamples."""
    drops = less(sim.draws, real.draws)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = 100 * drops / np.maximum(sim.draws[: len(drops)], 0)
    return Gap(
        sim=sim.score,
        real=real.score,
        gap_abs=sim.score.score - real.score.score,
        gap_interval=interval(drops, -100, 100),
        gap_rel=relative_gap(sim.score.score, real.score.score),
        gap_rel_interval=interval(shares, high=100),
    )
