"""YOLO text labels, in the layouts of Ultralytics and Darknet."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_bytes, read_yaml
from simgap.core.images import image_size
from simgap.core.labels import Boxes, Sample, column
from simgap.data.classes.tables import ClassTable, own_table, read_table, table_from
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.folders import (
    MAX_DEPTH,
    child,
    files,
    folder_split,
    images,
    nearby_images,
    split_named,
)
from simgap.data.formats.layout import (
    Format,
    Hints,
    assign_splits,
    listed_splits,
    never,
    no_table,
    numbers,
    split_lists,
    text_rows,
)
from simgap.data.formats.yolo_config import (
    Declared,
    darknet_files,
    declared_files,
    split_entries,
    stray_note,
)
from simgap.data.formats.yolo_export import (
    Rows,
    box_rows,
    keypoint_rows,
    oriented_rows,
    polygon_rows,
    write_yolo,
)

_PAIRED_FOLDERS = {"images", "labels", "annotations", "jpegimages"}
_TABLES_AND_NOTES = re.compile(
    r"(.*/)?(classes|labels|labelmap|label_colors|readme.*|licen[cs]e|notes)", re.I
)
_LABEL_LINE = re.compile(r"\d+(\.0*)?([ \t,;]+[-+.\deE]+){4,}[ \t,;]*")
SLACK = 0.5  # how far, in image sizes, a normalised box may stray before it cannot be one


def label_files(folder: Path, depth: int = MAX_DEPTH) -> dict[str, Path]:
    def is_list(name: str, path: Path) -> bool:
        """Such as train2017.txt, which lists images; test1.txt may well label one."""
        return (
            bool(re.search("train|val|test", name.rpartition("/")[2], re.I))
            and _first_line(path)[-1:].isalpha()
        )

    found = files(folder, (".txt",), depth).items()
    return {
        name: path
        for name, path in found
        if not _TABLES_AND_NOTES.fullmatch(name) and not is_list(name, path)
    }


def _first_line(path: Path) -> str:
    """Any text file may lie in the folder, in any encoding."""
    text = read_bytes(path).replace(b"\0", b"").decode("ascii", "ignore")
    return next(iter(text.strip().splitlines()), "").strip()


def _config(folder: Path) -> Path | None:
    found = [
        file
        for file in files(folder, (".yaml", ".yml"), 0).values()
        if re.search(rb"names|nc\W*:", read_bytes(file).replace(b"\0", b""))
        and ("names" in (config := read_yaml(file)) or ("nc" in config and split_entries(config)))
    ]
    if len(found) > 1:
        raise SimgapError(
            f"{folder}: holds several YOLO files ({some(found)}); pass the one to read"
        )
    return found[0] if found else None


def has_config(folder: Path) -> bool:
    config = _config(folder)  # a classes.yaml is a class table, for any format
    return bool((config and config.stem.casefold() != "classes") or child(folder, "obj.data"))


def names_in(folder: Path) -> ClassTable | None:
    """A split's folder may have them beside it."""
    config = _config(folder) or (split_named(folder.name) and _config(folder.absolute().parent))
    if config and "names" in (content := read_yaml(config)):
        return table_from(content["names"], config)
    darknet = {read_table(file) for file in files(folder, (".names", ".labels"), 1).values()}
    return own_table(folder, child(folder, "labels")) or (
        darknet.pop() if len(darknet) == 1 else None
    )


def _recognises(path: Path) -> bool:
    if path.is_file():
        return path.suffix.casefold() in (".yaml", ".yml", ".data")
    return any(
        _LABEL_LINE.fullmatch(_first_line(file))
        for file in list(label_files(path, 2).values())[:200]
    )


def _config_of(path: Path) -> tuple[Path | None, dict[str, Any]]:
    is_config = path.is_file() and path.suffix.casefold() != ".data"
    file = path if is_config else _config(path.parent if path.is_file() else path)
    return file, read_yaml(file) if file else {}


def keypoint_values(path: Path) -> int:
    """How many values follow the box in each row of a dataset."""
    file, config = _config_of(path)
    shape = config.get("kpt_shape", [0])
    return int(math.prod(numbers(shape if isinstance(shape, list) else [shape], file)))


def _read(path: Path, hints: Hints) -> Dataset:
    folder = path.parent if path.is_file() else path
    config_path, config = _config_of(path)
    data_file = path if path.suffix.casefold() == ".data" else child(folder, "obj.data")
    darknet = darknet_files(data_file) if data_file and data_file.is_file() else {}
    table: ClassTable | None
    if "names" in config:
        table = table_from(config["names"], path)
    elif "names" in darknet:
        table = read_table(darknet["names"])
    elif not (table := names_in(folder) or hints.names):
        raise no_table(path, "its class numbers")
    if config_path and (found := declared_files(config_path, config)):
        return _as_declared(path, found, table)
    lists = {split: file for key, file in darknet.items() if (split := split_named(key))}
    claimed = {file.name for file in lists.values()}  # `valid` often names test.txt
    lists = {s: file for s, file in split_lists(folder).items() if file.name not in claimed} | lists
    dataset = _as_found(path, folder, lists, table)
    note = f"{config_path}: none of its splits has labels, so {folder} was read as it is"
    return dataset.with_notes(note) if split_entries(config) else dataset


def _as_found(path: Path, folder: Path, lists: dict[str, Path], table: ClassTable) -> Dataset:
    photos, labels, others = _photos_and_labels(folder)
    declared, notes = listed_splits(lists, {**photos, **labels}, _pairing_name)
    # Labels with neither a photo nor a split are something else, such as saved predictions.
    if strays := [
        name for name in labels if photos and name not in photos and name not in declared
    ]:
        notes.append(stray_note(path, strays))
    if others:
        notes.append(
            f"{path}: {len(others)} pictures in folders with no labels are left out: {some(others)}"
        )
    labels = {name: labels[name] for name in sorted(labels.keys() - strays)}
    splits = {name: declared.get(name) or folder_split(name) for name in {**photos, **labels}}
    return _dataset(path, table, photos, labels, splits).with_notes(*notes)


def _as_declared(path: Path, found: Declared, table: ClassTable) -> Dataset:
    names = {
        label: _pairing_name(label.relative_to(found.root).with_suffix("").as_posix())
        for label in found.photos
    }
    members = {split: [names[label] for label in own] for split, own in found.splits.items()}
    splits, leaks = assign_splits(members, path)
    photos = {names[label]: photo for label, photo in found.photos.items() if photo}
    labels = {name: label for label, name in names.items() if label.is_file()}
    return _dataset(path, table, photos, labels, splits).with_notes(*found.notes, *leaks)


def _photos_and_labels(root: Path) -> tuple[dict[str, Path], dict[str, Path], list[str]]:
    """By the name that a photo and its labels share; and the pictures that are something else.
    Ultralytics saves its own output in runs/."""
    photos, labels = (
        {_pairing_name(name): file for name, file in found.items() if not name.startswith("runs/")}
        for found in (images(root), label_files(root))
    )
    if not labels or (photos and not photos.keys() & labels.keys()):
        raise SimgapError(
            f"{root}: no image has a YOLO label file; put them in labels/, beside images/"
        )
    # Pictures in folders that hold no labelled photo are something else, such as plots or masks.
    with_labels = {file.parent for name, file in photos.items() if name in labels}
    others = [
        name
        for name, file in photos.items()
        if file.parent not in with_labels and "images" not in file.relative_to(root).parts
    ]
    photos = {name: photos[name] for name in sorted(photos.keys() - others)}
    elsewhere = {} if photos else nearby_images(root, (name.rpartition("/")[2] for name in labels))
    photos = photos or {name: elsewhere[name.rpartition("/")[2]] for name in labels if elsewhere}
    return photos, labels, others


def _pairing_name(name: str) -> str:
    *folders, stem = name.split("/")
    return "/".join([*(part for part in folders if part.casefold() not in _PAIRED_FOLDERS), stem])


def _dataset(
    path: Path, table: ClassTable, photos: dict[str, Path], labels: dict[str, Path], splits: dict
) -> Dataset:
    classes, index = numbering(table)
    labelled_splits = {splits[name] for name in labels}
    samples = []
    keypoints = keypoint_values(path)
    backgrounds = repeats = 0
    for name in {**photos, **labels}:
        size = image_size(photos[name]) if name in photos else UNKNOWN_SIZE
        boxes = None
        if name in labels:
            rows = _rows(labels[name], index, False, keypoints)
            distinct = list(dict.fromkeys(rows))  # as Ultralytics takes them
            repeats += len(rows) - len(distinct)
            boxes = in_pixels(_boxes(distinct), size)
        if boxes is None and splits[name] in labelled_splits:
            boxes = Boxes.of([], [])
            backgrounds += 1
        samples.append(Sample(name, photos.get(name), boxes=boxes, split=splits[name], size=size))
    counts = {
        "images have no label file, and count as background": backgrounds,
        "rows repeat another in their file, and are left out": repeats,
    }
    notes = tuple(f"{path}: {count} {what}" for what, count in counts.items() if count)
    ids = {name: number for number, name in table.names.items()}
    return Dataset(
        path, "yolo", tuple(samples), (), classes, ids, notes=notes, has_keypoints=bool(keypoints)
    )


def numbering(table: ClassTable) -> tuple[tuple[str, ...], dict[int, int]]:
    """The classes, and the index of the class that each number stands for."""
    index = {name: i for i, name in enumerate(dict.fromkeys(table.names.values()))}
    return tuple(index), {number: index[name] for number, name in table.names.items()}


class _Row(NamedTuple):
    label: int
    box: tuple[float, ...]
    values: tuple[float, ...]  # the centre and size, or the polygon, that gave the box
    score: float


def read_predictions(path: Path, index: dict[int, int], keypoints: int, masks: bool) -> Boxes:
    """One file's boxes, normalised. `keypoints` is how many values may follow each."""
    rows = _rows(path, index, True, keypoints)
    return replace(_boxes(rows, masks), scores=np.array([row.score for row in rows]))


def _boxes(rows: list[_Row], masks: bool = True) -> Boxes:
    boxes = Boxes.of([row.box for row in rows], [row.label for row in rows])
    if not masks or all(len(row.values) == 4 for row in rows):
        return boxes
    polygons = (row.values if row.values[4:] else () for row in rows)
    return replace(boxes, outlines=column(map(msgspec.json.encode, polygons)))


def in_pixels(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """From normalised boxes and polygons."""

    def scaled(polygon: bytes) -> bytes:
        points = np.reshape(msgspec.json.decode(polygon), (-1, 2)) * size
        return msgspec.json.encode([points.ravel().tolist()] if len(points) else None)

    outlines = None if boxes.outlines is None else column(map(scaled, boxes.outlines))
    return replace(boxes.moved(size, 0), outlines=outlines)


def row_words(path: Path) -> Iterator[tuple[str, list[str]]]:
    for where, words in text_rows(path):
        if len(words) == 1 or words[0].endswith((",", ";")):  # saved by a spreadsheet
            words = re.findall(r"[^;]+" if ";" in words[0] else r"[^,]+", "".join(words))
        if words:
            yield where, words


def _rows(path: Path, index: dict[int, int], scored: bool, keypoints: int) -> list[_Row]:
    """A line is a class and then centre and size, or a polygon; a prediction ends with its
    confidence."""
    wanted = ["class, x, y, width, height"]
    wanted += [f"{keypoints} values of keypoints"] * bool(keypoints) + ["confidence"] * scored
    rows = []
    lines = list(row_words(path))
    has_polygons = scored and not keypoints and any(len(words) >= 8 for _, words in lines)
    for where, words in lines:
        number, *values = numbers(words, where)
        if has_polygons and len(values) in (1, 3, 5):  # as Ultralytics writes a mask of no area
            values = [0.0] * 6 + values[-1:]
        if number not in index:
            raise SimgapError(
                f"{where}: class {words[0]} has no name; correct it, or the list of names"
            )
        further = len(values) - 4 - scored
        if not (further in (0, keypoints) if keypoints else further >= 0 and further % 2 == 0):
            raise SimgapError(f"{where}: has {len(words)} values; write {', '.join(wanted)}")
        del values[4 : 4 + min(further, keypoints)]
        if not all(-SLACK <= value <= 1 + SLACK for value in values):
            raise SimgapError(
                f"{where}: values far outside 0 to 1; divide by the image's size, as YOLO does"
            )
        score = values.pop() if scored else 1.0
        rows.append(_Row(index[int(number)], _corners(values, where), tuple(values), score))
    return rows


def _corners(values: list[float], where: str) -> tuple[float, ...]:
    if len(values) > 4:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    if min(width, height) < 0:
        raise SimgapError(f"{where}: the box has a negative size; correct that line")
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _written(layout: str, rows: Rows, *holds: str, recognises: Any = never) -> Format:
    return Format(layout, recognises, _read, partial(write_yolo, rows), holds)


FORMAT = _written(
    "data.yaml with images/ and labels/, or Darknet's obj.names", box_rows, recognises=_recognises
)
SEGMENT = _written("as yolo, with a polygon for each object", polygon_rows, "masks")
OBB = _written("as yolo, with the four corners of each oriented box", oriented_rows)
POSE = _written("as yolo, with keypoints after each box", keypoint_rows, "keypoints")
