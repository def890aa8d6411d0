"""The gap between one model's scores on simulated and on real images (Rüter et al., 2024)."""

import numpy as np

from simgap.core.results import Finding, Gap
from simgap.measure.estimates import Estimate, interval

MAX_FINDINGS = 3


def relative_gap(sim: float, real: float) -> float | None:
    return 100 * (sim - real) / sim if sim else None


def measure_gap(sim: Estimate, real: Estimate) -> Gap:
    """The two estimates must come from separate streams of resamples."""
    drops = _less(sim.draws, real.draws)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = 100 * drops / np.maximum(sim.draws[: len(drops)], 0)
    return Gap(
        sim=sim.score,
        real=real.score,
        gap_abs=sim.score.score - real.score.score,
        gap_interval=interval(drops, -100, 100),
        gap_rel=relative_gap(sim.score.score, real.score.score),
        gap_rel_interval=interval(shares, high=100),
        findings=_uneven_classes(sim, real) + _class_findings(sim, real),
    )


def _less(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Empty if either side has no draws."""
    count = min(len(first), len(second))
    return first[:count] - second[:count]


def _uneven_classes(sim: Estimate, real: Estimate) -> list[Finding]:
    one_sided = sorted(sim.score.per_class.keys() ^ real.score.per_class.keys())
    shared = [name for name in sim.score.per_class if name in real.score.per_class]
    if not one_sided or not shared:
        return []
    gap = np.mean([sim.score.per_class[name] - real.score.per_class[name] for name in shared])
    text = (
        f"Only one side scores {', '.join(one_sided)}, so the two means are over different "
        f"classes. Over the {len(shared)} that both have, the gap is {gap:.1f} points."
    )
    return [Finding(cause="classes differ", text=text)]


def _class_findings(sim: Estimate, real: Estimate) -> list[Finding]:
    """The classes that lose most, among those whose loss is beyond doubt."""
    losses = []
    for name in sim.class_draws.keys() & real.class_draws.keys():
        limits = interval(_less(sim.class_draws[name], real.class_draws[name]), -100, 100)
        if limits and limits[0] > 0:
            losses.append((sim.score.per_class[name] - real.score.per_class[name], name, limits))
    return [
        Finding(
            cause="class",
            text=f"{name} falls from {sim.score.per_class[name]:.1f} to "
            f"{real.score.per_class[name]:.1f}, a loss of {loss:.1f} points "
            f"({low:.1f} to {high:.1f}).",
        )
        for loss, name, (low, high) in sorted(losses, reverse=True)[:MAX_FINDINGS]
    ]
