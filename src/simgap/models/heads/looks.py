"""Finding objects with a network that sees only small crops.

The first look covers the picture with tiles, at several sizes. The second zooms in on each thing
found, to the size that the network knows best. No step branches on data, so ONNX can hold it all.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, roi_align

from simgap.core.tiles import tile_starts
from simgap.models.heads.votes import Votes, inside, pooled

LEVELS = (1, 2, 4)  # the first look shrinks the picture by each of these
TILES = 32  # in one batch
TILE_STEP = 0.8  # of a tile's side, at most
MIN_SEED = 0.15  # the class probability at which a cell may start an object
SEED_OVERLAP = 0.35
SEEDS = 150  # on one level
LOOKS = 100
WEAK_LOOKS = 20  # beyond this many, only strong finds get a second look
WEAK = 0.05
STRONG = 0.2
LOOK_OVERLAP = 0.5
LOOK_SHARE = 0.55  # of the crop's side that an object spans in the second look
MIN_SPAN = 24  # pixels; a smaller object is not zoomed further
FIRST_WEIGHT = 0.35  # of the first look's scores beside the second's
CLASSES_EACH = 3  # an object is reported under its likeliest few classes
MAX_OVERLAP = 0.55
MIN_SCORE = 0.005
DETECTIONS = 100
MASK_SIDE = 56


class Looks(NamedTuple):
    maps: Callable[[Tensor], Tensor]  # from crops (B, 3, side, side) to (B, C, cells, cells)
    votes: Callable[[Tensor], Votes]  # from such maps, of any size
    side: int  # of a crop, in pixels
    cells: int  # along a crop
    amodal: bool

    def detect(self, pixels: Tensor, with_masks: bool) -> tuple[Tensor, ...]:
        """Boxes, scores, class indices and maybe masks, for a normalised picture (1, 3, H, W)."""
        first = [self._first(pixels, shrink) for shrink in LEVELS]
        boxes, scores = map(torch.cat, zip(*first, strict=True))
        kept = _worth_a_look(boxes, scores)
        boxes, second, masks = self._second(pixels, boxes[kept], scores[kept])
        scores = scores[kept] ** FIRST_WEIGHT * second ** (1 - FIRST_WEIGHT)
        each = min(CLASSES_EACH, int(scores.shape[1]))
        scores, labels = (values.flatten() for values in scores.topk(each, dim=1))
        boxes = boxes.repeat(1, each).reshape(-1, 4)
        kept = batched_nms(boxes, scores, labels, MAX_OVERLAP)[:DETECTIONS]
        kept = kept[(scores[kept] > MIN_SCORE) & (boxes[kept, 2:] > boxes[kept, :2]).all(dim=1)]
        found = boxes[kept], scores[kept], labels[kept]
        return (*found, masks[kept // each]) if with_masks else found

    def _first(self, pixels: Tensor, shrink: float) -> tuple[Tensor, Tensor]:
        """Boxes in the picture's pixels, and their class scores."""
        height, width = map(int, pixels.shape[2:])
        cell = shrink * self.side / self.cells
        votes = self.votes(
            self._tiled(pixels, math.ceil(height / cell), math.ceil(width / cell), cell)
        )
        sureness, labels = votes.classes[0].max(dim=1)
        # The surest cell always counts, so that no tensor is ever empty.
        cells = (sureness >= sureness.max().clamp(max=MIN_SEED)).nonzero()[::3, 0]
        ranks = sureness[cells] * votes.visibility[0, cells, 0]
        seeds = cells[
            batched_nms(votes.boxes[0, cells], ranks, labels[cells], SEED_OVERLAP)[:SEEDS]
        ]
        boxes, scores, _ = pooled(
            votes, votes.boxes[:, seeds], votes.classes[:, seeds], self.amodal
        )
        return boxes[0] * cell, scores[0]

    def _tiled(self, pixels: Tensor, rows: int, columns: int, cell: float) -> Tensor:
        """Maps (1, C, rows, columns), blended from overlapping crops. On a whole picture, a
        transformer that trained on crops does far worse."""
        side = self.cells
        corners = list(
            product(*(tile_starts(length, side, TILE_STEP) for length in (columns, rows)))
        )
        windows = pixels.new_tensor([(x, y, x + side, y + side) for x, y in corners]) * cell
        maps = torch.cat([self.maps(self._crops(pixels, some)) for some in windows.split(TILES)])
        places, shares = _blend(corners, side, rows, columns)
        values = maps.transpose(0, 1).flatten(1) * torch.from_numpy(shares).to(maps)
        index = torch.from_numpy(places).to(maps.device).expand_as(values)
        blended = values.new_zeros(int(values.shape[0]), rows * columns)
        return blended.scatter_add(1, index, values).reshape(1, -1, rows, columns)

    def _second(self, pixels: Tensor, boxes: Tensor, scores: Tensor) -> tuple[Tensor, ...]:
        """Boxes cut to the picture, their class scores, and the masks that span them."""
        spans = (boxes[:, 2:] - boxes[:, :2]).amax(dim=1, keepdim=True).clamp(
            min=MIN_SPAN
        ) / LOOK_SHARE
        origins = ((boxes[:, :2] + boxes[:, 2:] - spans) / 2).repeat(1, 2)
        windows = origins + spans * spans.new_tensor([0, 0, 1, 1])
        votes = self.votes(self.maps(self._crops(pixels, windows)))
        cell = spans / self.cells
        rough = (boxes - origins) / cell
        refined, scores, masks = pooled(votes, rough[:, None], scores[:, None], self.amodal)
        limits = boxes.new_tensor([int(pixels.shape[3]), int(pixels.shape[2])] * 2)
        boxes = (refined[:, 0] * cell + origins).clamp(min=0).minimum(limits)
        regions = torch.cat([torch.ones_like(cell).cumsum(dim=0) - 1, (boxes - origins) / cell], 1)
        masks = masks.reshape(-1, 1, self.cells, self.cells)
        spanning = roi_align(masks, regions, MASK_SIDE, sampling_ratio=1, aligned=True)
        return boxes, scores[:, 0], inside(spanning[:, 0])

    def _crops(self, pixels: Tensor, windows: Tensor) -> Tensor:
        """What lies outside the picture is the mean colour."""
        regions = torch.cat([windows[:, :1] * 0, windows], dim=1)
        return roi_align(pixels, regions, self.side, sampling_ratio=0, aligned=True)


def _blend(
    corners: list[tuple[int, ...]], side: int, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of each tile, its place in the picture and its share there. A tile counts
    most in its middle, and not at all outside the picture."""
    offsets = np.indices((side, side))[::-1].reshape(2, 1, -1)
    x, y = np.transpose(corners)[..., None] + offsets
    taper = np.hanning(side + 2)[1:-1]
    weights = np.outer(taper, taper).ravel() * ((x < columns) & (y < rows))
    places = (y.clip(max=rows - 1) * columns + x.clip(max=columns - 1)).ravel()
    return places, weights.ravel() / np.bincount(places, weights.ravel())[places]


def _worth_a_look(boxes: Tensor, scores: Tensor) -> Tensor:
    best, labels = scores.max(dim=1)
    kept = batched_nms(boxes, best, labels, LOOK_OVERLAP)[:LOOKS]
    rank = torch.ones_like(kept).cumsum(dim=0)
    return kept[(rank == 1) | (best[kept] > STRONG) | ((rank <= WEAK_LOOKS) & (best[kept] > WEAK))]
