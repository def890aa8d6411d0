"""Patterns of streets and landscapes. Most are near white, for a material's colour to tint."""

from collections.abc import Callable

import cv2
import numpy as np

from simgap.worlds.textures.fields import Rng, noise


def _weathering(rng: Rng, size: int, strength: float) -> np.ndarray:
    """Stains, and the streaks that rain leaves."""
    return np.exp(strength * (noise(rng, size, 1.3) + 0.7 * noise(rng, size, 1.1, stretch=8)))


def _courses(
    rng: Rng, size: int, rows: int, columns: int, spread: float, joint: float
) -> np.ndarray:
    """Staggered blocks (size, size, 3), each of its own shade, with joints between."""
    y, x = np.mgrid[:size, :size] / size
    row = (y * rows).astype(int)
    along = (x * columns + row % 2 / 2) % columns
    shades = rng.normal(0, spread, (rows, columns, 1)) + rng.normal(
        0, spread / 4, (rows, columns, 3)
    )
    blocks = np.exp(shades)[row, along.astype(int)]
    blocks[(y * rows % 1 < rows / size) | (along % 1 < columns / size)] = joint
    return blocks


def _asphalt(rng: Rng) -> tuple[np.ndarray, float]:
    size = 768
    shade = rng.uniform(0.04, 0.12) * noise(rng, size, 1.35)
    shade += rng.uniform(0.02, 0.09) * noise(rng, size, 1.4, stretch=0.1)  # wheel tracks
    for _ in range(rng.integers(0, 6)):  # repairs
        (x, y) = rng.integers(0, size, 2)
        length = rng.integers(30, 400)
        width = rng.integers(15, 90)
        shade[y : y + width, x : x + length] += rng.normal(0, 0.16)
    cracks = np.zeros((size, size), np.uint8)
    for _ in range(rng.integers(0, 8)):
        path = rng.uniform(0, size, 2) + np.cumsum(rng.normal(rng.normal(0, 4, 2), 4, (40, 2)), 0)
        cv2.polylines(cracks, [path.astype(np.int32)], False, 1)
    shade += rng.uniform(0.06, 0.16) * noise(rng, size, 0.3) - 0.45 * cracks
    return np.exp(shade), 12.0


def _paving(rng: Rng) -> tuple[np.ndarray, float]:
    rows, columns = [(10, 7), (14, 14), (40, 24), (4, 4)][rng.integers(4)]
    slabs = _courses(rng, 384, rows, columns, rng.uniform(0.04, 0.12), rng.uniform(0.45, 0.8))
    dirt = 0.1 * noise(rng, 384, 1.2) + 0.05 * noise(rng, 384, 0.2)
    return slabs * np.exp(dirt)[..., None], 6.0


def _brick(rng: Rng) -> tuple[np.ndarray, float]:
    bricks = _courses(rng, 384, 64, 24, rng.uniform(0.12, 0.25), rng.uniform(0.7, 1.5))
    return bricks * _weathering(rng, 384, 0.13)[..., None], 5.5


def _stone(rng: Rng) -> tuple[np.ndarray, float]:
    blocks = _courses(rng, 384, 2 * int(rng.integers(7, 13)), int(rng.integers(7, 14)), 0.13, 0.55)
    return blocks * _weathering(rng, 384, rng.uniform(0.12, 0.28))[..., None], 8.0


def _plaster(rng: Rng) -> tuple[np.ndarray, float]:
    return _weathering(rng, 256, rng.uniform(0.03, 0.08)), 9.0


def _tiles(rng: Rng) -> tuple[np.ndarray, float]:
    return _courses(rng, 256, 28, 20, 0.14, 0.55) * _weathering(rng, 256, 0.14)[..., None], 6.0


def _grass(rng: Rng) -> tuple[np.ndarray, float]:
    blades = np.exp(0.25 * noise(rng, 384, 0.4) + 0.15 * noise(rng, 384, 1.3))
    dry = np.exp(noise(rng, 384, 1.4)[..., None] * (0.22, 0.05, 0.1))
    return blades[..., None] * dry, 9.0


def _foliage(rng: Rng) -> tuple[np.ndarray, float]:
    return np.exp(0.55 * np.tanh(1.5 * noise(rng, 256, 0.8)) + 0.2 * noise(rng, 256, 1.4)), 4.0


def _cloth(rng: Rng) -> tuple[np.ndarray, float]:
    return np.exp(0.18 * noise(rng, 64, 1.5, stretch=2)), 0.8


def _display(rng: Rng) -> tuple[np.ndarray, float]:
    """What shows behind glass: goods, posters and blinds in a dark room."""
    picture = np.full((256, 256, 3), 0.06, np.float32)
    for _ in range(260):
        (x, y) = rng.integers(0, 256, 2)
        (width, height) = np.exp(rng.uniform(0.7, 3.3, 2))
        colour = rng.random() ** 3 * np.exp(-rng.exponential(0.45, 3))
        picture[y : y + int(height), x : x + int(width)] = colour
    return picture, 7.0


def _lettering(rng: Rng) -> tuple[np.ndarray, float]:
    picture = np.zeros((256, 256), np.uint8)
    for line in range(8):
        text = "".join(rng.choice(list("ABCDEHKLMNOPRSTUaeinorst      "), 16))
        cv2.putText(picture, text, (0, 32 * line + 24), int(rng.integers(0, 5)), 0.8, 255, 2)
    ink = np.flipud(picture) / 255
    return (1 - 0.92 * ink if rng.random() < 0.5 else 0.25 + 0.75 * ink), 4.0


def _wear(rng: Rng) -> tuple[np.ndarray, float]:
    """Stains and scratches."""
    scratches = np.zeros((256, 256), np.uint8)
    for start in rng.uniform(0, 256, (40, 2)):
        ends = np.array([start, start + rng.normal(0, 30, 2)], np.int32)
        cv2.polylines(scratches, [ends], False, 1)
    rust = np.clip(noise(rng, 256, 1.1) - 0.8, 0, 1)[..., None] * (0.3, 0.55, 0.7)
    return (np.exp(0.12 * noise(rng, 256, 1.2)) + 0.35 * scratches)[..., None] * (1 - rust), 1.0


def _fields(rng: Rng) -> tuple[np.ndarray, float]:
    """Farmland and woods, from high above."""
    crops = np.array([(0.35, 0.5, 0.15), (0.8, 0.7, 0.35), (0.5, 0.38, 0.22), (0.25, 0.4, 0.15)])
    plots = crops[rng.integers(4, size=(96, 96))] * rng.uniform(0.7, 1.2, (96, 96, 1))
    y, x = (np.mgrid[:768, :768] / 8 + 1.5 * np.array([noise(rng, 768, 1.8) for _ in "yx"])).astype(
        int
    ) % 96
    return np.where(noise(rng, 768, 1.3)[..., None] > 0.8, (0.1, 0.2, 0.09), plots[y, x]), 30_000.0


def _broken_cloud(rng: Rng) -> tuple[np.ndarray, float]:
    land, span = _fields(rng)
    cover = np.clip(1.5 * noise(rng, 768, 1.45) + rng.uniform(0, 2), 0, 1)[..., None]
    return 0.2 * land * (1 - cover) + cover * np.exp(0.12 * noise(rng, 768, 1.3))[..., None], span


def _sea(rng: Rng) -> tuple[np.ndarray, float]:
    return np.exp(0.1 * noise(rng, 256, 1.2))[..., None] * (0.15, 0.45, 1.0), 20_000.0


PATTERNS: dict[str, Callable[[Rng], tuple[np.ndarray, float]]] = {
    "asphalt": _asphalt,
    "paving": _paving,
    "brick": _brick,
    "stone": _stone,
    "plaster": _plaster,
    "tiles": _tiles,
    "grass": _grass,
    "foliage": _foliage,
    "cloth": _cloth,
    "display": _display,
    "lettering": _lettering,
    "wear": _wear,
    "fields": _fields,
    "broken_cloud": _broken_cloud,
    "sea": _sea,
}
