"""Examples: augmented images for a network that trains whole, cached features for a frozen one.

An example is an input and its target. With a `teacher`, an image is labelled when first needed.
"""

import shutil
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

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
from simgap.train.augmentation import Rng, Warp, augment, augmented_view, trainable, without_regions
from simgap.train.model import Model
from simgap.train.teacher import Teacher

Example = tuple[Tensor, Any]


class Examples:
    """What is worked out once goes to the folder `scratch`, so memory stays flat."""

    def __init__(
        self, samples: Sequence[Sample], model: Model, scratch: Path, teacher: Teacher | None = None
    ) -> None:
        self._samples, self._model, self._scratch, self._teacher = samples, model, scratch, teacher
        shutil.rmtree(scratch, ignore_errors=True)  # a killed attempt may have cut a file short
        scratch.mkdir(parents=True)
        # The masks come first: a fault in one should not wait for the backbone.
        if (
            model.segments
            and not teacher
            and not [s for s in samples if (read_truth(s) != IGNORE).any()]
        ):
            raise SimgapError(
                f"{samples[0].name}: no pixel of this set has a class; check --classes"
            )
        self.digests: list[str] = []
        self._taught_boxes: dict[int, Boxes] = {}

    def __len__(self) -> int:
        return len(self._samples)

    def example(self, index: int, rng: Rng) -> Example:
        raise NotImplementedError

    def _read(self, index: int) -> np.ndarray:
        sample = self._samples[index]
        image = read_image(sample.image or Path())
        require_stated_size(sample, (image.shape[1], image.shape[0]))
        return image

    def _labels(self, index: int) -> Any:
        sample = self._samples[index]
        if not self._teacher:
            return read_truth(sample) if self._model.segments else sample.boxes
        if not self._model.segments:
            if index not in self._taught_boxes:
                self._taught_boxes[index] = self._teacher.labels(self._read(index))
            return self._taught_boxes[index]
        teacher = self._teacher
        return self._kept(f"taught-{index}", lambda: teacher.labels(self._read(index)))

    def _kept(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        file = self._scratch / f"{name}.npy"
        if not file.exists():  # another thread may be making it too
            own = file.with_suffix(f".{threading.get_ident()}.npy")
            np.save(own, make())
            own.replace(file)
        return np.load(file)


class ImageSet(Examples):
    """Images are read and augmented as they are needed."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.digests += [
            pixel_digest(self._read(i)) for i in track(range(len(self)), len(self), "reading")
        ]

    def example(self, index: int, rng: Rng) -> Example:
        image, labels, kind = (
            self._read(index),
            self._labels(index),
            self._model.settings.augmentation,
        )
        if self._model.segments:
            fitted = self._model.fitted(image)
            shown, mask = augment(fitted, resized_mask(labels, *fitted.shape[1::-1]), kind, rng)
            return torch.from_numpy(shown), torch.from_numpy(mask)
        image, boxes = without_regions(image, labels)
        (x0, y0, x1, y1), fitted = self._model.window(image), self._model.fitted(image)
        scale = np.divide(fitted.shape[1::-1], (x1 - x0, y1 - y0))
        boxes = trainable(boxes.moved(scale, -scale * (x0, y0)), fitted.shape[1::-1])
        shown, boxes = augment(fitted, boxes, kind, rng)
        return torch.from_numpy(shown), (
            torch.from_numpy(boxes.xyxy).float(),
            torch.from_numpy(boxes.labels),
        )


class _View(NamedTuple):
    image: int
    key: str  # of its features
    warp: Warp
    size: tuple[int, ...]


class FeatureSet(Examples):
    """A fixed number of views of each image, embedded once."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        assert self._model.store
        self._store, self._views = self._model.store, list[_View]()
        for index in track(range(len(self._samples)), len(self._samples), "embedding"):
            self._add(index)

    def __len__(self) -> int:
        return len(self._views)

    def _add(self, index: int) -> None:
        image, settings, subjects = self._read(index), self._model.settings, None
        self.digests.append(pixel_digest(image))
        if not self._model.segments and not self._teacher:
            image, subjects = without_regions(image, self._labels(index))
        for view in range(settings.views if settings.augmentation != "none" else 1):
            # Views follow from the picture alone, so that runs with other seeds share them.
            rng, kind = generator(self.digests[-1], view), settings.augmentation if view else "none"
            shown, warp = augmented_view(image, kind, rng, subjects)
            self._views.append(_View(index, self._store.add(shown), warp, image.shape[1::-1]))

    def example(self, index: int, rng: Rng) -> Example:
        view = self._views[index]
        features = self._store[view.key]
        cells = (side * self._model.network.upscale for side in features.shape[:2])
        target = torch.from_numpy(self._kept(str(index), partial(self._target, view, *cells)))
        # Mirrored features keep their classes, but not where in a patch a box's edge lies.
        if self._model.segments and rng.random() < 0.5:
            return features.flip(1), target.flip(1)
        return features, target

    def _target(self, view: _View, rows: int, columns: int) -> np.ndarray:
        labels = self._labels(view.image)
        if self._model.segments:
            return resized_mask(view.warp.labels(labels, view.size), columns, rows)
        boxes = view.warp.labels(labels if self._teacher else labels[~labels.ignore], view.size)
        return centre_targets(
            boxes.moved(np.divide((columns, rows), view.size), (0, 0)), rows, columns
        )
