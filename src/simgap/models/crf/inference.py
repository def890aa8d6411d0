"""The dense CRF of Krähenbühl and Koltun (2011), which snaps class scores to an image's edges."""

from functools import lru_cache

import numpy as np
from numba import njit

from simgap.core.errors import SimgapError
from simgap.models.crf.lattice import LANES, Lattice, add_filtered, build_lattice
from simgap.models.crf.settings import CrfSettings

_NEVER = np.float32(-1e4)  # the score of a lane that holds no class


def dense_crf(image: np.ndarray, probabilities: np.ndarray, **settings: float) -> np.ndarray:
    """Refine class probabilities by mean field, and return them in the same shape.

    Args:
        image: 8-bit RGB (H, W, 3).
        probabilities: (K, H, W).
        **settings: Those of `CrfSettings`.
    """
    crf = CrfSettings.parse(settings, "dense_crf")
    (classes, height, width) = probabilities.shape
    if image.shape != (height, width, 3):
        raise SimgapError(f"dense_crf: the image is {image.shape}; give ({height}, {width}, 3)")
    blocks = -(-classes // LANES)
    unary = np.full((blocks, height * width, LANES), _NEVER, np.float32)
    for k, plane in enumerate(probabilities.reshape(classes, -1)):
        unary[k // LANES, :, k % LANES] = np.log(np.maximum(plane, 1e-8, dtype=np.float32))
    colours = image.reshape(-1, 3) / np.float32(crf.colour_range)
    places = _places(height, width) / np.float32(crf.colour_reach)
    kernels = (
        (_smoothness(height, width, crf.smooth_reach), crf.smooth_weight),
        (build_lattice(np.hstack([places, colours])), crf.colour_weight),
    )
    belief = unary.copy()
    scores = np.empty_like(unary)
    _softmax(belief)
    for _ in range(crf.iterations):
        scores[:] = unary
        for lattice, weight in kernels:
            for block in range(blocks):
                add_filtered(lattice, belief[block].ravel(), weight, scores[block].ravel())
        belief, scores = scores, belief
        _softmax(belief)
    return np.moveaxis(belief, 2, 1).reshape(-1, height, width)[:classes]


@lru_cache(maxsize=2)
def _places(height: int, width: int) -> np.ndarray:
    return np.ascontiguousarray(np.indices((height, width), np.float32).reshape(2, -1)[::-1].T)


@lru_cache(maxsize=2)
def _smoothness(height: int, width: int, reach: float) -> Lattice:
    """It is the same for every image of one size."""
    return build_lattice(_places(height, width) / np.float32(reach))


def _softmax(scores: np.ndarray) -> None:
    """In place, for (blocks, N, LANES). NumPy's exponential is the vectorised one."""
    _lower(scores)
    np.exp(scores, out=scores)
    _normalise(scores)


@njit(cache=True, nogil=True, fastmath=True)
def _lower(scores: np.ndarray) -> None:
    """The floor keeps the exponentials from being subnormal, which is slow."""
    for point in range(scores.shape[1]):
        best = _NEVER
        for block in range(len(scores)):
            for lane in range(LANES):
                best = max(best, scores[block, point, lane])
        for block in range(len(scores)):
            for lane in range(LANES):
                scores[block, point, lane] = max(scores[block, point, lane] - best, np.float32(-40))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _normalise(scores: np.ndarray) -> None:
    for point in range(scores.shape[1]):
        total = np.float32(0)
        for block in range(len(scores)):
            for lane in range(LANES):
                total += scores[block, point, lane]
        for block in range(len(scores)):
            for lane in range(LANES):
                scores[block, point, lane] *= np.float32(1) / total
