"""What two sets show, as a pretrained backbone sees it."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.core.results import Neighbour, Value
from simgap.core.threads import thread_map
from simgap.measure.draws import interval
from simgap.measure.resampling import choose_units

PATCHES = 130  # a glance: enough for what is where, at a seventh of the segmenter's cost
_GLANCE_SIDE = 448
_DRAWS = 200


def glances(samples: Sequence[Sample], weights: Path) -> Iterator[np.ndarray]:
    """Each photo's patch features (rows, columns, C)."""
    from simgap.models.backbones.vit import FrozenVit

    read = partial(read_image, longest_side=_GLANCE_SIDE)
    photos = thread_map(read, [sample.image or Path() for sample in samples], "embedding")
    return FrozenVit(weights).embed_all(photos, PATCHES)


def gists(samples: Sequence[Sample], weights: Path) -> np.ndarray:
    """(N, C): a unit vector for each photo."""
    means = np.array([features.mean(axis=(0, 1)) for features in glances(samples, weights)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)


def feature_distance(
    name: str, a: np.ndarray, b: np.ndarray, clips: tuple[Sequence[str | None], ...]
) -> Value | None:
    """The energy distance: twice the mean distance between the sets, less that within each. It
    is 0 for two samples of one source, and is given as a percentage of the distance between."""
    units = [choose_units(own, []) for own in clips]
    if min(unit.count for unit in units) < 2:
        return None
    weights = [
        np.hstack([np.ones((len(u.of_frame), 1)), u.weights(_DRAWS, name, side)])
        for side, u in enumerate(units)
    ]

    def mean(i: int, j: int) -> np.ndarray:
        # Within a set, pairs from one clip are left out, as they would make it seem narrow.
        counted = (units[i].of_frame[:, None] != units[j].of_frame) | (i != j)
        apart = _distances((a, b)[i], (a, b)[j]) * counted
        total, pairs = ((weights[i] * (m @ weights[j])).sum(axis=0) for m in (apart, counted))
        return total / np.where(pairs > 0, pairs, np.nan)

    values = 100 * (1 - (mean(0, 0) + mean(1, 1)) / 2 / np.maximum(mean(0, 1), 1e-9))
    widening = max(unit.widening() for unit in units)
    draws = values[0] + (values[1:] - np.nanmean(values[1:])) * widening
    return Value(name=name, value=values[0], interval=interval(draws, high=100))


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(2 - 2 * a @ b.T, 0))


def least_like(
    sim: Sequence[Sample], real: Sequence[Sample], features: Sequence[np.ndarray], count: int
) -> list[Neighbour]:
    """The real frames farthest from any rendered one. A frame like one already listed is passed
    over, so that one odd clip does not fill the list."""
    apart = _distances(features[1], features[0])
    listed = []
    novelty = apart.min(axis=1)
    for _ in range(min(count, len(real))):
        index = int(novelty.argmax())
        nearest = int(apart[index].argmin())
        listed.append(
            Neighbour(real=real[index].name, sim=sim[nearest].name, distance=apart[index, nearest])
        )
        novelty = np.minimum(novelty, _distances(features[1], features[1][[index]])[:, 0])
        novelty[index] = -1
    return listed
