"""The geometry of an augmented view, which an image and its labels share."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from simgap.core.images import GREY


class Warp(NamedTuple):
    """A zoom about the centre and a shift by a share of the size, on a canvas of the same size."""

    zoom: float = 1.0
    shift: Any = 0.0
    mirror: bool = False

    def scale_and_offset(self, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """A point goes to `point * scale + offset`."""
        scale = np.array([-self.zoom if self.mirror else self.zoom, self.zoom])
        return scale, np.array(size) * (0.5 + self.shift - scale / 2)

    def image(self, image: np.ndarray) -> np.ndarray:
        return self._resampled(image, borderValue=GREY)

    def mask(self, mask: np.ndarray, outside: int) -> np.ndarray:
        return self._resampled(mask, flags=cv2.INTER_NEAREST, borderValue=outside)

    def _resampled(self, image: np.ndarray, **options: Any) -> np.ndarray:
        scale, offset = self.scale_and_offset(image.shape[1::-1])
        between_centres = offset + (scale - 1) / 2  # OpenCV counts from a pixel's centre
        matrix = np.column_stack([np.diag(scale), between_centres])
        return cv2.warpAffine(image, matrix, image.shape[1::-1], **options)
