"""Examples: augmented images for a network that trains whole, cached features for a frozen one.

An example is an input and its target. With a `teacher`, the target is made from its labels.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simgap.core.errors import SimgapError
from simgap.core.images import read_image, resized_mask
from simgap.core.labels import IGNORE, Boxes, Sample
from simgap.core.progress import track
from simgap.core.seeds import generator
from simgap.data.fingerprint import pixel_digest
from simgap.data.masks import read_truth, require_stated_size
from simgap.models.centres import centre_targets
from simgap.models.dinov2 import PATCH
from simgap.train.augmentation import Rng, Warp, augment, augmented_view, trainable, without_regions
from simgap.train.model import Model
from simgap.train.teacher import Teacher

Example = tuple[Tensor, Any]
UNLABELLED_VIEWS = 2  # at least: the teacher sees the first, and the student another


def _read(sample: Sample) -> np.ndarray:
    assert sample.image
    image = read_image(sample.image)
    require_stated_size(sample, (image.shape[1], image.shape[0]))
    return image


class ImageSet:
    """Images are read and augmented as they are needed, so memory stays flat."""

    def __init__(
        self, samples: Sequence[Sample], model: Model, teacher: Teacher | None = None
    ) -> None:
        self._samples, self._model, self._teacher = samples, model, teacher
        self.digests = [
            pixel_digest(_read(sample)) for sample in track(samples, len(samples), "reading")
        ]

    def __len__(self) -> int:
        return len(self._samples)

    def example(self, index: int, rng: Rng) -> Example:
        image, labels = self._fitted(self._samples[index])
        if isinstance(labels, Boxes):
            image, labels = without_regions(image, labels)
        image, labels = augment(image, labels, self._model.settings.augmentation, rng)
        if isinstance(labels, Boxes):
            boxes = torch.from_numpy(labels.xyxy).float(), torch.from_numpy(labels.labels)
            return torch.from_numpy(image), boxes
        return torch.from_numpy(image), torch.from_numpy(labels)

    def _fitted(self, sample: Sample) -> tuple[np.ndarray, Any]:
        image = _read(sample)
        fitted = self._model.fitted(image)
        height, width = fitted.shape[:2]
        if self._teacher:
            return fitted, self._teacher.labels(torch.from_numpy(fitted), height, width)
        if self._model.segments:
            return fitted, resized_mask(read_truth(sample), width, height)
        assert sample.boxes is not None
        x0, y0, x1, y1 = self._model.window(image)
        scale = np.divide((width, height), (x1 - x0, y1 - y0))
        return fitted, trainable(sample.boxes.moved(scale, -scale * (x0, y0)), (width, height))


class FeatureSet:
    """A fixed number of views of each image, embedded once. Targets go to `scratch`."""

    def __init__(self, samples: Sequence[Sample], model: Model, scratch: Path) -> None:
        assert model.store
        self._model, self._store, self._scratch = model, model.store, scratch
        scratch.mkdir(parents=True, exist_ok=True)
        # The masks come first: a fault in one should not wait for the backbone.
        if model.segments and not [s for s in samples if (read_truth(s) != IGNORE).any()]:
            raise SimgapError(
                f"{samples[0].name}: no pixel of this set has a class; check --classes"
            )
        self.digests: list[str] = []
        self._keys: list[str] = []
        for sample in track(samples, len(samples), "embedding"):
            self._add(sample)

    def __len__(self) -> int:
        return len(self._keys)

    def _add(self, sample: Sample) -> None:
        image, settings = _read(sample), self._model.settings
        self.digests.append(pixel_digest(image))
        labels: Any = read_truth(sample) if self._model.segments else sample.boxes
        if not self._model.segments:
            image, labels = without_regions(image, labels)
        subjects, size = None if self._model.segments else labels, image.shape[1::-1]
        for view in range(settings.views if settings.augmentation != "none" else 1):
            # Views follow from the picture alone, so that runs with other seeds share them.
            rng, kind = generator(self.digests[-1], view), settings.augmentation if view else "none"
            shown, warp = augmented_view(image, kind, rng, subjects)
            target = _target(self._model, warp.labels(labels, size), size, self._model.grid(image))
            np.save(self._scratch / f"{len(self._keys)}.npy", target)
            self._keys.append(self._store.add(shown))

    def example(self, index: int, rng: Rng) -> Example:
        target = torch.from_numpy(np.load(self._scratch / f"{index}.npy"))
        return _maybe_mirrored(self._model, self._store[self._keys[index]], target, rng)


class TaughtFeatureSet:
    """Unlabelled images. The teacher labels the plain view; the student sees another."""

    def __init__(self, samples: Sequence[Sample], model: Model, teacher: Teacher) -> None:
        assert model.store
        self._model, self._store, self._teacher = model, model.store, teacher
        self.digests: list[str] = []
        self._views: list[tuple[str, str, Warp]] = []
        for sample in track(samples, len(samples), "embedding unlabelled images"):
            image = _read(sample)
            self.digests.append(pixel_digest(image))
            plain = self._store.add(image)
            for view in range(1, max(UNLABELLED_VIEWS, model.settings.views)):
                rng = generator(self.digests[-1], view)
                shown, warp = augmented_view(image, model.settings.augmentation, rng)
                self._views.append((plain, self._store.add(shown), warp))

    def __len__(self) -> int:
        return len(self._views)

    def example(self, index: int, rng: Rng) -> Example:
        plain, shown, warp = self._views[index]
        features = self._store[plain]
        rows, columns = features.shape[:2]
        scale = self._model.network.upscale if self._model.segments else PATCH
        size = (columns * scale, rows * scale)
        labels = warp.labels(self._teacher.labels(features, size[1], size[0]), size)
        target = torch.from_numpy(_target(self._model, labels, size, (rows, columns)))
        return _maybe_mirrored(self._model, self._store[shown], target, rng)


def _target(model: Model, labels: Any, size: tuple[int, ...], grid: tuple[int, int]) -> np.ndarray:
    rows, columns = (side * model.network.upscale for side in grid)
    if model.segments:
        return resized_mask(labels, columns, rows)
    in_cells = trainable(labels, size).moved(np.divide((columns, rows), size), (0, 0))
    return centre_targets(in_cells, rows, columns)


def _maybe_mirrored(model: Model, features: Tensor, target: Tensor, rng: Rng) -> Example:
    """Mirrored features keep their classes, but not where in a patch a box's edge lies."""
    if model.segments and rng.random() < 0.5:
        return features.flip(1), target.flip(1)
    return features, target


Examples = ImageSet | FeatureSet | TaughtFeatureSet
