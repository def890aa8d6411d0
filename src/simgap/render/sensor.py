"""From linear radiance to the 8-bit picture that a camera would store."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np

from simgap.core.files import read_yaml
from simgap.core.images import with_jpeg
from simgap.core.priors import Draws, Prior, Share, within
from simgap.core.seeds import generator
from simgap.core.settings import Settings, overlay

MIDDLE_GREY = 0.2
_LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
_LEVELS = 4096  # steps of the tone curve, spaced by the square root of the signal


class Sensor(Settings):
    metering: Share
    exposure: Annotated[Prior, within(-12, 12)]
    white_balance: Share
    warmth: Annotated[Prior, within(-3, 3)]
    tint: Annotated[Prior, within(-3, 3)]
    blur: Annotated[Prior, within(0, 30)]
    motion_blur: Annotated[Prior, within(0, 100)]
    chromatic_aberration: Annotated[Prior, within(-4, 4)]
    vignetting: Share
    shot_noise: Share
    read_noise: Share
    contrast: Share
    saturation: Annotated[Prior, within(0, 3)]
    sharpening: Annotated[Prior, within(0, 5)]
    jpeg_quality: Annotated[Prior, within(1, 100)]

    @classmethod
    def with_changes(cls, changes: Any, source: object) -> Sensor:
        """The default sensor, with a world file's `sensor` section laid over it."""
        defaults = {"sensor": read_yaml(Path(__file__).with_name("sensor.yaml"))}
        return cls.parse(overlay(defaults, {"sensor": changes})["sensor"], f"{source}: sensor")

    def develop(
        self, radiance: np.ndarray, seed: int, frame: int, clip_length: int = 1
    ) -> tuple[np.ndarray, dict]:
        """The RGB picture (H, W, 3) of a frame, and the values drawn for it."""
        draws = Draws(seed, frame // clip_length)  # one camera films a whole clip
        drawn = draws.section("sensor", self)
        signal = _lens(_expose(radiance.astype(np.float32), drawn), drawn)
        signal = _add_noise(signal, drawn, generator(seed, frame, "sensor"))
        return with_jpeg(_tone(signal, drawn), round(drawn.jpeg_quality)), draws.recorded


def srgb(linear: np.ndarray) -> np.ndarray:
    """sRGB's encoding of linear values, from 0 to 1."""
    linear = np.clip(linear, 0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _expose(radiance: np.ndarray, drawn: Any) -> np.ndarray:
    # Metering on the square root keeps a bright sky from darkening the street.
    average = np.sqrt(radiance[::4, ::4].reshape(-1, 3) + 1e-6).mean(axis=0) ** 2
    level = float(average @ _LUMA)
    gain = (MIDDLE_GREY / level) ** drawn.metering
    stops = drawn.exposure + np.array([drawn.warmth, drawn.tint, -drawn.warmth])
    return cv2.transform(
        radiance, np.diag(gain * 2**stops * (level / average) ** drawn.white_balance)
    )


@lru_cache(maxsize=2)
def _radius_squared(height: int, width: int) -> np.ndarray:
    y, x = np.mgrid[:height, :width] - np.array([height - 1, width - 1])[:, None, None] / 2
    return cv2.merge([((x**2 + y**2) / (x[0, 0] ** 2 + y[0, 0] ** 2)).astype(np.float32)] * 3)


def _lens(signal: np.ndarray, drawn: Any) -> np.ndarray:
    height, width = signal.shape[:2]
    signal = np.minimum(signal, 8)  # a glint's bloom is kept to a few pixels
    if drawn.chromatic_aberration:
        red, green, blue = cv2.split(signal)
        stretch = drawn.chromatic_aberration / (np.hypot(height, width) / 2)
        signal = cv2.merge([_magnify(red, 1 + stretch), green, _magnify(blue, 1 - stretch)])
    if drawn.blur:
        signal = cv2.GaussianBlur(signal, (0, 0), drawn.blur)
    if drawn.motion_blur > 1:
        reach = np.ceil(drawn.motion_blur / 2)
        streak = np.clip(drawn.motion_blur / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
        signal = cv2.filter2D(signal, -1, streak[None] / streak.sum())
    signal *= 1 - np.float32(drawn.vignetting) * _radius_squared(height, width)
    return signal


def _magnify(plane: np.ndarray, factor: float) -> np.ndarray:
    height, width = plane.shape
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, factor)
    return cv2.warpAffine(plane, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _add_noise(signal: np.ndarray, drawn: Any, rng: np.random.Generator) -> np.ndarray:
    if not drawn.shot_noise and not drawn.read_noise:
        return signal
    deviation = np.sqrt(signal * np.float32(drawn.shot_noise) + np.float32(drawn.read_noise**2))
    return signal + deviation * rng.standard_normal(signal.shape, np.float32)


def _tone(signal: np.ndarray, drawn: Any) -> np.ndarray:
    saturate = drawn.saturation * np.eye(3) + (1 - drawn.saturation) * _LUMA
    root = np.sqrt(cv2.transform(signal, saturate).clip(0, 1))
    encoded = srgb(np.linspace(0, 1, _LEVELS) ** 2)
    curve = encoded + drawn.contrast * (encoded**2 * (3 - 2 * encoded) - encoded)
    picture = (
        np.rint(curve * 255).astype(np.uint8).take((root * (_LEVELS - 1) + 0.5).astype(np.uint16))
    )
    soft = cv2.GaussianBlur(picture, (0, 0), 1.0)
    return cv2.addWeighted(picture, 1 + drawn.sharpening, soft, -drawn.sharpening, 0)
