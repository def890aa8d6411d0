"""Sun and sky from a few parameters: a gradient, a glow round the sun, and a layer of cloud."""

import math
from functools import cache
from typing import Annotated, Any

import cv2
import numpy as np

from simgap.core.priors import Prior, Share, among, within
from simgap.core.seeds import generator
from simgap.core.settings import Settings
from simgap.worlds.scene import Light
from simgap.worlds.textures.fields import noise

ROWS = 320
COLUMNS = 640
CLOUD_FIELDS = 6
SKY_AFTER_DAY = {"dusk": 0.25, "night": 0.005}
STREET_LIGHTING = (0.3, 0.24, 0.15)  # irradiance; at night a broad light overhead stands for lamps
_ELEVATION = np.pi / 2 - (np.arange(ROWS // 2, dtype=np.float32)[:, None] + 0.5) * np.pi / ROWS
_AZIMUTH = (np.arange(COLUMNS, dtype=np.float32) + 0.5) * 2 * np.pi / COLUMNS


class LightPriors(Settings):
    time: Annotated[Prior, among("day", "dusk", "night")]
    sun_elevation: Annotated[Prior, within(1, 90)]
    sun_azimuth: Annotated[Prior, within(-360, 360)]
    sun_strength: Annotated[Prior, within(0, 100)]
    cloud_cover: Share
    cloud_contrast: Share
    sky_blueness: Share
    visibility: Annotated[Prior, within(10, 1e9)]


def daylight(drawn: Any, rng: np.random.Generator) -> Light:
    """The light for one draw of `LightPriors`. By day the sky's radiance is of the order of 1."""
    degrees = {"day": drawn.sun_elevation, "dusk": 2.0, "night": 65.0}[drawn.time]
    elevation = math.radians(degrees)
    azimuth = math.radians(drawn.sun_azimuth)
    sky = np.empty((ROWS, COLUMNS, 3), np.float32)
    sky[: ROWS // 2] = _upper_sky(drawn, elevation, azimuth, rng)
    sky[ROWS // 2 :] = sky[ROWS // 2 - 1]
    clear = min(1.0, max(0.0, (0.85 - drawn.cloud_cover) / 0.45))  # thick cloud hides the sun
    clear *= min(1.0, drawn.visibility / 2000)  # and so does fog
    sunlight = (
        drawn.sun_strength
        * clear
        * np.exp(-np.array([0.02, 0.06, 0.13]) / (math.sin(elevation) + 0.08))
    )
    if drawn.time != "day":
        sky *= np.float32(SKY_AFTER_DAY[drawn.time])
        sunlight, clear = (
            (0.1 * sunlight, clear) if drawn.time == "dusk" else (np.array(STREET_LIGHTING), 0)
        )
    level = math.cos(elevation)
    return Light(
        sky,
        sun_direction=(level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)),
        sun_irradiance=tuple(sunlight),
        sun_radius=0.6 if drawn.time == "night" else 0.005 + 0.04 * (1 - clear),
        haze=-math.log(0.02) / drawn.visibility,  # Koschmieder's 2% contrast
        haze_colour=tuple(
            (0.7 + 0.3 * math.exp(-drawn.visibility / 1000)) * sky[ROWS // 2 - 4].mean(axis=0)
        ),
    )


def _upper_sky(
    drawn: Any, elevation: float, azimuth: float, rng: np.random.Generator
) -> np.ndarray:
    zenith = np.array([0.62, 0.72, 0.9]) + drawn.sky_blueness * np.array([-0.44, -0.34, 0.0])
    low = np.exp(-4.5 * np.sin(_ELEVATION))[..., None]
    blue = (zenith * (1 - low) + np.array([1.05, 1.13, 1.22]) * low).astype(np.float32)

    field = _cloud_field(int(rng.integers(CLOUD_FIELDS)))
    field = np.roll(field, int(rng.integers(COLUMNS)), axis=1)
    depth = field + np.float32(6 * (drawn.cloud_cover - 0.5))
    opacity = np.clip(depth * 1.2, 0, 1)
    shade = opacity * (1.3 - 0.6 * drawn.cloud_contrast * (1 + np.tanh(0.8 * field)) / 1.2)

    cos_sun = math.sin(elevation) * np.sin(_ELEVATION)
    cos_sun = cos_sun + math.cos(elevation) * np.cos(_ELEVATION) * np.cos(_AZIMUTH - azimuth)
    glow = 1 + np.float32(0.9 - 0.5 * drawn.cloud_cover) * np.exp(5 * (cos_sun - 1))
    gaps = 1 - opacity
    return cv2.merge(
        [(blue[..., c] * gaps + shade * tint) * glow for c, tint in enumerate((0.97, 1.0, 1.05))]
    )


@cache
def _cloud_field(variant: int) -> np.ndarray:
    """Noise on a level layer overhead, as seen from the ground."""
    layer = noise(generator("clouds", variant), 512, 1.55).astype(np.float32)
    reach = 62 * np.cos(_ELEVATION) / (np.sin(_ELEVATION) + 0.16)
    x = reach * np.cos(_AZIMUTH)
    y = reach * np.sin(_AZIMUTH)
    return cv2.remap(layer, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
