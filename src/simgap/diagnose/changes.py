"""Changes to pictures that stand for how two sets differ, and the amounts that close that."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from simgap.core.images import with_jpeg
from simgap.core.labels import Sample
from simgap.core.results import Shift
from simgap.diagnose.causes import is_side_effect
from simgap.diagnose.frames import has_photo, photo_at
from simgap.diagnose.shifts import LEAST
from simgap.measure.appearance import described, grey_levels, without_padding
from simgap.measure.resampling import some_frames

PROBES = 8  # frames a side, on which amounts are fitted
PROBE_SIDE = 256
REVERSIBLE = 0.4  # the log ratio up to which a change of tone or colour has lost nothing
MAX_EVALUATIONS = 12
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
    """Amounts are fitted together, as each change disturbs the others' statistics. What could be a
    side effect gets one only if it remains after its causes."""
    sure = [shift for shift in shifts if shift.strength and shift.name in CHANGES]
    if not sure:
        return Fit({}, {})
    probes = _Probes(sure, [_probes(side, area) for side in (sim, real)])
    causes = [shift for shift in sure if not is_side_effect(shift, sure)]
    fit = _solved(causes, probes, Fit({}, {})) if causes else Fit({}, {})
    left = probes.left(fit)
    if "noise" in fit.sim:  # blurring the real side would pass for undoing its noise
        left["sharpness"] = min(0, left.get("sharpness", 0))
    if remaining := [s for s in sure if s not in causes and left[s.name] * np.sign(s.strength) > 1]:
        fit = _solved(remaining, probes, fit)
    return Fit(*({n: a for n, a in side.items() if abs(a) > CHANGES[n].unit / 2} for side in fit))


class _Probes:
    """A few frames of each side, which tell what a change would do to the whole set."""

    def __init__(self, shifts: list[Shift], images: list[list[np.ndarray]]) -> None:
        self._names = [shift.name for shift in shifts]
        self._means = np.array([(shift.sim, shift.real) for shift in shifts]).T
        self._images = images
        self._measured = cache(self._measure)

    def left(self, fit: Fit) -> dict[str, float]:
        """By how much the real side would still be higher, in the least that matters."""
        ours, theirs = (self._means_after(side, amounts) for side, amounts in enumerate(fit))
        return {n: apart / LEAST[n] for n, apart in zip(self._names, theirs - ours, strict=True)}

    def _means_after(self, side: int, amounts: Amounts) -> np.ndarray:
        """How the probes differ from their set matters less, the more alike a change makes them."""
        before, after = self._measured(side), self._measured(side, *amounts.items())
        kept = ((after.std(axis=0) + 1e-6) / (before.std(axis=0) + 1e-6)).clip(0, 1)
        return after.mean(axis=0) + kept * (self._means[side] - before.mean(axis=0))

    def _measure(self, side: int, *amounts: tuple[str, float]) -> np.ndarray:
        rows = [described(changed(i, dict(amounts), PROBE_SIDE**2)) for i in self._images[side]]
        return np.array([[row.get(name, 0) for name in self._names] for row in rows or [{}]])


def _solved(shifts: list[Shift], probes: _Probes, earlier: Fit) -> Fit:
    """`earlier`, with the amounts that then close `shifts`."""
    from scipy.optimize import least_squares

    names = [shift.name for shift in shifts]
    units, most = np.array([(CHANGES[name].unit, CHANGES[name].most) for name in names]).T
    on_real, signs = np.array(list(map(_way, shifts))).T

    def fit_of(steps: np.ndarray) -> Fit:
        """Steps count from 1, as the solver's probing is in proportion to them."""
        rows = list(zip(names, (signs * units * (steps - 1)).tolist(), on_real, strict=True))
        sim, real = ({name: amount for name, amount, on in rows if on == side} for side in (0, 1))
        return Fit(earlier.sim | sim, earlier.real | real)

    def left(steps: np.ndarray) -> list[float]:
        apart = probes.left(fit_of(steps))
        return [apart[name] for name in names]

    start = list(map(_first_guess, shifts))
    found = least_squares(
        left,
        1 + np.minimum(start, 0.99 * most) / units,
        bounds=(1, 1 + most / units),
        diff_step=0.08,
        ftol=0.02,
        xtol=0.01,
        max_nfev=MAX_EVALUATIONS,
    )
    return fit_of(found.x)


def _first_guess(shift: Shift) -> float:
    if shift.name == "noise":  # its statistic is the log of about two thirds of the deviation
        return 1.5 * abs(np.exp(2 * shift.real) - np.exp(2 * shift.sim)) ** 0.5
    change = CHANGES[shift.name]
    return 2 * change.unit if change.worsens else abs(shift.real - shift.sim)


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
