"""One model's results on one side of a gap, and the paired cost of a change to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simgap.core.labels import Classes, Sample
from simgap.data.dataset import Dataset
from simgap.diagnose.profiles import Profile
from simgap.measure.draws import scattered
from simgap.measure.estimates import Tally, class_mean
from simgap.measure.resampling import choose_units
from simgap.tasks import Task
from simgap.tasks.base import Labels, Size

DRAWS = 300
Predict = Callable[[np.ndarray], Labels]  # from a picture, in the classes that are scored
MAX_WEIGHT = 32  # with up to 7 copies of a frame in a resample, it fits in a byte


class Points(NamedTuple):
    value: float
    draws: np.ndarray  # empty if the frames are too few for an interval

    def times(self, factor: float) -> Points:
        return Points(factor * self.value, factor * self.draws)


@dataclass(frozen=True)
class Side:
    task: Task
    truth: Dataset
    predicted: Sequence[Sample]  # in line with the truth
    tally: Tally
    profile: Profile
    predict: Predict | None = None  # where the model is at hand

    @property
    def classes(self) -> Classes:
        return self.truth.classes(self.task.labels)

    def labels(self, place: int, size: Size | None = None) -> tuple[Labels, Labels]:
        """One frame's true labels, and its predicted ones."""
        true = self.truth.samples[place]
        found = replace(self.predicted[place], size=(size[0], size[1]) if size else true.size)
        return self.task.truth(true), self.task.truth(found)

    def clips(self, places: Sequence[int]) -> list[str | None]:
        return [self.truth.samples[place].clip for place in places]


def fall(
    before: Tally,
    after: Tally,
    clips: Sequence[str | None],
    weights: tuple[np.ndarray, np.ndarray] | None = None,
) -> Points:
    """By how much the score falls on the same frames, over the classes that both score. Each
    tally's frames may have `weights`."""
    units = choose_units(clips, [before.quality()])
    resamples = units.weights(DRAWS if units.count > 2 else 0, "fall").clip(0, 7)
    counts = np.hstack([np.ones((len(clips), 1), np.uint8), resamples])
    whole = [np.rint(MAX_WEIGHT * w / w.max()).astype(np.uint8)[:, None] for w in weights or ()]
    first, second = (
        tally.weighted(counts * own)[0]
        for tally, own in zip((before, after), whole or (1, 1), strict=True)
    )
    falls = np.nan_to_num(class_mean(first - second))
    return Points(float(falls[0]), scattered(falls[0], falls[1:], units.widening()))
