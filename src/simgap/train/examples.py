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
from torch.utils._pytree import tree_map

from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.core.seeds import generator
from simgap.core.warp import Warp
from simgap.data.fingerprint import pixel_digest
from simgap.data.masks.reading import require_stated_size
from simgap.tasks.base import Labels
from simgap.train.augmentation import Rng, augmented_view
from simgap.train.model import Model
from simgap.train.teacher import Teacher

Example = tuple[Tensor, Any]


class Examples:
    """What is worked out once goes to the folder `scratch`, so memory stays flat."""

    def __init__(
        self, samples: Sequence[Sample], model: Model, scratch: Path, teacher: Teacher | None = None
    ) -> None:
        self._samples = samples
        self._model = model
        self._task = model.task
        self._scratch = scratch
        self._teacher = teacher
        self.pictures = len(samples)
        self.digests: list[str] = []
        shutil.rmtree(scratch, ignore_errors=True)  # a killed attempt may have cut a file short
        scratch.mkdir(parents=True)

    def __len__(self) -> int:
        return len(self._samples)

    def example(self, index: int, rng: Rng) -> Example:
        raise NotImplementedError

    def _read(self, index: int) -> np.ndarray:
        sample = self._samples[index]
        image = read_image(sample.image or Path())
        require_stated_size(sample, (image.shape[1], image.shape[0]))
        return image

    def _labels(self, index: int) -> Labels:
        if not (teacher := self._teacher):
            return self._task.truth(self._samples[index])

        def pseudo_label() -> np.ndarray:
            return self._task.to_array(teacher.labels(self._read(index)))

        return self._task.from_array(self._cached(f"pseudo-labels-{index}", pseudo_label))

    def _cached(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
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
        self.sizes: list[tuple[int, ...]] = []
        for image in map(self._read, track(range(len(self)), len(self), "reading")):
            self.digests.append(pixel_digest(image))
            self.sizes.append(image.shape[1::-1])

    def example(self, index: int, rng: Rng) -> Example:
        model = self._model
        task = self._task
        labels = self._labels(index)
        image = task.paint_out(self._read(index), labels)
        resized = model.resize_input(image)
        size = resized.shape[1::-1]
        labels = task.resized(task.without_ignored(labels), model.window(image), size)
        view, warp = augmented_view(resized, model.settings.augmentation, rng)
        target = model.network.target(task.warped(labels, warp, size), size, view.shape)
        return tree_map(torch.from_numpy, (view, target))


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
        self._store = self._model.store
        self._views: list[_View] = []
        for index in track(range(len(self._samples)), len(self._samples), "embedding"):
            self._add(index)

    def __len__(self) -> int:
        return len(self._views)

    def _add(self, index: int) -> None:
        settings = self._model.settings
        image = self._read(index)
        self.digests.append(pixel_digest(image))
        subjects = None
        if not self._teacher:
            labels = self._labels(index)
            image = self._task.paint_out(image, labels)
            subjects = self._task.zoom_targets(labels)
        for number in range(settings.views if settings.augmentation != "none" else 1):
            # Views follow from the picture alone, so that runs with other seeds share them.
            rng = generator(self.digests[-1], number)
            kind = settings.augmentation if number else "none"
            view, warp = augmented_view(image, kind, rng, subjects)
            self._views.append(_View(index, self._store.add(view), warp, image.shape[1::-1]))

    def example(self, index: int, rng: Rng) -> Example:
        view = self._views[index]
        features = self._store[view.key]
        make_target = partial(self._target, view, features.shape)
        target = torch.from_numpy(self._cached(str(index), make_target))
        if self._model.network.mirrors_features and rng.random() < 0.5:
            return features.flip(1), target.flip(1)
        return features, target

    def _target(self, view: _View, shape: tuple[int, ...]) -> np.ndarray:
        labels = self._labels(view.image)
        if not self._teacher:  # a teacher's doubtful regions are not painted out, and so stay
            labels = self._task.without_ignored(labels)
        warped = self._task.warped(labels, view.warp, view.size)
        return self._model.network.target(warped, view.size, shape)
