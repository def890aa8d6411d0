"""A timm CNN that trains whole, with all its maps folded into one grid of patch features."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simgap.core.errors import SimgapError
from simgap.models.backbones.classifiers import gives_channels_last, timm_features
from simgap.models.catalogue import CNN_STRIDE
from simgap.models.fast.speedups import fold_frozen_norms

RATE = 0.05  # its learning rate, as a share of the head's
STRIDES = [4, 8, 16, CNN_STRIDE]


class TunedCnn(nn.Module):
    patch = 16

    def __init__(self, name: str, weights: Path | None) -> None:
        super().__init__()
        self.body = timm_features(name, weights, (-4, -3, -2, -1))
        if gives_channels_last(self.body) or self.body.feature_info.reduction() != STRIDES:
            raise SimgapError(f"{name}: has no maps at strides 4 to 32; choose a CNN that has")
        fold_frozen_norms(self.body, name)
        widths = self.body.feature_info.channels()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths)
        self.channels = 16 * widths[0] + 4 * widths[1] + widths[2] + widths[3]

    def learning_rate_factor(self, name: str) -> float:
        return RATE if name.startswith("body.") else 1.0

    def forward(self, pixels: Tensor) -> Tensor:
        """From normalised images (B, 3, H, W) to features (B, rows, columns, C). Other sizes are
        stretched to a multiple of the coarsest stride."""
        size = tuple(map(int, pixels.shape[2:]))
        fitting = tuple(max(2, round(side / CNN_STRIDE)) * CNN_STRIDE for side in size)
        if fitting != size:
            pixels = F.interpolate(pixels, fitting, mode="bilinear")
        maps = self.body(pixels.contiguous(memory_format=torch.channels_last))
        finest, fine, middle, coarse = (
            norm(features.permute(0, 2, 3, 1))
            for norm, features in zip(self.norms, maps, strict=True)
        )
        coarse = F.interpolate(coarse.permute(0, 3, 1, 2), scale_factor=2.0, mode="bilinear")
        # Scaled so that the many folded channels do not drown the others.
        parts = _folded(finest, 4) / 4, _folded(fine, 2) / 2, middle, coarse.permute(0, 2, 3, 1)
        return torch.cat(parts, dim=3)


def _folded(features: Tensor, side: int) -> Tensor:
    """Each square of `side` by `side` cells of (B, H, W, C) as the channels of one."""
    _, height, width, channels = map(int, features.shape)
    rows = height // side
    columns = width // side
    squares = features.reshape(-1, rows, side, columns, side * channels).transpose(2, 3)
    return squares.reshape(-1, rows, columns, side * side * channels)
