"""The kinds of a detector's errors, and how its boxes sit in the true ones."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from simgap.core.labels import Boxes

if TYPE_CHECKING:
    from simgap.measure.mask_overlaps import Frame

KINDS = ("found", "missed", "mislocated", "confused", "spurious")
HIT = 0.5
NEAR = 0.1  # IoU
MAX_DETECTIONS = 300


def _overlaps(found: Boxes, true: Boxes, frame: "Frame | None" = None) -> np.ndarray:
    """(P, G) IoU; for an ignore region, the share of the detection that lies in it. With their
    image's `frame`, it is that of their outlines."""
    if frame:
        from simgap.measure.mask_overlaps import mask_iou

        return mask_iou(found, true, frame)
    inside = found.intersections(true) / np.maximum(found.wh.prod(axis=1)[:, None], 1e-12)
    return np.where(true.ignore, inside, found.iou(true))


def _confident(predicted: Boxes, confidence: float) -> Boxes:
    scores = np.asarray(predicted.scores)
    order = np.argsort(-scores, kind="stable")[:MAX_DETECTIONS]
    return predicted[order[scores[order] >= confidence]]


def error_kinds(
    true: Boxes, predicted: Boxes, confidence: float, frame: "Frame | None" = None
) -> Counter[str]:
    """Each object is found, mislocated, confused with another class or missed, in that order of
    claim. A detection that accounts for no object is spurious."""
    found = _confident(predicted, confidence)
    iou = _overlaps(found, true, frame)
    same = found.labels[:, None] == true.labels
    free = np.ones(len(found), bool)
    unexplained = ~true.ignore
    counts = Counter[str]()
    for kind, fits in (
        ("found", same & (iou >= HIT)),
        ("mislocated", same & (iou >= NEAR) & (iou < HIT)),
        ("confused", ~same & (iou >= HIT)),
    ):
        for p in np.flatnonzero(free & fits.any(axis=1)):
            if (candidates := fits[p] & unexplained).any():
                unexplained[np.argmax(iou[p] * candidates)] = free[p] = False
                counts[kind] += 1
    excused = (true.ignore & (same | (true.labels < 0)) & (iou >= HIT)).any(axis=1)
    counts.update(missed=int(unexplained.sum()), spurious=int((free & ~excused).sum()))
    return counts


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
