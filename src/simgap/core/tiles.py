"""Large pictures as overlapping tiles, so that shrinking does not lose their small objects."""

import math
from collections.abc import Sequence

import numpy as np

from simgap.core.labels import Boxes, joined

Window = tuple[int, int, int, int]  # x0, y0, x1, y1
OVERLAP = 0.25  # of a tile's side, at least
CUT = 0.004  # of a tile's side; a box that comes this near to its edge may go on beyond it
SAME_OBJECT = 0.5  # the IoU over which two views' boxes are one object's
MAX_DETECTIONS = 1000


def tile_windows(size: Sequence[int], across: float) -> list[Window]:
    """Tiles that cover a picture, each side of which is `across` times theirs."""
    width, height = (math.ceil(side / across) for side in size)
    return [
        (x, y, x + width, y + height)
        for y in tile_starts(size[1], height, 1 - OVERLAP)
        for x in tile_starts(size[0], width, 1 - OVERLAP)
    ]


def tile_starts(length: int, side: int, step: float) -> list[int]:
    """Evenly spread along `length`, at most the share `step` of a `side` apart."""
    slack = max(0, length - side)
    return np.linspace(0, slack, 1 + math.ceil(slack / (side * step))).round().astype(int).tolist()


def merged(
    whole: Boxes, by_tile: Sequence[Boxes], windows: Sequence[Window], size: Sequence[int]
) -> Boxes:
    """One picture's detections, from those on the shrunk `whole` and those on its tiles.

    An object that fits in the tiles' overlap lies whole in one of them, so what a tile cuts is
    dropped. Larger objects may come from the whole picture too.
    """
    overlap = OVERLAP * np.subtract(windows[0][2:], windows[0][:2])
    views = [whole[(whole.wh > 0.8 * overlap).any(axis=1)]]
    for found, window in zip(by_tile, windows, strict=True):
        placed = found.moved(1, window[:2])
        views.append(placed[~_is_cut(placed, window, size)])
    found = joined(views)
    best = np.argsort(-np.asarray(found.scores), kind="stable")[:MAX_DETECTIONS]
    view_of = np.repeat(np.arange(len(views)), [len(view) for view in views])
    return _once_each(found[best], view_of[best])


def _is_cut(boxes: Boxes, window: Window, size: Sequence[int]) -> np.ndarray:
    is_inner_edge = np.not_equal(window, (0, 0, *size))
    reach = CUT * max(np.subtract(window[2:], window[:2]))
    return ((np.abs(boxes.xyxy - window) < reach) & is_inner_edge).any(axis=1)


def _once_each(ranked: Boxes, views: np.ndarray) -> Boxes:
    """Less each box that a better one from another view repeats."""
    repeats = (ranked.iou(ranked) > SAME_OBJECT) & (ranked.labels[:, None] == ranked.labels)
    repeats = np.triu(repeats & (views[:, None] != views))
    kept = np.ones(len(ranked), bool)
    for row in range(len(ranked)):
        if kept[row]:
            kept &= ~repeats[row]
    return ranked[kept]
