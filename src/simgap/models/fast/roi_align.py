"""RoIAlign for CPUs. torchvision's backward pass has one thread and strides across channels;
here channels lie side by side, so each tap is a vector operation, and images run in parallel."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

SIDE = 7
SAMPLES = 2  # bins along a side, and samples along a bin


@njit(cache=True, nogil=True)
def _taps(start: float, end: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, the cells that each bin reads and their weights, as torchvision has them."""
    cells = np.zeros((SIDE, 2 * SAMPLES), np.int64)
    weights = np.zeros((SIDE, 2 * SAMPLES), np.float32)
    step = max(end - start, 1.0) / (SIDE * SAMPLES)
    for i in range(SIDE * SAMPLES):
        at = start + (i + 0.5) * step
        if -1 <= at <= size:
            low = min(int(max(at, 0.0)), size - 1)
            share = max(at, 0.0) - low if low < size - 1 else 0.0
            for cell, weight in ((low, 1 - share), (min(low + 1, size - 1), share)):
                tap = 0  # the two samples of a small bin read the same cells, so taps merge
                while weights[i // SAMPLES, tap] != 0 and cells[i // SAMPLES, tap] != cell:
                    tap += 1
                cells[i // SAMPLES, tap] = cell
                weights[i // SAMPLES, tap] += weight / SAMPLES
    return cells, weights


@njit(cache=True, nogil=True, fastmath=True)
def _transfer(
    grid: np.ndarray,  # (H, W, C) one image's features, or their gradient
    boxes: np.ndarray,  # (R, 4) in cells
    rows: np.ndarray,  # (R,) where each box lies in `pooled`
    pooled: np.ndarray,  # (all boxes, SIDE, SIDE, C), or its gradient
    backward: bool,
) -> None:
    for r in range(len(boxes)):
        ys, y_weights = _taps(boxes[r, 1], boxes[r, 3], grid.shape[0])
        xs, x_weights = _taps(boxes[r, 0], boxes[r, 2], grid.shape[1])
        for i in range(SIDE):
            for j in range(SIDE):
                own = pooled[rows[r], i, j]
                if not backward:
                    own[:] = 0
                for a in range(2 * SAMPLES):
                    for b in range(2 * SAMPLES):
                        weight = y_weights[i, a] * x_weights[j, b]
                        if weight != 0:
                            cell = grid[ys[i, a], xs[j, b]]
                            source, target = (own, cell) if backward else (cell, own)
                            for c in range(len(target)):
                                target[c] += weight * source[c]


def _for_each_image(
    grids: list[Tensor], plan: list[list[tuple]], pooled: Tensor, backward: bool
) -> None:
    def one(image: int) -> None:
        for grid, (boxes, rows) in zip(grids, plan[image], strict=True):
            _transfer(grid[image].numpy(), boxes, rows, pooled.numpy(), backward)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(one, range(len(plan))))


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: list[list[tuple]], count: int, *maps: Tensor) -> Tensor:
        grids = [features.detach().permute(0, 2, 3, 1).contiguous() for features in maps]
        ctx.plan = plan
        ctx.shapes = [grid.shape for grid in grids]
        pooled = torch.empty(count, SIDE, SIDE, maps[0].shape[1])
        _for_each_image(grids, plan, pooled, backward=False)
        return pooled

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Any, ...]:
        grids = [torch.zeros(shape) for shape in ctx.shapes]
        _for_each_image(grids, ctx.plan, gradients[0].contiguous(), backward=True)
        return None, None, *(grid.permute(0, 3, 1, 2) for grid in grids)


def pool_regions(maps: list[Tensor], boxes: list[Tensor], image_height: int) -> Tensor:
    """(all boxes, 7, 7, C) from float32 maps, each box at the level that suits its size."""
    levels = [round(np.log2(image_height / features.shape[2])) for features in maps]
    plan = []
    count = 0
    for own in boxes:
        side = ((own[:, 2] - own[:, 0]) * (own[:, 3] - own[:, 1])).sqrt()
        level = (
            (4 + torch.log2(side / 224) + 1e-6).floor().nan_to_num().clamp(levels[0], levels[-1])
        )
        chosen = [np.flatnonzero((level - levels[0]).numpy() == i) for i in range(len(maps))]
        plan.append(
            [
                (own.numpy()[rows] / 2**k, rows + count)
                for rows, k in zip(chosen, levels, strict=True)
            ]
        )
        count += len(own)
    return _Pool.apply(plan, count, *maps)
