"""A light convolutional decoder for frozen patch features."""

import torch
from torch import Tensor, nn

from simgap.models.device import autocast
from simgap.models.heads.base import Head


class Decoder(Head):
    def __init__(
        self, channels: int, outputs: int, width: int, dilations: tuple[int, ...], upscale: int
    ) -> None:
        """It has a residual block for each of `dilations`, and `upscale` cells along a patch."""
        super().__init__()
        self.upscale = upscale
        self.project = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(channels, width, 1))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GELU(), nn.Conv2d(width, width, 3, padding=step, dilation=step))
            for step in dilations
        )
        self.output = nn.Conv2d(width, outputs * upscale**2, 1)

    def forward(self, features: Tensor) -> Tensor:
        """From features (B, rows, columns, C) to maps (B, outputs, H, W) of finer cells."""
        features = features.permute(0, 3, 1, 2)
        with autocast(features.dtype == torch.bfloat16):
            x = self.project(features)
            for block in self.blocks:
                x = x + block(x)
        # Box sizes come out of this layer, and bfloat16 would round them.
        return nn.functional.pixel_shuffle(
            self.output(nn.functional.gelu(x.float())), self.upscale
        ).contiguous()
