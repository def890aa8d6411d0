"""The IoU of masks, from their runs."""

from collections.abc import Sequence

import numpy as np

from simgap.core import runs
from simgap.core.labels import Boxes
from simgap.core.silhouettes import Size, outline_turns

Frame = tuple[Size, str]  # an image's size, and its name for messages


def mask_overlaps(
    found: Boxes, first: np.ndarray, last: np.ndarray, true: Boxes, frames: Sequence[Frame]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each detection against the truths from its `first` to its `last`, which lie in `frames`:
    the detection, truth and IoU of each pair that touches. For an ignore region, it is the share
    of the detection that lies there. A mask that no pair needs is never decoded."""
    assert found.outlines is not None and true.outlines is not None
    pairs = []
    truths: list[tuple[np.ndarray, int]] = []
    group = -1
    asked = np.flatnonzero(first < last)
    for row in asked[np.argsort(first[asked], kind="stable")].tolist():
        if group != first[row]:
            group = int(first[row])
            truths = [_decoded(text, frames[group]) for text in true.outlines[group : last[row]]]
        turns, area = _decoded(found.outlines[row], frames[group])
        for place, (other, other_area) in enumerate(truths, start=group):
            if both := runs.shared_area(turns, other):
                union = area if true.ignore[place] else area + other_area - both
                pairs.append((row, place, both / union))
    detections, near, overlaps = np.reshape(sorted(pairs), (-1, 3)).T
    return detections.astype(np.int64), near.astype(np.int64), overlaps.copy()


def _decoded(outline: bytes, frame: Frame) -> tuple[np.ndarray, int]:
    turns = outline_turns(outline, *frame)
    return turns, runs.area(turns)


def mask_iou(found: Boxes, true: Boxes, frame: Frame) -> np.ndarray:
    """(P, G) in one image, whatever the classes."""
    spans = np.zeros(len(found), int), np.full(len(found), len(true))
    detections, near, overlaps = mask_overlaps(found, *spans, true, [frame])
    matrix = np.zeros((len(found), len(true)))
    matrix[detections, near] = overlaps
    return matrix
