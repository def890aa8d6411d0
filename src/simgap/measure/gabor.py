"""KL divergence between two sets' Gabor responses (Veeravasarapu et al., section 4)."""

from functools import cache

import cv2
import numpy as np

SIDE = 31
SCALES = (3, 4, 5, 6, 7, 8)  # the envelope's deviation in pixels; the wavelength is twice that
ANGLES = (0, 45, 90, 135)
# Responses are binned by their asinh. An odd count keeps a flat region's zeros off a bin's edge.
BINS = 65
WIDEST = 8.0


@cache
def kernel(scale: int, angle: int) -> np.ndarray:
    """An even filter with zero mean and unit norm."""
    y, x = np.indices((SIDE, SIDE)) - SIDE // 2
    along = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
    envelope = np.exp(-(x**2 + y**2) / (2 * scale**2))
    wave = envelope * np.cos(np.pi * along / scale)
    wave -= envelope * wave.sum() / envelope.sum()
    return (wave / np.linalg.norm(wave)).astype(np.float32)


def gabor_histograms(grey: np.ndarray) -> np.ndarray:
    """(scales, BINS): the shares of the responses at every second pixel, over all angles."""
    counts = np.zeros((len(SCALES), BINS))
    for row, scale in zip(counts, SCALES, strict=True):
        for angle in ANGLES:
            responses = np.arcsinh(cv2.filter2D(grey, -1, kernel(scale, angle))[::2, ::2])
            bins = ((responses + WIDEST) * (BINS / 2 / WIDEST)).astype(np.intp).clip(0, BINS - 1)
            row += np.bincount(bins.ravel(), minlength=BINS)
    return counts / counts.sum(axis=1, keepdims=True)


def divergence(sim: np.ndarray, real: np.ndarray) -> np.ndarray:
    """KL(sim || real) in nats, along the last axis. A floor keeps an empty bin finite."""
    p, q = (shares / shares.sum(axis=-1, keepdims=True) + 1e-7 for shares in (sim, real))
    return (p * np.log(p / q)).sum(axis=-1)
