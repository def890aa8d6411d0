"""A user's own `nn.Module` behind the interface that the training loop uses."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from simgap.core.errors import SimgapError
from simgap.models.backbones.vit import normalised
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.detectors import Detector
from simgap.models.heads.segmenter import ImageSegmenter

MASK_SIDE = 112


def build_segmenter(plan: Blueprint) -> Head:
    return _OwnSegmenter(_module(plan), plan.classes)


def build_detector(plan: Blueprint) -> Head:
    return _OwnDetector(_module(plan), plan.gives_masks)


def _module(plan: Blueprint) -> nn.Module:
    if not isinstance(plan.own, nn.Module):
        raise SimgapError(
            "this model is an nn.Module of your own, whose code is not stored; from Python, pass "
            "it to train as model, or to predict as network, and score those predictions"
        )
    return plan.own


class _OwnDetector(Detector):
    def squares(self, found: dict[str, Tensor]) -> Tensor:
        """From masks of the whole image, as torchvision's models give them."""
        regions = torch.cat(
            [torch.ones_like(found["boxes"][:, :1]).cumsum(0) - 1, found["boxes"]], 1
        )
        return roi_align(found["masks"].float(), regions, MASK_SIDE, aligned=True)


class _OwnSegmenter(ImageSegmenter):
    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__()
        self.stock = module
        self._classes = classes

    def forward(self, images: Tensor) -> Tensor:
        found = self.stock(normalised(images).permute(0, 3, 1, 2))
        scores = found["out"] if isinstance(found, Mapping) else found  # as torchvision's give
        if scores.dim() != 4 or scores.shape[1] != self._classes:
            raise SimgapError(
                f"the module gives scores of shape {tuple(scores.shape)}; make it give "
                f"(images, {self._classes} classes, rows, columns)"
            )
        return scores
