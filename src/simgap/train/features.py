"""A frozen backbone's features, kept on disk by the pixels that they came from."""

import uuid
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file
from torch import Tensor

from simgap.core.cache import bytes_digest
from simgap.models.dinov2 import Dinov2, patch_grid


def pixel_digest(image: np.ndarray) -> str:
    """The same for one picture under any file name, and in any lossless format."""
    return bytes_digest(str(image.shape).encode() + image.tobytes())


class FeatureStore:
    """Memory stays flat however many images there are, and models can share the work."""

    def __init__(self, backbone: Dinov2, max_patches: int, folder: Path) -> None:
        self._backbone, self._max_patches = backbone, max_patches
        self._folder = folder / backbone.identity
        self._folder.mkdir(parents=True, exist_ok=True)

    def add(self, image: np.ndarray) -> str:
        """Embed `image` unless that has been done; return its key."""
        rows, columns = patch_grid(image.shape[0], image.shape[1], self._max_patches)
        key = f"{pixel_digest(image)}-{rows}x{columns}"
        if not self._path(key).exists():
            partial = self._folder / f".{uuid.uuid4().hex}.partial"
            save_file({"features": self._backbone.embed(image, self._max_patches)}, partial)
            partial.replace(self._path(key))
        return key

    def __getitem__(self, key: str) -> Tensor:
        return load_file(self._path(key))["features"]

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.safetensors"
