"""Predictions from any trainer: COCO results, YOLO text, or a folder of masks."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.labels import IGNORE, Classes, Sample, Task
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.folders import child, files, images, name_of, split_in
from simgap.data.formats import coco, coco_json, mask_folders, yolo
from simgap.data.formats.export import sized
from simgap.data.formats.layout import Hints
from simgap.data.masks import read_mask, stored_values
from simgap.data.plausibility import (
    numbering_fits,
    probed,
    require_coco_boxes,
    require_yolo_columns,
)
from simgap.data.tables import (
    CITYSCAPES_IDS,
    CITYSCAPES_TRAIN_IDS,
    ClassTable,
    Row,
    key,
    listed,
    own_table,
)

_PROBED_MASKS = 16
_CONTAINERS = {"images", "labels", "masks", "pred", "preds", "predictions", "results"}


def locate(path: Path) -> tuple[Task, Path]:
    """What kind of predictions `path` holds, and the file or folder to read."""
    if path.is_file():
        if path.suffix.casefold() != ".json":
            raise SimgapError(f"{path}: not predictions; give a COCO JSON file, or a folder")
        return "detect", path
    if not path.is_dir():
        raise SimgapError(f"{path}: no such file or folder; check the path")
    if own := child(path, "predictions.json"):
        return "detect", own
    if yolo.label_files(path):
        return "detect", path
    if images(path):
        return "segment", path
    results = [
        file for name, file in files(path, (".json",), 0).items() if name.casefold() != "classes"
    ]
    if len(results) > 1:
        raise SimgapError(
            f"{path}: holds several JSON files ({some(results)}); pass the one to read"
        )
    if not results and not child(path, "labels"):
        raise SimgapError(
            f"{path}: holds no predictions; for a model that found nothing, pass a file with []"
        )
    return "detect", results[0] if results else path


def read_predictions(
    path: Path, truth: Dataset, names: ClassTable | None, mapped: Classes = ()
) -> Dataset:
    """Predictions in their own classes, under the names of the `truth` samples that they are for.
    `mapped` are the classes that the truth will be scored in, if not its own."""
    task, path = locate(path)
    if task == "segment":
        found = _masks(path, truth, names, mapped)
    else:
        found = _yolo(path, truth, names, mapped) if path.is_dir() else _coco(path, truth, names)
    as_written = _pair(found, truth)
    pairs = [(_in_frame_of(own, true, found), true) for own, true in as_written]
    if task == "detect":
        check = require_yolo_columns if path.is_dir() else require_coco_boxes
        check(path, probed(as_written))
        if found.borrowed and not numbering_fits(
            probed(pairs), found.box_classes, truth.box_classes
        ):
            raise SimgapError(
                f"{path}: its class numbers do not seem to be those of {truth.path}; "
                "pass --pred-names with the model's own"
            )
    return replace(found, samples=tuple(own for own, _ in pairs))


def _pair(found: Dataset, truth: Dataset) -> list[tuple[Sample, Sample]]:
    """By whole name, else by as much of the end of the path as tells them apart."""
    by_ending: dict[str, list[Sample]] = defaultdict(list)
    for sample in truth.samples:
        for ending in _endings(sample.name):
            by_ending[ending].append(sample)
    has_folders = len({_own_folder(sample) for sample in truth.samples}) > 1
    pairs, strays = {}, []
    for own in found.samples:
        options = next((by_ending[end] for end in _endings(own.name) if end in by_ending), [])
        if has_folders and _own_folder(own):  # frame 1 of one clip is not frame 1 of another
            options = [s for s in options if _own_folder(s) in ("", _own_folder(own))]
        if len(options) > 1:
            exact = [sample for sample in options if sample.name == own.name]
            options = exact or [s for s in options if s.split == truth.split] or options
        if len(options) > 1 or (options and options[0].name in pairs):
            raise SimgapError(
                f"{found.path}: '{own.name}' fits several images or is there twice; "
                "keep the dataset's subfolders"
            )
        if options:
            pairs[options[0].name] = own, options[0]
        else:
            strays.append(own.name)
    if strays:
        raise SimgapError(
            f"{found.path}: has predictions for images that {truth.path} lacks: {some(strays)}; "
            "remove them, or score against their own dataset"
        )
    return list(pairs.values())


def _own_folder(sample: Sample) -> str:
    """The folder that it is in, unless that only holds a split or a kind of file."""
    folder = ["", *sample.name.casefold().split("/")][-2]
    return "" if not folder or folder in _CONTAINERS or split_in(folder) else folder


def _endings(name: str) -> list[str]:
    *folders, stem = name.casefold().split("/")
    stems = dict.fromkeys((stem, mask_folders.MASK_ENDING.sub("", stem)))
    return ["/".join([*folders[i:], stem]) for stem in stems for i in range(len(folders) + 1)]


def _in_frame_of(own: Sample, true: Sample, found: Dataset) -> Sample:
    """The prediction under the truth's name, with its boxes at the truth's scale."""
    boxes = own.boxes
    if boxes is not None and own.size != true.size:
        if own.size == UNKNOWN_SIZE:
            boxes = boxes.moved(sized(true), 0)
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


def _needs_names(path: Path, what: str) -> SimgapError:
    return SimgapError(
        f"{path}: nothing says which classes {what} stand for; pass --pred-names with a file of "
        "class names, names between commas, or a built-in table"
    )


def _coco(path: Path, truth: Dataset, names: ClassTable | None) -> Dataset:
    content = coco_json.decode(path)
    if isinstance(content, list):
        content = coco_json.CocoFile(_images_of(content), content)
    if borrowed := not content.categories and not names:
        # Against YOLO labels, trainers count categories from 0 or from 1 as they please.
        if content.annotations and (not truth.category_ids or truth.format == "yolo"):
            raise _needs_names(path, "its category ids")
        names = _table_of(truth)
    by_id = _names_by_id(truth)
    for image in content.images:
        image.file_name = image.file_name or by_id.get(
            coco_json.plain_id(image.id), f"id {image.id}"
        )
    return replace(coco.dataset_of(content, path, Hints(names), scored=True), borrowed=borrowed)


def _table_of(truth: Dataset) -> ClassTable:
    return ClassTable(tuple((number, name, None) for name, number in truth.category_ids.items()))


def _images_of(results: list[coco_json.Annotation]) -> list[coco_json.ImageRecord]:
    ids = coco_json.column(results, "image_id")
    named = dict(zip(ids, coco_json.column(results, "file_name"), strict=True))
    plain = {coco_json.plain_id(image_id): name for image_id, name in named.items()}
    return [coco_json.ImageRecord(image_id, name) for image_id, name in plain.items()]


def _names_by_id(truth: Dataset) -> dict[int | str, str]:
    """COCO's own ids if the truth has them; and file names, which trainers also use as ids."""
    by_name: dict[int | str, str] = {}
    by_id: dict[int | str, str] = {}
    # Ids can repeat across splits, and then they mean the split that is being scored.
    for sample in sorted(truth.samples, key=lambda sample: sample.split == truth.split):
        by_name[sample.stem] = by_name[sample.image.name if sample.image else sample.stem] = (
            sample.name
        )
        if sample.source_id is not None:
            by_id[sample.source_id] = sample.name
        elif sample.stem.isdecimal():
            by_id[int(sample.stem)] = sample.name
    return by_name | by_id


def _yolo(folder: Path, truth: Dataset, names: ClassTable | None, mapped: Classes) -> Dataset:
    table, found = names or yolo.names_in(folder), yolo.label_files(folder)
    if found and not table and truth.format != "yolo":
        raise _needs_names(folder, "its class numbers")
    classes, index = yolo.numbering(table or _table_of(truth))
    samples = tuple(
        Sample(name_of(name), boxes=yolo.read_boxes(file, index, scored=True), size=UNKNOWN_SIZE)
        for name, file in found.items()
    )
    if table or not found:
        return Dataset(folder, "yolo", samples, (), classes)
    # A model that trained on mapped classes numbers them from 0 too.
    used = max(int(s.boxes.labels.max(initial=0)) for s in samples if s.boxes is not None) + 1
    if used <= len(mapped) and list(map(key, mapped[:used])) != list(map(key, classes[:used])):
        raise _needs_names(folder, "its class numbers")
    note = f"{folder} has no class table, so its numbers were read as those of {truth.path}"
    return Dataset(
        folder, "yolo", samples, (), classes, truth.category_ids, notes=(note,), borrowed=True
    )


def _masks(folder: Path, truth: Dataset, names: ClassTable | None, mapped: Classes) -> Dataset:
    found = images(folder)
    table = names or own_table(folder) or mask_folders.table_by_colours(found)
    notes = []
    if not table:
        table, meaning = _only_table_that_fits(folder, list(found.values()), truth, mapped)
        notes.append(f"{folder} has no class table, so its values were read as {meaning}")
    mask_folders.refuse_binary_255(folder, found, table)
    samples = tuple(Sample(name, mask=table.mask(file)) for name, file in found.items())
    return Dataset(folder, "masks", samples, table.classes, notes=tuple(notes))


def _only_table_that_fits(
    folder: Path, masks: list[Path], truth: Dataset, mapped: Classes
) -> tuple[ClassTable, str]:
    """Masks may count classes as the truth's files do, or as a trainer renumbered them."""
    stored = next(sample.mask for sample in truth.samples if sample.mask)
    name = dict(enumerate(truth.mask_classes)) | {IGNORE: "void"}
    rows: list[Row] = [(value, name[i], None) for value, i in stored.indices.items()]
    rows += [(None, name[i], colour) for colour, i in (stored.colours or {}).items()]
    options = {
        "the dataset's own": ClassTable(tuple(rows)),
        "positions in its list of classes": listed(truth.mask_classes),
    }
    if truth.mask_classes == CITYSCAPES_IDS.classes:
        options = {
            "Cityscapes label ids": CITYSCAPES_IDS,
            "Cityscapes train ids": CITYSCAPES_TRAIN_IDS,
        }
    if mapped:
        options[f"positions in {some(mapped, 8)}"] = listed(mapped)
    if stored.indices.get(IGNORE, IGNORE) != IGNORE:  # 255 is a class there, so it is one here
        options = dict([next(iter(options.items()))])
    probes = masks[:: 1 + len(masks) // _PROBED_MASKS]
    readings = {meaning: _reading(table, probes) for meaning, table in options.items()}
    fitting = {
        reading: meaning for meaning, reading in reversed(readings.items()) if reading is not None
    }
    if len(fitting) != 1:
        raise _needs_names(folder, "its masks' values")
    (meaning,) = fitting.values()
    return options[meaning], meaning


def _reading(table: ClassTable, masks: list[Path]) -> tuple | None:
    """What the masks would mean under `table`, or None if it lacks one of their values."""
    seen = set()
    for path in masks:
        stored_values(path)  # a broken file is its own error
        try:
            indices = read_mask(table.mask(path))
        except SimgapError:
            return None
        present, first = np.unique(indices, return_index=True)
        seen |= {
            (path, f, table.classes[i] if i != IGNORE else "")
            for i, f in zip(present, first.tolist(), strict=True)
        }
    return tuple(sorted(seen))
