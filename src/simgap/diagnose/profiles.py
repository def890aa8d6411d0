"""A dataset's frames as statistics of their pictures and their labels."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from simgap.core.files import read_json, write_json
from simgap.core.images import image_size, resized_mask
from simgap.core.labels import IGNORE, Classes, Sample, Task, things_among
from simgap.data.dataset import Dataset
from simgap.data.masks import read_truth
from simgap.diagnose.frames import MAX_FRAMES, each, has_photo, photo_at, typical_area
from simgap.measure.appearance import appearance, without_padding
from simgap.measure.resampling import spaced

SHARE = "share of "  # and a class's name
_MASK_SIDE = 512


@dataclass(frozen=True)
class Profile:
    indices: list[int]  # of the frames in their dataset
    names: list[str]
    clips: list[str | None]
    area: int | None  # of its photos
    statistics: dict[str, np.ndarray]  # (N,), NaN where a frame has none

    def save(self, path: Path) -> None:
        columns = {
            name: [value if math.isfinite(value) else None for value in values.tolist()]
            for name, values in self.statistics.items()
        }
        write_json(path, {**vars(self), "statistics": columns})

    @staticmethod
    def load(path: Path) -> "Profile":
        stored = read_json(path)
        columns = {name: np.array(values, float) for name, values in stored["statistics"].items()}
        return Profile(**{**stored, "statistics": columns})


def profile(dataset: Dataset, task: Task | None, area: int) -> Profile:
    """Photos are measured at `area` pixels. With no `task`, labels are not read."""
    indices = spaced(len(dataset), MAX_FRAMES)
    samples = [dataset.samples[index] for index in indices]
    describe = partial(_describe, task, dataset.classes(task) if task else (), area)
    rows = list(each(describe, samples, "describing frames"))
    names = dict.fromkeys(name for row in rows for name in row)
    return Profile(
        indices,
        [sample.name for sample in samples],
        [sample.clip for sample in samples],
        typical_area(samples),
        {name: np.array([row.get(name, np.nan) for row in rows]) for name in names},
    )


def _describe(task: Task | None, classes: Classes, area: int, sample: Sample) -> dict[str, float]:
    row = appearance(without_padding(photo_at(sample, area))) if has_photo(sample) else {}
    if task == "segment" and sample.mask:
        row |= _of_mask(read_truth(sample), classes)
    elif task == "detect":
        row |= _of_boxes(sample, classes)
    return row


def _of_objects(sides: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Sides and centres are shares of the frame."""
    if not len(sides):
        return {}
    columns = np.column_stack([np.log(sides), centres])
    size, x, y = np.average(columns, axis=0, weights=weights).tolist()
    return {"object size": size, "object x": x, "object y": y}


def _of_mask(mask: np.ndarray, classes: Classes) -> dict[str, float]:
    """Its objects are the connected regions of the classes that come as objects."""
    if (scale := _MASK_SIDE / max(mask.shape)) < 1:
        mask = resized_mask(mask, *(max(1, round(side * scale)) for side in mask.shape[::-1]))
    pixels = np.bincount(mask.ravel(), minlength=IGNORE + 1)[: len(classes)]
    if not pixels.any():
        return {}
    areas, centres = [np.zeros(0)], [np.zeros((0, 2))]
    for label in (classes.index(name) for name in things_among(classes) or classes):
        if 0 < pixels[label] < mask.size / 2:
            _, _, regions, middles = cv2.connectedComponentsWithStats(
                (mask == label).view(np.uint8)
            )
            areas.append(regions[1:, cv2.CC_STAT_AREA] / mask.size)
            centres.append((middles[1:] + 0.5) / mask.shape[::-1])
    sides = np.sqrt(np.concatenate(areas))
    shares = {SHARE + name: n / pixels.sum() for name, n in zip(classes, pixels, strict=True)}
    # Weighted by side, so that the shreds of a half-hidden object hardly count.
    return shares | _of_objects(sides, np.concatenate(centres), sides)


def _of_boxes(sample: Sample, classes: Classes) -> dict[str, float]:
    if sample.boxes is None:
        return {}
    boxes = sample.boxes[~sample.boxes.ignore & (sample.boxes.wh > 0).all(axis=1)]
    row = {"objects a frame": float(len(boxes))}
    if len(boxes) and len(classes) > 1:
        shares = np.bincount(boxes.labels, minlength=len(classes)) / len(boxes)
        row |= {SHARE + name: share for name, share in zip(classes, shares.tolist(), strict=True)}
    if size := sample.size or (image_size(sample.image or Path()) if has_photo(sample) else None):
        sides = np.sqrt((boxes.wh / size).prod(axis=1))
        row |= _of_objects(sides, boxes.centres / size, np.ones(len(boxes)))
    return row
