"""Running the kernels on a scene."""

import drjit as dr
import mitsuba as mi
import numpy as np

from simgap.core.camera import Camera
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
        radiance = _radiance(tables, scene.camera, settings, noise_seed)
        return Frame(radiance, labels, scene.camera.record(), scene.parameters)


def _radiance(
    tables: Tables, camera: Camera, settings: TraceSettings, noise_seed: int
) -> np.ndarray:
    samples, pixels = settings.samples, camera.width * camera.height
    spp, width, seed, bounces = (
        dr.opaque(mi.UInt32, value)
        for value in (samples, camera.width, noise_seed % 2**32, settings.bounces)
    )
    image = np.empty((pixels, 3), np.float32)
    for first in range(0, pixels, MAX_LANES // samples):
        count = min(MAX_LANES // samples, pixels - first)
        lane = dr.arange(mi.UInt32, count * samples)
        offset = lane // spp
        pixel = offset + dr.opaque(mi.UInt32, first)
        L = kernel.radiance(
            tables, settings.engine, pixel, lane - offset * spp, width, seed, bounces
        )
        dr.eval(L)
        for channel in range(3):
            image[first : first + count, channel] = dr.block_sum(L[channel], samples).numpy()
    return image.reshape(camera.height, camera.width, 3) / np.float32(samples)
