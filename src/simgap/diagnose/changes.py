"""Changes to pictures that stand for how two sets differ, and the amounts that close that."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from simgap.core.images import with_jpeg
from simgap.core.labels import Sample
from simgap.core.results import Shift
from simgap.diagnose.frames import has_photo, photo_at
from simgap.diagnose.shifts import LEAST
from simgap.measure.appearance import described, grey_levels, without_padding
from simgap.measure.resampling import some_frames

PROBES = 8  # frames a side, on which amounts are fitted
PROBE_SIDE = 256
REVERSIBLE = 0.4  # the log ratio up to which a change of tone or colour has lost nothing
MAX_EVALUATIONS = 8
COLOUR = ("saturation", "warmth", "tint")  # these are one cause
Amounts = dict[str, float]  # by statistic


def _brighter(image: np.ndarray, amount: float) -> np.ndarray:
    return image * np.float32(np.exp(amount))


def _contrasty(image: np.ndarray, amount: float) -> np.ndarray:
    return _scaled_about(image, np.array(cv2.mean(image)[:3], np.float32), amount)


def _saturated(image: np.ndarray, amount: float) -> np.ndarray:
    return _scaled_about(image, grey_levels(image)[..., None], amount)


def _scaled_about(image: np.ndarray, centre: np.ndarray, amount: float) -> np.ndarray:
    return centre + (image - centre) * np.float32(np.exp(amount))


def _cast(channels: tuple[float, ...]) -> Callable[[np.ndarray, float], np.ndarray]:
    return lambda image, amount: cv2.transform(
        image, np.diag(np.exp(np.multiply(channels, amount)))
    )


def _blurred(image: np.ndarray, deviation: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), max(deviation, 0.01))


def _noisy(image: np.ndarray, deviation: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return image.clip(0, 255) + np.float32(deviation) * noise


def jpeg_quality(amount: float) -> int:
    return max(1, round(100 * np.exp(-amount)))


def _compressed(image: np.ndarray, amount: float) -> np.ndarray:
    return with_jpeg(_eight_bits(image), min(99, jpeg_quality(amount))).astype(np.float32)


def _eight_bits(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(image, 0))


class Change(NamedTuple):
    apply: Callable[[np.ndarray, float], np.ndarray]
    unit: float  # an amount of under half of this is not worth a finding
    most: float
    worsens: int = 0  # the way in which it moves its statistic, if it cannot be undone
    in_pixels: bool = False  # its amount grows with the picture's side


# By statistic, in the order in which a camera would bring them about.
CHANGES = {
    "contrast": Change(_contrasty, LEAST["contrast"], 4),
    "saturation": Change(_saturated, LEAST["saturation"], 5),
    "warmth": Change(_cast((0.5, 0, -0.5)), LEAST["warmth"], 4),
    "tint": Change(_cast((-1 / 3, 2 / 3, -1 / 3)), LEAST["tint"], 4),
    "brightness": Change(_brighter, LEAST["brightness"], 5),
    "sharpness": Change(_blurred, 0.8, 12, worsens=-1, in_pixels=True),
    "noise": Change(_noisy, 3, 150, worsens=1, in_pixels=True),
    "blockiness": Change(_compressed, 0.8, 4.6, worsens=1),
}


class Fit(NamedTuple):
    """With these applied, the two sets look alike."""

    sim: Amounts
    real: Amounts

    def stands_alone(self, statistic: str | None) -> bool:
        """False for a difference that the others bring about by themselves."""
        names = COLOUR if statistic in COLOUR else [statistic]
        return statistic not in CHANGES or any(name in self.sim | self.real for name in names)


def changed(image: np.ndarray, amounts: Mapping[str, float], area: int) -> np.ndarray:
    """`area` is that of the pictures on which the amounts were fitted."""
    scale = max(1.0, (image.shape[0] * image.shape[1] / area) ** 0.5)
    levels = image.astype(np.float32)
    for name, change in CHANGES.items():
        if name in amounts:
            levels = change.apply(levels, amounts[name] * (scale if change.in_pixels else 1))
    return _eight_bits(levels)


def fitted(
    shifts: Sequence[Shift], sim: Sequence[Sample], real: Sequence[Sample], area: int
) -> Fit:
    """All amounts are fitted together, as each change disturbs the others' statistics. A difference
    that the others bring about by themselves gets none."""
    sure = [shift for shift in shifts if shift.strength and shift.name in CHANGES]
    if not sure:
        return Fit({}, {})
    from scipy.optimize import least_squares

    names = [shift.name for shift in sure]
    units, most = np.array([(CHANGES[name].unit, CHANGES[name].most) for name in names]).T
    on_real, signs = np.array(list(map(_way, sure))).T
    wanted = np.array([shift.real - shift.sim for shift in sure])
    probes = [_probes(side, area) for side in (sim, real)]

    def fit_of(steps: np.ndarray, least: float = 0) -> Fit:
        rows = list(zip(names, (signs * units * steps).tolist(), on_real, steps, strict=True))
        return Fit(*({n: a for n, a, on, s in rows if on == side and s > least} for side in (0, 1)))

    @cache
    def measured(side: int, *amounts: tuple[str, float]) -> np.ndarray:
        return _statistics(probes[side], dict(amounts), names)

    def closed(fit: Fit) -> np.ndarray:
        return measured(0, *fit.sim.items()) - measured(1, *fit.real.items())

    def left(shifted: np.ndarray) -> np.ndarray:
        return (closed(fit_of(shifted - 1)) - before - wanted) / [LEAST[name] for name in names]

    before = closed(Fit({}, {}))
    start = np.where([CHANGES[n].worsens for n in names], 2, np.abs(wanted) / units)
    # Steps count from 1, as the solver's probing is in proportion to them.
    limits = 1, 1 + most / units
    start = np.minimum(1 + start, 0.99 * limits[1])
    found = least_squares(
        left, start, bounds=limits, diff_step=0.08, ftol=0.05, xtol=0.01, max_nfev=MAX_EVALUATIONS
    )
    return fit_of(found.x - 1, least=0.5)


def _way(shift: Shift) -> tuple[bool, float]:
    """Whether the real side is the one to change, and the sign of the amount. What is lost cannot
    be restored, so the better side is made worse."""
    difference = shift.real - shift.sim
    if worsens := CHANGES[shift.name].worsens:
        return difference * worsens < 0, 1
    is_undone = abs(difference) < REVERSIBLE
    return is_undone, np.sign(-difference if is_undone else difference)


def _probes(samples: Sequence[Sample], area: int) -> list[np.ndarray]:
    photos = (
        photo_at(sample, area) for sample in some_frames(samples, PROBES) if has_photo(sample)
    )
    return [_middle(without_padding(photo)) for photo in photos]


def _middle(image: np.ndarray) -> np.ndarray:
    top, left = (max(0, side - PROBE_SIDE) // 16 * 8 for side in image.shape[:2])
    return image[top : top + PROBE_SIDE, left : left + PROBE_SIDE]


def _statistics(probes: list[np.ndarray], amounts: Amounts, names: list[str]) -> np.ndarray:
    rows = [described(changed(probe, amounts, PROBE_SIDE**2)) for probe in probes]
    return np.array([np.mean([row[name] for row in rows] or [0]) for name in names])
