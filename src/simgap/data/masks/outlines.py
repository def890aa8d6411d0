"""COCO's polygons and run-length codes as pixels."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.images import MAX_PIXELS
from simgap.core.labels import IGNORE, Boxes


def paint(boxes: Boxes, size: tuple[int, int], source: str | Path) -> np.ndarray:
    """One image's outlines as 0 for background and 1 + label; small objects lie on top.
    An object with no outline cannot be told from its background, so its box is IGNORE."""
    assert boxes.outlines is not None
    canvas = _blank(size, source)
    for i in np.argsort(-boxes.area, kind="stable"):
        if outline := json.loads(bytes(boxes.outlines[i])):
            canvas[region(outline, size, source)] = boxes.labels[i] + 1
        else:
            x0, y0, x1, y1 = np.rint(boxes.xyxy[i]).clip(0).astype(int)
            canvas[y0:y1, x0:x1] = IGNORE
    return canvas


def _blank(size: tuple[int, int], source: str | Path) -> np.ndarray:
    if not 0 < size[0] * size[1] <= MAX_PIXELS:
        raise SimgapError(
            f"{source}: a size of {size} is outside 1 to {MAX_PIXELS:,} pixels; correct that size"
        )
    return np.zeros(size[::-1], np.uint8)


def region(outline: Any, size: tuple[int, int], source: str | Path) -> np.ndarray:
    """The pixels (H, W) inside a list of polygons or a run-length code."""
    inside = _blank(size, source).view(bool)
    try:
        if isinstance(outline, dict):
            return _from_runs(outline, size)
        for polygon in outline if isinstance(outline[0], list) else [outline]:
            _fill(inside, np.array(polygon, float).reshape(-1, 2))
    except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
        raise SimgapError(
            f"{source}: a broken segmentation ({first_line(error)}); correct that annotation"
        ) from None
    return inside


def _fill(inside: np.ndarray, points: np.ndarray) -> None:
    """Add the pixels whose centres a polygon encloses, by counting edges crossed along each row."""
    if len(points) < 3:
        return
    (height, width) = inside.shape
    ends = np.roll(points, -1, axis=0)
    first, last = (
        np.ceil(np.sort([points[:, 1], ends[:, 1]], axis=0) - 0.5).clip(0, height).astype(int)
    )
    edge = np.repeat(np.arange(len(points)), last - first)
    if not len(edge):
        return
    row = np.arange(len(edge)) - np.searchsorted(edge, edge) + first[edge]
    (x0, y0) = points[edge].T
    (x1, y1) = ends[edge].T
    column = np.ceil(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(0, width).astype(int)
    top = row.min()
    left = column.min()
    bottom = row.max() + 1
    right = column.max()
    crossings = np.zeros((bottom - top, right - left + 1), np.uint8)
    np.bitwise_xor.at(crossings, (row - top, column - left), 1)
    inside[top:bottom, left:right] |= np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1].view(
        bool
    )


def _from_runs(code: dict[str, Any], size: tuple[int, int]) -> np.ndarray:
    runs = _decompress(code["counts"]) if isinstance(code["counts"], str) else code["counts"]
    if sum(runs) != size[0] * size[1] or tuple(code["size"]) != size[::-1]:
        raise ValueError(f"its runs do not fill the image's {size[0]}x{size[1]} pixels")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size).T


def _decompress(text: str) -> list[int]:
    """Five bits a character, with a sixth for "more"; from the fourth on, runs are differences."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 31) << shift
        shift += 5
        if shift > 64:
            raise ValueError("a run is too long")
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def bounds(inside: np.ndarray) -> list[float]:
    """x0, y0, x1, y1 round a region; all zero if it is empty."""
    rows = np.flatnonzero(inside.any(axis=1))
    columns = np.flatnonzero(inside.any(axis=0))
    return [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1] if len(rows) else [0, 0, 0, 0]


def turned(points: np.ndarray, centre: np.ndarray, degrees: float) -> np.ndarray:
    """Points (N, 2) turned clockwise, as a picture shows it."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return centre + (points - centre) @ np.array([[cos, sin], [-sin, cos]])


def box_corners(x0: float, y0: float, x1: float, y1: float) -> np.ndarray:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)
