"""Statistics of how a picture looks. Those that act by ratios are logarithms."""

from functools import lru_cache

import cv2
import numpy as np

CYCLES = np.geomspace(1 / 64, 0.5, 11)  # the edges of the spectrum's bands, a pixel
MIN_SIDE = 16
_SECOND_DIFFERENCES = np.outer((1, -2, 1), (1, -2, 1)).astype(np.float32) / 6  # unit gain on noise


def grey_levels(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)


def without_padding(image: np.ndarray) -> np.ndarray:
    """Less any letterbox, which is no part of the picture."""
    rows, columns = (np.flatnonzero(np.ptp(image[..., 1], axis=axis)) for axis in (1, 0))
    if min(len(rows), len(columns)) < MIN_SIDE:
        return image
    return image[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def appearance(image: np.ndarray) -> dict[str, float]:
    """Of an 8-bit RGB image."""
    grey = grey_levels(image)
    mean, deviation = (float(value.item()) for value in cv2.meanStdDev(grey))
    red, green, blue = np.log(np.add(cv2.mean(image)[:3], 1)).tolist()
    smooth = cv2.blur(image, (6, 6))[::4, ::4].astype(np.float32)  # noise is no colour
    return {
        "brightness": float(np.log(mean + 1)),
        "contrast": float(np.log((deviation + 0.1) / (mean + 1))),
        "saturation": float(np.log(np.ptp(smooth, axis=2).mean() / (mean + 1) + 0.01)),
        "warmth": red - blue,
        "tint": green - (red + blue) / 2,
        "sharpness": float(np.log(_edge_steepness(grey, 0.7) / _edge_steepness(grey, 2.0))),
        "noise": float(np.log(noise_level(grey) + 0.3)),
    }


def described(image: np.ndarray) -> dict[str, float]:
    """Its `appearance`, and how much it steps along the borders of JPEG's blocks."""
    steps = np.abs(np.diff(image[..., 1].astype(np.int16), axis=1)).clip(0, 12).mean(axis=0)
    by_phase = np.resize(steps, (max(1, len(steps) // 8), 8)).mean(axis=0) + 0.1
    return appearance(image) | {"blockiness": float(np.log(by_phase.max() / np.median(by_phase)))}


def _edge_steepness(grey: np.ndarray, scale: float) -> float:
    """A fourth-power mean, so that strong edges count and noise hardly does."""
    smooth = cv2.GaussianBlur(grey, (0, 0), scale)
    squared = cv2.Sobel(smooth, -1, 1, 0) ** 2 + cv2.Sobel(smooth, -1, 0, 1) ** 2
    return float(np.mean(squared * squared)) ** 0.25 + 1e-3


def noise_level(grey: np.ndarray) -> float:
    """The deviation of pixel noise in 8-bit levels, from the flatter blocks."""
    blocks = tuple(max(1, side // 8) for side in grey.shape[::-1])
    residue = cv2.filter2D(grey, -1, _SECOND_DIFFERENCES)
    power = cv2.resize(residue * residue, blocks, interpolation=cv2.INTER_AREA)
    return float(np.sqrt(np.quantile(power, 0.35)))


def spectrum(grey: np.ndarray) -> np.ndarray:
    """The log of the mean power in each band of CYCLES, for the picture at unit variance."""
    window, bands = _window_and_bands(*grey.shape)
    power = np.abs(np.fft.rfft2((grey - grey.mean()) / (grey.std() + 1e-3) * window)) ** 2
    sums, counts = (np.bincount(bands, w, len(CYCLES) + 1)[1:-1] for w in (power.ravel(), None))
    return np.log10(sums / np.maximum(counts, 1) / grey.size + 1e-9)


@lru_cache(maxsize=4)
def _window_and_bands(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    cycles = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    return window, np.digitize(cycles, CYCLES).ravel()
