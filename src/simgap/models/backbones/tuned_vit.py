"""A vision transformer whose later blocks train."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simgap.models.backbones.vit import pretrained
from simgap.models.catalogue import VitSpec
from simgap.models.device import device

FROZEN_BLOCKS = 6
TAPS = (2, 5, 8, 11)  # the blocks whose outputs are the features
TOP_RATE = 0.03  # the last block's learning rate, as a share of the head's
LAYER_DECAY = 0.9  # each block's learning rate, as a share of the next one's


class TunedVit(nn.Module):
    def __init__(self, spec: VitSpec, weights: Path | None) -> None:
        super().__init__()
        stock = pretrained(spec, weights, torch.device(torch.get_default_device()))
        self.patch = spec.patch
        self.channels = spec.width * len(TAPS)
        self.patch_embed = stock.patch_embed.proj
        self.class_token = nn.Parameter((stock.cls_token + stock.pos_embed[:, :1]).detach())
        grid = stock.pos_embed[0, 1:].T.unflatten(1, stock.patch_embed.grid_size)
        self.positions = nn.Parameter(grid[None].detach().contiguous())
        self.blocks = stock.blocks[: TAPS[-1] + 1]
        self.norm = stock.norm
        for (
            block
        ) in self.blocks:  # on a CPU, the fused kernel takes thrice as long for short inputs
            block.attn.fused_attn = device().type == "cuda"
        self.requires_grad_(False)
        self.blocks[FROZEN_BLOCKS:].requires_grad_(True)
        for block in self.blocks:
            block.ls1.requires_grad_(False)
            block.ls2.requires_grad_(False)

    def learning_rate_factor(self, name: str) -> float:
        block = int(name.split(".")[1])
        return TOP_RATE * LAYER_DECAY ** (TAPS[-1] - block)

    def forward(self, pixels: Tensor) -> Tensor:
        """From normalised images (B, 3, H, W) to features (B, rows, columns, C)."""
        patches = self.patch_embed(pixels)
        precision = patches.dtype
        rows, columns = map(int, patches.shape[2:])
        patches = patches + F.interpolate(self.positions, (rows, columns), mode="bicubic")
        class_tokens = self.class_token.expand(patches.shape[0], -1, -1)
        tokens = torch.cat([class_tokens, patches.flatten(2).transpose(1, 2)], dim=1).to(precision)
        taps = []
        for number, block in enumerate(self.blocks):
            tokens = _through(block, tokens)
            if number in TAPS:
                taps.append(self.norm(tokens[:, 1:]))
        return torch.cat(taps, dim=2).reshape(-1, rows, columns, self.channels)


def _through(block: Any, tokens: Tensor) -> Tensor:
    """As timm's block, whose layer scales would turn bfloat16 tokens into slower float32 ones."""
    tokens = tokens + block.attn(block.norm1(tokens)) * block.ls1.gamma.to(tokens.dtype)
    return tokens + block.mlp(block.norm2(tokens)) * block.ls2.gamma.to(tokens.dtype)
