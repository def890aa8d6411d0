"""The default segmenter: a light convolutional decoder on frozen DINOv2 features."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from simgap.core.images import resized_mask
from simgap.core.labels import IGNORE
from simgap.models.device import channels_last
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.decoder import Decoder

_PIXELS_AT_ONCE = 1 << 26  # bounds the memory of full-size class scores


class Segmenter(Decoder):
    mirrors_features = True

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__(channels, classes, width=128, dilations=(1, 1), upscale=4)

    def target(
        self, labels: np.ndarray, size: tuple[int, ...], shape: tuple[int, ...]
    ) -> np.ndarray:
        return resized_mask(labels, shape[1] * self.upscale, shape[0] * self.upscale)

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        return segmentation_loss(self(features), targets.long())

    def infer(self, features: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Class indices (height, width) for one image's features."""
        return (best_classes(self(features[None]), height, width),)


def build(plan: Blueprint) -> Head:
    return channels_last(Segmenter(plan.spec.vit.channels, plan.classes))


class ImageSegmenter(Head):
    """A network whose `forward` takes 8-bit images (B, H, W, 3) to class scores of any size."""

    def pixel_loss(self, scores: Tensor, masks: Tensor) -> Tensor:
        return segmentation_loss(scores, masks)

    def target(
        self, labels: np.ndarray, size: tuple[int, ...], shape: tuple[int, ...]
    ) -> np.ndarray:
        return labels

    def loss(self, images: Tensor, masks: Tensor) -> Tensor:
        scores = self(images)
        coarse = F.interpolate(masks[:, None], scores.shape[2:], mode="nearest-exact")[:, 0]
        return self.pixel_loss(scores, coarse.long())

    def infer(self, image: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        return (best_classes(self(image[None]), height, width),)


def best_classes(scores: Tensor, height: int, width: int) -> Tensor:
    """Each pixel's class, once scores (1, K, rows, columns) are stretched to that size."""
    best = scores.new_full((height, width), -torch.inf)
    classes = torch.zeros_like(best, dtype=torch.uint8)
    at_once = max(1, _PIXELS_AT_ONCE // (height * width))
    for first in range(0, scores.shape[1], at_once):
        part = scores[:, first : first + at_once].contiguous(memory_format=torch.channels_last)
        score, index = F.interpolate(part, (height, width), mode="bilinear")[0].max(dim=0)
        classes = torch.where(score > best, (index + first).to(torch.uint8), classes)
        best = torch.maximum(best, score)
    return classes


def segmentation_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus soft Jaccard loss, which weighs small classes up.
    It is zero where every pixel is ignored."""
    counted = targets != IGNORE
    log_p = scores.log_softmax(dim=1)
    cross_entropy = F.nll_loss(log_p, targets, ignore_index=IGNORE, reduction="sum")
    classes = torch.arange(scores.shape[1], device=scores.device)[:, None, None]
    p = log_p.exp() * counted[:, None]
    truth = targets[:, None] == classes
    both = (p * truth).sum((0, 2, 3))
    either = p.sum((0, 2, 3)) + truth.sum((0, 2, 3)) - both
    return cross_entropy / counted.sum().clamp(min=1) + (1 - (both + 1) / (either + 1)).mean()
