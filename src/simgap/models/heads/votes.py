"""From cells that each vote for a class and a box to whole objects."""

from typing import NamedTuple

import torch
from torch import Tensor

AGREEMENT = (0.15, 0.4)  # the IoU of its vote with a box, over which a cell comes to belong to it
ROUNDS = 2
EDGE = (0.25, 0.6)  # the probability over which a cell comes to be inside a mask
FILL = 0.15
AGREE_POWER = 1.0
WHOLE_POWER = 0.5
VOTE = 0.0
NEARNESS = 3.0


class Votes(NamedTuple):
    """For each of B pictures, N cells, row by row."""

    classes: Tensor  # (B, N, K) probabilities; the rest is the background's
    boxes: Tensor  # (B, N, 4) in cells
    visibility: Tensor  # (B, N, 1) the share of its object that shows
    centres: Tensor  # (N, 4) x, y, x, y
    rows: int


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes (..., 4), broadcast against each other."""
    low = torch.maximum(first[..., :2], second[..., :2])
    shared = (torch.minimum(first[..., 2:], second[..., 2:]) - low).clamp(min=0)
    both = shared[..., 0] * shared[..., 1]
    return both / (area(first) + area(second) - both + 1e-6)


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def _ramp(values: Tensor, limits: tuple[float, float]) -> Tensor:
    low, high = limits
    return ((values - low) / (high - low)).clamp(0, 1)


def pooled(votes: Votes, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The object at each of some rough boxes (B, S, 4) with class scores (B, S, K): its box and
    its class scores. Its mask is the cells of its class that vote for about its box, which parts
    touching copies."""
    for _ in range(ROUNDS):
        likely = scores / (scores.amax(dim=2, keepdim=True) + 1e-9)
        agreement = iou(votes.boxes[:, None], boxes[:, :, None])
        mask = _ramp(agreement, AGREEMENT) * (likely @ votes.classes.transpose(1, 2))
        mass = mask.sum(dim=2, keepdim=True) + 1e-6
        boxes = mask @ votes.boxes / mass
        scores = mask @ votes.classes / mass
    extent = _extent(mask, votes.rows)
    if VOTE:
        say = (mask**3 + 1e-12)[..., None] * (
            (votes.centres - extent[:, :, None]).abs() + 1
        ) ** -NEARNESS
        extent = extent.lerp((say * votes.boxes[:, None]).sum(2) / say.sum(2), VOTE)
    unanimity = (mask * iou(votes.boxes[:, None], extent[:, :, None])).sum(
        dim=2, keepdim=True
    ) / mass
    visibility = mask @ votes.visibility / mass
    return extent, scores * unanimity**AGREE_POWER * visibility**WHOLE_POWER


def _extent(masks: Tensor, rows: int) -> Tensor:
    """The box round each soft mask (B, S, N), to a fraction of a cell."""
    masks = masks / masks.amax(dim=2, keepdim=True).clamp(min=1e-6)
    inside = _ramp(masks, EDGE).reshape(masks.shape[0], masks.shape[1], rows, -1)
    lows, highs = [], []
    for profile in (inside.amax(dim=2), inside.amax(dim=3)):
        before = profile.cumsum(dim=2)
        after = before[..., -1:] - before + profile
        lows.append((1 - before.clamp(max=1)).sum(dim=2))
        highs.append(after.clamp(max=1).sum(dim=2))
    return torch.stack([*lows, *highs], dim=2)
