"""Random changes to a training image."""

import cv2
import numpy as np

from simgap.core.labels import Boxes
from simgap.core.warp import Warp

Rng = np.random.Generator
CLOSE_UP = (1.3, 2.8)  # the range of zooms


def augmented_view(
    image: np.ndarray, kind: str, rng: Rng, subjects: Boxes | None = None
) -> tuple[np.ndarray, Warp]:
    """The paper's are a flip, brightness and contrast, noise and blur; "strong" adds zoom, shift,
    colour and erasing. It zooms in on one of `subjects`, for a backbone with one scale."""
    if kind == "none":
        return image, Warp()
    warp = Warp(mirror=rng.random() < 0.5)
    if kind == "strong" and subjects:
        warp = _close_up(subjects, image.shape[1::-1], warp.mirror, rng)
    elif kind == "strong":
        zoom = np.exp(rng.uniform(-0.3, 0.5))
        shift = rng.uniform(-0.1, 0.1, 2) + (zoom - 1) * rng.uniform(-0.5, 0.5, 2)
        warp = Warp(zoom, shift, warp.mirror)
    image = warp.image(image)
    if kind == "strong":
        image = _erase(_recolour(image, rng), rng)
    return image if kind == "mirror" else _degrade(image, rng), warp


def _close_up(subjects: Boxes, size: tuple[int, ...], mirror: bool, rng: Rng) -> Warp:
    zoom = np.exp(rng.uniform(*np.log(CLOSE_UP)))
    sides = np.sqrt(subjects.area) + 1
    chosen = subjects.xyxy[rng.choice(len(subjects), p=sides / sides.sum())]
    centre = chosen.reshape(2, 2).mean(axis=0) / size - 0.5
    shift = rng.uniform(-0.3, 0.3, 2) - zoom * centre * (-1 if mirror else 1, 1)
    return Warp(zoom, np.clip(shift, (1 - zoom) / 2, (zoom - 1) / 2), mirror)


def _recolour(image: np.ndarray, rng: Rng) -> np.ndarray:
    saturation = 0.0 if rng.random() < 0.1 else rng.uniform(0.5, 1.5)
    matrix = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.08, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3))
    return cv2.LUT(cv2.transform(image, matrix), curve.astype(np.uint8))


def _erase(image: np.ndarray, rng: Rng) -> np.ndarray:
    for _ in range(rng.integers(3)):
        y, x = (rng.uniform(0, 1, 2) * image.shape[:2]).astype(int)
        height, width = (rng.uniform(0.02, 0.1, 2) * image.shape[:2]).astype(int)
        image[y : y + height, x : x + width] = rng.integers(256, size=3)
    return image


def _degrade(image: np.ndarray, rng: Rng) -> np.ndarray:
    if rng.random() < 0.5:
        levels = np.arange(256) * rng.uniform(0.8, 1.2) + 255 * rng.uniform(-0.2, 0.2)
        image = cv2.LUT(image, levels.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.3:
        side = 1 + 2 * int(rng.integers(1, 2 + min(2, max(image.shape) // 160)))
        image = cv2.blur(image, (side, side))
    if rng.random() < 0.5:  # Gaussian noise, and a sensor's, which grows with the signal
        variance = np.float32(rng.uniform(0, 50)) + image * np.float32(rng.uniform(0, 0.4))
        image = (
            (image + np.sqrt(variance) * rng.standard_normal(image.shape, np.float32))
            .clip(0, 255)
            .astype(np.uint8)
        )
    return image
