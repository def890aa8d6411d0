"""Patterns of desks and workshops. Each spans one unit, which the surface scales."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from simgap.worlds.textures.fields import Rng, noise

SIZE = 320
_CHARACTERS = list(string.ascii_letters + string.ascii_uppercase + string.digits + " " * 14)


def _inks(rng: Rng, count: int) -> np.ndarray:
    """A designer's palette (count, 3): a few strong colours beside white and black."""
    inks = rng.random((count, 3)) ** rng.uniform(1.5, 4)
    grey = rng.random(count) < 0.35
    inks[grey] = rng.choice([0.015, 0.2, 0.8, 0.9], (grey.sum(), 1))
    return inks


def _shape(picture: np.ndarray, ink: list[float], radius: float, rng: Rng) -> None:
    centre = rng.uniform(0, SIZE, 2)
    radii = radius * np.exp(rng.normal(0, 0.5, 2))
    thickness = -1 if rng.random() < 0.8 else int(rng.integers(1, 5))
    kind = rng.integers(3)
    if kind == 0:
        cv2.ellipse(picture, (centre, 2 * radii, rng.uniform(0, 180)), ink, thickness)
    elif kind == 1:
        low, high = np.array([centre - radii, centre + radii], int).tolist()
        cv2.rectangle(picture, low, high, ink, thickness)
    else:
        corners = centre + radii * rng.normal(0, 1, (rng.integers(3, 7), 2))
        cv2.fillPoly(picture, [corners.astype(np.int32)], ink)


def _paragraph(picture: np.ndarray, ink: list[float], scale: float, rng: Rng) -> None:
    left, top = rng.integers(0, SIZE * 3 // 4, 2).tolist()
    font = int(rng.integers(0, 8))
    weight = max(1, round(scale * rng.uniform(1, 4)))
    length = int(rng.integers(4, 8 + int(12 / scale)))
    for line in range(rng.integers(1, 2 + int(3 / scale))):
        text = "".join(rng.choice(_CHARACTERS, length))
        cv2.putText(picture, text, (left, top + round(36 * scale * line)), font, scale, ink, weight)


def _finished(picture: np.ndarray) -> np.ndarray:
    """From 8 bits of the square root, top row first, to linear values as textures hold them."""
    return (cv2.GaussianBlur(picture, (0, 0), 0.6)[::-1] / np.float32(255)) ** 2


def _print(rng: Rng) -> tuple[np.ndarray, float]:
    """Packaging and magazines: shapes of every size over each other, and lettering."""
    inks = (255 * np.sqrt(_inks(rng, int(rng.integers(3, 12))))).tolist()
    picture = np.full((SIZE, SIZE, 3), inks[0], np.uint8)
    for radius in np.sort(4 * 25 ** rng.random(int(4 * 60 ** rng.random())) ** 2)[::-1]:
        _shape(picture, inks[rng.integers(len(inks))], radius, rng)
    shading = np.exp(rng.choice([0, 0.15, 0.35]) * noise(rng, SIZE, 1.3))[..., None]
    picture = (picture * shading).clip(0, 255).astype(np.uint8)
    for _ in range(rng.integers(7)):
        _paragraph(picture, inks[rng.integers(len(inks))], 0.25 * 8 ** rng.random(), rng)
    return _finished(picture), 1.0


def _page(rng: Rng) -> tuple[np.ndarray, float]:
    """Black on white: text, drawings, and blocks such as bar codes and markers."""
    picture = np.full((SIZE, SIZE, 3), 255, np.uint8)
    for _ in range(rng.integers(1, 9)):
        _paragraph(picture, [50] * 3, 0.25 * 3 ** rng.random(), rng)
    for _ in range(rng.integers(8)):
        side = int(rng.integers(20, 110))
        y, x = rng.integers(0, SIZE - side, 2)
        blocks = np.pad(rng.random(rng.integers(1, 9, 2)) < 0.5, 1).astype(np.uint8) * 215 + 40
        picture[y : y + side, x : x + side] = cv2.resize(
            blocks, (side, side), interpolation=cv2.INTER_NEAREST
        )[..., None]
    return _finished(picture), 1.0


def _blotches(rng: Rng) -> tuple[np.ndarray, float]:
    """Patches of colour with ragged edges, as in photos and patterned cloth."""
    inks = _inks(rng, int(rng.integers(2, 6)))
    slope = rng.uniform(1.1, 2)
    fields = np.stack([noise(rng, SIZE, slope) for _ in inks], axis=-1)
    weights = np.exp(rng.uniform(1, 8) * fields)
    return weights @ inks / weights.sum(axis=-1, keepdims=True) + 0.005, 1.0


def _mottle(rng: Rng) -> tuple[np.ndarray, float]:
    """Soft light and dark patches, as a scan's colours have."""
    tint = 0.04 * np.stack([noise(rng, SIZE, 2.0) for _ in "rgb"], axis=-1)
    return np.exp(rng.uniform(0.1, 0.4) * noise(rng, SIZE, 2.0)[..., None] + tint), 1.0


def _wood(rng: Rng) -> tuple[np.ndarray, float]:
    rings = np.sin(rng.uniform(3, 9) * noise(rng, SIZE, 2.0, stretch=0.08))
    grain = rng.uniform(0.04, 0.2) * rings + 0.1 * noise(rng, SIZE, 0.8, stretch=0.05)
    return np.exp(grain[..., None] * (0.8, 1, 1.3)), 1.0


def _speckle(rng: Rng) -> tuple[np.ndarray, float]:
    """Carpet, concrete, laminate and cast metal."""
    grain = rng.uniform(0.05, 0.45) * np.tanh(noise(rng, SIZE, rng.uniform(0, 0.9)))
    return np.exp(grain + rng.uniform(0, 0.15) * noise(rng, SIZE, 1.4)), 1.0


def _brushed(rng: Rng) -> tuple[np.ndarray, float]:
    marks = rng.uniform(0.03, 0.15) * noise(rng, SIZE, 0.7, stretch=0.02)
    return np.exp(marks + rng.uniform(0.03, 0.2) * noise(rng, SIZE, 1.5)), 1.0


def _grid(rng: Rng) -> tuple[np.ndarray, float]:
    """Stripes, checks and perforations."""
    along = np.cos(2 * np.pi * rng.integers(3, 30) * np.arange(SIZE) / SIZE)
    across = along[:, None]
    wave = [along + 0 * across, along * across, along + across, np.maximum(along, across)]
    marked = wave[rng.integers(4)] > rng.uniform(0, 0.9)
    return np.where(marked, rng.uniform(0.05, 0.7), 1) * np.exp(0.08 * noise(rng, SIZE, 1.2)), 1.0


PATTERNS: dict[str, Callable[[Rng], tuple[np.ndarray, float]]] = {
    "print": _print,
    "page": _page,
    "blotches": _blotches,
    "mottle": _mottle,
    "wood": _wood,
    "speckle": _speckle,
    "brushed": _brushed,
    "grid": _grid,
}
