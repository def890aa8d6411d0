"""Objects' outlines as pixels, and as polygons."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.labels import IGNORE, Boxes
from simgap.core.silhouettes import Silhouette, Size, has_shape

SUBPIXELS = 4  # an outline is traced on a grid this much finer, so that it follows pixels' edges
TOLERANCE = 0.4  # pixels; less than half, so that no pixel's centre changes sides


def paint(boxes: Boxes, size: Size, source: str | Path) -> np.ndarray:
    """One image's outlines as 0 for background and 1 + label; small objects lie on top.
    An object with no outline cannot be told from its background, so its box is IGNORE."""
    assert boxes.outlines is not None
    canvas = region(None, size, source).view(np.uint8)
    for i in np.argsort(-boxes.area, kind="stable"):
        if has_shape(boxes.outlines[i]):
            inside, window = Silhouette.decoded(boxes.outlines[i], size, source).placed(size)
            canvas[window][inside] = boxes.labels[i] + 1
        else:
            x0, y0, x1, y1 = np.rint(boxes.xyxy[i]).clip(0).astype(int)
            canvas[y0:y1, x0:x1] = IGNORE
    return canvas


def region(outline: Any, size: Size, source: str | Path) -> np.ndarray:
    """The pixels (H, W) inside a list of polygons or a run-length code."""
    return Silhouette.decoded(json.dumps(outline).encode(), size, source).drawn(size)


def one_polygon(mask: Silhouette, size: Size) -> np.ndarray:
    """(N, 2) round a mask, with its pieces and holes joined by bridges of no width."""
    import cv2

    inside, (rows, columns) = mask.placed(size)
    fine = inside.repeat(SUBPIXELS, axis=0).repeat(SUBPIXELS, axis=1).view(np.uint8)
    if not fine.any():
        return np.zeros((0, 2))
    rings = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    polygon, *others = (cv2.approxPolyDP(r, TOLERANCE * SUBPIXELS, True)[:, 0] for r in rings)
    for ring in others:
        at = int(np.square(polygon - ring[0]).sum(axis=1).argmin())
        start = int(np.square(ring - polygon[at]).sum(axis=1).argmin())
        polygon = np.vstack([polygon[: at + 1], ring[start:], ring[: start + 1], polygon[at:]])
    return (polygon + 0.5) / SUBPIXELS + (columns.start, rows.start)


def turned(points: np.ndarray, centre: np.ndarray, degrees: float) -> np.ndarray:
    """Points (N, 2) turned clockwise, as a picture shows it."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return centre + (points - centre) @ np.array([[cos, sin], [-sin, cos]])


def box_corners(x0: float, y0: float, x1: float, y1: float) -> np.ndarray:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)
