"""A frozen backbone's features, kept on disk by the pixels that they came from."""

import os
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from simgap.data.fingerprint import pixel_digest
from simgap.models.backbones.vit import FrozenVit


class FeatureStore:
    """Memory stays flat however many images there are, and models can share the work."""

    def __init__(self, backbone: FrozenVit, max_patches: int, folder: Path) -> None:
        self._backbone = backbone
        self._max_patches = max_patches
        self._folder = folder / backbone.identity
        self._folder.mkdir(parents=True, exist_ok=True)

    def add(self, image: np.ndarray) -> str:
        """Embed `image` unless that has been done; return its key."""
        rows, columns = self._backbone.patch_grid(image.shape[0], image.shape[1], self._max_patches)
        key = f"{pixel_digest(image)}-{rows}x{columns}"
        if not self._is_intact(key):
            features = self._backbone.embed(image, self._max_patches).cpu()
            partial = self._folder / f".{uuid.uuid4().hex}.partial"
            save_file({"features": features}, partial, {"crc32": _checksum(features)})
            partial.replace(self._path(key))
        with suppress(OSError):  # pruning goes by this time; the file may be another user's
            os.utime(self._path(key))
        return key

    def __getitem__(self, key: str) -> Tensor:
        return load_file(self._path(key))["features"]

    def _is_intact(self, key: str) -> bool:
        try:
            with safe_open(self._path(key), "pt") as file:
                return file.metadata() == {"crc32": _checksum(file.get_tensor("features"))}
        except OSError, SafetensorError:
            return False

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.safetensors"


def _checksum(features: Tensor) -> str:
    return str(zlib.crc32(features.contiguous().view(torch.uint8).numpy().data))
