"""What each kind of detection error costs in AP, as TIDE has it (Bolya et al., 2020).

An oracle mends one kind alone, and the gain is that kind's cost. The costs need not add up.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba import njit

from simgap.core.labels import Boxes

KINDS = ("class", "place", "both", "duplicate", "background", "missed")
_CLASS, _PLACE, _BOTH, _DUPLICATE, _BACKGROUND, _MISSED, _TRUE = range(7)
THRESHOLDS = np.arange(50, 100, 5) / 100
NEAR = 0.1  # the IoU under which a detection is on the background
_RECALLS = np.arange(101) / 100


def error_costs(
    truths: Sequence[Boxes], ranked: Sequence[Boxes], overlaps: Sequence[np.ndarray], classes: int
) -> np.ndarray:
    """(thresholds, kinds) points of AP. Each image's detections come by falling score, with their
    `overlaps` (P, G)."""
    order = np.argsort(-np.concatenate([np.asarray(b.scores) for b in ranked]), kind="stable")
    labels = np.concatenate([found.labels for found in ranked])[order]
    objects = np.concatenate([true.labels[~true.ignore] for true in truths])
    positives = np.bincount(objects, minlength=classes)
    costs = []
    for threshold in THRESHOLDS:
        judged = [
            _judged(iou, found.labels, true.labels, true.ignore, threshold)
            for true, found, iou in zip(truths, ranked, overlaps, strict=True)
        ]
        verdicts = np.concatenate([verdict for verdict, _ in judged])[order]
        missed = np.bincount(np.concatenate([own for _, own in judged]), minlength=classes)
        costs.append(_costs(verdicts, labels, positives, missed))
    return np.array(costs)


def _costs(
    verdicts: np.ndarray, labels: np.ndarray, positives: np.ndarray, missed: np.ndarray
) -> list[float]:
    kinds, mended, is_excused = verdicts.T
    counted = np.where((is_excused > 0) | (positives[labels] == 0), -1, labels)
    plain = _mean_ap(counted, kinds == _TRUE, positives)
    gains = [
        _mean_ap(np.where(kinds == kind, mended, counted), np.isin(kinds, (kind, _TRUE)), positives)
        for kind in range(_MISSED)
    ]
    gains.append(_mean_ap(counted, kinds == _TRUE, positives - missed))
    return [max(0.0, gain - plain) for gain in gains]


def _mean_ap(labels: np.ndarray, is_true: np.ndarray, positives: np.ndarray) -> float:
    """Over the classes with an object or a detection; one labelled -1 does not count."""
    by_class = np.argsort(labels.astype(np.int32), kind="stable")
    starts = np.searchsorted(labels[by_class], np.arange(len(positives) + 1))
    scores = []
    for objects, (first, last) in zip(positives, pairwise(starts), strict=True):
        if objects or first < last:
            hits = np.cumsum(is_true[by_class[first:last]])
            precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            scores.append(envelope[np.searchsorted(hits / max(objects, 1), _RECALLS)].mean())
    return 100 * float(np.mean(scores)) if scores else 0.0


@njit(cache=True, nogil=True)
def _judged(
    iou: np.ndarray, found: np.ndarray, true: np.ndarray, is_region: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each detection: its kind, the class in which it is true once mended (or -1), and whether
    a region excuses it. And the classes of the objects that no mended detection would find."""
    verdicts = np.zeros((len(found), 3), np.int64)
    is_free = ~is_region
    for p in range(len(found)):
        g, overlap = _closest(iou[p], is_free & (true == found[p]))
        if overlap >= threshold:
            verdicts[p, 0] = _TRUE
            is_free[g] = False
    for p in range(len(found)):
        if verdicts[p, 0] == _TRUE:
            continue
        is_own = true == found[p]
        kind, g = _error(iou[p], ~is_region, is_own, threshold)
        is_excused = _closest(iou[p], is_region & (is_own | (true < 0)))[1] > threshold
        verdicts[p] = kind, true[g] if g >= 0 and is_free[g] else -1, int(is_excused)
        if g >= 0:
            is_free[g] = False
    return verdicts, true[is_free]


@njit(cache=True, nogil=True)
def _error(
    iou: np.ndarray, is_object: np.ndarray, is_own: np.ndarray, threshold: float
) -> tuple[int, int]:
    """A false detection's kind, and the object that it would find once mended, or -1."""
    own, own_overlap = _closest(iou, is_object & is_own)
    other, other_overlap = _closest(iou, is_object & ~is_own)
    if NEAR <= own_overlap <= threshold:
        return _PLACE, own
    if other_overlap >= threshold:
        return _CLASS, other
    if own_overlap >= threshold:
        return _DUPLICATE, -1
    return _BACKGROUND if max(own_overlap, other_overlap) <= NEAR else _BOTH, -1


@njit(cache=True, nogil=True)
def _closest(iou: np.ndarray, among: np.ndarray) -> tuple[int, float]:
    best, overlap = -1, 0.0
    for g in range(len(iou)):
        if among[g] and iou[g] > overlap:
            best, overlap = g, iou[g]
    return best, overlap
