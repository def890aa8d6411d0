"""One object's mask, as a patch that moves with its box, or as COCO's JSON."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from simgap.core.errors import SimgapError, first_line
from simgap.core.images import MAX_PIXELS

Size = tuple[int, ...]  # width and height
FARTHEST = 1e7  # pixels from the frame, for a polygon's corner


@dataclass(frozen=True, eq=False)
class Silhouette:
    patch: np.ndarray  # (h, w) the object is where this is a half or more
    corners: np.ndarray  # (2, 2) where the patch's top left and bottom right lie in the picture

    @staticmethod
    def of(inside: np.ndarray, left: int = 0, top: int = 0) -> Silhouette:
        """From pixels that lie at `left` and `top`, cut to those that are set."""
        x0, y0, x1, y1 = bounds(inside)
        return Silhouette(inside[y0:y1, x0:x1].copy(), np.add([(x0, y0), (x1, y1)], (left, top)))

    @staticmethod
    def decoded(outline: bytes, size: Size, source: object) -> Silhouette:
        from simgap.core import runs

        turns = outline_turns(outline, size, source)
        corners = np.reshape(runs.bounds(turns, size[1]), (2, 2))
        return Silhouette(runs.to_pixels(turns, size[1]), corners)

    def moved(self, scale: ArrayLike, offset: ArrayLike) -> Silhouette:
        return Silhouette(self.patch, self.corners * np.asarray(scale) + offset)

    def placed(self, size: Size) -> tuple[np.ndarray, tuple[slice, slice]]:
        """Its pixels in a picture of `size`, and the part of the picture that they cover."""
        import cv2

        low = np.floor(self.corners.min(axis=0)).clip(0, size).astype(int)
        high = np.ceil(self.corners.max(axis=0)).clip(0, size).astype(int)
        window = slice(low[1], high[1]), slice(low[0], high[0])
        if not self.patch.size or (high <= low).any():
            return np.zeros((high - low)[::-1], bool), window
        scale = (self.corners[1] - self.corners[0]) / self.patch.shape[::-1]
        offset = self.corners[0] - low + (scale - 1) / 2  # OpenCV counts from a pixel's centre
        matrix = np.column_stack([np.diag(scale), offset])
        return cv2.warpAffine(self.patch.astype(np.float32), matrix, high - low) >= 0.5, window

    def drawn(self, size: Size) -> np.ndarray:
        """(H, W) its pixels in a picture of `size`."""
        canvas = np.zeros(size[::-1], bool)
        inside, window = self.placed(size)
        canvas[window] = inside
        return canvas

    def coded(self, size: Size) -> dict[str, Any]:
        """COCO's run-length code."""
        from simgap.core import runs

        inside, (rows, columns) = self.placed(size)
        width, height = map(int, size)
        turns = runs.of_pixels(inside, columns.start, rows.start, height)
        text = runs.to_text(turns, width * height).tobytes().decode()
        return {"size": [height, width], "counts": text}

    def outline(self, size: Size) -> bytes:
        return json.dumps(self.coded(size)).encode()

    def oriented_box(self, size: Size) -> np.ndarray:
        """(4, 2) the corners, clockwise, of the smallest rectangle round its pixels."""
        import cv2

        inside, (rows, columns) = self.placed(size)
        if not inside.any():
            return np.tile(self.corners[0], (4, 1))
        hull = cv2.convexHull(cv2.findNonZero(inside.view(np.uint8)))
        points = (hull + np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.int32)).reshape(-1, 2)
        return cv2.boxPoints(cv2.minAreaRect(points)) + np.array([columns.start, rows.start])


def bounds(inside: np.ndarray) -> list[int]:
    """x0, y0, x1, y1 round a region; all zero if it is empty."""
    rows = np.flatnonzero(inside.any(axis=1)).tolist()
    columns = np.flatnonzero(inside.any(axis=0)).tolist()
    return [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1] if rows else [0, 0, 0, 0]


class _Code(msgspec.Struct, gc=False):
    size: tuple[int, int]
    counts: str | list[int]


_OUTLINE = msgspec.json.Decoder(_Code | list[list[float] | float] | None, strict=False)


def has_shape(outline: bytes) -> bool:
    """Files write `null`, `[]` or `[[]]` for an object with a box alone."""
    return len(outline) > 64 or bool(outline.strip(b"[]{} \t\r\n") not in (b"", b"null"))


def outline_turns(outline: bytes, size: Size, source: object) -> np.ndarray:
    """From the JSON of a list of polygons or of a run-length code, for a picture of `size`."""
    from simgap.core import runs

    width, height = size
    if not 0 < width * height <= MAX_PIXELS:
        raise SimgapError(
            f"{source}: a size of {size} is outside 1 to {MAX_PIXELS:,} pixels; correct that size"
        )
    try:
        shape = _OUTLINE.decode(outline)
        if not isinstance(shape, _Code):
            return runs.union([runs.of_polygon(p, width, height) for p in _polygons(shape or [])])
        if shape.size != (height, width):
            raise ValueError(f"its runs do not fill the image's {width}x{height} pixels")
        if isinstance(shape.counts, str):
            return runs.of_text(shape.counts.encode(), width * height)
        return runs.of_counts(np.array(shape.counts, np.int64), width * height)
    except (ValueError, TypeError, OverflowError, msgspec.MsgspecError) as error:
        raise SimgapError(
            f"{source}: a broken segmentation ({first_line(error)}); correct that annotation"
        ) from None


def _polygons(shape: list[Any]) -> list[np.ndarray]:
    rings = [shape] if shape and not isinstance(shape[0], list) else shape
    polygons = [np.array(ring, float).reshape(-1, 2) for ring in rings if ring]
    if not all(np.abs(points).max() < FARTHEST for points in polygons):
        raise ValueError("a corner lies far outside the image")
    return polygons
