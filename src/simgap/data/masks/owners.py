"""Which object each pixel belongs to."""

from dataclasses import replace

import cv2
import numpy as np

from simgap.core.labels import NO_OBJECT, UNKNOWN, Boxes, Sample
from simgap.core.silhouettes import Size
from simgap.data.masks.instances import read_ids, unmasked, with_silhouettes


def owner_map(sample: Sample, boxes: Boxes, size: Size) -> np.ndarray:
    """(H, W) rows of `boxes`, from the objects' masks, or else from the boxes alone."""
    if sample.instances and boxes.instance_ids is not None:
        rows = np.full(1 << 16, UNKNOWN, np.int16)  # an object with no box is not background either
        rows[0] = NO_OBJECT
        rows[boxes.instance_ids] = np.where(boxes.ignore, UNKNOWN, np.arange(len(boxes)))
        return rows[read_ids(sample.instances, size)]
    return _from_shapes(replace(sample, boxes=boxes), size)


def _from_shapes(sample: Sample, size: Size) -> np.ndarray:
    """With no mask, the ellipse in a box stands for its object, and of the corners nothing is
    known. A small object wins the pixels that it shares."""
    boxes = with_silhouettes(sample, size)
    assert boxes.masks is not None
    is_bare = unmasked(sample)
    owners = np.full(size[::-1], NO_OBJECT, np.int16)
    for mask in boxes.masks:
        inside, window = mask.placed(size)
        owners[window][inside] = UNKNOWN
    by_area = np.argsort(-boxes.wh.prod(axis=1))
    for row in by_area[~boxes.ignore[by_area]].tolist():
        if is_bare[row]:
            cv2.ellipse(owners, (boxes.centres[row] - 0.5, boxes.wh[row], 0), row, -1)
        else:
            inside, window = boxes.masks[row].placed(size)
            owners[window][inside] = row
    return owners
