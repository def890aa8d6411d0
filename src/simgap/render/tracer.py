"""Running the kernels on a scene."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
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
        return next(self.snapshots(scene, settings, noise_seed, [settings.samples]))

    def snapshots(
        self, scene: Scene, settings: TraceSettings, noise_seed: int, counts: Sequence[int]
    ) -> Iterator[Frame]:
        """One progressive render, as it stands at each of the rising sample `counts`."""
        tables = self._uploader.upload(scene)
        labels = trace_labels(tables, scene)
        engine = "cook-torrance" if settings.highlights else settings.engine
        light = partial(kernel.radiance, engine, dr.opaque(mi.UInt32, settings.bounces))
        total: Any = 0
        guides: Any = 0
        for done, count in pairwise([0, *counts]):
            add = partial(_sum, tables, scene.camera, range(done, count), noise_seed)
            total = total + add(light)
            radiance = total / np.float32(count)
            if settings.denoise:
                guides = guides + add(kernel.guides)
                radiance = _denoised(radiance, guides / np.float32(count))
            yield Frame(radiance, labels, scene.camera.record(), scene.parameters)


def _sum(
    tables: Tables, camera: Camera, samples: range, noise_seed: int, channels: Callable[..., Any]
) -> np.ndarray:
    """(H, W, C): each pixel's sum of what `channels` makes of the first hits of `samples`."""
    spp, start, seed = (
        dr.opaque(mi.UInt32, value) for value in (len(samples), samples.start, noise_seed % 2**32)
    )
    pixels = camera.width * camera.height
    at_once = MAX_LANES // len(samples)
    sums = []
    for first in range(0, pixels, at_once):
        lane = dr.arange(mi.UInt32, min(at_once, pixels - first) * len(samples))
        offset = lane // spp
        pixel = offset + dr.opaque(mi.UInt32, first)
        index = lane - offset * spp + start
        values = list(channels(tables, *kernel.first_hit(tables, pixel, index, seed)))
        dr.eval(values)
        sums.append(np.column_stack([dr.block_sum(v, len(samples)).numpy() for v in values]))
    return np.concatenate(sums).reshape(camera.height, camera.width, -1)


def _denoised(radiance: np.ndarray, guides: np.ndarray) -> np.ndarray:
    try:
        import pyoidn
    except ImportError:
        raise SimgapError("denoising needs Open Image Denoise; run 'pip install pyoidn'") from None
    return pyoidn.denoise(
        radiance, albedo=guides[..., :3], normal=guides[..., 3:], hdr=True, quality="balanced"
    )
