"""From cells that each vote for a class and a box to whole objects."""

from typing import NamedTuple

import torch
from torch import Tensor

AGREEMENT = (0.35, 0.65)  # the IoU of its vote with a box, over which a cell comes to belong to it
ROUNDS = 2
NEARNESS = 3.0  # a vote for a side weighs as the cell's distance from it, to minus this power
SOFTNESS = 1.0
WHOLE_POWER = 0.5
FILL = 0.15
AGREE_POWER = 1.0


class Votes(NamedTuple):
    """For each of B pictures, N cells."""

    classes: Tensor  # (B, N, K) probabilities; the rest is the background's
    boxes: Tensor  # (B, N, 4) in cells
    distances: Tensor  # (B, N, 4) from the cell's centre to each side of its box
    visibility: Tensor  # (B, N, 1) the share of its object that shows


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes (..., 4), broadcast against each other."""
    low = torch.maximum(first[..., :2], second[..., :2])
    shared = (torch.minimum(first[..., 2:], second[..., 2:]) - low).clamp(min=0)
    both = shared[..., 0] * shared[..., 1]
    return both / (area(first) + area(second) - both + 1e-6)


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def pooled(votes: Votes, seeds: Tensor) -> tuple[Tensor, Tensor]:
    """The object at each seed box (B, S, 4): its box (B, S, 4) and its class scores (B, S, K).

    An object's mask is the cells that vote for about its box, which parts touching copies. Each
    side is then set by the cells nearest to it, as they see the edge itself.
    """
    foreground = votes.classes.sum(dim=2)[:, None]
    say = (votes.distances + SOFTNESS) ** -NEARNESS
    boxes = seeds
    low, high = AGREEMENT
    for _ in range(ROUNDS):
        agreement = iou(votes.boxes[:, None], boxes[:, :, None])
        mask = ((agreement - low) / (high - low)).clamp(0, 1) * foreground
        sure = mask * foreground**2 + 1e-12
        boxes = sure @ (say * votes.boxes) / (sure @ say)
    mass = mask.sum(dim=2, keepdim=True) + 1e-6
    unanimity = (mask * agreement).sum(dim=2, keepdim=True) / mass
    fill = (mass / (FILL * area(boxes)[..., None] + 1e-6)).clamp(max=1)
    return boxes, mask @ votes.classes / mass * unanimity**AGREE_POWER * fill * (
        mask @ votes.visibility / mass
    ) ** WHOLE_POWER
