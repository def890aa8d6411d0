"""Which statistics differ between two sets of frames, beyond doubt."""

from statistics import NormalDist

import numpy as np

from simgap.core.results import Shift
from simgap.diagnose.profiles import Profile
from simgap.measure.label_statistics import SHARE
from simgap.measure.resampling import mean_and_error

FALSE_ALARMS = 0.02  # the chance that any statistic is named for two like sets
# A difference smaller than this is not worth a finding, however sure it is.
LEAST = {
    "brightness": 0.15,
    "contrast": 0.15,
    "saturation": 0.2,
    "warmth": 0.06,
    "tint": 0.04,
    "sharpness": 0.04,
    "noise": 0.25,
    "blockiness": 0.2,
    "visibility": 0.05,
    "object size": 0.15,
    "object x": 0.06,
    "object y": 0.05,
    "objects a frame": 0.5,
    "box scale": 0.08,
    "overhang": 0.05,
    "box overlap": 0.02,
    SHARE: 0.04,
}


def sure_at(questions: int) -> float:
    """The standard errors beyond which none of that many differences is likely to be luck."""
    return NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(1, questions))


def shifts_between(sim: Profile, real: Profile) -> list[Shift]:
    names = [
        name
        for name, values in real.statistics.items()
        if np.isfinite(values).any() and np.isfinite(sim.statistics.get(name, np.nan)).any()
    ]
    return [_shift(name, sim, real, sure_at(len(names))) for name in names]


def _error_of_difference(*sides: tuple[float, np.ndarray]) -> float:
    """From each side's standard error and values. A small set may lack the rare frames that give
    a statistic its spread, so it is taken to scatter at least as the larger one does."""
    (few, small_error), (many, large_error) = sorted(
        (int(np.isfinite(values).sum()), error) for error, values in sides
    )
    return float(np.hypot(large_error, max(small_error, large_error * (many / few) ** 0.5)))


def _shift(name: str, sim: Profile, real: Profile, sure: float) -> Shift:
    ours = sim.statistics[name]
    theirs = real.statistics[name]
    before, sim_error = mean_and_error(ours, sim.clips)
    after, real_error = mean_and_error(theirs, real.clips)
    difference = after - before
    error = _error_of_difference((sim_error, ours), (real_error, theirs))
    if sim.names == real.names:  # they may be the same scenes; if not, pairing does no harm
        paired, paired_error = mean_and_error(theirs - ours, real.clips)
        difference, error = (paired, paired_error) if np.isfinite(paired) else (difference, error)
    least = LEAST[SHARE if name.startswith(SHARE) else name]
    spread = max(least, float(np.sqrt((np.nanvar(ours) + np.nanvar(theirs)) / 2)))
    is_sure = abs(difference) > max(least, sure * error)
    return Shift(
        name=name,
        sim=before,
        real=after,
        interval=(difference - 1.96 * error, difference + 1.96 * error) if error < np.inf else None,
        strength=difference / spread if is_sure else 0,
    )
