"""A frozen DINOv2 as a source of patch features."""

from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from simgap.core.cache import digest, file_digest
from simgap.models.device import compute_dtype, device, has_matrix_units, precision
from simgap.models.weights import load_weights

ARCHITECTURE = "vit_small_patch14_dinov2"
PATCH = 14
LAYERS = (5, 8, 11)  # the blocks whose outputs are the features
CHANNELS = 384 * len(LAYERS)
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def patch_grid(height: int, width: int, max_patches: int) -> tuple[int, int]:
    """The rows and columns of patches for an image, which is shrunk if it would need more."""
    scale = min(1 / PATCH, (max_patches / (height * width)) ** 0.5)
    return max(1, round(height * scale)), max(1, round(width * scale))


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinks = width < 0.75 * image.shape[1]
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


class _AttentionByHead(nn.Module):
    """timm's attention, a head at a time: its scores then stay in a CPU's cache."""

    def __init__(self, attention: nn.Module) -> None:
        super().__init__()
        self.stock: Any = attention

    def forward(self, x: Tensor, **_: object) -> Tensor:
        stock, (batch, tokens, channels) = self.stock, x.shape
        qkv = stock.qkv(x).view(batch, tokens, 3, stock.num_heads, -1).permute(2, 0, 3, 1, 4)
        q, k, v = qkv.flatten(1, 2).contiguous()
        heads = [(q * stock.scale @ k.T).softmax(-1) @ v for q, k, v in zip(q, k, v, strict=True)]
        merged = torch.stack(heads).view(batch, stock.num_heads, tokens, -1).transpose(1, 2)
        return stock.proj(merged.reshape(batch, tokens, channels))


class Dinov2:
    """The backbone. It is built on first use, as cached features may make it needless."""

    def __init__(self, weights: Path) -> None:
        self.weights = weights

    @cached_property
    def identity(self) -> str:
        """Equal for two backbones that give the same features."""
        return digest(file_digest(self.weights), LAYERS, precision())

    @cached_property
    def _network(self) -> Any:
        with torch.device("meta"):  # a random start would take longer than loading
            network = _untrained()
        load_weights(network.to_empty(device=device()), self.weights)
        if device().type == "cpu" and compute_dtype() == torch.bfloat16 and not has_matrix_units():
            for block in network.blocks:
                block.attn = _AttentionByHead(block.attn)
        return network.eval().requires_grad_(False).to(compute_dtype())

    @torch.no_grad()
    def embed(self, image: np.ndarray, max_patches: int) -> Tensor:
        """Features (rows, columns, CHANNELS) of an RGB image."""
        rows, columns = patch_grid(image.shape[0], image.shape[1], max_patches)
        pixels = torch.from_numpy(_resized(image, rows * PATCH, columns * PATCH)).to(device()) / 255
        pixels = (pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_DEVIATION)
        batch = pixels.permute(2, 0, 1)[None].to(compute_dtype())
        layers = self._network.forward_intermediates(
            batch, indices=list(LAYERS), norm=True, output_fmt="NLC", intermediates_only=True
        )
        return torch.cat(layers, dim=-1).view(rows, columns, -1)


def _untrained() -> Any:
    import timm

    return timm.create_model(ARCHITECTURE, num_classes=0, dynamic_img_size=True)


def backbone_parameters() -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in _untrained().parameters())
