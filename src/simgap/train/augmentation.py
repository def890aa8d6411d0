"""Random changes to a training image."""

import cv2
import numpy as np

from simgap.core.images import with_jpeg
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


STRENGTH = 1.0
HUE = 0.06
GREYSCALE = 0.05


def other_camera(image: np.ndarray, rng: Rng) -> np.ndarray:
    """The same view under other light, through other optics and processing."""
    signal = cv2.transform(image.astype(np.float32), _colour_matrix(rng) / 255)
    level = max(float(np.mean(cv2.mean(signal)[:3])), 0.01)
    contrast = np.exp(STRENGTH * rng.normal(0.08, 0.25))
    signal = cv2.exp(cv2.log(np.maximum(signal / np.float32(level), 1e-3)) * np.float32(contrast))
    shadows = rng.normal(-0.1, STRENGTH * rng.uniform(0, 0.3), (4, 4)) + STRENGTH * rng.normal(
        0, 0.3
    )
    light = cv2.resize(level * np.exp(shadows, dtype=np.float32), image.shape[1::-1])
    signal = cv2.multiply(signal, cv2.merge([light] * 3))
    sharpening = rng.uniform(-1, 0.7)
    soft = cv2.GaussianBlur(signal, (7, 7), rng.uniform(0.6, 1.8))
    signal = cv2.addWeighted(signal, 1 + sharpening, soft, -sharpening, 0)
    if rng.random() < 0.5:
        signal += np.float32(0.1 * rng.random() ** 2) * (rng.random(signal.shape, np.float32) - 0.5)
    image = cv2.convertScaleAbs(np.maximum(signal, 0), alpha=255)
    return with_jpeg(image, int(rng.integers(30, 95))) if rng.random() < 0.5 else image


def _colour_matrix(rng: Rng) -> np.ndarray:
    """Saturation, hue and white balance."""
    saturation = 0.0 if rng.random() < GREYSCALE else np.exp(STRENGTH * rng.normal(0.05, 0.3))
    mixing = rng.normal(0, STRENGTH * HUE, (3, 3))
    colours = np.eye(3) + mixing - mixing.mean(axis=1, keepdims=True)
    balance = np.exp(STRENGTH * rng.normal(0, 0.05, (3, 1)))
    return (saturation * colours + (1 - saturation) / 3) * balance


MARK = 1.0


def marked(image: np.ndarray, region: np.ndarray, rng: Rng) -> np.ndarray:
    """With labels, seams, glints and stains in `region`. Real objects have more of these than
    their meshes, and a model would otherwise learn that detail means background."""
    height, width = region.shape
    marks = image.copy()
    for _ in range(rng.integers(5, int(60 * MARK))):
        start = rng.uniform(0, (width, height))
        steps = rng.normal(0, width * rng.uniform(0.005, 0.06), (rng.integers(1, 4), 2))
        path = (start + np.cumsum([(0, 0), *steps], axis=0)).astype(np.int32)
        colour = rng.choice([0, 255]) * 0.7 + rng.uniform(0, 76, 3)
        cv2.polylines(marks, [path], False, colour.tolist(), int(rng.integers(1, 4)))
    blend = rng.uniform(0.2, 0.8)
    marks = cv2.addWeighted(cv2.GaussianBlur(marks, (0, 0), 0.7), blend, image, 1 - blend, 0)
    cells = int(rng.integers(6, 40))
    stains = rng.normal(0, MARK * rng.uniform(0, 0.2), (cells, cells)).astype(np.float32)
    shade = np.exp(cv2.resize(stains, (width, height), interpolation=cv2.INTER_CUBIC))
    marks = (marks * shade[..., None]).clip(0, 255).astype(np.uint8)
    return np.where(region[..., None], marks, image)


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
