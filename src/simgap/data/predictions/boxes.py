"""Predicted boxes: COCO results, or YOLO text files."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from simgap.core.errors import SimgapError
from simgap.core.labels import Classes, Sample
from simgap.data.classes.tables import ClassTable, key
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.folders import name_of
from simgap.data.formats import bop, coco, coco_json, yolo
from simgap.data.formats.export import sized
from simgap.data.formats.layout import Hints
from simgap.data.predictions.pairing import missing_names, pair_with_truth
from simgap.data.predictions.plausibility import (
    numbering_fits,
    probed,
    require_coco_boxes,
    require_yolo_columns,
    tie_notes,
)
from simgap.data.predictions.readings import Pairs, beats, proved


def read_predicted_boxes(
    path: Path, truth: Dataset, names: ClassTable | None, mapped: Classes, masks: bool = False
) -> Dataset:
    """Boxes in their own classes, under the names of the `truth` samples that they are for.
    `mapped` are the classes that the truth will be scored in, if not its own. YOLO's polygons
    are kept only for `masks`."""
    found, as_written = (
        _yolo(path, truth, names, mapped, masks) if path.is_dir() else _coco(path, truth, names)
    )
    _, pairs = _in_frame(found, as_written)
    require_convention = require_yolo_columns if path.is_dir() else require_coco_boxes
    require_convention(path, probed(as_written))
    if found.borrowed and not numbering_fits(probed(pairs), found.box_classes, truth.box_classes):
        raise SimgapError(
            f"{path}: its class numbers do not seem to be those of {truth.path}; "
            "pass --pred-names with the model's own"
        )
    found = found.with_notes(*tie_notes(path, [own.boxes for own, _ in pairs if own.boxes]))
    return replace(found, samples=tuple(own for own, _ in pairs))


def _in_frame(found: Dataset, pairs: Pairs) -> tuple[Dataset, Pairs]:
    return found, [(_in_frame_of(own, true, found), true) for own, true in pairs]


def _in_frame_of(own: Sample, true: Sample, found: Dataset) -> Sample:
    """The prediction under the truth's name, with its boxes at the truth's scale."""
    boxes = own.boxes
    if boxes is not None and own.size != true.size:
        if own.size == UNKNOWN_SIZE:
            boxes = yolo.in_pixels(boxes, sized(true))
        elif true.size == UNKNOWN_SIZE:
            width, height = own.size or sized(true)
            boxes = boxes.moved((1 / width, 1 / height), 0)
        elif own.size and true.size:
            raise SimgapError(
                f"{found.path}: takes '{own.name}' to be {own.size[0]}x{own.size[1]}, "
                "but its labels "
                f"say {true.size[0]}x{true.size[1]}; predict at the original size"
            )
    return replace(own, name=true.name, boxes=boxes)


def _paired(found: Dataset, truth: Dataset) -> tuple[Dataset, Pairs]:
    return found, pair_with_truth(found, truth)


def _coco(path: Path, truth: Dataset, names: ClassTable | None) -> tuple[Dataset, Pairs]:
    content = coco_json.decode(path)
    if isinstance(content, list):
        if truth.format == "bop":
            _number_across_scenes(content, path)
        content = coco_json.CocoFile(_images_of(content), content)
    tables = _tables(content, path, truth, names)

    def read(table: ClassTable | None, by_id: dict[int | str, str]) -> tuple[Dataset, Pairs]:
        images = [
            msgspec.structs.replace(image, file_name=_name_of(image, by_id))
            for image in content.images
        ]
        named = coco_json.CocoFile(images, content.annotations, content.categories)
        found = coco.dataset_of(named, path, Hints(table), scored=True)
        return _paired(replace(found, borrowed=not content.categories and not names), truth)

    readings = {
        " and ".join(filter(None, [categories, images])): partial(read, table, by_id)
        for categories, table in tables.items()
        for images, by_id in _image_ids(content.images, truth).items()
    }
    fixes = []
    if len(tables) > 1:
        fixes.append("pass --pred-names with a file of 'id name' lines for just the ids in it")
    if len(readings) > len(tables):
        fixes.append("give each prediction a file_name")
    return proved(readings, truth, path, ", and ".join(fixes))


def _tables(
    content: coco_json.CocoFile, path: Path, truth: Dataset, names: ClassTable | None
) -> dict[str, ClassTable | None]:
    """The ways to read its category ids, by what a message calls each."""
    if content.categories or not content.annotations:
        return {"": names or _table_of(truth)}
    if not names and not truth.category_ids:
        raise missing_names(path, "its category ids")
    table = names or _table_of(truth)
    # COCO's ids are declared, but trainers count a list of names from 0 or from 1 as they please.
    if 0 not in table.names or not (names or truth.format == "yolo"):
        return {"": table}
    shifted = ClassTable(tuple((number + 1, name, None) for number, name in table.names.items()))
    return {"category ids from 0": table, "category ids from 1": shifted}


def _image_ids(
    images: list[coco_json.ImageRecord], truth: Dataset
) -> dict[str, dict[int | str, str]]:
    """The ways to read its image ids, each as the truth's names by id."""
    by_id = _names_by_id(truth)
    by_number = _names_by_id(truth, own_ids=False)
    if all(_name_of(image, by_id) == _name_of(image, by_number) for image in images):
        return {"": by_id}
    return {"the truth's image ids": by_id, "file numbers as image ids": by_number}


def _name_of(image: coco_json.ImageRecord, by_id: dict[int | str, str]) -> str:
    return image.file_name or by_id.get(coco_json.plain_id(image.id), f"id {image.id}")


def _number_across_scenes(results: list[coco_json.Annotation], path: Path) -> None:
    for number, row in enumerate(results):
        scene, image = (coco_json.plain_id(value or 0) for value in (row.scene_id, row.image_id))
        if row.scene_id is None or isinstance(scene, str) or isinstance(image, str):
            raise SimgapError(
                f"{path}: prediction {number} lacks a whole scene_id or image_id; BOP's results "
                "need both"
            )
        row.image_id = bop.image_id(scene, image)


def _table_of(truth: Dataset) -> ClassTable:
    return ClassTable(tuple((number, name, None) for name, number in truth.category_ids.items()))


def _images_of(results: list[coco_json.Annotation]) -> list[coco_json.ImageRecord]:
    ids = coco_json.column(results, "image_id")
    named = dict(zip(ids, coco_json.column(results, "file_name"), strict=True))
    plain = {coco_json.plain_id(image_id): name for image_id, name in named.items()}
    return [coco_json.ImageRecord(image_id, name) for image_id, name in plain.items()]


def _names_by_id(truth: Dataset, own_ids: bool = True) -> dict[int | str, str]:
    """COCO's own ids if the truth has them; and file names, which trainers also use as ids."""
    by_name: dict[int | str, str] = {}
    by_id: dict[int | str, str] = {}
    # Ids can repeat across splits, and then they mean the split that is being scored.
    for sample in sorted(truth.samples, key=lambda sample: sample.split == truth.split):
        by_name[sample.stem] = by_name[sample.image.name if sample.image else sample.stem] = (
            sample.name
        )
        if own_ids and sample.source_id is not None:
            by_id[sample.source_id] = sample.name
        elif sample.stem.isdecimal():
            by_id[int(sample.stem)] = sample.name
    return by_name | by_id


def _yolo(
    folder: Path, truth: Dataset, names: ClassTable | None, mapped: Classes, masks: bool
) -> tuple[Dataset, Pairs]:
    """A box with keypoints may have as many values as a polygon, so the true objects must tell."""

    def read(keypoints: int) -> tuple[Dataset, Pairs]:
        return _paired(_yolo_files(folder, truth, names, mapped, keypoints, masks), truth)

    if truth.has_keypoints:
        return read(yolo.keypoint_values(truth.path))
    as_polygons = read(0)
    rows = (
        words for file in yolo.label_files(folder).values() for _, words in yolo.row_words(file)
    )
    has_keypoints = False
    if further := len(next(rows, [])[6:]):
        with suppress(SimgapError):  # rows of unlike lengths hold no keypoints
            has_keypoints = beats(_in_frame(*read(further)), _in_frame(*as_polygons), truth)
    if has_keypoints:
        raise SimgapError(
            f"{folder}: its rows seem to be boxes with keypoints, which {truth.path} does not "
            "declare; write class, x, y, width, height, confidence"
        )
    return as_polygons


def _yolo_files(
    folder: Path,
    truth: Dataset,
    names: ClassTable | None,
    mapped: Classes,
    keypoints: int,
    masks: bool,
) -> Dataset:
    table = names or yolo.names_in(folder)
    found = yolo.label_files(folder)
    if found and not table and truth.format != "yolo":
        raise missing_names(folder, "its class numbers")
    classes, index = yolo.numbering(table or _table_of(truth))
    samples = tuple(
        Sample(
            name_of(name),
            boxes=yolo.read_predictions(file, index, keypoints, masks),
            size=UNKNOWN_SIZE,
        )
        for name, file in found.items()
    )
    if table or not found:
        return Dataset(folder, "yolo", samples, (), classes)
    # A model that trained on mapped classes numbers them from 0 too.
    used = max(int(s.boxes.labels.max(initial=0)) for s in samples if s.boxes is not None) + 1
    if used <= len(mapped) and list(map(key, mapped[:used])) != list(map(key, classes[:used])):
        raise missing_names(folder, "its class numbers")
    note = f"{folder} has no class table, so its numbers were read as those of {truth.path}"
    return Dataset(
        folder, "yolo", samples, (), classes, truth.category_ids, notes=(note,), borrowed=True
    )
