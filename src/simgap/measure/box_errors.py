"""The kinds of a detector's errors, and how its boxes sit in the true ones."""

from collections import Counter
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from simgap.core.labels import Boxes

if TYPE_CHECKING:
    from simgap.measure.mask_overlaps import Frame

KINDS = ("found", "missed", "mislocated", "confused", "spurious")
HIT = 0.5
NEAR = 0.1  # IoU
MAX_DETECTIONS = 1000


def _overlaps(found: Boxes, true: Boxes, frame: Frame | None = None) -> np.ndarray:
    """(P, G) IoU; for an ignore region, the share of the detection that lies in it. With their
    image's `frame`, it is that of their outlines."""
    if frame:
        from simgap.measure.mask_overlaps import mask_iou

        return mask_iou(found, true, frame)
    inside = found.intersections(true) / np.maximum(found.wh.prod(axis=1)[:, None], 1e-12)
    return np.where(true.ignore, inside, found.iou(true))


def _by_score(predicted: Boxes) -> Boxes:
    return predicted[np.argsort(-np.asarray(predicted.scores), kind="stable")]


def _confident(predicted: Boxes, confidence: float) -> Boxes:
    return _by_score(predicted)[:MAX_DETECTIONS].confident(confidence)


def error_kinds(
    true: Boxes, predicted: Boxes, confidence: float, frame: Frame | None = None
) -> Counter[tuple[str, int]]:
    """By kind and class. Each object is found, mislocated, confused with another class or missed,
    in that order of claim. A detection that accounts for no object is spurious."""
    found = _confident(predicted, confidence)
    iou = _overlaps(found, true, frame)
    same = found.labels[:, None] == true.labels
    free = np.ones(len(found), bool)
    unexplained = ~true.ignore
    counts = Counter[tuple[str, int]]()
    for kind, fits in (
        ("found", same & (iou >= HIT)),
        ("mislocated", same & (iou >= NEAR) & (iou < HIT)),
        ("confused", ~same & (iou >= HIT)),
    ):
        for p in np.flatnonzero(free & fits.any(axis=1)):
            if (candidates := fits[p] & unexplained).any():
                claimed = np.argmax(iou[p] * candidates)
                unexplained[claimed] = free[p] = False
                counts[kind, int(true.labels[claimed])] += 1
    excused = (true.ignore & (same | (true.labels < 0)) & (iou >= HIT)).any(axis=1)
    counts.update(("missed", label) for label in true.labels[unexplained].tolist())
    counts.update(("spurious", label) for label in found.labels[free & ~excused].tolist())
    return counts


def _best_of_each_class(predicted: Boxes, limit: int) -> Boxes:
    ranked = _by_score(predicted)
    if len(ranked) <= limit:
        return ranked
    best = [np.flatnonzero(ranked.labels == label)[:limit] for label in np.unique(ranked.labels)]
    return ranked[np.sort(np.concatenate(best))]


def error_points(
    truths: list[Boxes],
    predicted: list[Boxes],
    classes: int,
    frames: list[Frame] | None,
    limit: int = 100,
) -> dict[str, tuple[float, float]]:
    """What each of TIDE's kinds of error costs, in AP50 and in mAP. As there, `limit`
    detections count for each image and class."""
    from simgap.measure import error_split

    if not any(predicted):  # mending one kind alone then gains nothing, which would mislead
        return {}
    ranked = [_best_of_each_class(boxes, limit) for boxes in predicted]
    overlaps = list(map(_overlaps, ranked, truths, frames or repeat(None), strict=False))
    costs = error_split.error_costs(truths, ranked, overlaps, classes)
    return {
        kind: (own[0], own.mean()) for kind, own in zip(error_split.KINDS, costs.T, strict=True)
    }


def log_box_scale(true: Boxes, predicted: Boxes, confidence: float) -> float:
    """The median log ratio of a true box's side to that of the strongest detection which shares
    its centre; NaN if there is no such pair."""
    found = _confident(predicted, confidence)
    true = true[~true.ignore]
    apart = np.abs(found.centres[:, None] - true.centres)
    pairs = (apart < np.maximum(found.wh[:, None], true.wh) / 3).all(axis=2)
    pairs &= (found.labels[:, None] == true.labels) & (_overlaps(found, true) >= NEAR / 2)
    if not (paired := pairs.any(axis=0)).any():
        return np.nan
    ratios = true.wh[paired] / found.wh[pairs.argmax(axis=0)[paired]]
    return float(np.median(np.log(ratios).mean(axis=1)))


def rescaled(boxes: Boxes, factor: float) -> Boxes:
    half = boxes.wh * factor / 2
    xyxy = np.hstack([boxes.centres - half, boxes.centres + half])
    return Boxes(xyxy, boxes.labels, boxes.ignore, boxes.scores)


def overhang(true: Boxes, predicted: Boxes) -> float:
    """The mean share of a true box that lies outside the detection which fits it best."""
    found = _confident(predicted, NEAR)
    true = true[~true.ignore]
    iou = found.iou(true) * (found.labels[:, None] == true.labels)
    if not (paired := (iou >= NEAR).any(axis=0)).any():
        return np.nan
    shared = found.intersections(true)[iou.argmax(axis=0), np.arange(len(true))]
    return float(np.mean(1 - shared[paired] / true.wh[paired].prod(axis=1)))


def box_overlap(true: Boxes) -> float:
    """The mean share of a true box that the most overlapping other one covers."""
    true = true[~true.ignore][:MAX_DETECTIONS]
    shared = true.intersections(true) * ~np.eye(len(true), dtype=bool)
    areas = true.wh.prod(axis=1).clip(1e-9)
    return float(np.mean(shared.max(axis=1) / areas)) if len(true) else np.nan
