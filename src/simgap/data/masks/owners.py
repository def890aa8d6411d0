"""Which object each pixel belongs to."""

import cv2
import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.images import open_image
from simgap.core.labels import NO_OBJECT, UNKNOWN, Boxes, Sample


def owner_map(sample: Sample, boxes: Boxes, size: tuple[int, ...]) -> np.ndarray:
    """(H, W) rows of `boxes`, from the sample's instance masks, or else from the boxes alone."""
    if sample.instances and boxes.instance_ids is not None:
        return _from_instances(sample, boxes, size)
    return _from_boxes(boxes, size)


def _from_instances(sample: Sample, boxes: Boxes, size: tuple[int, ...]) -> np.ndarray:
    assert sample.instances
    with open_image(sample.instances) as file:
        ids = np.asarray(file)
    if ids.shape != size[::-1]:
        raise SimgapError(f"{sample.instances}: not the size of its image; render it again")
    rows = np.full(1 << 16, UNKNOWN, np.int16)  # an object with no box is not background either
    rows[0] = NO_OBJECT
    rows[boxes.instance_ids] = np.where(boxes.ignore, UNKNOWN, np.arange(len(boxes)))
    return rows[ids]


def _from_boxes(boxes: Boxes, size: tuple[int, ...]) -> np.ndarray:
    """The ellipse in a box stands for its object, and of the corners nothing is known."""
    owners = np.full(size[::-1], NO_OBJECT, np.int16)
    for x0, y0, x1, y1 in np.rint(boxes.xyxy).clip(0).astype(int):
        owners[y0:y1, x0:x1] = UNKNOWN
    for row in np.argsort(-boxes.wh.prod(axis=1)):  # a small object wins the pixels that it shares
        if not boxes.ignore[row]:
            cv2.ellipse(owners, (boxes.centres[row] - 0.5, boxes.wh[row], 0), int(row), -1)
    return owners
