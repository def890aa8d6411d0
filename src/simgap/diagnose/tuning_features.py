"""The features of a frame by which `tune` reads a world's parameters."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from simgap.core.images import resized
from simgap.diagnose.content import PATCHES
from simgap.measure.appearance import appearance, grey_levels, noise_level, spectrum

BANDS = 4
_THUMBNAIL = (6, 8)
_SMALL_WIDTH = 200
_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)


def sensor_features(image: np.ndarray) -> np.ndarray:
    """Of tone, colour, vignetting, blur by direction, noise and JPEG's blocks."""
    grey = grey_levels(image)
    across, down = (np.abs(np.diff(grey, axis=axis)) for axis in (1, 0))
    steps = [
        across.mean(),
        down.mean(),
        across[:, 7::8].mean() if across.shape[1] > 7 else 0,
        np.abs(grey[:, 2:] - grey[:, :-2]).mean(),
        np.abs(grey[2:] - grey[:-2]).mean(),
        noise_level(image[..., 0].astype(np.float32) - image[..., 2]),
    ]
    thirds = cv2.resize(grey, (5, 3), interpolation=cv2.INTER_AREA)
    tones = [*np.quantile(grey[::4, ::4], _LEVELS), *thirds[:, 2], *thirds[:, [0, 4]].mean(axis=1)]
    return np.array(
        [
            *appearance(image).values(),
            *spectrum(grey),
            *np.log(np.add(steps, 0.1)),
            *np.log1p(tones),
        ]
    )


def scene_features(images: Iterable[np.ndarray], weights: Path) -> list[np.ndarray]:
    """Two blocks (N, F): what a backbone sees in each band of the frame and on each side, and a
    thumbnail. Frames are shrunk and softened until a quick render's noise does not show."""
    from simgap.models.backbones.vit import FrozenVit

    thumbnails = []

    def softened(image: np.ndarray) -> np.ndarray:
        small = resized(image, _SMALL_WIDTH, max(1, _SMALL_WIDTH * len(image) // image.shape[1]))
        thumbnails.append(np.log1p(_pooled(small.astype(np.float32), *_THUMBNAIL)).ravel())
        return cv2.GaussianBlur(small, (0, 0), 0.8)

    seen = [
        np.append(_pooled(features, 1, BANDS), np.diff(_pooled(features, 2, 1), axis=1))
        for features in FrozenVit(weights).embed_all(map(softened, images), PATCHES)
    ]
    return [np.array(seen, np.float16), np.array(thumbnails)]


def _pooled(grid: np.ndarray, columns: int, rows: int) -> np.ndarray:
    for axis, parts in ((0, rows), (1, columns)):
        grid = np.repeat(grid, parts, axis) if grid.shape[axis] < parts else grid
        grid = np.stack([part.mean(axis) for part in np.array_split(grid, parts, axis)], axis)
    return grid
