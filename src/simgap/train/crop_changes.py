"""Random changes to a crop, each of which stands for a way in which photos differ from renders."""

import cv2
import numpy as np

from simgap.core.images import with_jpeg
from simgap.train.augmentation import Rng

GREYSCALE = 0.05  # the share of the crops that lose their colour


def other_camera(image: np.ndarray, rng: Rng) -> np.ndarray:
    """The same view under other light, through other optics and processing."""
    saturation = 0.0 if rng.random() < GREYSCALE else np.exp(rng.normal(0.05, 0.3))
    signal = cv2.transform(image.astype(np.float32), _colour_matrix(saturation, rng) / 255)
    level = max(float(np.mean(cv2.mean(signal)[:3])), 0.01)
    contrast = np.float32(np.exp(rng.normal(0.15, 0.22)))
    signal = cv2.exp(cv2.log(np.maximum(signal / np.float32(level), 1e-3)) * contrast)
    # A dull view is mostly brightened, as photos use more of their range than renders do.
    level *= min(3, 1 / (level * float(np.quantile(signal[::6, ::6], 0.98)))) ** rng.uniform(0.3, 1)
    stops = rng.normal(rng.normal(-0.15, 0.22), rng.uniform(0, 0.3), (4, 4))
    light = cv2.resize(level * np.exp(stops, dtype=np.float32), image.shape[1::-1])
    signal = cv2.multiply(signal, cv2.merge([light] * 3))
    signal = _sharpened(signal, rng.uniform(-0.9, 1), rng.uniform(0.6, 1.5))
    if rng.random() < 0.5:
        signal += np.float32(0.1 * rng.random() ** 2) * (rng.random(signal.shape, np.float32) - 0.5)
    image = cv2.convertScaleAbs(np.maximum(signal, 0), alpha=255)
    return with_jpeg(image, int(rng.integers(30, 95))) if rng.random() < 0.5 else image


def _colour_matrix(saturation: float, rng: Rng) -> np.ndarray:
    """With a random shift of hue and of white balance."""
    mixing = rng.normal(0, 0.06, (3, 3))
    colours = np.eye(3) + mixing - mixing.mean(axis=1, keepdims=True)
    return (saturation * colours + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.05, (3, 1)))


def _sharpened(image: np.ndarray, amount: float, radius: float) -> np.ndarray:
    """An amount of -1 is a plain blur."""
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), radius), -amount, 0)


def other_surface(image: np.ndarray, region: np.ndarray, rng: Rng) -> np.ndarray:
    """With another shade in `region`, and with seams, glints and stains. Real objects have more of
    these than their meshes, and a model would otherwise learn that detail means background."""
    height, width = region.shape
    matrix = _colour_matrix(np.exp(rng.normal(0.1, 0.3)), rng) * np.exp(rng.normal(-0.05, 0.2))
    surface = _sharpened(cv2.transform(image, matrix), rng.uniform(0, 1.5), 2)
    marks = surface.copy()
    for _ in range(rng.integers(5, 70)):
        steps = rng.normal(0, width * rng.uniform(0.005, 0.06), (rng.integers(1, 4), 2))
        path = rng.uniform(0, (width, height)) + np.cumsum([(0, 0), *steps], axis=0)
        colour = 180 * (rng.random() < 0.4) + rng.uniform(0, 75, 3) * rng.random()
        cv2.polylines(marks, [path.astype(np.int32)], False, colour.tolist(), rng.integers(1, 4))
    blend = rng.uniform(0.2, 0.9)
    surface = cv2.addWeighted(cv2.GaussianBlur(marks, (0, 0), 0.7), blend, surface, 1 - blend, 0)
    cells = rng.integers(6, 40)
    stains = np.exp(rng.normal(0, rng.uniform(0, 0.2), (cells, cells)), dtype=np.float32)
    shade = cv2.merge([cv2.resize(stains, (width, height))] * 3)
    stained = cv2.multiply(surface, shade, dtype=cv2.CV_8U)
    return cv2.copyTo(stained, region.view(np.uint8), image.copy())


def cover(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    """(H, W) the pixels behind a few bars and loops, such as handles, cables and fingers."""
    height, width = shape[:2]
    covered = np.zeros((height, width), np.uint8)
    for _ in range(rng.integers(1, 4)):
        centre = rng.uniform(0.25, 0.75, 2) * (width, height)
        axes = width * rng.uniform(0.3, 0.9) * np.array([1, rng.choice([0.01, rng.random()])])
        thickness = max(1, round(width * 0.025 * 6 ** rng.random()))
        cv2.ellipse(covered, (centre, axes, rng.uniform(0, 180)), 1, thickness)
    return covered.view(bool)
