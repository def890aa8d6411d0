"""The light of a room: walls, ceiling and windows as a sky, and one lamp as its sun."""

import math
from typing import Annotated, Any

import cv2
import numpy as np

from simgap.core.priors import Prior, Share, within
from simgap.core.settings import Settings
from simgap.worlds.scene import Light

ROWS = 48
COLUMNS = 96
PANELS = 14  # windows, ceiling lights and dark furniture, which polished parts mirror
WARM = np.array([1.0, 0.0, -1.3])  # from daylight to tungsten, in log radiance


class LampPriors(Settings):
    lamp_strength: Annotated[Prior, within(0, 100)]
    lamp_elevation: Annotated[Prior, within(1, 90)]
    lamp_size: Annotated[Prior, within(0, 60)]
    unevenness: Share


def room_light(drawn: Any, rng: np.random.Generator) -> Light:
    """The light for one draw of `LampPriors`."""
    coarse = rng.normal(0, 0.8, (4, 8, 1)) + rng.normal(0, 0.12, (4, 8, 3))
    stops = cv2.resize(coarse, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC)
    for _ in range(PANELS):
        row, height = rng.integers(0, ROWS // 2), rng.integers(2, 10)
        column, width = rng.integers(COLUMNS), rng.integers(2, 16)
        stops[row : row + height, column : column + width] = (
            rng.uniform(-2.5, 2) + rng.normal(0, 0.12) * WARM
        )
    from_above = np.linspace(0.6, -1, ROWS)[:, None, None]
    sky = np.exp(drawn.unevenness * (stops + from_above))
    elevation = math.radians(drawn.lamp_elevation)
    azimuth = rng.uniform(0, 2 * math.pi)
    level = math.cos(elevation)
    return Light(
        (sky / sky[: ROWS // 2].mean()).astype(np.float32),
        sun_direction=(level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)),
        sun_irradiance=tuple(drawn.lamp_strength * np.exp(rng.normal(0.03, 0.1) * WARM)),
        sun_radius=math.radians(drawn.lamp_size),
    )
