"""YOLO text labels, in the layouts of Ultralytics and Darknet."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_bytes, read_yaml, write_yaml
from simgap.core.images import image_size
from simgap.core.labels import Boxes, Sample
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
from simgap.data.formats.export import by_split, copy_photo, export_names, sized
from simgap.data.formats.layout import (
    Format,
    Hints,
    assign_splits,
    listed_names,
    no_table,
    numbers,
    text_rows,
)
from simgap.data.formats.yolo_config import Declared, declared_files, split_entries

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
        if b"names" in read_bytes(file).replace(b"\0", b"") and "names" in read_yaml(file)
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
    if config := _config(folder) or (
        split_named(folder.name) and _config(folder.absolute().parent)
    ):
        return table_from(read_yaml(config)["names"], config)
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


def _read(path: Path, hints: Hints) -> Dataset:
    is_config = path.is_file() and path.suffix.casefold() != ".data"
    folder = path.parent if path.is_file() else path
    config_path = path if is_config else _config(folder)
    config = read_yaml(config_path) if config_path else {}
    table = (
        table_from(config["names"], path) if "names" in config else names_in(folder) or hints.names
    )
    if not table:
        raise no_table(path, "its class numbers")
    has_keypoints = "kpt_shape" in config
    if config_path and (found := declared_files(config_path, config)):
        return _as_declared(path, found, table, has_keypoints)
    photos, labels = _photos_and_labels(folder)
    declared, notes = _listed_splits(folder, list({**photos, **labels}))
    if split_entries(config):
        notes.append(f"{config_path}: none of its splits has labels, so {folder} was read as it is")
    # Labels with neither a photo nor a split are something else, such as saved predictions.
    if strays := [
        name for name in labels if photos and name not in photos and name not in declared
    ]:
        notes.append(
            f"{path}: {len(strays)} label files have no photo, and are left out: {some(strays)}"
        )
    labels = {name: labels[name] for name in sorted(labels.keys() - strays)}
    splits = {name: declared.get(name) or folder_split(name) for name in {**photos, **labels}}
    dataset = _dataset(path, table, photos, labels, splits, has_keypoints)
    return dataset.with_notes(*notes)


def _as_declared(path: Path, found: Declared, table: ClassTable, has_keypoints: bool) -> Dataset:
    names = {
        label: _pairing_name(label.relative_to(found.root).with_suffix("").as_posix())
        for label in found.photos
    }
    members = {split: [names[label] for label in own] for split, own in found.splits.items()}
    splits, leaks = assign_splits(members, path)
    photos = {names[label]: photo for label, photo in found.photos.items() if photo}
    labels = {name: label for label, name in names.items() if label.is_file()}
    return _dataset(path, table, photos, labels, splits, has_keypoints).with_notes(
        *found.notes, *leaks
    )


def _photos_and_labels(root: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    """By the name that a photo and its labels share. Ultralytics saves its own output in runs/."""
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
    photos = {
        n: f
        for n, f in photos.items()
        if f.parent in with_labels or "images" in f.relative_to(root).parts
    }
    elsewhere = {} if photos else nearby_images(root, (name.rpartition("/")[2] for name in labels))
    return photos or {
        name: elsewhere[name.rpartition("/")[2]] for name in labels if elsewhere
    }, labels


def _pairing_name(name: str) -> str:
    *folders, stem = name.split("/")
    return "/".join([*(part for part in folders if part.casefold() not in _PAIRED_FOLDERS), stem])


def _listed_splits(root: Path, names: list[str]) -> tuple[dict[str, str], list[str]]:
    """From Darknet's lists, whose paths may start anywhere, on any machine."""
    members = {}
    for stem, listing in files(root, (".txt",), 0).items():
        if split := split_named(stem):
            listed = {
                tail for name in listed_names(listing) for tail in _tails(_pairing_name(name))
            }
            members[split] = [name for name in names if name in listed]
    return assign_splits(members, root)


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[i:]) for i in range(len(parts))]


def _dataset(
    path: Path,
    table: ClassTable,
    photos: dict[str, Path],
    labels: dict[str, Path],
    splits: dict,
    has_keypoints: bool,
) -> Dataset:
    classes, index = numbering(table)
    labelled_splits = {splits[name] for name in labels}
    samples = []
    backgrounds = 0
    for name in {**photos, **labels}:
        size = image_size(photos[name]) if name in photos else UNKNOWN_SIZE
        boxes = (
            read_boxes(labels[name], index, has_keypoints=has_keypoints, size=size)
            if name in labels
            else None
        )
        if boxes is None and splits[name] in labelled_splits:
            boxes = Boxes.of([], [])
            backgrounds += 1
        samples.append(Sample(name, photos.get(name), boxes=boxes, split=splits[name], size=size))
    note = f"{path}: {backgrounds} images have no label file, and count as background"
    ids = {name: number for number, name in table.names.items()}
    notes = (note,) if backgrounds else ()
    return Dataset(
        path, "yolo", tuple(samples), (), classes, ids, notes=notes, has_keypoints=has_keypoints
    )


def numbering(table: ClassTable) -> tuple[tuple[str, ...], dict[int, int]]:
    """The classes, and the index of the class that each number stands for."""
    index = {name: i for i, name in enumerate(dict.fromkeys(table.names.values()))}
    return tuple(index), {number: index[name] for number, name in table.names.items()}


def read_boxes(
    path: Path,
    index: dict[int, int],
    scored: bool = False,
    has_keypoints: bool = False,
    size: tuple[int, int] = UNKNOWN_SIZE,
) -> Boxes:
    """One file's boxes, for an image of `size`. A line is a class and then centre and size, or a
    polygon; a prediction ends with its confidence."""
    xyxy = []
    labels = []
    scores = []
    outlines = []
    for where, words in text_rows(path):
        if len(words) == 1 or words[0].endswith((",", ";")):  # saved by a spreadsheet
            words = re.findall(r"[^;]+" if ";" in words[0] else r"[^,]+", "".join(words))
        if not words:
            continue
        if has_keypoints:  # they stand between the box and any confidence
            words = [*words[:5], *(words[5:][-1:] if scored else ())]
        number, *values = numbers(words, where)
        if number not in index:
            raise SimgapError(
                f"{where}: class {words[0]} has no name; correct it, or the list of names"
            )
        if len(values) < 4 + scored or len(values) % 2 != scored:
            wanted = "class, x, y, width, height" + (", confidence" if scored else "")
            raise SimgapError(f"{where}: has {len(words)} values; write {wanted}")
        if not all(-SLACK <= value <= 1 + SLACK for value in values):
            raise SimgapError(
                f"{where}: values far outside 0 to 1; divide by the image's size, as YOLO does"
            )
        scores.append(values.pop() if scored else 1.0)
        xyxy.append(_corners(values, where))
        labels.append(index[int(number)])
        outlines.append(
            [np.multiply(values, size * (len(values) // 2)).tolist()] if len(values) > 4 else None
        )
    boxes = Boxes.of(xyxy, labels, scores=scores if scored else None).moved(size, 0)
    if scored or not any(outlines):
        return boxes
    return replace(boxes, outlines=np.array([json.dumps(o).encode() for o in outlines], object))


def _corners(values: list[float], where: str) -> tuple[float, ...]:
    if len(values) > 4:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    if min(width, height) < 0:
        raise SimgapError(f"{where}: the box has a negative size; correct that line")
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _write(dataset: Dataset, out: Path) -> list[str]:
    config: dict[str, object] = {}
    regions = 0
    for split, part in by_split(dataset.labelled("boxes")).items():
        (folder := out / "labels" / (split or "")).mkdir(parents=True, exist_ok=True)
        if split:
            config[split] = f"images/{split}"
        for sample, name in zip(part.samples, export_names(part), strict=True):
            assert sample.boxes is not None
            copy_photo(sample, out / "images" / (split or ""), name)
            # VOC's difficult objects are still objects; a crowd or a DontCare region is not one.
            objects = (
                sample.boxes if dataset.format == "voc" else sample.boxes[~sample.boxes.ignore]
            )
            objects = objects[objects.labels >= 0]
            regions += int(sample.boxes.ignore.sum())
            size = UNKNOWN_SIZE if sample.size == UNKNOWN_SIZE else sized(sample)
            (folder / f"{name}.txt").write_text(_lines(objects, size))
    config = config or {"train": "images", "val": "images"}
    write_yaml(out / "data.yaml", {**config, "names": dict(enumerate(dataset.box_classes))})
    fate = "are ordinary boxes" if dataset.format == "voc" else "were left out"
    lost = [f"YOLO has no ignore regions, so {regions} {fate}"] if regions else []
    if dataset.mask_classes:
        lost.append("YOLO boxes hold no masks or outlines")
    return lost


def _lines(boxes: Boxes, size: tuple[int, int]) -> str:
    values = np.hstack([boxes.xyxy[:, :2] + boxes.wh / 2, boxes.wh]) / np.tile(size, 2)
    rows = zip(boxes.labels, values, strict=True)
    return "".join(f"{label} {' '.join(f'{v:.8f}' for v in row)}\n" for label, row in rows)


FORMAT = Format(
    "data.yaml with images/ and labels/, or Darknet's obj.names", _recognises, _read, _write
)
