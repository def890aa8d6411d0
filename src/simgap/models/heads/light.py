"""A segmenter that is small enough to deploy: a light decoder on a CNN that trains with it."""

from torch import Tensor

from simgap.models.backbones.tuned_cnn import TunedCnn
from simgap.models.backbones.vit import normalised
from simgap.models.device import autocast, channels_last
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.decoder import Decoder
from simgap.models.heads.segmenter import ImageSegmenter


class LightSegmenter(ImageSegmenter):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__()
        self._fast = plan.fast
        self.backbone = TunedCnn(plan.spec.backbone, plan.weights)
        self.decoder = Decoder(self.backbone.channels, plan.classes, 128, (1, 2), upscale=4)

    def forward(self, images: Tensor) -> Tensor:
        """From 8-bit images (B, H, W, 3) to class scores at about a quarter of their size."""
        with autocast(self._fast):
            features = self.backbone(normalised(images).permute(0, 3, 1, 2))
        return self.decoder(features)


def build(plan: Blueprint) -> Head:
    return channels_last(LightSegmenter(plan))
