"""Bringing datasets and predictions to one list of classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.files import read_json, read_yaml
from simgap.core.labels import ANY_CLASS, IGNORE, STREET7, Boxes, Classes, LabelKind, Mask, Sample
from simgap.data.classes.tables import key
from simgap.data.dataset import Dataset

_DROPPED = -2


@dataclass(frozen=True)
class ClassMap:
    """Many source classes to one. A class that it does not name is left out."""

    members: dict[str, tuple[str, ...]]  # each class, and the other names that count as it
    regions: tuple[str, ...] = ()  # classes whose boxes become ignore regions
    boxed: Classes | None = None  # the classes that apply to boxes, if not all
    dropped: tuple[str, ...] = ()  # classes that a file leaves out in so many words

    def keeping_background(self, dataset: Dataset) -> ClassMap:
        """A file that does not speak of the masks' background keeps it: without it, nothing
        predicted outside the objects would count as wrong."""
        named = self.boxed or self.target("background") or "background" in self.dropped
        if named or "background" not in map(key, dataset.mask_classes):
            return self
        return replace(self, members=self.members | {"background": ()}, boxed=tuple(self.members))

    @cached_property
    def _targets(self) -> dict[str, str]:
        pairs = (
            (name, target) for target, names in self.members.items() for name in (target, *names)
        )
        return {key(name): target for name, target in pairs}

    def classes(self, kind: LabelKind) -> Classes:
        return (kind == "boxes" and self.boxed) or tuple(self.members)

    def target(self, name: str) -> str | None:
        return self._targets.get(key(name))

    def apply(self, dataset: Dataset) -> Dataset:
        """The dataset with its labels in these classes."""
        mask_classes = self.classes("mask") if dataset.mask_classes else ()
        box_classes = self.classes("boxes") if dataset.box_classes else ()
        for_masks = self._indices(dataset.mask_classes, mask_classes, IGNORE)
        for_boxes = self._indices(dataset.box_classes, box_classes, _DROPPED)
        regions = set(map(key, self.regions))
        for index, name in enumerate(dataset.box_classes):
            for_boxes[index] = ANY_CLASS if key(name) in regions else for_boxes[index]
        relabel = _Relabel(for_masks, for_boxes)
        lost = [n for n, i in zip(dataset.mask_classes, for_masks, strict=True) if i == IGNORE]
        lost += [n for n, i in zip(dataset.box_classes, for_boxes, strict=True) if i < 0]
        return replace(
            dataset,
            samples=tuple(map(relabel, dataset.samples)),
            mask_classes=mask_classes,
            box_classes=box_classes,
            category_ids=dataset.category_ids
            if set(box_classes) <= set(dataset.category_ids)
            else {},
            keypoint_names={
                target: names
                for name, names in dataset.keypoint_names.items()
                if (target := self.target(name))
            },
            left_out=tuple(dict.fromkeys([*dataset.left_out, *lost])),
        )

    def _indices(self, names: Classes, targets: Classes, otherwise: int) -> list[int]:
        index = {target: i for i, target in enumerate(targets)}
        return [index.get(self.target(name) or "", otherwise) for name in names]


class _Relabel:
    def __init__(self, for_masks: list[int], for_boxes: list[int]) -> None:
        self._for_masks = dict(enumerate(for_masks))
        self._for_boxes = np.array([*for_boxes, ANY_CLASS], np.int64)  # ANY_CLASS indexes the last
        self._boxes_stay = for_boxes == list(range(len(for_boxes)))
        self._tables: dict[int, dict[int, int]] = {}  # masks share tables, and go on sharing

    def __call__(self, sample: Sample) -> Sample:
        mask = sample.mask and self._mask(sample.mask)
        boxes = (
            sample.boxes if sample.boxes is None or self._boxes_stay else self._boxes(sample.boxes)
        )
        return replace(sample, mask=mask, boxes=boxes)

    def _table(self, table: dict[int, int]) -> dict[int, int]:
        if id(table) not in self._tables:
            self._tables[id(table)] = {v: self._for_masks.get(i, IGNORE) for v, i in table.items()}
        return self._tables[id(table)]

    def _mask(self, mask: Mask) -> Mask:
        colours = mask.colours and self._table(mask.colours)
        return replace(mask, indices=self._table(mask.indices), colours=colours)

    def _boxes(self, boxes: Boxes) -> Boxes:
        labels = self._for_boxes[boxes.labels]
        moved = replace(boxes, labels=labels, ignore=boxes.ignore | (labels == ANY_CLASS))
        return moved[labels != _DROPPED]


CLASS_SETS = {
    "street7": ClassMap(
        dict.fromkeys(STREET7, ())
        | {
            "vehicle": ("car", "van", "truck", "bus"),
            "pedestrian": ("person",),
            "vegetation": ("tree",),
            "road": ("lane marking",),
            "ground": ("pavement", "sidewalk", "terrain"),
        },
        regions=("tram", "misc", "cyclist", "person sitting", "rider"),
        boxed=("vehicle", "pedestrian"),
    )
}
ClassesLike = str | Path | dict[str, Any] | ClassMap | None


def by_name(classes: Classes) -> ClassMap:
    if len(set(map(key, classes))) < len(classes):
        keys = list(map(key, classes))
        twins = [name for name in classes if keys.count(key(name)) > 1]
        raise SimgapError(
            f"the classes {some(twins)} differ only in spelling; merge them with --classes"
        )
    return ClassMap(dict.fromkeys(classes, ()))


def load_class_map(classes: ClassesLike) -> ClassMap | None:
    """From a built-in set's name, a YAML or JSON file, or such a file's contents."""
    if classes is None or isinstance(classes, ClassMap):
        return classes
    if isinstance(classes, dict):
        return _parse(classes, "classes")
    if str(classes).casefold() in CLASS_SETS:
        return CLASS_SETS[str(classes).casefold()]
    path = Path(classes)
    if not path.suffix and not path.exists():
        raise SimgapError(f"{unknown_name('class set', str(classes), CLASS_SETS)} (or give a file)")
    return _parse(read_json(path) if path.suffix.casefold() == ".json" else read_yaml(path), path)


def _parse(written: Any, source: object) -> ClassMap:
    """`class: [source, ...]`, `source: class`, `source: ignore` or `source: null`."""
    if not isinstance(written, dict) or any(isinstance(v, dict) for v in written.values()):
        raise SimgapError(f"{source}: not a class mapping; write lines like 'vehicle: [car, van]'")
    fates: dict[str, str | None] = {}
    for left, right in written.items():
        pairs = (
            [(name, left) for name in (left, *right)]
            if isinstance(right, list)
            else [(left, right)]
        )
        for name, target in pairs:
            fate = None if target is None else str(target)
            if fates.setdefault(key(str(name)), fate) != fate:
                raise SimgapError(f"{source}: '{name}' is mapped twice; keep one")
    members: dict[str, tuple[str, ...]] = {}
    for name, fate in fates.items():
        if fate is not None and key(fate) != "ignore":
            if key(fates.get(key(fate), fate) or "") != key(fate):
                raise SimgapError(f"{source}: '{fate}' is both a class and mapped away; keep one")
            members[fate] = (*members.get(fate, ()), name)
    if not members:
        raise SimgapError(f"{source}: keeps no class; write lines like 'vehicle: [car, van]'")
    if joined := [name for name in members if "," in name]:
        raise SimgapError(
            f"{source}: '{joined[0]}' would be one class; put a list in [square brackets]"
        )
    regions = tuple(name for name, fate in fates.items() if key(fate or "") == "ignore")
    return ClassMap(
        members,
        regions,
        dropped=(*regions, *(name for name, fate in fates.items() if fate is None)),
    )
