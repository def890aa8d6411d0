"""Polygons, which may be concave, as triangles."""

import numpy as np
from numpy.typing import ArrayLike

_QUAD_SPLITS = np.array([[[0, 1, 2], [0, 2, 3]], [[1, 2, 3], [1, 3, 0]]])


def triangulated(points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For polygons of `counts` corners, which lie end to end in `points` (N, 3): the places
    (F, 3) of each triangle's corners there, and the polygon (F,) that it is of."""
    starts = np.cumsum(counts) - counts
    quads = starts[counts == 4, None]
    a, b, c, d = points[quads + np.arange(4)].transpose(1, 0, 2)
    is_folded = (np.cross(b - a, c - a) * np.cross(c - a, d - a)).sum(axis=1) < 0
    larger = (
        start + ring_triangles(points[start : start + count])
        for start, count in zip(starts[counts > 4], counts[counts > 4], strict=True)
    )
    places = np.concatenate(
        [
            starts[counts == 3, None] + np.arange(3),
            (quads[..., None] + _QUAD_SPLITS[is_folded.astype(int)]).reshape(-1, 3),
            *larger,
        ]
    )
    return places, np.searchsorted(starts, places[:, 0], side="right") - 1


def ring_triangles(ring: ArrayLike) -> np.ndarray:
    """Places (F, 3) among one polygon's corners (N, 3), in its own winding."""
    import mapbox_earcut

    points = np.asarray(ring, float)
    points = points - points[0]
    products = points.T @ np.concatenate([points[1:], points[:1]])
    normal = (products - products.T)[[1, 2, 0], [2, 0, 1]]
    axis = int(np.abs(normal).argmax())
    flat = points[:, [(axis + 1) % 3, (axis + 2) % 3]].copy()
    found = mapbox_earcut.triangulate_float64(flat, np.array([len(points)], np.uint32))
    return np.sort(found.reshape(-1, 3).astype(int), axis=1)
