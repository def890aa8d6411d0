"""Examples that are small squares, most of them round an object, at a range of zooms."""

from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch

from simgap.core.images import resized
from simgap.core.labels import Boxes
from simgap.data.masks.owners import owner_map
from simgap.models.backbones.vit import MEAN
from simgap.train.augmentation import Rng, marked, other_camera
from simgap.train.examples import Example, ImageSet

ON_OBJECT = 0.8  # the share of the crops that are round an object; the others fall anywhere
OBJECT_SHARE = (0.22, 0.85)  # the range of that object's longer side, as a share of the crop's
MARKED = 0.5
ZOOM = (0.3, 3.0)
OFF_CENTRE = 0.25  # of the crop's side


class CropSet(ImageSet):
    def example(self, index: int, rng: Rng) -> Example:
        model = self._model
        side = model.network.crop
        image = self._cached(f"image-{index}", partial(self._read, index))
        size = image.shape[1::-1]
        boxes = self._labels(index)
        owners = self._cached(
            f"owners-{index}", partial(owner_map, self._samples[index], boxes, size)
        )
        x0, y0, span = _window(boxes[~boxes.ignore], size, side, rng)
        view = resized(_cut(image, x0, y0, span, cv2.BORDER_REPLICATE), side, side)
        inside = _nearest(
            _cut(np.ones(size[::-1], np.uint8), x0, y0, span, cv2.BORDER_CONSTANT), side
        )
        owners = _nearest(_cut(owners, x0, y0, span, cv2.BORDER_REPLICATE), side)
        if model.settings.augmentation != "none":
            if rng.random() < MARKED:
                view = marked(view, owners >= 0, rng)
            view = other_camera(view, rng)
        view = np.where(inside[..., None], view, np.rint(255 * np.array(MEAN)).astype(np.uint8))
        owners = np.where(inside, owners, -1)
        zoom = side / span
        boxes = _cut_boxes(boxes.moved(zoom, (-zoom * x0, -zoom * y0)), side)
        target = model.network.target((boxes, owners), (side, side), view.shape)
        return torch.from_numpy(view), torch.from_numpy(target)


def _cut_boxes(boxes: Boxes, side: int) -> Boxes:
    """Cut to the crop, with the share of each object that the crop shows as its visibility."""
    inside = boxes.clipped((0, 0, side, side))
    whole = boxes if boxes.full_xyxy is None else Boxes.of(boxes.full_xyxy, boxes.labels)
    share = whole.clipped((0, 0, side, side)).area / whole.area.clip(1e-6)
    return replace(inside, visibility=share * (1 if boxes.visibility is None else boxes.visibility))


def _window(objects: Boxes, size: tuple[int, ...], side: int, rng: Rng) -> tuple[int, int, int]:
    """The left, top and side of a square, in the image's pixels."""
    if len(objects) and rng.random() < ON_OBJECT:
        chosen = objects[[rng.integers(len(objects))]]
        span = chosen.wh.max() / np.exp(rng.uniform(*np.log(OBJECT_SHARE)))
        span = np.clip(span, side / ZOOM[1], max(size) * 1.5)
        centre = chosen.centres[0] + span * rng.uniform(-OFF_CENTRE, OFF_CENTRE, 2)
    else:
        span = side * np.exp(rng.uniform(-0.5, 0.7))
        centre = rng.uniform(0.1, 0.9, 2) * size
    x0, y0 = np.rint(centre.clip(0, np.subtract(size, 1)) - span / 2).astype(int).tolist()
    return x0, y0, round(span)


def _cut(image: np.ndarray, x0: int, y0: int, span: int, border: Any) -> np.ndarray:
    height, width = image.shape[:2]
    part = image[max(y0, 0) : y0 + span, max(x0, 0) : x0 + span]
    margins = (-y0, y0 + span - height, -x0, x0 + span - width)
    return cv2.copyMakeBorder(part, *(max(0, margin) for margin in margins), border)


def _nearest(labels: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(labels, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
