"""Batches: augmented images for a network that trains whole, cached features for a frozen one."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from simgap.core.errors import SimgapError
from simgap.core.images import read_image
from simgap.core.labels import IGNORE, Boxes, Sample
from simgap.core.progress import track
from simgap.core.seeds import generator
from simgap.data.masks import read_truth, require_stated_size
from simgap.models.centres import centre_targets
from simgap.models.device import device
from simgap.train.augmentation import augment, trainable, without_regions
from simgap.train.features import pixel_digest
from simgap.train.model import Model


def indices_at(step: int, batch: int, count: int, seed: int) -> list[int]:
    """The images of one step. Shuffled epochs run on into each other, so every batch is full,
    and any step can be made without those before it."""
    places = range(step * batch, (step + 1) * batch)
    return [int(_epoch_order(count, seed, place // count)[place % count]) for place in places]


@lru_cache(maxsize=4)
def _epoch_order(count: int, seed: int, epoch: int) -> np.ndarray:
    return generator(seed, "epoch", epoch).permutation(count)


def _read(sample: Sample) -> np.ndarray:
    assert sample.image
    image = read_image(sample.image)
    require_stated_size(sample, (image.shape[1], image.shape[0]))
    return image


class ImageSet:
    """Images are read and augmented as they are needed, so memory stays flat."""

    def __init__(self, samples: Sequence[Sample], model: Model) -> None:
        self._samples, self._model = samples, model
        self.digests = [
            pixel_digest(_read(sample)) for sample in track(samples, len(samples), "reading")
        ]

    def example(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, Boxes]:
        sample = self._samples[index]
        assert sample.boxes is not None
        image, boxes = without_regions(_read(sample), sample.boxes)
        (x0, y0, x1, y1), fitted = self._model.window(image), self._model.fitted(image)
        scale = np.divide(fitted.shape[1::-1], (x1 - x0, y1 - y0))
        boxes = trainable(boxes.moved(scale, -scale * (x0, y0)), fitted.shape[1::-1])
        return augment(fitted, boxes, self._model.settings.augmentation, rng)

    def batch(self, step: int) -> tuple[Any, Any]:
        settings = self._model.settings
        rng, indices = (
            generator(settings.seed, "augment", step),
            indices_at(step, settings.batch, len(self._samples), settings.seed),
        )
        examples = [self.example(index, rng) for index in indices]
        images = [_tensor(image) for image, _ in examples]
        return images, [
            (_tensor(boxes.xyxy).float(), _tensor(boxes.labels)) for _, boxes in examples
        ]


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).to(device())


class FeatureSet:
    """A fixed number of views of each image, embedded once. Targets go to `scratch`."""

    def __init__(self, samples: Sequence[Sample], model: Model, scratch: Path) -> None:
        assert model.store
        self._model, self._store, self._scratch = model, model.store, scratch
        self._upscale = model.network.upscale
        self._segments = model.settings.spec.task == "segment"
        scratch.mkdir(parents=True, exist_ok=True)
        # The masks come first: a fault in one should not wait for the backbone.
        if self._segments and not [s for s in samples if (read_truth(s) != IGNORE).any()]:
            raise SimgapError(
                f"{samples[0].name}: no pixel of this set has a class; check --classes"
            )
        self.digests: list[str] = []
        self._keys: list[str] = []
        for sample in track(samples, len(samples), "embedding"):
            self._add(sample)

    def _add(self, sample: Sample) -> None:
        image, settings = _read(sample), self._model.settings
        self.digests.append(pixel_digest(image))
        labels: Any = read_truth(sample) if self._segments else sample.boxes
        if not self._segments:
            image, labels = without_regions(image, labels)
        for view in range(settings.views if settings.augmentation != "none" else 1):
            # Views follow from the picture alone, so that runs with other seeds share them.
            rng = generator(self.digests[-1], view)
            shown, moved = augment(
                image, labels, settings.augmentation if view else "none", rng, close_up=True
            )
            key = self._store.add(shown)
            rows, columns = (side * self._upscale for side in self._store[key].shape[:2])
            np.save(
                self._scratch / f"{len(self._keys)}.npy",
                self._target(moved, image.shape[1::-1], rows, columns),
            )
            self._keys.append(key)

    def _target(self, labels: Any, size: tuple[int, ...], rows: int, columns: int) -> np.ndarray:
        if self._segments:
            return cv2.resize(labels, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
        in_cells = trainable(labels, size).moved(np.divide((columns, rows), size), (0, 0))
        return centre_targets(in_cells, rows, columns)

    def batch(self, step: int) -> tuple[Any, Any]:
        """Examples are cropped at random to the smallest grid among them."""
        settings = self._model.settings
        rng, indices = (
            generator(settings.seed, "augment", step),
            indices_at(step, settings.batch, len(self._keys), settings.seed),
        )
        embedded = [self._store[self._keys[index]] for index in indices]
        rows, columns = (min(features.shape[axis] for features in embedded) for axis in (0, 1))
        inputs, targets = [], []
        for index, features in zip(indices, embedded, strict=True):
            y, x = rng.integers(np.subtract(features.shape[:2], (rows, columns)) + 1)
            features, target = (
                features[y : y + rows, x : x + columns],
                torch.from_numpy(np.load(self._scratch / f"{index}.npy")),
            )
            target = target[
                y * self._upscale : (y + rows) * self._upscale,
                x * self._upscale : (x + columns) * self._upscale,
            ]
            # Mirrored features keep their classes, but not where in a patch an edge lies.
            mirror = self._segments and rng.random() < 0.5
            inputs.append(features.flip(1) if mirror else features)
            targets.append(target.flip(1) if mirror else target)
        return torch.stack(inputs).to(device()), torch.stack(targets).to(device())
