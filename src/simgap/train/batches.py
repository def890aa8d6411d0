"""Batches of cached features with their masks."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from simgap.core.errors import SimgapError
from simgap.core.images import read_image
from simgap.core.labels import IGNORE, Sample
from simgap.core.progress import track
from simgap.core.seeds import generator
from simgap.data.masks import read_truth
from simgap.models.device import device
from simgap.models.segmenter import UPSCALE
from simgap.train.features import FeatureStore


def indices_at(step: int, batch: int, count: int, seed: int) -> list[int]:
    """The images of one step. Shuffled epochs run on into each other, so every batch is full,
    and any step can be made without those before it."""
    places = range(step * batch, (step + 1) * batch)
    return [int(_epoch_order(count, seed, place // count)[place % count]) for place in places]


@lru_cache(maxsize=4)
def _epoch_order(count: int, seed: int, epoch: int) -> np.ndarray:
    return generator(seed, "epoch", epoch).permutation(count)


class FeatureSet:
    """Labelled images as the decoder sees them. Targets go to `scratch`, to keep memory flat."""

    def __init__(self, samples: Sequence[Sample], store: FeatureStore, scratch: Path) -> None:
        self._store, self._scratch = store, scratch
        scratch.mkdir(parents=True, exist_ok=True)
        # The masks come first: a fault in one should not wait for the backbone.
        if not [sample for sample in samples if (read_truth(sample) != IGNORE).any()]:
            raise SimgapError(
                f"{samples[0].name}: no pixel of this set has a class; check --classes"
            )
        self.keys = [
            self._add(i, s) for i, s in enumerate(track(samples, len(samples), "embedding"))
        ]

    def _add(self, index: int, sample: Sample) -> str:
        assert sample.image
        key = self._store.add(read_image(sample.image))
        rows, columns, _ = self._store[key].shape
        size = (columns * UPSCALE, rows * UPSCALE)
        target = cv2.resize(read_truth(sample), size, interpolation=cv2.INTER_NEAREST_EXACT)
        np.save(self._scratch / f"{index}.npy", target)
        return key

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        target = torch.from_numpy(np.load(self._scratch / f"{index}.npy"))
        return self._store[self.keys[index]], target

    def batch(self, step: int, size: int, seed: int) -> tuple[Tensor, Tensor]:
        """Features are mirrored at random, and cropped to the smallest grid among them."""
        rng = generator(seed, "augment", step)
        pairs = [self[index] for index in indices_at(step, size, len(self), seed)]
        rows, columns = (min(features.shape[axis] for features, _ in pairs) for axis in (0, 1))
        inputs, targets = [], []
        for features, target in pairs:
            y, x = rng.integers(np.subtract(features.shape[:2], (rows, columns)) + 1)
            features = features[y : y + rows, x : x + columns]
            target = target[
                y * UPSCALE : (y + rows) * UPSCALE, x * UPSCALE : (x + columns) * UPSCALE
            ]
            mirror = rng.random() < 0.5
            inputs.append(features.flip(1) if mirror else features)
            targets.append(target.flip(1) if mirror else target)
        return torch.stack(inputs).to(device()), torch.stack(targets).to(device()).long()
