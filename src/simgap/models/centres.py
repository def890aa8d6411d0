"""The default detector: object centres as peaks of a heat map, on frozen DINOv2 features.

The heat map and its loss follow CenterNet; as in TTFNet, the cells round a centre all learn the
distances to their box's sides.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import batched_nms, generalized_box_iou_loss

from simgap.core.labels import Boxes
from simgap.models.decoder import UPSCALE, Decoder

SPREAD = 0.09  # of a centre's Gaussian, as a share of its box's side
CANDIDATES, DETECTIONS = 300, 100
MIN_SCORE, MAX_OVERLAP = 0.01, 0.5
BOX_WEIGHT = 3.0


def centre_targets(boxes: Boxes, classes: int, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, K + 5) for boxes in cells: each class's heat, then the distances to the four
    sides of the box that a cell learns, and that cell's weight."""
    targets = np.zeros((rows, columns, classes + 5), np.float32)
    y, x = np.arange(rows)[:, None] + 0.5, np.arange(columns) + 0.5
    for i in np.argsort(-boxes.area):  # a small object wins the cells that it shares
        (x0, y0, x1, y1), (width, height) = boxes.xyxy[i], boxes.wh[i]
        cx, cy = min(int((x0 + x1) / 2), columns - 1) + 0.5, min(int((y0 + y1) / 2), rows - 1) + 0.5
        spread_x, spread_y = max(SPREAD * width, 0.4), max(SPREAD * height, 0.4)
        heat = np.exp(-(((x - cx) / spread_x) ** 2) / 2) * np.exp(-(((y - cy) / spread_y) ** 2) / 2)
        np.maximum(targets[..., boxes.labels[i]], heat, out=targets[..., boxes.labels[i]])
        near_y, near_x = np.nonzero(heat > 0.1)
        weights = heat[near_y, near_x] / heat[near_y, near_x].sum()
        at_x, at_y = near_x + 0.5, near_y + 0.5
        targets[near_y, near_x, classes:] = np.column_stack(
            [at_x - x0, at_y - y0, x1 - at_x, y1 - at_y, weights]
        )
    return targets


class CentreDetector(Decoder):
    def __init__(self, classes: int) -> None:
        super().__init__(classes + 4, width=192, depth=3)
        self.classes = classes
        assert self.output.bias is not None
        self.output.bias.data[: classes * UPSCALE**2] = -5.0  # nearly every cell is background
        self.output.bias.data[classes * UPSCALE**2 :] = 1.0

    def _maps(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Heat logits (B, K, H, W), and boxes (B, H, W, 4) in cells from each cell's centre."""
        maps = self(features)
        sides = maps[:, self.classes :].permute(0, 2, 3, 1).clamp(max=8).exp()
        return maps[:, : self.classes], sides * sides.new_tensor([-1, -1, 1, 1])

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        logits, boxes = self._maps(features)
        heat, p = targets[..., : self.classes].permute(0, 3, 1, 2), logits.sigmoid()
        centre = heat == 1
        focal = torch.where(
            centre,
            (1 - p) ** 2 * F.softplus(-logits),
            (1 - heat).square().square() * p**2 * F.softplus(logits),
        )
        learning = targets[..., -1] > 0
        wanted = targets[learning][:, self.classes :]
        errors = generalized_box_iou_loss(
            boxes[learning], wanted[:, :4] * wanted.new_tensor([-1, -1, 1, 1])
        )
        return (focal.sum() + BOX_WEIGHT * (errors * wanted[:, 4]).sum()) / centre.sum().clamp(
            min=1
        )

    def infer(self, features: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Boxes in pixels, scores and class indices, for one image's features."""
        logits, offsets = self._maps(features[None])
        rows, columns = logits.shape[2:]
        peaks = logits.sigmoid() * (logits == F.max_pool2d(logits, 3, 1, 1))
        scores, index = peaks.flatten().topk(min(CANDIDATES, int(self.classes * rows * columns)))
        scores, index = scores[scores > MIN_SCORE], index[scores > MIN_SCORE]
        labels, cell = index // (rows * columns), index % (rows * columns)
        centres = torch.stack([cell % columns, cell // columns] * 2, dim=1) + 0.5
        limits = scores.new_tensor([width, height] * 2)
        boxes = (
            (centres + offsets.flatten(0, 2)[cell])
            * limits
            / scores.new_tensor([int(columns), int(rows)] * 2)
        )
        boxes = torch.minimum(boxes.clamp(min=0), limits)
        kept = batched_nms(boxes, scores, labels, MAX_OVERLAP)[:DETECTIONS]
        return boxes[kept], scores[kept], labels[kept]
