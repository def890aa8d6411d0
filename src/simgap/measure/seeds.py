"""Means over training seeds, with intervals that cover the luck of training and of frames."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from simgap.core.results import Difference
from simgap.core.seeds import generator
from simgap.measure.estimates import Estimate, difference_of


@dataclass(frozen=True)
class Seeded:
    """One setting's estimates on the same frames, by seed."""

    name: str
    by_seed: Mapping[int, Estimate]
    repeats: tuple[float, ...] = ()  # with one seed: scores of like runs, which show its luck

    @property
    def scores(self) -> np.ndarray:
        return np.array([estimate.score.score for estimate in self.by_seed.values()])

    @property
    def score(self) -> float:
        return float(self.scores.mean())

    @property
    def frame_draws(self) -> np.ndarray:
        return np.mean([estimate.draws for estimate in self.by_seed.values()], axis=0)

    @property
    def draws(self) -> np.ndarray:
        if len(self.by_seed) == 1:
            return _with_luck(self.frame_draws, np.array(self.repeats), 1, self.name)
        return _with_luck(self.frame_draws, self.scores, len(self.by_seed), self.name)

    def less(self, other: Seeded) -> Difference:
        return difference_of((self.name, other.name), self.score - other.score, self.margins(other))

    def margins(self, other: Seeded) -> np.ndarray:
        """Draws of the difference, paired over frames, and over seeds where both have the same."""
        frames = self.frame_draws - other.frame_draws
        seeds = len(self.by_seed)
        if self is other:
            return frames
        if seeds == len(other.by_seed) == 1:
            return _with_luck(frames, np.array(self.repeats), 0.5, self.name)
        if list(self.by_seed) == list(other.by_seed):
            return _with_luck(frames, self.scores - other.scores, seeds, self.name)
        return self.draws - other.draws


def _with_luck(draws: np.ndarray, sample: np.ndarray, count: float, stream: str) -> np.ndarray:
    """Add the error of a mean of `count` values that scatter as `sample` does, by Student's
    distribution. A difference of two counts as half a value."""
    if len(sample) < 2:
        return draws
    luck = generator("seeds", stream).standard_t(len(sample) - 1, len(draws))
    return draws + luck * sample.std(ddof=1) / count**0.5
