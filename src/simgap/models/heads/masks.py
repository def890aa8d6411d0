"""A detector that draws its boxes round masks, on a backbone that trains with it.

Each small cell of a crop learns its class, the distances to the sides of its object's box, and how
much of that object shows. `looks` takes the crops from a picture, and `votes` groups the cells.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simgap.core.labels import UNKNOWN, Boxes
from simgap.models.backbones.tuned_cnn import TunedCnn
from simgap.models.backbones.tuned_vit import TunedVit
from simgap.models.backbones.vit import normalised
from simgap.models.device import autocast, channels_last
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.looks import Looks
from simgap.models.heads.votes import Votes

UPSCALE = 4  # cells along a patch
WIDTH = 192
FINE_WIDTH = 32
ENTROPY_WEIGHT = 3.0
DICE_WEIGHT = 2.0
BOX_WEIGHT = 2.0
DARK = 180.0  # of 255
MAX_GAIN = 4.0
TEMPERATURE = 2.0  # a network that trained on renders is too sure of itself on photos
# The channels of a cell's output; the classes come last, with the background first among them.
_VISIBILITY = 4
_BACKGROUND = 5
_OUTWARD = (-1.0, -1.0, 1.0, 1.0)


def _convolution(width: int) -> nn.Module:
    return nn.Sequential(nn.GELU(), nn.Conv2d(width, width, 3, padding=1))


def _backbone(plan: Blueprint) -> TunedVit | TunedCnn:
    if plan.spec.is_on_dinov2:
        return TunedVit(plan.spec.vit, plan.weights)
    return TunedCnn(plan.spec.backbone, plan.weights)


class MaskDetector(Head):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__()
        self.backbone = backbone = _backbone(plan)
        self.crop = plan.crop
        self.cells = plan.crop // backbone.patch * UPSCALE
        self.amodal = plan.amodal
        self._fast = plan.fast
        self.gives_masks = plan.gives_masks
        self.project = nn.Linear(backbone.channels, WIDTH)
        self.context = nn.ModuleList(_convolution(WIDTH) for _ in range(2))
        self.spread = nn.Sequential(
            nn.GELU(), nn.Conv2d(WIDTH, FINE_WIDTH * UPSCALE**2, 1), nn.PixelShuffle(UPSCALE)
        )
        # Patches are too coarse to place an edge, so the picture's own colours come in here.
        self.colour = nn.Sequential(
            nn.Conv2d(3, FINE_WIDTH, 4, stride=2, padding=1), _convolution(FINE_WIDTH)
        )
        self.refine = nn.ModuleList(_convolution(FINE_WIDTH) for _ in range(2))
        self.fine_output = nn.Conv2d(FINE_WIDTH, _BACKGROUND + 1 + plan.classes, 1)
        self.coarse_output = nn.Conv2d(WIDTH, _BACKGROUND + 1 + plan.classes, 1)
        assert self.coarse_output.bias is not None
        self.coarse_output.bias.data[_BACKGROUND] = 3  # most cells are background

    def forward(self, crops: Tensor) -> Tensor:
        """From normalised crops (B, 3, side, side) to maps (B, C, cells, cells)."""
        with autocast(self._fast):
            coarse = self.project(self.backbone(crops)).permute(0, 3, 1, 2)
            for block in self.context:
                coarse = coarse + block(coarse)
            detail = F.interpolate(crops, 2 * self.cells, mode="bilinear")
            fine = self.spread(coarse) + self.colour(detail)
            for block in self.refine:
                fine = fine + block(fine)
        # Box sizes come out of these layers, and bfloat16 would round them.
        coarse = self.coarse_output(F.gelu(coarse.float()))
        fine = self.fine_output(F.gelu(fine.float()))
        return fine + F.interpolate(coarse, self.cells, mode="bilinear")

    def target(
        self, labels: tuple[Boxes, np.ndarray], size: tuple[int, ...], shape: tuple[int, ...]
    ) -> np.ndarray:
        """From a crop's boxes and owner map to (cells, cells, 7): a cell's distances to the sides
        of its box, its class (-1 for background), whether that is known, and its visibility."""
        boxes, owners = labels
        assert boxes.visibility is not None
        cell = self.crop / self.cells
        y, x = np.mgrid[: self.cells, : self.cells] + 0.5
        owners = owners[(y * cell).astype(int), (x * cell).astype(int)]
        targets = np.zeros((self.cells, self.cells, 7), np.float32)
        targets[..., 4] = -1
        targets[..., 5] = owners != UNKNOWN
        on_object = owners >= 0
        own = owners[on_object]
        centres = np.stack([x, y, x, y], axis=-1)[on_object]
        targets[on_object, :4] = ((boxes.xyxy[own] / cell - centres) * _OUTWARD).clip(0)
        targets[on_object, 4] = boxes.labels[own]
        targets[on_object, 6] = boxes.visibility[own]
        return targets

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        logits, distances, visibility = _split(self(normalised(images).permute(0, 3, 1, 2)))
        targets = targets.flatten(1, 2)
        labels = targets[..., 4].long() + 1
        wanted = targets[..., :4]
        # A large object has more cells; it counts by its side, not by its area.
        weights = (labels > 0) * ((wanted[..., :2] + wanted[..., 2:]).prod(dim=2) + 4) ** -0.5
        box_loss = (distances.log1p() - wanted.log1p()).abs().mean(dim=2)
        visibility_loss = F.binary_cross_entropy_with_logits(
            visibility, targets[..., 6], reduction="none"
        )
        object_loss = (weights * (BOX_WEIGHT * box_loss + visibility_loss)).sum()
        return _mask_loss(logits, labels, targets[..., 5]) + object_loss / (weights.sum() + 1e-6)

    def infer(self, image: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Boxes in pixels, scores and class indices, for one 8-bit image (H, W, 3)."""
        looks = Looks(self, _votes, self.crop, self.cells, self.amodal)
        pixels = normalised(_brightened(image)).permute(2, 0, 1)[None]
        boxes, *others = looks.detect(pixels, self.gives_masks)
        scale = [width / int(image.shape[1]), height / int(image.shape[0])]
        return boxes * boxes.new_tensor(scale * 2), *others


def _brightened(image: Tensor) -> Tensor:
    """A photo in which nothing is bright is given more gain, as dull crops were in training."""
    levels = image.float()
    peak = F.avg_pool2d(levels.permute(2, 0, 1)[None], 4, ceil_mode=True).max()
    return levels * (DARK / peak.clamp(min=1)).clamp(1, MAX_GAIN)


def _split(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Class logits (B, N, 1 + K), distances (B, N, 4) and visibility logits (B, N)."""
    cells = maps.flatten(2).transpose(1, 2)
    return cells[..., _BACKGROUND:], F.softplus(cells[..., :4] + 2) ** 2, cells[..., _VISIBILITY]


def _votes(maps: Tensor) -> Votes:
    logits, distances, visibility = _split(maps)
    rows, columns = map(int, maps.shape[2:])
    index = torch.arange(rows * columns, device=maps.device)
    centres = torch.stack([index % columns, index // columns] * 2, dim=1) + 0.5
    boxes = centres + distances * distances.new_tensor(_OUTWARD)
    classes = (logits / TEMPERATURE).softmax(dim=2)[..., 1:]
    return Votes(classes, boxes, visibility.sigmoid()[..., None], rows)


def _mask_loss(logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy, and the Dice loss of each class in each crop that has it."""
    log_chances = logits.log_softmax(dim=2)
    entropy = -(log_chances.gather(2, labels[..., None])[..., 0] * known).mean()
    found = (log_chances.exp() * known[..., None])[..., 1:]
    truth = F.one_hot(labels, logits.shape[2])[..., 1:]
    dice = 1 - (2 * (found * truth).sum(dim=1) + 8) / (found.sum(dim=1) + truth.sum(dim=1) + 8)
    present = (truth.sum(dim=1) / 16).clamp(max=1)  # a sliver counts for little
    dice_loss = (dice * present).sum() / present.sum().clamp(min=1)
    return ENTROPY_WEIGHT * entropy + DICE_WEIGHT * dice_loss


def build(plan: Blueprint) -> Head:
    return channels_last(MaskDetector(plan))
