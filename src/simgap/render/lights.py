"""The lights that the kernel aims at: the sun, and the bright parts of a sky.

A panorama's own sun is too small for scattered rays to find. So all that a sky has above a
threshold becomes a list of small suns, drawn in proportion to their power, and scattered rays see
only the rest. The two parts sum to the whole, so no light is lost or counted twice.
"""

from typing import NamedTuple

import cv2
import numpy as np

from simgap.worlds.scene import Light

BRIGHT = 8.0  # times the sky's mean
SUNS = 1024


class Lights(NamedTuple):
    sky: np.ndarray  # (H, W, 4) radiance, and the share of it that scattered rays see
    suns: np.ndarray  # (N, 8) direction, angular radius, irradiance if it alone is drawn, padding
    sun_direction: np.ndarray  # of all the suns as one
    sun_irradiance: np.ndarray
    ambient: np.ndarray  # the uniform radiance that lights a level surface as the rest does


def lights_of(light: Light) -> Lights:
    sky = cv2.cvtColor(light.sky.astype(np.float32, copy=False), cv2.COLOR_RGB2RGBA)
    zenith_angles = (np.arange(len(sky)) + 0.5) * np.pi / len(sky)
    suns = np.array([[*light.sun_direction, light.sun_radius, *light.sun_irradiance, 0]])
    threshold = BRIGHT * max(cv2.mean(sky)[:3])
    if light.sky.max() > threshold:
        suns = _with_bright_cells(sky, zenith_angles, threshold, suns)
    direction = suns[:, 4:7].sum(axis=1) @ suns[:, :3]
    length = np.linalg.norm(direction)
    weights = np.maximum(np.sin(2 * zenith_angles), 0) + 1e-12
    sparse = sky[:, :: 1 + sky.shape[1] // 64]
    ambient = weights @ (sparse[..., :3] * sparse[..., 3:]).mean(axis=1) / weights.sum()
    if not length:
        return Lights(sky, suns.astype(np.float32), suns[0, :3], np.zeros(3), ambient)
    # Suns far apart partly cancel, as their vector sum does.
    irradiance = suns[:, 4:7].T @ (suns[:, :3] @ direction) / length / len(suns)
    return Lights(sky, suns.astype(np.float32), direction / length, irradiance, ambient)


def _with_bright_cells(
    sky: np.ndarray, zenith_angles: np.ndarray, threshold: float, sun: np.ndarray
) -> np.ndarray:
    """Draw the suns, and take what they carry out of `sky`."""
    peaks = np.maximum(np.maximum(sky[..., 0], sky[..., 1]), sky[..., 2])
    rows, columns = np.nonzero(peaks > threshold)
    theta = zenith_angles[rows]
    phi = (columns + 0.5) * 2 * np.pi / sky.shape[1]
    solid_angle = 2 * np.sin(theta) * np.sin(np.pi / 2 / len(sky)) * 2 * np.pi / sky.shape[1]
    kept = threshold / peaks[rows, columns]
    irradiance = sky[rows, columns, :3] * ((1 - kept) * solid_angle)[:, None]
    directions = np.column_stack(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    )
    cells = np.vstack(
        [np.column_stack([directions, np.sqrt(solid_angle / np.pi), irradiance, 0 * theta]), sun]
    )
    power = np.cumsum(cells[:, 4:7].sum(axis=1))
    drawn = np.searchsorted(power, (np.arange(SUNS) + 0.5) / SUNS * power[-1])
    if sun[0, 4:7].any():
        drawn[-1] = len(cells) - 1  # scattered rays cannot find the sun, so it is always drawn
    counts = np.bincount(drawn, minlength=len(cells))
    sky[rows, columns, 3] = np.where(counts[:-1] > 0, kept, 1)
    suns = cells[drawn]
    suns[:, 4:7] *= SUNS / counts[drawn, None]
    return suns
