"""A frozen vision transformer as a source of patch features."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simgap.core.cache import digest, file_digest
from simgap.core.images import resized
from simgap.models.backbones.weights import load_weights
from simgap.models.catalogue import DINOV2_S, VitSpec
from simgap.models.device import compute_dtype, device, has_matrix_units, precision

_BATCH = 4
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


class _AttentionByHead(nn.Module):
    """timm's attention, a head at a time: its scores then stay in a CPU's cache."""

    def __init__(self, attention: nn.Module) -> None:
        super().__init__()
        self.stock: Any = attention

    def forward(self, x: Tensor, **_: object) -> Tensor:
        stock = self.stock
        (batch, tokens, channels) = x.shape
        qkv = stock.qkv(x).view(batch, tokens, 3, stock.num_heads, -1).permute(2, 0, 3, 1, 4)
        q, k, v = qkv.flatten(1, 2).contiguous()
        heads = [(q * stock.scale @ k.T).softmax(-1) @ v for q, k, v in zip(q, k, v, strict=True)]
        merged = torch.stack(heads).view(batch, stock.num_heads, tokens, -1).transpose(1, 2)
        return stock.proj(merged.reshape(batch, tokens, channels))


class FrozenVit:
    """The backbone. It is built on first use, as cached features may make it needless."""

    def __init__(self, weights: Path | None, spec: VitSpec = DINOV2_S) -> None:
        self.spec = spec
        self.weights = weights  # None is random, which serves only to time it

    @cached_property
    def identity(self) -> str:
        """Equal for two backbones that give the same features."""
        return digest(self.weights and file_digest(self.weights), self.spec.layers, precision())

    def network(self, dtype: torch.dtype, place: torch.device) -> Any:
        network = pretrained(self.spec, self.weights, place)
        if place.type == "cpu" and dtype == torch.bfloat16 and not has_matrix_units():
            for block in network.blocks:
                block.attn = _AttentionByHead(block.attn)
        return network.eval().requires_grad_(False).to(dtype)

    @cached_property
    def _network(self) -> Any:
        return self.network(compute_dtype(), device())

    @torch.no_grad()
    def embed(self, image: np.ndarray, max_patches: int) -> Tensor:
        """Features (rows, columns, channels) of an RGB image."""
        pixels = torch.from_numpy(self._in_patches(image, max_patches))
        return patch_features(self._network, self.spec, pixels.to(device()))

    @torch.no_grad()
    def embed_all(self, images: Iterable[np.ndarray], max_patches: int) -> Iterator[np.ndarray]:
        """As `embed`, as arrays. Neighbours of one size go through together, which is faster."""
        fitted = (self._in_patches(image, max_patches) for image in images)
        for _, alike in groupby(fitted, np.shape):
            while batch := list(islice(alike, _BATCH)):
                pixels = torch.from_numpy(np.stack(batch)).to(device())
                yield from patch_features(self._network, self.spec, pixels).float().cpu().numpy()

    def patch_grid(self, height: int, width: int, max_patches: int) -> tuple[int, int]:
        """The rows and columns of patches for an image, which is shrunk if it would need more."""
        scale = min(1 / self.spec.patch, (max_patches / (height * width)) ** 0.5)
        return max(1, round(height * scale)), max(1, round(width * scale))

    def _in_patches(self, image: np.ndarray, max_patches: int) -> np.ndarray:
        rows, columns = self.patch_grid(image.shape[0], image.shape[1], max_patches)
        return resized(image, columns * self.spec.patch, rows * self.spec.patch)


def normalised(images: Tensor) -> Tensor:
    """8-bit RGB (..., 3) as networks trained on ImageNet take it."""
    pixels = images.float() / 255
    return (pixels - pixels.new_tensor(MEAN)) / pixels.new_tensor(DEVIATION)


def patch_features(network: Any, spec: VitSpec, image: Tensor) -> Tensor:
    """For an 8-bit image (H, W, 3), or a batch of them, whose sides are whole patches."""
    *batched, height, width, _ = image.shape
    batch = normalised(image if batched else image[None]).permute(0, 3, 1, 2)
    batch = batch.to(network.cls_token.dtype)
    layers = network.forward_intermediates(
        batch, indices=list(spec.layers), norm=True, output_fmt="NLC", intermediates_only=True
    )
    return torch.cat(layers, dim=-1).view(*batched, height // spec.patch, width // spec.patch, -1)


def pretrained(spec: VitSpec, weights: Path | None, place: torch.device) -> Any:
    """timm's network; with no `weights`, a random one."""
    with torch.device("meta" if weights else place):  # a random start is slow
        network = _untrained(spec)
    if weights:
        load_weights(network.to_empty(device=place), weights)
    return network


def _untrained(spec: VitSpec) -> Any:
    import timm

    return timm.create_model(spec.architecture, num_classes=0, dynamic_img_size=True)


def backbone_parameters(spec: VitSpec = DINOV2_S) -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in _untrained(spec).parameters())
