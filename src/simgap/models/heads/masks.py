"""A detector that draws its boxes round masks, on a vision transformer that trains with it.

Each small cell of the picture learns its class, and the distances to its object's box. The network
looks at the whole picture at several sizes, and then again at each thing found, zoomed to one size.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms, nms, roi_align

from simgap.core.labels import UNKNOWN, Boxes
from simgap.models.backbones.tuned_vit import TunedVit
from simgap.models.backbones.vit import normalised
from simgap.models.device import autocast, channels_last
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.votes import Votes, pooled

UPSCALE = 4  # cells along a patch
WIDTH = 192
FINE_WIDTH = 32
MIN_VISIBILITY = 0.0
MASK_WEIGHT = 3.0
BOX_WEIGHT = 2.0
DICE_WEIGHT = 1.0
LEVELS = (1, 2, 4)  # the first look shrinks the picture by each of these
VOTERS = 4000  # the cells of one level that are surest of an object
SEEDS = 150
MIN_SCORE = 0.05
LOOKS = 40
LOOK_SHARE = 0.55  # of the crop's side that an object spans in the second look
FIRST_WEIGHT = 0.3  # of the first look's scores beside the second's
CLASSES_EACH = 3  # an object is reported under its likeliest few classes
MAX_OVERLAP = 0.55
DETECTIONS = 100
_OUTWARD = (-1.0, -1.0, 1.0, 1.0)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.GELU(), nn.Conv2d(inputs, outputs, 3, stride, padding=1))


class MaskDetector(Head):
    def __init__(self, backbone: TunedVit, classes: int, crop: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.classes = classes
        self.crop = round(crop / backbone.patch) * backbone.patch
        self.cell = backbone.patch / UPSCALE
        self.project = nn.Conv2d(backbone.channels, WIDTH, 1)
        self.context = nn.ModuleList(_convolution(WIDTH, WIDTH) for _ in range(2))
        self.spread = nn.Sequential(
            nn.GELU(), nn.Conv2d(WIDTH, FINE_WIDTH * UPSCALE**2, 1), nn.PixelShuffle(UPSCALE)
        )
        # Patches are too coarse to place an edge, so the picture's own colours come in here.
        self.colour = nn.Sequential(
            nn.Conv2d(3, FINE_WIDTH, 4, stride=2, padding=1), _convolution(FINE_WIDTH, FINE_WIDTH)
        )
        self.refine = nn.ModuleList(_convolution(FINE_WIDTH, FINE_WIDTH) for _ in range(2))
        self.fine_output = nn.Conv2d(FINE_WIDTH, 1 + 4, 1)
        self.coarse_output = nn.Conv2d(WIDTH, classes + 1 + 4, 1)

    def learning_rate_factor(self, name: str) -> float:
        owner, _, rest = name.partition(".")
        return self.backbone.learning_rate_factor(rest) if owner == "backbone" else 1.0

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For normalised pictures (B, 3, H, W), each cell's logit of being on an object (B, N),
        its class logits (B, N, K), and its distances to the sides of the box (B, N, 4)."""
        cells = [int(side) // self.backbone.patch * UPSCALE for side in pixels.shape[2:]]
        with autocast(not torch.jit.is_tracing()):
            coarse = self.project(self.backbone(pixels))
            for block in self.context:
                coarse = coarse + block(coarse)
            detail = F.interpolate(pixels, [2 * side for side in cells], mode="bilinear")
            fine = self.spread(coarse) + self.colour(detail)
            for block in self.refine:
                fine = fine + block(fine)
        # Box sizes come out of these layers, and bfloat16 would round them.
        coarse = self.coarse_output(F.gelu(coarse.float()))
        coarse = F.interpolate(coarse, cells, mode="bilinear").flatten(2).transpose(1, 2)
        fine = self.fine_output(F.gelu(fine.float())).flatten(2).transpose(1, 2)
        distances = F.softplus(coarse[..., -4:] + fine[..., 1:] + 2) ** 2
        return fine[..., 0] - 1, coarse[..., :-5], distances, coarse[..., -5]

    def target(
        self, labels: tuple[Boxes, np.ndarray], size: tuple[int, ...], shape: tuple[int, ...]
    ) -> np.ndarray:
        """From boxes and their owner map to (rows, columns, 6): each cell's distances to the sides
        of its box, its class (-1 for background), and its weight."""
        boxes, owners = labels
        rows, columns = (round(side / self.cell) for side in shape[:2])
        y, x = np.mgrid[:rows, :columns] + 0.5
        owners = owners[(y * self.cell).astype(int), (x * self.cell).astype(int)]
        targets = np.zeros((rows, columns, 7), np.float32)
        targets[..., 4] = -1
        targets[..., 5] = owners != UNKNOWN
        on_object = owners >= 0
        own = owners[on_object]
        centres = np.stack([x, y, x, y], axis=-1)[on_object]
        targets[on_object, :4] = ((boxes.xyxy[own] / self.cell - centres) * _OUTWARD).clip(0)
        targets[on_object, 4] = boxes.labels[own]
        targets[on_object, 6] = boxes.visibility[own]
        targets[on_object, 5] = boxes.visibility[own] >= MIN_VISIBILITY
        return targets

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        objectness, logits, distances, visibility = self(normalised(images).permute(0, 3, 1, 2))
        targets = targets.flatten(1, 2)
        known = targets[..., 5]
        on_object = targets[..., 4] >= 0
        truth = on_object.float()
        mask_loss = F.binary_cross_entropy_with_logits(objectness, truth, known)
        found = objectness.sigmoid() * known
        dice = 1 - (2 * (found * truth).sum(1) + 8) / (found.sum(1) + truth.sum(1) + 8)
        wanted = targets[on_object][:, :4]
        # A large object has more cells; it counts by its side, not by its area.
        weights = ((wanted[:, :2] + wanted[:, 2:]).prod(1) + 4) ** -0.5
        weights = weights / (weights.sum() + 1e-6)
        labels = targets[on_object][:, 4].long()
        class_loss = F.cross_entropy(logits[on_object], labels, reduction="none")
        box_loss = ((distances[on_object] + 1).log() - (wanted + 1).log()).abs().mean(1)
        class_loss = class_loss + F.binary_cross_entropy_with_logits(
            visibility[on_object], targets[on_object][:, 6], reduction="none"
        )
        return (
            MASK_WEIGHT * mask_loss
            + DICE_WEIGHT * dice.mean()
            + (weights * (class_loss + BOX_WEIGHT * box_loss)).sum()
        )

    def _votes(self, pixels: Tensor) -> Votes:
        objectness, logits, distances, visibility = self(pixels)
        rows, columns = (round(int(side) / self.cell) for side in pixels.shape[2:])
        index = torch.arange(rows * columns, device=pixels.device)
        centres = torch.stack([index % columns, index // columns] * 2, dim=1) + 0.5
        boxes = centres + distances * distances.new_tensor(_OUTWARD)
        return Votes(
            objectness.sigmoid()[..., None] * logits.softmax(dim=2),
            boxes,
            distances,
            visibility.sigmoid()[..., None],
        )

    def _first_look(self, pixels: Tensor, shrink: int) -> tuple[Tensor, Tensor]:
        """Boxes in the picture's pixels, and their class scores."""
        patch = self.backbone.patch
        height, width = map(int, pixels.shape[2:])
        shown = [max(1, round(side / shrink / patch)) * patch for side in (height, width)]
        votes = self._votes(_resampled(pixels, pixels.new_tensor([[0, 0, width, height]]), shown))
        foreground = votes.classes[0].sum(dim=1)
        sureness, cells = foreground.topk(min(VOTERS * 4, int(foreground.shape[0])))
        cells = cells[sureness > MIN_SCORE]
        votes = Votes(*(field[:, cells] for field in votes))
        seeds = votes.boxes[0, ::3]
        seeds = seeds[nms(seeds, foreground[cells][::3], 0.5)[:SEEDS]]
        boxes, scores = pooled(votes, seeds[None])
        return boxes[0] * self.cell * boxes.new_tensor(
            [width / shown[1], height / shown[0]] * 2
        ), scores[0]

    def _second_look(self, pixels: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        sides = (boxes[:, 2:] - boxes[:, :2]).max(dim=1, keepdim=True)[0].clamp(
            min=MIN_LOOK
        ) / LOOK_SHARE
        corners = (boxes[:, :2] + boxes[:, 2:] - sides) / 2
        crops = _resampled(pixels, torch.cat([corners, corners + sides], dim=1), [self.crop] * 2)
        origins = corners.repeat(1, 2)
        cell = sides * (self.cell / self.crop)
        refined, scores = pooled(self._votes(crops), ((boxes - origins) / cell)[:, None])
        return refined[:, 0] * cell + origins, scores[:, 0]

    def infer(self, image: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Boxes in pixels, scores and class indices, for one 8-bit image (H, W, 3)."""
        pixels = normalised(image).permute(2, 0, 1)[None]
        boxes, scores = map(
            torch.cat, zip(*(self._first_look(pixels, n) for n in LEVELS), strict=True)
        )
        best = scores.sum(dim=1)
        kept = nms(boxes, best, MAX_OVERLAP)[:LOOKS]
        kept = kept[best[kept] > MIN_SCORE]
        boxes, scores = boxes[kept], scores[kept]
        if len(kept) and FIRST_WEIGHT < 1:
            boxes, second = self._second_look(pixels, boxes)
            scores = scores**FIRST_WEIGHT * second ** (1 - FIRST_WEIGHT)
        each = min(CLASSES_EACH, self.classes)
        scores, labels = (values.flatten() for values in scores.topk(each, dim=1))
        boxes = boxes[:, None].expand(-1, each, -1).reshape(-1, 4)
        limits = boxes.new_tensor([width, height] * 2)
        shown = boxes.new_tensor([int(image.shape[1]), int(image.shape[0])] * 2)
        boxes = torch.minimum((boxes * limits / shown).clamp(min=0), limits)
        kept = batched_nms(boxes, scores, labels, MAX_OVERLAP)[:DETECTIONS]
        kept = kept[scores[kept] > 0.005]
        return boxes[kept], scores[kept], labels[kept]


MIN_LOOK = 24


def _resampled(pixels: Tensor, windows: Tensor, size: list[int]) -> Tensor:
    """Windows (N, 4) of one picture, each at `size`; what lies outside it is the mean colour."""
    regions = torch.cat([windows[:, :1] * 0, windows], dim=1)
    return roi_align(
        pixels, regions, size, sampling_ratio=0 if torch.jit.is_tracing() else -1, aligned=True
    )


def build(plan: Blueprint) -> Head:
    assert plan.crop
    return channels_last(
        MaskDetector(TunedVit(plan.spec.vit, plan.weights), plan.classes, plan.crop)
    )
