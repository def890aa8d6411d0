"""Examples that are small squares, most of them round an object, at a range of zooms."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import torch

from simgap.core.images import resized, resized_mask
from simgap.core.labels import NO_OBJECT, Boxes
from simgap.core.silhouettes import bounds
from simgap.data.masks.owners import owner_map
from simgap.models.backbones.vit import MEAN
from simgap.train.augmentation import Rng
from simgap.train.crop_changes import cover, other_camera, other_surface
from simgap.train.examples import Example, ImageSet
from simgap.train.model import Model

ON_OBJECT = 0.8  # the share of the crops that are round an object; the others fall anywhere
OBJECT_SHARE = (0.26, 0.85)  # the range of that object's longer side, as a share of the crop's
OFF_CENTRE = 0.25  # of the crop's side
HIDDEN_WEIGHT = 2.0
INSIDE = 0.8  # the share of the crops that are moved to hold as little padding as they can
MAX_ZOOM = 2.2
RESURFACED = 0.7  # the share of the crops whose objects get another surface
COVERED = 0.35  # the share in which bars and loops hide some of them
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


class _View(NamedTuple):
    pixels: np.ndarray
    owners: np.ndarray
    boxes: Boxes


def crop_example(
    model: Model, image: np.ndarray, owners: np.ndarray, boxes: Boxes, rng: Rng
) -> Example:
    side = model.settings.crop_side
    whole = _View(image, owners, boxes)
    view, start = _zoomed(
        whole, side, *_window(boxes[~boxes.ignore], image.shape[1::-1], side, rng)
    )
    if model.settings.augmentation != "none":
        view = _augmented(view, whole, rng)
    boxes = _round_owners(view) if model.settings.boxes == "visible" else view.boxes
    left, top = start.tolist()
    height, width = view.owners.shape
    margins = top, side - top - height, left, side - left - width
    pixels = cv2.copyMakeBorder(view.pixels, *margins, cv2.BORDER_CONSTANT, value=_OUTSIDE)
    owners = cv2.copyMakeBorder(view.owners, *margins, cv2.BORDER_CONSTANT, value=NO_OBJECT)
    target = model.network.target((boxes.moved(1, start), owners), (side, side), pixels.shape)
    return torch.from_numpy(pixels), torch.from_numpy(target)


def _zoomed(whole: _View, side: int, corner: np.ndarray, zoom: float) -> tuple[_View, np.ndarray]:
    """The part of a crop that lies inside the picture, and where in the crop it starts."""
    low = np.maximum(corner, 0)
    high = np.minimum(corner + round(side / zoom), whole.owners.shape[::-1])
    start, end = (np.rint((edge - corner) * zoom).astype(int).clip(0, side) for edge in (low, high))
    start = np.minimum(start, side - 1)
    width, height = np.maximum(end - start, 1).tolist()
    window = slice(low[1], high[1]), slice(low[0], high[0])
    scale = (width, height) / (high - low)
    view = _View(
        resized(whole.pixels[window], width, height),
        resized_mask(whole.owners[window], width, height),
        _cut(whole.boxes.moved(scale, -low * scale), (0, 0, width, height)),
    )
    return view, start


def _augmented(view: _View, whole: _View, rng: Rng) -> _View:
    if rng.random() < RESURFACED:
        # At times all of it, or marks would themselves tell an object from its background.
        region = (view.owners >= 0) | (rng.random() < 0.3)
        view = view._replace(pixels=other_surface(view.pixels, region, rng))
    if rng.random() < COVERED:
        view = _covered(view, whole, rng)
    return view._replace(pixels=other_camera(view.pixels, rng))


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
    corner = centre.clip(0, np.subtract(size, 1)) - span / 2
    if rng.random() < INSIDE:
        slack = np.subtract(size, round(span))
        corner = corner.clip(slack.clip(max=0), slack.clip(min=0))
    return np.rint(corner).astype(int), side / round(span)


def _chances(objects: Boxes) -> np.ndarray:
    """An object that is partly hidden is harder, and is chosen more often."""
    seen = np.ones(len(objects)) if objects.visibility is None else objects.visibility
    weights = np.where(seen < 0.9, HIDDEN_WEIGHT, 1)
    return weights / weights.sum()


def _covered(view: _View, whole: _View, rng: Rng) -> _View:
    """Behind shapes cut from the background, so that a model learns to join an object's pieces."""
    assert view.boxes.visibility is not None
    sides = np.maximum(np.multiply(whole.owners.shape, rng.uniform(0.05, 0.3)), 1).astype(int)
    y, x = rng.integers(whole.owners.shape - sides + 1)
    source = slice(y, y + sides[0]), slice(x, x + sides[1])
    size = view.owners.shape[::-1]
    is_background = resized_mask(whole.owners[source], *size) == NO_OBJECT
    hidden = cover(view.owners.shape, rng) & is_background
    owners = np.where(hidden, np.int16(NO_OBJECT), view.owners)
    before, after = (
        np.bincount(o[o >= 0], minlength=len(view.boxes)) for o in (view.owners, owners)
    )
    return _View(
        np.where(hidden[..., None], resized(whole.pixels[source], *size), view.pixels),
        owners,
        replace(view.boxes, visibility=view.boxes.visibility * after / before.clip(1)),
    )


def _round_owners(view: _View) -> Boxes:
    """Each box drawn again, round what is left of its object."""
    xyxy = view.boxes.xyxy.copy()
    for row in np.unique(view.owners[view.owners >= 0]):
        xyxy[row] = bounds(view.owners == row)
    return replace(view.boxes, xyxy=xyxy)


def _cut(boxes: Boxes, window: tuple[int, int, int, int]) -> Boxes:
    """Cut to the window, with the share of each object that shows there as its visibility."""
    whole = Boxes.of(boxes.xyxy if boxes.full_xyxy is None else boxes.full_xyxy, boxes.labels)
    share = whole.clipped(window).area / whole.area.clip(1e-6)
    seen = share if boxes.visibility is None else share * boxes.visibility
    return replace(boxes.clipped(window), visibility=seen)
