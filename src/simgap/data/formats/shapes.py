"""What labelling tools share: named shapes drawn on pictures, gathered into a dataset."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.images import MAX_PIXELS
from simgap.core.labels import Classes, Sample
from simgap.data.dataset import Dataset
from simgap.data.folders import folder_split, images, name_of
from simgap.data.formats.coco import rotation_note, with_masks
from simgap.data.formats.layout import Object, with_objects
from simgap.data.masks.outlines import bounds, turned

ELLIPSE_POINTS = 64


class Shape(NamedTuple):
    item: Object
    outline: Any = None  # as COCO has it; None for a box


class Picture(NamedTuple):
    file_name: str  # as the tool wrote it
    size: tuple[int, int] | None
    shapes: list[Shape]
    split: str | None = None
    clip: str | None = None


def enclosing(name: str, points: np.ndarray) -> Shape:
    """The box round points (N, 2)."""
    if not (np.isfinite(points).all() and len(points)):
        raise ValueError(f"a shape of '{name}' has no points, or some are not finite")
    return Shape(Object(name, (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())))


def polygons(name: str, *rings: np.ndarray) -> Shape:
    return enclosing(name, np.vstack(rings))._replace(outline=[r.ravel().tolist() for r in rings])


def ellipse(centre: Iterable[float], radii: Iterable[float], degrees: float = 0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_POINTS, endpoint=False)
    middle = np.array([*centre])
    ring = middle + np.column_stack([np.cos(angles), np.sin(angles)]) * [*radii]
    return turned(ring, middle, degrees)


def painted(name: str, patch: np.ndarray, left: int, top: int, size: tuple[int, int]) -> Shape:
    """From the pixels (H, W) that a brush marked, whose first is at `left`, `top`."""
    if not 0 < size[0] * size[1] <= MAX_PIXELS:
        raise ValueError(f"a picture's size is {size}")
    inside = np.zeros(size[::-1], bool)
    window = inside[top : top + patch.shape[0], left : left + patch.shape[1]]
    window[:] = patch[: window.shape[0], : window.shape[1]]
    changes = np.flatnonzero(np.diff(inside.T.ravel(), prepend=False))
    runs = np.diff([0, *changes, inside.size]).tolist()
    box = tuple(map(float, bounds(inside)))
    return Shape(Object(name, box), {"counts": runs, "size": list(inside.shape)})


@dataclass
class Drawings:
    """One export, as it is read."""

    path: Path
    format: str
    pictures: list[Picture] = field(default_factory=list)
    known: Classes = ()  # the classes that the project lists
    left_out: Counter[str] = field(default_factory=Counter)  # by what they are
    rotated: int = 0  # boxes

    def dataset(self, folder: Path) -> Dataset:
        """`folder` has the photos somewhere under it."""
        names = [name_of(picture.file_name) for picture in self.pictures]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise SimgapError(f"{self.path}: lists the image {some(twice)} twice; keep one entry")
        photos = _by_ending(images(folder))
        samples = [
            Sample(
                name,
                photos.get(name),
                split=p.split or folder_split(name),
                clip=p.clip,
                size=p.size,
            )
            for name, p in zip(names, self.pictures, strict=True)
        ]
        objects: list[list[Object] | None] = [[s.item for s in p.shapes] for p in self.pictures]
        boxed, classes = with_objects(samples, objects, self.known)
        if any(shape.outline for picture in self.pictures for shape in picture.shapes):
            boxed = tuple(map(_with_outlines, boxed, self.pictures))
        notes = [
            f"{self.path}: {count} {what} are left out"
            for what, count in self.left_out.items()
            if count
        ]
        if self.rotated:
            notes.append(rotation_note(self.path, self.rotated))
        return with_masks(Dataset(self.path, self.format, boxed, (), classes, notes=tuple(notes)))


def _by_ending(photos: dict[str, Path]) -> dict[str, Path]:
    """By their names, and by each end of a name that only one photo has."""
    endings = [
        (name.split("/", depth)[-1], file)
        for name, file in photos.items()
        for depth in range(1, name.count("/") + 1)
    ]
    counts = Counter(ending for ending, _ in endings)
    return {ending: file for ending, file in endings if counts[ending] == 1} | photos


def _with_outlines(sample: Sample, picture: Picture) -> Sample:
    assert sample.boxes is not None
    texts = (json.dumps(shape.outline).encode() for shape in picture.shapes)
    outlines = np.fromiter(texts, object, len(picture.shapes))
    return replace(sample, boxes=replace(sample.boxes, outlines=outlines))
