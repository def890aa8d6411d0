"""The default detector: a dense, single-level head on frozen DINOv2 features.

The cells near an object's centre learn the distances to its box's sides, as in FCOS. Their score
learns how well that box fits, by the quality focal loss, so the best-placed box ranks first.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import batched_nms

from simgap.core.labels import Boxes
from simgap.models.device import channels_last
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.decoder import Decoder

UPSCALE = 2
SPREAD = 0.2  # of the Gaussian round a centre, as a share of the box's side
MIN_CELLS = 1.2  # an object whose mean side is less cannot be made out, and is not learnt
CANDIDATES = 1500
DETECTIONS = 100
MIN_SCORE = 0.02
MAX_OVERLAP = 0.45
SCORE_WEIGHT = 4.0
BOX_WEIGHT = 2.5
_OUTWARD = (-1.0, -1.0, 1.0, 1.0)


def centre_targets(boxes: Boxes, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 7) for boxes in cells: the box that a cell learns, from the cell's centre;
    its class; the cell's nearness to its centre, from 0 to 1; and the cell's weight."""
    targets = np.zeros((rows, columns, 7), np.float32)
    targets[..., 6] = 1
    y = np.arange(rows)[:, None] + 0.5
    x = np.arange(columns) + 0.5
    for i in np.argsort(-boxes.area):  # a small object wins the cells that it shares
        centre = boxes.xyxy[i].reshape(2, 2).mean(axis=0)
        spread = np.maximum(SPREAD * boxes.wh[i], 0.4)
        nearness = np.exp(-(((x - centre[0]) / spread[0]) ** 2) / 2) * np.exp(
            -(((y - centre[1]) / spread[1]) ** 2) / 2
        )
        nearness /= nearness.max()
        own = (nearness > 0.2) & (nearness >= targets[..., 5] / 2)
        if boxes.area[i] < MIN_CELLS**2 or boxes.ignore[i]:
            targets[own & (targets[..., 5] == 0), 6] = 0
            continue
        near_y, near_x = np.nonzero(own)
        targets[own, :4] = boxes.xyxy[i] - np.column_stack([near_x, near_y] * 2) - 0.5
        targets[own, 4] = boxes.labels[i]
        targets[own, 5] = nearness[own]
        targets[own, 6] = 1
    return targets


def _overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the generalised IoU of boxes, pair by pair."""
    both = (
        (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0).prod(1)
    )
    hull = (torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])).prod(1)
    either = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - both
    return both / either, both / either - (hull - either) / hull


class CentreDetector(Decoder):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__(channels, classes + 4, width=128, dilations=(1, 2, 4, 1), upscale=UPSCALE)
        self.classes = classes
        assert self.output.bias is not None
        self.output.bias.data[: classes * UPSCALE**2] = -4.5  # nearly every cell is background
        self.output.bias.data[classes * UPSCALE**2 :] = 1.0

    def _maps(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, H, W, K), and boxes (B, H, W, 4) in cells from each cell's centre."""
        maps = self(features).permute(0, 2, 3, 1)
        sides = maps[..., self.classes :].clamp(max=8).exp()
        return maps[..., : self.classes], sides * sides.new_tensor(_OUTWARD)

    def target(self, labels: Boxes, size: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
        rows = shape[0] * UPSCALE
        columns = shape[1] * UPSCALE
        return centre_targets(labels.moved(np.divide((columns, rows), size), (0, 0)), rows, columns)

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        logits, boxes = self._maps(features)
        learning = targets[..., 5] > 0
        wanted = targets[learning][:, :4]
        labels = targets[learning][:, 4].long()
        nearness = targets[learning][:, 5]
        iou, generalised = _overlaps(boxes[learning], wanted)
        quality = torch.zeros_like(logits)
        quality[learning] = (
            F.one_hot(labels, self.classes) * (iou.detach() * nearness.sqrt())[:, None]
        )
        focal = (
            F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
            * (logits.sigmoid() - quality) ** 2
        )
        # A large object has more cells; it counts by its side, not by its area.
        weights = nearness / (wanted[:, 2:] - wanted[:, :2]).prod(1).sqrt()
        box_loss = ((1 - generalised) * weights).sum() / weights.sum().clamp(min=1)
        return (
            SCORE_WEIGHT * (focal * targets[..., 6:]).sum() / nearness.sum().clamp(min=1)
            + BOX_WEIGHT * box_loss
        )

    def infer(self, features: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Boxes in pixels, scores and class indices, for one image's features."""
        logits, offsets = self._maps(features[None])
        rows, columns = map(int, logits.shape[1:3])
        scores, index = (
            logits.sigmoid().flatten().topk(min(CANDIDATES, self.classes * rows * columns))
        )
        scores, index = scores[scores > MIN_SCORE], index[scores > MIN_SCORE]
        labels = index % self.classes
        cell = index // self.classes
        centres = torch.stack([cell % columns, cell // columns] * 2, dim=1) + 0.5
        limits = scores.new_tensor([width, height] * 2)
        boxes = (
            (centres + offsets.flatten(0, 2)[cell])
            * limits
            / scores.new_tensor([columns, rows] * 2)
        )
        boxes = torch.minimum(boxes.clamp(min=0), limits)
        kept = batched_nms(boxes, scores, labels, MAX_OVERLAP)[:DETECTIONS]
        return boxes[kept], scores[kept], labels[kept]


def build(plan: Blueprint) -> Head:
    return channels_last(CentreDetector(plan.spec.vit.channels, plan.classes))
