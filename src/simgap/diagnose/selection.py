"""Which frames to label: those that leave no frame of the set far from a labelled one.

Patches are sorted into visual words, and two frames are alike if they show the same words. Frames
are picked greedily, so any first part of the list is a good choice for that budget.
"""

import heapq
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simgap.core.labels import Sample
from simgap.core.seeds import generator
from simgap.diagnose.content import glances
from simgap.measure.resampling import some_frames

WORDS = 400
LEARNING_FRAMES = 200
JUDGES = 2000  # the frames that stand for a larger set
_ROUNDS = 8
_LAST_LAYER = slice(-384, None)


def word_counts(samples: Sequence[Sample], weights: Path) -> np.ndarray:
    """(N, words): how many patches of each frame show each word."""
    places = some_frames(range(len(samples)), LEARNING_FRAMES)
    learning = dict(
        zip(places, map(_patches, glances([samples[i] for i in places], weights)), strict=True)
    )
    words = _words(np.concatenate(list(learning.values())))
    others = map(
        _patches, glances([s for i, s in enumerate(samples) if i not in learning], weights)
    )
    frames = (learning[i] if i in learning else next(others) for i in range(len(samples)))
    return np.array(
        [np.bincount((p @ words.T).argmax(axis=1), minlength=len(words)) for p in frames],
        np.float32,
    )


def _patches(features: np.ndarray) -> np.ndarray:
    return _unit(features[..., _LAST_LAYER].reshape(-1, -_LAST_LAYER.start))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _words(patches: np.ndarray) -> np.ndarray:
    """Spherical k-means."""
    words = patches[generator("words").permutation(len(patches))[:WORDS]]
    for _ in range(_ROUNDS):
        nearest = (patches @ words.T).argmax(axis=1)
        words = _unit(np.array([patches[nearest == k].sum(axis=0) for k in range(len(words))]))
    return words


def most_covering(counts: np.ndarray, budget: int) -> list[int]:
    """Greedily raise the sum, over the frames, of the likeness of each to the nearest chosen."""
    frames = _unit(np.sqrt(counts))
    judges = frames[some_frames(range(len(frames)), max(JUDGES, 4 * budget))]
    nearest = np.zeros(len(judges), np.float32)
    chosen = list[int]()
    # Gains only shrink, so a frame's old gain bounds its new one, and most need no new look.
    waiting = sorted(zip((-frames @ judges.sum(axis=0)).tolist(), range(len(frames)), strict=True))
    while len(chosen) < budget:
        likeness = judges @ frames[best := heapq.heappop(waiting)[1]]
        entry = (-float(np.maximum(likeness - nearest, 0).sum()), best)
        if waiting and waiting[0] < entry:
            heapq.heappush(waiting, entry)
        else:
            chosen.append(best)
            nearest = np.maximum(nearest, likeness)
    return chosen
