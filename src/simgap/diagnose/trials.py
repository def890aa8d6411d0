"""What a difference between pictures costs: apply it or undo it, and let the model look again."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from simgap.core.images import read_image, resized
from simgap.core.progress import track
from simgap.core.warp import Warp
from simgap.diagnose.causes import RESOLUTION
from simgap.diagnose.changes import COLOUR, Amounts, changed
from simgap.diagnose.sides import Points, Side, fall
from simgap.measure.estimates import Tally
from simgap.measure.resampling import spaced
from simgap.tasks import Task
from simgap.tasks.base import Labels

ZOOM = "object size"
HARM = 0.5  # points; a cause that costs less is no finding


class Trial(NamedTuple):
    amounts: Amounts  # as in `changes`; and the log of a factor, for ZOOM and RESOLUTION
    fall: Points  # of the score
    frames: int


def by_cause(amounts: Amounts) -> list[Amounts]:
    colour = {name: amount for name, amount in amounts.items() if name in COLOUR}
    others = [{name: amount} for name, amount in amounts.items() if name not in COLOUR]
    return [*others, colour] if colour else others


def tried(side: Side, amounts: Amounts, area: int, frames: int, harm: int) -> list[Trial]:
    """Each cause alone, on up to that many `frames`. Harm makes the score fall if `harm` is 1, and
    rise if it is -1. Causes that do less harm together than apart share what they do together."""
    places = spaced(len(side.truth), frames)
    tally = partial(_tally, side, places, area)
    before = tally({}) if amounts else None

    def trial(own: Amounts) -> Trial:
        assert before
        return Trial(own, fall(before, tally(own), side.clips(places)), len(places))

    alone = list(map(trial, by_cause(amounts)))
    harmful = [each for each in alone if harm * each.fall.value >= HARM]
    if len(harmful) < 2:
        return alone
    together = trial({name: amount for each in harmful for name, amount in each.amounts.items()})
    share = float(np.clip(together.fall.value / sum(each.fall.value for each in harmful), 0, 1))
    return [
        t._replace(fall=t.fall.times(share)) if harm * t.fall.value >= HARM else t for t in alone
    ]


def _tally(side: Side, places: Sequence[int], area: int, amounts: Amounts) -> Tally:
    """With no `amounts`, of the predictions as they are."""

    def frame(place: int) -> tuple[Labels, Labels, tuple[int, int, int, int]]:
        image = read_image(side.truth.samples[place].image or Path())
        true, found = side.labels(place, image.shape[1::-1])
        if amounts and side.predict:
            image, true = _reframed(image, true, amounts, side.task)
            found = side.predict(changed(image, amounts, area))
        return true, found, (0, 0, image.shape[1], image.shape[0])

    shown = track(places, len(places), f"testing {', '.join(amounts)}") if amounts else places
    return side.task.tally_labels(map(frame, shown), len(side.classes))


def _reframed(
    image: np.ndarray, true: Labels, amounts: Amounts, task: Task
) -> tuple[np.ndarray, Labels]:
    height, width = image.shape[:2]
    if ZOOM in amounts:
        warp = Warp(float(np.exp(amounts[ZOOM])))
        if warp.zoom < 1:  # or fine detail would alias
            image = cv2.GaussianBlur(image, (0, 0), 0.3 * (warp.zoom**-2 - 1) ** 0.5)
        image, true = warp.image(image), task.warped(true, warp, (width, height))
    if RESOLUTION in amounts:
        size = tuple(max(1, round(side * np.exp(amounts[RESOLUTION]))) for side in (width, height))
        image, true = resized(image, *size), task.resized(true, (0, 0, width, height), size)
    return image, true
