"""Running the kernels on a scene."""

from collections.abc import Callable
from functools import partial
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from simgap.core.camera import Camera
from simgap.core.errors import SimgapError
from simgap.render import kernel
from simgap.render.backend import start
from simgap.render.frame import Frame
from simgap.render.labels import trace_labels
from simgap.render.settings import TraceSettings
from simgap.render.tables import Tables, Uploader
from simgap.worlds.scene import Scene

MAX_LANES = 1 << 22  # in one launch; it bounds memory at any size and sample count


class Tracer:
    """Traces scenes one after another, keeping the meshes and textures that they share."""

    def __init__(self) -> None:
        start()
        self._uploader = Uploader()

    def trace(self, scene: Scene, settings: TraceSettings, noise_seed: int = 0) -> Frame:
        tables = self._uploader.upload(scene)
        labels = trace_labels(tables, scene)
        average = partial(_average, tables, scene.camera, settings.samples, noise_seed)
        radiance = average(
            partial(kernel.radiance, settings.engine, dr.opaque(mi.UInt32, settings.bounces))
        )
        if settings.denoise:
            radiance = _denoised(radiance, average(kernel.guides))
        return Frame(radiance, labels, scene.camera.record(), scene.parameters)


def _average(
    tables: Tables, camera: Camera, samples: int, noise_seed: int, channels: Callable[..., Any]
) -> np.ndarray:
    """(H, W, C): each pixel's mean of what `channels` makes of its samples' first hits."""
    spp, seed = (dr.opaque(mi.UInt32, value) for value in (samples, noise_seed % 2**32))
    pixels, sums = camera.width * camera.height, []
    for first in range(0, pixels, MAX_LANES // samples):
        lane = dr.arange(mi.UInt32, min(MAX_LANES // samples, pixels - first) * samples)
        offset = lane // spp
        pixel = offset + dr.opaque(mi.UInt32, first)
        values = list(channels(tables, *kernel.first_hit(tables, pixel, lane - offset * spp, seed)))
        dr.eval(values)
        sums.append(np.column_stack([dr.block_sum(value, samples).numpy() for value in values]))
    return np.concatenate(sums).reshape(camera.height, camera.width, -1) / np.float32(samples)


def _denoised(radiance: np.ndarray, guides: np.ndarray) -> np.ndarray:
    try:
        import pyoidn
    except ImportError:
        raise SimgapError("denoising needs Open Image Denoise; run 'pip install pyoidn'") from None
    return pyoidn.denoise(
        radiance, albedo=guides[..., :3], normal=guides[..., 3:], hdr=True, quality="balanced"
    )
