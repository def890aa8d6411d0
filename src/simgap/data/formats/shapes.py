"""What labelling tools share: named shapes drawn on pictures, gathered into a dataset."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.images import MAX_PIXELS, image_size
from simgap.core.labels import IGNORE, Boxes, Classes, Sample
from simgap.core.silhouettes import bounds
from simgap.data.classes.tables import key
from simgap.data.dataset import Dataset
from simgap.data.folders import files, folder_split, images, name_of
from simgap.data.formats.coco import with_masks
from simgap.data.formats.layout import (
    Object,
    require_once,
    rotation_notes,
    starts_with,
    tails,
    with_objects,
)
from simgap.data.masks.outlines import region, turned

ELLIPSE_POINTS = 64
SNIFFED_FILES = 20


class Shape(NamedTuple):
    item: Object
    outline: Any = None  # as COCO has it; None for a box
    group: Any = None  # the pieces of one object share it
    layer: int = 0  # in a mask, higher ones lie on top; within one, the smaller shapes do

    def placed(self, group: Any, layer: int, ignore: bool) -> Shape:
        return Shape(self.item._replace(ignore=ignore), self.outline, group, layer)


class Picture(NamedTuple):
    file_name: str  # as the tool wrote it
    size: tuple[int, int] | None
    shapes: list[Shape]
    split: str | None = None
    clip: str | None = None


def exports(path: Path, suffix: str, sign: bytes, depth: int = 0) -> list[Path]:
    """A tool's files: `path`, or some of those in it."""
    found = [path] if path.is_file() else list(files(path, (suffix,), depth).values())
    return [file for file in found[:SNIFFED_FILES] if starts_with(file, sign)]


def only_export(found: list[Path], path: Path, tool: str) -> Path:
    if len(found) != 1:
        raise SimgapError(f"{path}: holds {len(found)} {tool} files ({some(found)}); pass one")
    return found[0]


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
        samples = self._samples(folder)
        objects = list(map(self._objects, self.pictures))
        known = tuple(name for name in self.known if not _is_background(name))
        boxed, classes = with_objects(samples, [[s.item for s in own] for own in objects], known)
        notes = [
            f"{self.path}: {count} {what} are left out"
            for what, count in self.left_out.items()
            if count
        ]
        notes += rotation_notes(self.path, self.rotated)
        dataset = Dataset(self.path, self.format, boxed, (), classes, notes=tuple(notes))
        if not any(shape.outline for own in objects for shape in own):
            return dataset
        outlined = replace(dataset, samples=tuple(map(_with_outlines, boxed, objects, strict=True)))
        return with_masks(outlined, [_layers(p.shapes, classes) for p in self.pictures])

    def _samples(self, folder: Path) -> list[Sample]:
        names = [name_of(picture.file_name) for picture in self.pictures]
        require_once(names, self.path)
        found = images(folder)
        photos, labelled = _by_ending(found), _by_ending(names)
        samples = []
        for name, picture in zip(names, self.pictures, strict=True):
            ends = (end for end in tails(name) if end in photos and labelled.get(end) == name)
            photo = next((found[photos[end]] for end in ends), None)
            size = picture.size or (image_size(photo) if photo else None)
            split = picture.split or folder_split(name)
            samples.append(Sample(name, photo, split=split, clip=picture.clip, size=size))
        return samples

    def _objects(self, picture: Picture) -> list[Shape]:
        """Shapes of one class and one group are one object, unless all are boxes."""
        groups = defaultdict(list)
        for number, shape in enumerate(picture.shapes):
            if _is_background(shape.item.name):
                self.left_out["shapes of the background, which count only in masks,"] += 1
            else:
                group = (number,) if shape.group is None else str(shape.group)
                groups[key(shape.item.name), group].append(shape)
        return [s for pieces in groups.values() for s in self._joined(pieces, picture.size)]

    def _joined(self, pieces: list[Shape], size: tuple[int, int] | None) -> list[Shape]:
        outlines = [piece.outline for piece in pieces if piece.outline]
        if len(pieces) == 1 or not outlines or not size:
            return pieces
        whole = enclosing(pieces[0].item.name, np.reshape([p.item.box for p in pieces], (-1, 2)))
        if any(isinstance(outline, dict) for outline in outlines):
            inside = np.any([region(outline, size, self.path) for outline in outlines], axis=0)
            outline = painted("", inside, 0, 0, size).outline
        else:
            outline = [ring for rings in outlines for ring in rings]
        return [Shape(whole.item._replace(ignore=any(p.item.ignore for p in pieces)), outline)]


def _is_background(name: str) -> bool:
    """People draw it to cut holes in other shapes. LabelMe calls it _background_."""
    return key(name).strip() == "background"


def _by_ending(names: Iterable[str]) -> dict[str, str]:
    """Each name by itself, and by each end of it that no other has."""
    endings = [(end, name) for name in names for end in tails(name)]
    counts = Counter(end for end, _ in endings)
    return {end: name for end, name in endings if counts[end] == 1 or end == name}


def _texts(shapes: list[Shape]) -> np.ndarray:
    return np.fromiter((json.dumps(s.outline).encode() for s in shapes), object, len(shapes))


def _layers(shapes: list[Shape], classes: Classes) -> Boxes:
    """As `paint` takes them: it goes by falling area, and writes each label plus one."""
    outlined = {(key(s.item.name), s.group) for s in shapes if s.outline and s.group is not None}
    shapes = [s for s in shapes if s.outline or (key(s.item.name), s.group) not in outlined]
    values = {key(name): value for value, name in enumerate(classes, start=1)}
    labels = [
        (0 if _is_background(s.item.name) else values.get(key(s.item.name), IGNORE)) - 1
        for s in shapes
    ]
    boxes = Boxes.of([shape.item.box for shape in shapes], labels)
    order = np.lexsort((-boxes.area, np.array([shape.layer for shape in shapes])))
    return replace(boxes, areas=-np.argsort(order), outlines=_texts(shapes))


def _with_outlines(sample: Sample, shapes: list[Shape]) -> Sample:
    assert sample.boxes is not None
    return replace(sample, boxes=replace(sample.boxes, outlines=_texts(shapes)))
