"""The colours in which labels are drawn."""

import colorsys
from collections.abc import Sequence

import numpy as np

from simgap.core.labels import STREET7

_STREET = (
    (40, 80, 230),
    (230, 30, 60),
    (150, 130, 110),
    (90, 165, 50),
    (128, 64, 128),
    (240, 150, 220),
    (130, 195, 240),
)
_BACKGROUND = (70, 72, 78)


def palette(classes: Sequence[str]) -> np.ndarray:
    """A colour for each class index, padded with black so that any mask value has one."""
    colours = np.zeros((max(256, len(classes) + 1), 3), np.uint8)
    for index, name in enumerate(classes):
        hue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.85 - index % 3 * 0.2, 0.95)
        colours[index] = _STREET[STREET7.index(name)] if name in STREET7 else np.multiply(hue, 255)
    colours[[index for index, name in enumerate(classes) if name == "background"]] = _BACKGROUND
    return colours
