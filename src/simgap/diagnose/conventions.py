"""What it costs that the real labels are drawn in another way. A convention is fitted on one half
of the real frames and scored on the other, and then the other way round."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from simgap.core.images import resized_mask
from simgap.core.labels import IGNORE, NO_BOXES, Boxes
from simgap.core.results import Shift
from simgap.diagnose.profiles import Profile
from simgap.diagnose.shifts import shifts_between
from simgap.diagnose.sides import Points, Side, fall
from simgap.measure.box_errors import box_overlap, overhang, rescaled
from simgap.measure.draws import less
from simgap.measure.estimates import Tally, overall
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.measure.resampling import halves, spaced
from simgap.tasks.base import ScoreSettings

MASK_FRAMES = 64
FITTING_FRAMES = 12  # of each half
MASK_SIDE = 320
MASK_CLASSES = 20  # the commonest, whose outlines are tried
REACHES = (0.004, 0.008, 0.016, 0.032)  # of the frame's longer side
Masks = tuple[np.ndarray, np.ndarray]  # true and predicted


def rescaling_gain(real: Side, sim_scale: float) -> Points | None:
    """From drawing each predicted box as loosely as the real labels do."""
    places = real.profile.indices
    scales = real.profile.statistics["box scale"]
    second = halves(real.clips(places))
    if not all(np.isfinite(scales[half]).any() for half in (second, ~second)):
        return None
    factors = np.exp(
        np.where(second, *(np.nanmean(scales[h]) for h in (~second, second))) - sim_scale
    )
    plain = [real.predicted[place] for place in places]
    loose = [
        replace(sample, boxes=rescaled(sample.boxes or NO_BOXES, factor))
        for sample, factor in zip(plain, factors, strict=True)
    ]
    truth = replace(real.truth, samples=tuple(real.truth.samples[place] for place in places))
    before, after = (real.task.tally(truth, found, ScoreSettings()) for found in (plain, loose))
    return fall(after, before, real.clips(places))


def amodal_cost(sim: Side, real: Side) -> Points | None:
    """Where the real boxes overlap each other and overhang the predictions as the sim set's amodal
    ones do: the fall of the sim score against those."""
    has_both = all(not s.boxes or s.boxes.full_xyxy is not None for s in sim.truth.samples)
    if not has_both or any(s.boxes and _is_visible(s.boxes) for s in real.truth.samples):
        return None
    amodal = replace(sim, truth=sim.truth.with_boxes("amodal"))
    visible, whole, theirs = map(_box_habits, (sim, amodal, real))
    pairs = list(zip(shifts_between(visible, theirs), shifts_between(visible, whole), strict=False))
    if len(pairs) < 2 or not all(_is_as_far(*pair) for pair in pairs):
        return None
    before, after = (sim.task.tally(s.truth, s.predicted, ScoreSettings()) for s in (sim, amodal))
    return fall(before, after, sim.clips(range(len(sim.truth))))


def _is_visible(boxes: Boxes) -> bool:
    """Whether the labels themselves say that these are not the amodal boxes."""
    full = boxes.xyxy if boxes.full_xyxy is None else boxes.full_xyxy
    return bool(np.abs(full - boxes.xyxy).max() > 1)


def _is_as_far(found: Shift, expected: Shift) -> bool:
    is_sure = found.strength > 0 and expected.strength > 0
    return is_sure and 0.5 < (found.real - found.sim) / (expected.real - expected.sim) < 2


def _box_habits(side: Side) -> Profile:
    pairs = list(map(side.labels, side.profile.indices))
    statistics = {
        "overhang": np.array([overhang(true, found) for true, found in pairs]),
        "box overlap": np.array([box_overlap(true) for true, _ in pairs]),
    }
    return replace(side.profile, statistics=statistics)


class Outline(NamedTuple):
    """A way of drawing one class."""

    label: int
    way: str  # "filled", "wider" or "narrower"
    reach: float

    def drawn(self, mask: np.ndarray) -> np.ndarray:
        side = 1 + 2 * max(1, round(self.reach * max(mask.shape)))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        own = mask == self.label
        if self.way == "narrower":  # its rim goes to the class beside it
            beside = cv2.dilate(np.where(own, 0, mask + np.uint8(1)), disc)
            return np.where(own & (beside > 0), beside - np.uint8(1), mask)
        operation = cv2.MORPH_CLOSE if self.way == "filled" else cv2.MORPH_DILATE
        grown = cv2.morphologyEx(own.view(np.uint8), operation, disc)
        return np.where(grown, np.uint8(self.label), mask)


def outline_gain(sim: Side, real: Side) -> tuple[Outline, Points] | None:
    """From the one way of redrawing a class that helps most, less what that gains on sim."""
    places = [spaced(len(side.truth), MASK_FRAMES) for side in (sim, real)]
    ours, theirs = (_small_masks(side, own) for side, own in zip((sim, real), places, strict=True))
    second = halves(real.clips(places[1]))
    if not second.any():
        return None
    count = partial(_counted, len(real.classes))
    best = [_best_outline([theirs[i] for i in np.flatnonzero(h)], count) for h in (second, ~second)]
    if best[0].label != best[1].label or (best[0].way == "narrower") != (best[1].way == "narrower"):
        return None
    redrawn = (
        (true, best[int(half)].drawn(found))
        for (true, found), half in zip(theirs, second, strict=True)
    )
    gain = fall(count(redrawn), count(theirs), real.clips(places[1]))
    on_sim = fall(count(_redrawn(ours, best[0])), count(ours), sim.clips(places[0]))
    if on_sim.value > 0:
        gain = Points(gain.value - on_sim.value, less(gain.draws, on_sim.draws))
    return best[0], gain


def _small_masks(side: Side, places: Sequence[int]) -> list[Masks]:
    def small(mask: np.ndarray) -> np.ndarray:
        scale = min(1, MASK_SIDE / max(mask.shape))
        return resized_mask(mask, *(max(1, round(scale * length)) for length in mask.shape[::-1]))

    return [(small(true), small(found)) for true, found in map(side.labels, places)]


def _counted(classes: int, masks: Iterable[Masks]) -> Tally:
    return PixelTally(np.array([pixel_counts(*pair, classes) for pair in masks]))


def _redrawn(masks: list[Masks], outline: Outline) -> Iterable[Masks]:
    return ((true, outline.drawn(found)) for true, found in masks)


def _best_outline(masks: list[Masks], count: Callable[[Iterable[Masks]], Tally]) -> Outline:
    masks = [masks[i] for i in spaced(len(masks), FITTING_FRAMES)]
    pixels = sum(np.bincount(found.ravel(), minlength=IGNORE + 1) for _, found in masks)
    common = np.argsort(-np.asarray(pixels)[:IGNORE], kind="stable")[:MASK_CLASSES].tolist()
    labels = [label for label in common if np.asarray(pixels)[label]] or [0]

    def best_of(outlines: Iterable[Outline]) -> Outline:
        return max(outlines, key=lambda outline: overall(count(_redrawn(masks, outline))))

    ways = ("filled", "wider", "narrower")
    rough = best_of(Outline(label, way, REACHES[1]) for label, way in product(labels, ways))
    return best_of(Outline(rough.label, way, reach) for way, reach in product(ways, REACHES))
