"""Examples that are small squares, most of them round an object, at a range of zooms."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch

from simgap.core.images import resized, resized_mask
from simgap.core.labels import NO_OBJECT, Boxes
from simgap.data.masks.owners import owner_map
from simgap.models.backbones.vit import MEAN
from simgap.train.augmentation import Rng, marked, other_camera
from simgap.train.examples import Example, ImageSet
from simgap.train.model import Model

ON_OBJECT = 0.8  # the share of the crops that are round an object; the others fall anywhere
OBJECT_SHARE = (0.22, 0.85)  # the range of that object's longer side, as a share of the crop's
OFF_CENTRE = 0.25  # of the crop's side
HIDDEN_WEIGHT = 2.5
MAX_ZOOM = 3.0
MARKED = 0.5  # the share of the crops in which objects get marks
_OUTSIDE = tuple(round(255 * level) for level in MEAN)  # the colour beyond the picture


class CropSet(ImageSet):
    def example(self, index: int, rng: Rng) -> Example:
        image = self._cached(f"image-{index}", partial(self._image, index))
        size = image.shape[1::-1]
        boxes = self._labels(index)
        owners = self._cached(f"owners-{index}", partial(self._owners, index, boxes, size))
        boxes = boxes.moved(np.divide(size, self.sizes[index]), 0)
        return crop_example(self._model, image, owners, boxes, rng)

    def _image(self, index: int) -> np.ndarray:
        return self._model.resize_input(self._read(index))

    def _owners(self, index: int, boxes: Boxes, size: tuple[int, ...]) -> np.ndarray:
        return resized_mask(owner_map(self._samples[index], boxes, self.sizes[index]), *size)


def crop_example(
    model: Model, image: np.ndarray, owners: np.ndarray, boxes: Boxes, rng: Rng
) -> Example:
    side = model.settings.crop_side
    corner, zoom = _window(boxes[~boxes.ignore], image.shape[1::-1], side, rng)
    # Only what lies inside the picture is resized and augmented; the rest is padding.
    low = np.maximum(corner, 0)
    high = np.minimum(corner + round(side / zoom), image.shape[1::-1])
    start, end = (np.rint((edge - corner) * zoom).astype(int).clip(0, side) for edge in (low, high))
    start = np.minimum(start, side - 1)
    width, height = np.maximum(end - start, 1).tolist()
    window = slice(low[1], high[1]), slice(low[0], high[0])
    view = resized(image[window], width, height)
    owners = resized_mask(owners[window], width, height)
    if model.settings.augmentation != "none":
        view = other_camera(marked(view, owners >= 0, rng) if rng.random() < MARKED else view, rng)
    left, top = start.tolist()
    margins = top, side - top - height, left, side - left - width
    view = cv2.copyMakeBorder(view, *margins, cv2.BORDER_CONSTANT, value=_OUTSIDE)
    owners = cv2.copyMakeBorder(owners, *margins, cv2.BORDER_CONSTANT, value=NO_OBJECT)
    scale = (width, height) / (high - low)
    boxes = _cut(boxes.moved(scale, start - low * scale), (left, top, left + width, top + height))
    target = model.network.target((boxes, owners), (side, side), view.shape)
    return torch.from_numpy(view), torch.from_numpy(target)


def _window(objects: Boxes, size: tuple[int, ...], side: int, rng: Rng) -> tuple[np.ndarray, float]:
    """The top left corner of a square in the image's pixels, and the zoom that makes it `side`."""
    if len(objects) and rng.random() < ON_OBJECT:
        chosen = objects[[rng.choice(len(objects), p=_chances(objects))]]
        span = chosen.wh.max() / np.exp(rng.uniform(*np.log(OBJECT_SHARE)))
        span = max(min(span, 1.5 * max(size)), side / MAX_ZOOM)
        centre = chosen.centres[0] + span * rng.uniform(-OFF_CENTRE, OFF_CENTRE, 2)
    else:
        span = side * np.exp(rng.uniform(-0.5, 0.7))
        centre = rng.uniform(0.1, 0.9, 2) * size
    corner = np.rint(centre.clip(0, np.subtract(size, 1)) - span / 2).astype(int)
    return corner, side / round(span)


def _chances(objects: Boxes) -> np.ndarray:
    """An object that is partly hidden is harder, and is chosen more often."""
    seen = np.ones(len(objects)) if objects.visibility is None else objects.visibility
    weights = np.where(seen < 0.9, HIDDEN_WEIGHT, 1)
    return weights / weights.sum()


def _cut(boxes: Boxes, window: tuple[int, int, int, int]) -> Boxes:
    """Cut to the window, with the share of each object that shows there as its visibility."""
    whole = Boxes.of(boxes.xyxy if boxes.full_xyxy is None else boxes.full_xyxy, boxes.labels)
    share = whole.clipped(window).area / whole.area.clip(1e-6)
    seen = share if boxes.visibility is None else share * boxes.visibility
    return replace(boxes.clipped(window), visibility=seen)
