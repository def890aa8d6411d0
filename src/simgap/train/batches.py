"""Batches, each of which follows from the seed and its step alone."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from simgap.core.seeds import generator
from simgap.core.threads import THREADS
from simgap.models.device import device
from simgap.train.augmentation import Rng
from simgap.train.examples import Example, Examples
from simgap.train.settings import TrainSettings


def indices_at(step: int, batch: int, count: int, seed: int) -> list[int]:
    """The images of one step. Shuffled epochs run on into each other, so every batch is full,
    and any step can be made without those before it."""
    places = range(step * batch, (step + 1) * batch)
    return [int(_epoch_order(count, seed, place // count)[place % count]) for place in places]


@lru_cache(maxsize=16)
def _epoch_order(count: int, seed: int, epoch: int) -> np.ndarray:
    return generator(seed, "epoch", epoch).permutation(count)


def steps_ahead() -> int:
    """Threads read and augment while a GPU trains; a CPU has no cores to spare."""
    return THREADS if device().type == "cuda" else 0


class Batches:
    def __init__(
        self,
        sets: Sequence[Examples],
        settings: TrainSettings,
        unlabelled: Examples | None = None,
        pseudo_labels_from: int = 0,
    ) -> None:
        """From the step `pseudo_labels_from` on, half of each batch is `unlabelled`."""
        self._pool = ThreadPoolExecutor()
        self._coming: dict[int, Future] = {}
        self._sets = sets
        self._settings = settings
        self._unlabelled = unlabelled
        self._pseudo_labels_from = pseudo_labels_from
        weights = np.array(settings.mix or [len(examples) for examples in sets], float)
        self._edges = np.cumsum(weights / weights.sum())[:-1]

    def __call__(self, step: int) -> tuple[Any, Any]:
        batch = self._coming.pop(step).result() if step in self._coming else self._made(step)
        # A teacher's labels must wait for its weights, and use the device themselves.
        last = self._pseudo_labels_from if self._unlabelled else math.inf
        for later in range(step + 1, step + 1 + steps_ahead()):
            if later < last and later not in self._coming:
                self._coming[later] = self._pool.submit(self._made, later)
        return tree_map(lambda t: t.to(device(), non_blocking=True), batch)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _made(self, step: int) -> tuple[Any, Any]:
        settings = self._settings
        rng = generator(self._settings.seed, "augment", step)
        pseudo_labelled = self._unlabelled if step >= self._pseudo_labels_from else None
        count = -(-settings.batch // 2) if pseudo_labelled else settings.batch
        # Evenly spaced points give each set its share of every batch, to within one image.
        owners = np.searchsorted(self._edges, (np.arange(count) + rng.random()) / count)
        examples = [
            self._example(self._sets[owner], step * count + slot, rng)
            for slot, owner in enumerate(owners)
        ]
        if pseudo_labelled:
            examples += [
                self._example(pseudo_labelled, step * count + slot, rng) for slot in range(count)
            ]
        return collate(examples, settings, rng)

    def _example(self, examples: Examples, place: int, rng: Rng) -> Example:
        (index,) = indices_at(place, 1, len(examples), self._settings.seed)
        return examples.example(index, rng)


def collate(examples: list[Example], settings: TrainSettings, rng: Rng) -> tuple[Any, Any]:
    """Dense targets are stacked; any others stay lists."""
    if settings.spec.on_crops:
        inputs, targets = map(torch.stack, zip(*examples, strict=True))
        return inputs, targets
    if isinstance(examples[0][1], Tensor):
        return _stacked(examples, settings, rng)
    return [inputs for inputs, _ in examples], [target for _, target in examples]


def _stacked(examples: list[Example], settings: TrainSettings, rng: Rng) -> tuple[Tensor, Tensor]:
    """Cropped at random to the smallest among them, or to `random_crop`."""
    limit = [settings.random_crop] if settings.random_crop and not settings.spec.frozen else []
    rows, columns = (min([x.shape[axis] for x, _ in examples] + limit) for axis in (0, 1))
    inputs = []
    targets = []
    for whole, target in examples:
        y, x = rng.integers(np.subtract(whole.shape[:2], (rows, columns)) + 1)
        cells = len(target) // len(whole)
        inputs.append(whole[y : y + rows, x : x + columns])
        targets.append(target[y * cells : (y + rows) * cells, x * cells : (x + columns) * cells])
    return torch.stack(inputs), torch.stack(targets)
