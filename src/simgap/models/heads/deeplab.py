"""DeepLab (Chen et al., 2015) in its large-field-of-view form, on VGG-16 or any timm CNN."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simgap.core.labels import IGNORE
from simgap.models.backbones.classifiers import paper_network, timm_features
from simgap.models.backbones.vit import normalised
from simgap.models.backbones.weights import read_weights
from simgap.models.catalogue import ModelSpec
from simgap.models.device import autocast, channels_last
from simgap.models.fast.speedups import fold_frozen_norms
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.segmenter import ImageSegmenter

STRIDE = 8
DILATION = 12


class DeepLab(ImageSegmenter):
    def __init__(
        self, spec: ModelSpec, classes: int, weights: Path | None, width: int, fast: bool = True
    ) -> None:
        """Unless `fast`, it computes in plain float32."""
        super().__init__()
        self._fast = fast
        self._is_vgg = spec.backbone == "vgg16"
        if self._is_vgg:
            self.body = _atrous(paper_network(spec, weights).features)
            channels = 512
        else:
            self.body = timm_features(spec.backbone, weights, (-1,), output_stride=STRIDE)
            (channels,) = self.body.feature_info.channels()
            if fast:
                fold_frozen_norms(self.body, spec.backbone)
        fc6 = nn.Conv2d(channels, width, 3, 1, DILATION, DILATION)
        fc7 = nn.Conv2d(width, width, 1)
        if self._is_vgg and weights:
            _inherit(fc6, fc7, read_weights(weights))
        self.head = nn.Sequential(fc6, nn.ReLU(), nn.Dropout(), fc7, nn.ReLU(), nn.Dropout())
        self.output = nn.Conv2d(width, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        """From 8-bit images (B, H, W, 3) to class scores at an eighth of their size."""
        # oneDNN's bfloat16 weight gradients hold garbage for a map that is one cell across.
        with autocast(self._fast and min(images.shape[1:3]) > 2 * STRIDE):
            features = self.body(normalised(images).permute(0, 3, 1, 2))
            features = self.head(features if self._is_vgg else features[-1])
        return self.output(features.float())

    def pixel_loss(self, scores: Tensor, masks: Tensor) -> Tensor:
        """Plain cross-entropy, as in the paper."""
        total = F.cross_entropy(scores, masks, ignore_index=IGNORE, reduction="sum")
        return total / (masks != IGNORE).sum().clamp(min=1)


def build(plan: Blueprint) -> Head:
    return channels_last(DeepLab(plan.spec, plan.classes, plan.weights, plan.width, plan.fast))


def _atrous(layers: Any) -> nn.Module:
    """The last two poolings keep the size, and the convolutions between them have holes."""
    pools = [i for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
    for number, i in enumerate(pools):
        layers[i] = nn.MaxPool2d(3, 2 if number < 3 else 1, 1)
    for conv in layers[pools[3] + 1 : pools[4] : 2]:
        conv.dilation = conv.padding = (2, 2)
    return layers


@torch.no_grad()
def _inherit(fc6: Any, fc7: Any, stored: dict[str, Tensor]) -> None:
    """VGG's fully connected layers as convolutions, thinned to fewer taps and channels."""
    if "pre_logits.fc1.weight" in stored:
        kept = torch.arange(fc6.out_channels) * 4096 // fc6.out_channels
        fc6.weight.copy_(stored["pre_logits.fc1.weight"][kept, :, ::3, ::3])
        fc7.weight.copy_(stored["pre_logits.fc2.weight"][kept][:, kept])
        fc6.bias.copy_(stored["pre_logits.fc1.bias"][kept])
        fc7.bias.copy_(stored["pre_logits.fc2.bias"][kept])
