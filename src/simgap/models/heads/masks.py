"""A detector that draws its boxes round masks, on a vision transformer that trains with it.

Each small cell of the picture learns its class, and the distances to its object's box. The network
looks at the whole picture at several sizes, and then again at each thing found, zoomed to one size.
"""

import math
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms, roi_align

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
DICE_WEIGHT = 2.0
LEVELS = (1, 2, 4)  # the first look shrinks the picture by each of these
VOTERS = 4000  # the cells of one level that are surest of an object
SEEDS = 60
MIN_SCORE = 0.05
LOOKS = 24
LOOK_SHARES = (0.55,)  # of the crop's side that an object spans in the second look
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
        self.fine_output = nn.Conv2d(FINE_WIDTH, 6 + classes, 1)
        self.coarse_output = nn.Conv2d(WIDTH, 6 + classes, 1)
        self.coarse_output.bias.data[5] = 3

    def learning_rate_factor(self, name: str) -> float:
        owner, _, rest = name.partition(".")
        return self.backbone.learning_rate_factor(rest) if owner == "backbone" else 1.0

    def forward(self, pixels: Tensor) -> Tensor:
        """For normalised pictures (B, 3, H, W), each cell's class logits (B, N, 1 + K), its
        distances to the sides of its object's box (B, N, 4), and the logit of that object's
        visibility (B, N). The first class is the background."""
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
        coarse = F.interpolate(self.coarse_output(F.gelu(coarse.float())), cells, mode="bilinear")
        return coarse + self.fine_output(F.gelu(fine.float()))

    def _tiled(self, pixels: Tensor) -> Tensor:
        """As `forward`, from overlapping crops of the size that it trained on."""
        height, width = map(int, pixels.shape[2:])
        pixels = F.pad(pixels, (0, max(0, self.crop - width), 0, max(0, self.crop - height)))
        patch = self.backbone.patch
        side = self.crop // patch
        rows, columns = (int(length) // patch for length in pixels.shape[2:])
        starts = [
            np.linspace(0, n - side, 1 + math.ceil((n - side) / (side * TILE_STEP)))
            .round()
            .astype(int)
            .tolist()
            for n in (rows, columns)
        ]
        corners = list(product(*starts))
        tiles = torch.cat(
            [
                pixels[..., y * patch : y * patch + self.crop, x * patch : x * patch + self.crop]
                for y, x in corners
            ]
        )
        ramp = torch.hann_window(side * UPSCALE + 2, periodic=False, device=pixels.device)[1:-1]
        maps = self(tiles)
        maps = torch.cat([maps, torch.ones_like(maps[:, :1])], dim=1) * (ramp[:, None] * ramp)
        total = sum(
            F.pad(maps[i], [UPSCALE * n for n in (x, columns - side - x, y, rows - side - y)])
            for i, (y, x) in enumerate(corners)
        )
        return (total[:-1] / total[-1])[
            None, :, : height // patch * UPSCALE, : width // patch * UPSCALE
        ]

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
        logits, distances, visibility = _split(self(normalised(images).permute(0, 3, 1, 2)))
        targets = targets.flatten(1, 2)
        labels = targets[..., 4].long() + 1
        known = targets[..., 5]
        on_object = labels > 0
        wanted = targets[on_object]
        # A large object has more cells; it counts by its side, not by its area.
        weights = ((wanted[:, :2] + wanted[:, 2:4]).prod(1) + 4) ** -0.5
        box_loss = ((distances[on_object] + 1).log() - (wanted[:, :4] + 1).log()).abs().mean(1)
        visibility_loss = F.binary_cross_entropy_with_logits(
            visibility[on_object], wanted[:, 6], reduction="none"
        )
        object_loss = (weights * (BOX_WEIGHT * box_loss + visibility_loss)).sum()
        return _mask_loss(logits, labels, known) + object_loss / (weights.sum() + 1e-6)

    def _votes(self, maps: Tensor) -> Votes:
        logits, distances, visibility = _split(maps)
        rows, columns = map(int, maps.shape[2:])
        index = torch.arange(rows * columns, device=maps.device)
        centres = torch.stack([index % columns, index // columns] * 2, dim=1) + 0.5
        boxes = centres + distances * distances.new_tensor(_OUTWARD)
        logits = torch.cat([logits[..., :1] - BIAS, logits[..., 1:]], dim=2)
        classes = logits.softmax(dim=2)[..., 1:]
        return Votes(classes, boxes, visibility.sigmoid()[..., None], centres, rows)

    def _first_look(self, pixels: Tensor, shrink: float) -> tuple[Tensor, Tensor]:
        """Boxes in the picture's pixels, and their class scores."""
        patch = self.backbone.patch
        height, width = map(int, pixels.shape[2:])
        shown = [max(1, round(side / shrink / patch)) * patch for side in (height, width)]
        votes = self._votes(
            (self._tiled if TILED else self)(
                _resampled(pixels, pixels.new_tensor([[0, 0, width, height]]), shown)
            )
        )
        sureness, labels = votes.classes[0].max(dim=1)
        cells = (sureness > MIN_SEED).nonzero()[::3, 0]
        ranks = sureness[cells] * votes.visibility[0, cells, 0]
        seeds = cells[
            batched_nms(votes.boxes[0, cells], ranks, labels[cells], SEED_OVERLAP)[:SEEDS]
        ]
        boxes, scores = pooled(votes, votes.boxes[:, seeds], votes.classes[:, seeds])
        scale = boxes.new_tensor([width / shown[1], height / shown[0]] * 2)
        return boxes[0] * self.cell * scale, scores[0]

    def _second_look(
        self, pixels: Tensor, boxes: Tensor, scores: Tensor, share: float
    ) -> tuple[Tensor, Tensor]:
        sides = (boxes[:, 2:] - boxes[:, :2]).amax(dim=1, keepdim=True).clamp(min=MIN_LOOK) / share
        corners = (boxes[:, :2] + boxes[:, 2:] - sides) / 2
        crops = _resampled(pixels, torch.cat([corners, corners + sides], dim=1), [self.crop] * 2)
        origins = corners.repeat(1, 2)
        cell = sides * (self.cell / self.crop)
        rough = ((boxes - origins) / cell)[:, None]
        refined, scores = pooled(self._votes(self(crops)), rough, scores[:, None] ** PRIOR)
        return refined[:, 0] * cell + origins, scores[:, 0]

    def infer(self, image: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Boxes in pixels, scores and class indices, for one 8-bit image (H, W, 3)."""
        pixels = normalised(image).permute(2, 0, 1)[None]
        looks = [self._first_look(pixels, shrink) for shrink in LEVELS]
        boxes, scores = map(torch.cat, zip(*looks, strict=True))
        for share in LOOK_SHARES:
            best, labels = scores.max(dim=1)
            kept = batched_nms(boxes, best, labels, MAX_OVERLAP)[:LOOKS]
            kept = kept[best[kept] > MIN_SCORE]
            if not len(kept):
                break
            boxes, second = self._second_look(pixels, boxes[kept], scores[kept], share)
            scores = scores[kept] ** FIRST_WEIGHT * second ** (1 - FIRST_WEIGHT)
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
MIN_SEED = 0.15
SEED_OVERLAP = 0.35
TILED = True
TILE_STEP = 0.75
BIAS = 0.0
PRIOR = 1.0


def _split(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    cells = maps.flatten(2).transpose(1, 2)
    return cells[..., 5:], F.softplus(cells[..., :4] + 2) ** 2, cells[..., 4]


def _mask_loss(logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy, and the Dice loss of each class in each picture that has it."""
    log_chances = logits.log_softmax(dim=2)
    entropy = -(log_chances.gather(2, labels[..., None])[..., 0] * known).mean()
    found = (log_chances.exp() * known[..., None])[..., 1:]
    truth = (F.one_hot(labels, logits.shape[2]) * known[..., None])[..., 1:]
    dice = 1 - (2 * (found * truth).sum(1) + 8) / (found.sum(1) + truth.sum(1) + 8)
    present = (truth.sum(1) / 16).clamp(max=1)
    return MASK_WEIGHT * entropy + DICE_WEIGHT * (dice * present).sum() / present.sum().clamp(min=1)


def _resampled(pixels: Tensor, windows: Tensor, size: list[int]) -> Tensor:
    """Windows (N, 4) of one picture, each at `size`; what lies outside it is the mean colour."""
    regions = torch.cat([windows[:, :1] * 0, windows], dim=1)
    return roi_align(pixels, regions, size, sampling_ratio=0, aligned=True)


def build(plan: Blueprint) -> Head:
    assert plan.crop
    return channels_last(
        MaskDetector(TunedVit(plan.spec.vit, plan.weights), plan.classes, plan.crop)
    )
