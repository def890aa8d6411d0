"""Masks as COCO keeps them: runs of pixels, down each column in turn.

A mask here is its `turns`: the rising places, in that order of pixels, at which it starts or stops.
"""

import numpy as np
from numba import njit

SUBPIXELS = 5  # COCO rounds a polygon's corners to this grid
_DIGIT_ZERO = 48
_MORE = 32
_NEGATIVE = 16


@njit(cache=True, nogil=True)
def area(turns: np.ndarray) -> int:
    return turns[1::2].sum() - turns[::2].sum()


@njit(cache=True, nogil=True)
def shared_area(first: np.ndarray, second: np.ndarray) -> int:
    total = i = j = 0
    while i < len(first) and j < len(second):
        total += max(0, min(first[i + 1], second[j + 1]) - max(first[i], second[j]))
        if first[i + 1] < second[j + 1]:
            i += 2
        else:
            j += 2
    return total


@njit(cache=True, nogil=True)
def bounds(turns: np.ndarray, height: int) -> tuple[int, int, int, int]:
    """x0, y0, x1, y1; all zero for an empty mask."""
    x0 = y0 = 1 << 62
    x1 = y1 = 0
    for i in range(0, len(turns), 2):
        first, last = turns[i], turns[i + 1] - 1
        if first <= last:
            wraps = first // height < last // height
            x0, x1 = min(x0, first // height), max(x1, last // height + 1)
            y0 = 0 if wraps else min(y0, first % height)
            y1 = height if wraps else max(y1, last % height + 1)
    return min(x0, x1), min(y0, y1), x1, y1


@njit(cache=True, nogil=True)
def of_pixels(inside: np.ndarray, left: int, top: int, height: int) -> np.ndarray:
    """From the pixels of a patch that lies at `left` and `top` in a picture of `height`."""
    turns = [0][:0]
    for x in range(inside.shape[1]):
        for y in range(inside.shape[0]):
            if inside[y, x]:
                place = (left + x) * height + top + y
                if turns and turns[-1] == place:
                    turns[-1] += 1
                else:
                    turns += [place, place + 1]
    return np.array(turns)


@njit(cache=True, nogil=True)
def to_pixels(turns: np.ndarray, height: int) -> np.ndarray:
    """The patch within its `bounds`."""
    x0, y0, x1, y1 = bounds(turns, height)
    inside = np.zeros((y1 - y0, x1 - x0), np.bool_)
    for i in range(0, len(turns), 2):
        for place in range(turns[i], turns[i + 1]):
            inside[place % height - y0, place // height - x0] = True
    return inside


@njit(cache=True, nogil=True)
def of_counts(counts: np.ndarray, pixels: int) -> np.ndarray:
    """From the lengths of runs, of which the first is outside."""
    if not len(counts) or counts.min() < 0 or counts.max() > pixels or counts.sum() != pixels:
        raise ValueError("its runs do not fill the image")
    return np.cumsum(counts)[: len(counts) // 2 * 2]


@njit(cache=True, nogil=True)
def of_text(text: bytes, pixels: int) -> np.ndarray:
    """Five bits a character, with a sixth for "more"; from the fourth on, runs are differences."""
    counts = np.empty(len(text), np.int64)
    count = value = shift = 0
    for character in text:
        code = character - _DIGIT_ZERO
        value |= (code & 31) << min(shift, 56)
        shift += 5
        if not code & _MORE:
            value -= 1 << min(shift, 56) if code & _NEGATIVE else 0
            counts[count] = value + (counts[count - 2] if count > 2 else 0)
            count += 1
            value = shift = 0
    return of_counts(counts[:count], pixels)


@njit(cache=True, nogil=True)
def to_text(turns: np.ndarray, pixels: int) -> np.ndarray:
    """The characters that `of_text` reads."""
    ends = np.unique(np.append(turns, pixels))
    ends = np.concatenate((np.zeros(1, np.int64), ends))
    text = [0][:0]
    for i in range(len(ends) - 1):
        value = ends[i + 1] - ends[i] - (ends[i - 1] - ends[i - 2] if i > 2 else 0)
        has_more = True
        while has_more:
            code = value & 31
            value >>= 5
            has_more = value != (-1 if code & _NEGATIVE else 0)
            text.append(_DIGIT_ZERO + code + _MORE * has_more)
    return np.array(text, np.uint8)


@njit(cache=True, nogil=True)
def of_polygon(points: np.ndarray, width: int, height: int) -> np.ndarray:
    """A polygon (N, 2) covers the very pixels that COCO's tools give it: it turns on or off
    wherever an edge crosses the middle of a column."""
    corners = (SUBPIXELS * points + 0.5).astype(np.int64)
    turns = [0][:0]
    for i in range(len(corners)):
        a, b = corners[i - 1], corners[i]
        low, high = min(a[0], b[0]), max(a[0], b[0])
        for column in range(max(0, (low + 2) // SUBPIXELS), min(width, (high + 2) // SUBPIXELS)):
            y = (_crossing(a, b, column * SUBPIXELS + 2) + 0.5) / SUBPIXELS - 0.5
            turns.append(column * height + int(np.ceil(min(max(y, 0), height))))
    return np.sort(np.array(turns))


@njit(cache=True, nogil=True)
def _crossing(a: np.ndarray, b: np.ndarray, x: int) -> int:
    """The row in which a line of grid points, rounded as COCO's are, steps between x and x + 1."""
    along = 0 if abs(b[0] - a[0]) >= abs(b[1] - a[1]) else 1
    if a[along] > b[along]:
        a, b = b, a
    slope = (b[1 - along] - a[1 - along]) / (b[along] - a[along])
    if along == 0:
        return int(a[1] + slope * (x - a[0] + (slope < 0)) + 0.5)
    rows = max(0, int((x + 0.5 - a[0]) / slope) - 2)
    while (int(a[0] + slope * (rows + 1) + 0.5) > x) != (slope > 0):
        rows += 1
    return a[1] + rows


def union(masks: list[np.ndarray]) -> np.ndarray:
    if len(masks) == 1:
        return masks[0]
    turns = np.concatenate([np.zeros(0, np.int64), *masks])
    starts, ends = np.sort(turns[::2]), np.sort(turns[1::2])
    gaps = np.flatnonzero(starts[1:] > ends[:-1])
    return np.sort(np.concatenate([starts[:1], starts[gaps + 1], ends[gaps], ends[-1:]]))
