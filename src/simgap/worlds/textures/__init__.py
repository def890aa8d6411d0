"""Procedural textures by name."""

from functools import cache

import numpy as np

from simgap.core.seeds import generator
from simgap.worlds.scene import Texture
from simgap.worlds.textures import indoor, outdoor

VARIANTS = 4
PATTERNS = outdoor.PATTERNS | indoor.PATTERNS


@cache
def texture(name: str, variant: int) -> tuple[Texture, float]:
    """A texture scaled into [0, 1], and its mean."""
    pattern, span = PATTERNS[name](generator("texture", name, variant))
    pattern = np.broadcast_to(np.atleast_3d(pattern), (*pattern.shape[:2], 3))
    pixels = np.minimum(pattern / np.quantile(pattern[::3, ::3], 0.995), 1).astype(np.float32)
    return Texture(pixels, span, pattern=name), float(pixels.mean())
