"""One frame's labels as figures: class shares, and the objects' sizes and places."""

import cv2
import numpy as np

from simgap.core.images import resized_mask
from simgap.core.labels import IGNORE, Boxes, Classes, things_among

SHARE = "share of "  # and a class's name
_MASK_SIDE = 512


def mask_statistics(mask: np.ndarray, classes: Classes) -> dict[str, float]:
    """Its objects are the connected regions of the classes that come as objects."""
    if (scale := _MASK_SIDE / max(mask.shape)) < 1:
        mask = resized_mask(mask, *(max(1, round(side * scale)) for side in mask.shape[::-1]))
    pixels = np.bincount(mask.ravel(), minlength=IGNORE + 1)[: len(classes)]
    if not pixels.any():
        return {}
    areas = [np.zeros(0)]
    centres = [np.zeros((0, 2))]
    for label in (classes.index(name) for name in things_among(classes) or classes):
        if 0 < pixels[label] < mask.size / 2:
            _, _, regions, middles = cv2.connectedComponentsWithStats(
                (mask == label).view(np.uint8)
            )
            areas.append(regions[1:, cv2.CC_STAT_AREA] / mask.size)
            centres.append((middles[1:] + 0.5) / mask.shape[::-1])
    sides = np.sqrt(np.concatenate(areas))
    shares = {SHARE + name: n / pixels.sum() for name, n in zip(classes, pixels, strict=True)}
    # Weighted by side, so that the shreds of a half-hidden object hardly count.
    return shares | _of_objects(sides, np.concatenate(centres), sides)


def box_statistics(
    boxes: Boxes, classes: Classes, size: tuple[int, int] | None
) -> dict[str, float]:
    """`size` is the frame's, if it is known."""
    boxes = boxes[~boxes.ignore & (boxes.wh > 0).all(axis=1)]
    row = {"objects a frame": float(len(boxes))}
    if len(boxes) and len(classes) > 1:
        shares = np.bincount(boxes.labels, minlength=len(classes)) / len(boxes)
        row |= {SHARE + name: share for name, share in zip(classes, shares.tolist(), strict=True)}
    if len(boxes) and boxes.visibility is not None:
        row["visibility"] = float(boxes.visibility.mean())
    if size:
        sides = np.sqrt((boxes.wh / size).prod(axis=1))
        row |= _of_objects(sides, boxes.centres / size, np.ones(len(boxes)))
    return row


def _of_objects(sides: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Sides and centres are shares of the frame."""
    if not len(sides):
        return {}
    columns = np.column_stack([np.log(sides), centres])
    size, x, y = np.average(columns, axis=0, weights=weights).tolist()
    return {"object size": size, "object x": x, "object y": y}
