"""The masks of an image's objects, from wherever a dataset keeps them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.images import open_image
from simgap.core.labels import NO_BOXES, Boxes, Sample, column
from simgap.core.silhouettes import Silhouette, Size, has_shape


def unmasked(sample: Sample) -> np.ndarray:
    """(N,) which of its objects have a box and no mask."""
    boxes = sample.boxes or NO_BOXES
    if boxes.outlines is not None:
        return ~np.fromiter(map(has_shape, boxes.outlines), bool)
    sources = (boxes.masks, boxes.mask_files, boxes.instance_ids if sample.instances else None)
    return np.full(len(boxes), all(source is None for source in sources))


def with_silhouettes(sample: Sample, size: Size) -> Boxes:
    """Its objects with their `masks`. One that has none fills its box."""
    boxes = sample.boxes or NO_BOXES
    if boxes.masks is not None:
        return boxes
    masks = column(Silhouette(np.ones((64, 64), bool), box.reshape(2, 2)) for box in boxes.xyxy)
    rows = np.flatnonzero(~unmasked(sample))
    if len(rows):
        masks[rows] = _read(sample, boxes[rows], size)
    return replace(boxes, masks=masks)


def _read(sample: Sample, boxes: Boxes, size: Size) -> list[Silhouette]:
    if boxes.outlines is not None:
        return [Silhouette.decoded(outline, size, sample.name) for outline in boxes.outlines]
    if boxes.mask_files is not None:
        return [Silhouette.of(read_ids(file, size) > 0) for file in boxes.mask_files]
    assert sample.instances and boxes.instance_ids is not None
    ids = read_ids(sample.instances, size)
    return [Silhouette.of(ids == number) for number in boxes.instance_ids]


def with_outlines(sample: Sample, size: Size) -> Boxes:
    """Its objects with their `outlines`, as `with_silhouettes` has them."""
    boxes = sample.boxes or NO_BOXES
    if boxes.outlines is not None and not unmasked(sample).any():
        return boxes
    masks = np.asarray(with_silhouettes(sample, size).masks)
    return replace(boxes, outlines=column(mask.outline(size) for mask in masks))


def read_ids(path: Path, size: Size) -> np.ndarray:
    with open_image(path) as file:
        ids = np.asarray(file.convert("L") if len(file.getbands()) > 1 else file)
    if ids.shape != size[::-1]:
        raise SimgapError(f"{path}: not the size of its image, {size[0]}x{size[1]}; replace it")
    return ids
