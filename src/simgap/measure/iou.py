"""Intersection over union, from one confusion matrix over the whole set."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from simgap.measure.estimates import class_mean


def pixel_counts(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(3, K): each class's agreed, true and predicted pixels, among those that have a truth.
    A prediction of no class is a miss."""
    pairs = (truth.astype(np.uint16) << 8 | predicted).ravel()
    # Masks are long runs of one value, so runs are counted rather than pixels.
    starts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
    runs = np.diff(starts, append=pairs.size)
    return counts_of(np.bincount(pairs[starts], runs, 1 << 16).reshape(256, 256)[:classes])


def counts_of(confusion: np.ndarray) -> np.ndarray:
    """From a row for each true class; columns past those are for predictions of no class."""
    predicted = confusion.sum(axis=0)[: len(confusion)]
    return np.array([confusion.diagonal(), confusion.sum(axis=1), predicted], np.int64)


def _iou(counts: np.ndarray) -> np.ndarray:
    agreed, true, predicted = np.moveaxis(counts, -2, 0)
    with np.errstate(invalid="ignore"):
        return 100 * agreed / (true + predicted - agreed)


@dataclass(frozen=True)
class PixelTally:
    counts: np.ndarray  # (N, 3, K) from `pixel_counts`

    @property
    def metric(self) -> Literal["mIoU"]:
        return "mIoU"

    def quality(self) -> np.ndarray:
        """The mean IoU of the classes that a frame truly holds."""
        return class_mean(np.where(self.counts[:, 1] > 0, _iou(self.counts), np.nan))

    def weighted(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        counts = self.counts.astype(np.float64)
        chunks = np.array_split(weights, 1 + weights.size // 2**23, axis=1)  # bounds the float copy
        totals = np.concatenate(
            [np.tensordot(chunk.T.astype(np.float64), counts, 1) for chunk in chunks]
        )
        with np.errstate(invalid="ignore"):
            accuracy = 100 * totals[:, 0].sum(axis=1) / totals[:, 1].sum(axis=1)
        return _iou(totals), {"pixel_accuracy": accuracy}

    def bias(self, unit_of_frame: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        """A class that is predicted but that no frame holds scores 0; on a large set, it would
        turn up and score about as the rarest third of the others do."""
        scores = _iou(self.counts.sum(axis=0))
        frames = (self.counts[:, 1] > 0).sum(axis=0)
        held = np.argsort(frames, kind="stable")[(frames == 0).sum() :]
        rarest = held[: math.ceil(len(held) / 3)]
        return np.where(frames > 0, 0, scores - class_mean(scores[rarest])), {}

    def holders(self) -> tuple[np.ndarray, np.ndarray]:
        frames, labels = np.nonzero(self.counts[:, 1])
        return frames, labels

    def by_class(self) -> dict[str, np.ndarray]:
        return {}

    def details(self) -> dict[str, Any]:
        return {}

    def notes(self) -> list[str]:
        return []
