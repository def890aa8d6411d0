"""From cells that each vote for a class and a box to whole objects."""

from typing import NamedTuple

import torch
from torch import Tensor

AGREEMENT = (0.12, 0.35)  # the IoU of its vote with a box, over which a cell comes to belong to it
EDGE = (0.25, 0.6)  # the share of its mask's peak, over which a cell comes to be inside
WHOLE = (0.6, 0.9)  # the visibility over which an object's mask comes to give its amodal box
ROUNDS = 2
VISIBILITY_POWER = 0.5


class Votes(NamedTuple):
    """For each of B pictures, N cells, row by row."""

    classes: Tensor  # (B, N, K) probabilities; the rest is the background's
    boxes: Tensor  # (B, N, 4) in cells
    visibility: Tensor  # (B, N, 1) the share of its object that shows
    rows: int


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes (..., 4), broadcast against each other."""
    a = first.unbind(-1)
    b = second.unbind(-1)
    width = (torch.minimum(a[2], b[2]) - torch.maximum(a[0], b[0])).clamp(min=0)
    height = (torch.minimum(a[3], b[3]) - torch.maximum(a[1], b[1])).clamp(min=0)
    both = width * height
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both + 1e-6)


def pooled(
    votes: Votes, boxes: Tensor, scores: Tensor, amodal: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The object at each rough box (B, S, 4) with class scores (B, S, K): its box, its scores and
    its mask (B, S, N), which peaks at 1.

    Its mask is the cells of its class that vote for about its box, which parts touching copies and
    joins the pieces of one. It scores less if they disagree, or if much of it is hidden.
    """
    for _ in range(ROUNDS):
        likely = scores / (scores.amax(dim=2, keepdim=True) + 1e-9)
        agreement = _ramp(iou(votes.boxes[:, None], boxes[:, :, None]), AGREEMENT)
        masks = agreement * (likely @ votes.classes.transpose(1, 2))
        shares = masks / (masks.sum(dim=2, keepdim=True) + 1e-6)
        boxes = shares @ votes.boxes
        scores = shares @ votes.classes
    visibility = shares @ votes.visibility
    masks = masks / masks.amax(dim=2, keepdim=True).clamp(min=1e-6)
    found = _extent(masks, votes.rows)
    if amodal:  # only the votes know of hidden parts
        both = torch.cat([found.minimum(boxes)[..., :2], found.maximum(boxes)[..., 2:]], dim=2)
        found = both + _ramp(visibility, WHOLE) * (found - both)
    unanimity = (shares * iou(votes.boxes[:, None], found[:, :, None])).sum(dim=2, keepdim=True)
    return found, scores * unanimity * visibility**VISIBILITY_POWER, masks


def inside(masks: Tensor) -> Tensor:
    """The chance that each cell of `pooled` masks is in its object."""
    return _ramp(masks, EDGE)


def _ramp(values: Tensor, limits: tuple[float, float]) -> Tensor:
    low, high = limits
    return ((values - low) / (high - low)).clamp(0, 1)


def _extent(masks: Tensor, rows: int) -> Tensor:
    """The box round each soft mask (B, S, N), to a fraction of a cell."""
    grids = inside(masks).reshape(masks.shape[0], masks.shape[1], rows, -1)
    lows = []
    highs = []
    for profile in (grids.amax(dim=2), grids.amax(dim=3)):
        up_to = profile.cumsum(dim=2)
        from_on = up_to[..., -1:] - up_to + profile
        lows.append((1 - up_to.clamp(max=1)).sum(dim=2))
        highs.append(from_on.clamp(max=1).sum(dim=2))
    return torch.stack([*lows, *highs], dim=2)
