"""YOLO text labels, in the layouts of Ultralytics and Darknet."""

import re
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_text, read_yaml, write_yaml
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
    return next(iter(read_text(path).strip().splitlines()), "").strip()


def _config(folder: Path) -> Path | None:
    found = [p for p in files(folder, (".yaml", ".yml"), 0).values() if "names" in read_yaml(p)]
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
    root = _root(folder, config)
    photos, labels = _photos_and_labels(root)
    declared, notes = _declared_splits(root, config, list({**photos, **labels}))
    # Labels with neither a photo nor a split are something else, such as saved predictions.
    if strays := [
        name for name in labels if photos and name not in photos and name not in declared
    ]:
        notes.append(
            f"{path}: {len(strays)} label files have no photo, and are left out: {some(strays)}"
        )
    labels = {name: labels[name] for name in sorted(labels.keys() - strays)}
    splits = {name: declared.get(name) or folder_split(name) for name in {**photos, **labels}}
    dataset = _dataset(path, table, photos, labels, splits, has_keypoints="kpt_shape" in config)
    return dataset.with_notes(*notes)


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


def _root(folder: Path, config: dict) -> Path:
    """`path` often names another machine's folder, and then the file's own folder is meant."""
    named = folder / str(config.get("path") or ".").replace("\\", "/")
    return named if named.is_dir() and label_files(named) and not label_files(folder) else folder


def _pairing_name(name: str) -> str:
    *folders, stem = name.split("/")
    return "/".join([*(part for part in folders if part.casefold() not in _PAIRED_FOLDERS), stem])


def _declared_splits(
    root: Path, config: dict, names: list[str]
) -> tuple[dict[str, str], list[str]]:
    """From the YAML file, or else from Darknet's lists."""
    entries = {split_named(str(k)): v for k, v in config.items() if split_named(str(k)) and v}
    entries = entries or {
        split_named(n): p.name for n, p in files(root, (".txt",), 0).items() if split_named(n)
    }
    members = {
        split: [
            name
            for place in (places if isinstance(places, list) else [places])
            for name in _members(root, str(place), names)
        ]
        for split, places in entries.items()
    }
    return assign_splits(members, root)


def _members(root: Path, place: str, names: list[str]) -> list[str]:
    """The samples in a folder or a list. Their paths may start anywhere, on any machine."""
    place = place.replace("\\", "/")
    if place.casefold().endswith(".txt"):
        listing = next(
            (file for tail in _tails(place) if (file := root / tail).is_file()), root / place
        )
        wanted = {tail for name in listed_names(listing) for tail in _tails(_pairing_name(name))}
        return [name for name in names if name in wanted]
    tails = [
        tail for tail in _tails(place.strip("/")) if ".." not in tail and (root / tail).is_dir()
    ]
    prefix = _pairing_name(f"{tails[0] if tails else place.strip('/.')}/".removeprefix("./"))
    return [name for name in names if name.startswith(prefix)]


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
            read_boxes(labels[name], index, has_keypoints=has_keypoints).moved(size, 0)
            if name in labels
            else None
        )
        if boxes is None and splits[name] in labelled_splits:
            boxes = Boxes.of([], [])
            backgrounds = backgrounds + 1
        samples.append(Sample(name, photos.get(name), boxes=boxes, split=splits[name], size=size))
    note = f"{path}: {backgrounds} images have no label file, and count as background"
    ids = {name: number for number, name in table.names.items()}
    return Dataset(
        path, "yolo", tuple(samples), (), classes, ids, notes=(note,) * bool(backgrounds)
    )


def numbering(table: ClassTable) -> tuple[tuple[str, ...], dict[int, int]]:
    """The classes, and the index of the class that each number stands for."""
    index = {name: i for i, name in enumerate(dict.fromkeys(table.names.values()))}
    return tuple(index), {number: index[name] for number, name in table.names.items()}


def read_boxes(
    path: Path, index: dict[int, int], scored: bool = False, has_keypoints: bool = False
) -> Boxes:
    """One file's boxes, normalised. A line is a class and then centre and size, or a polygon;
    a prediction ends with its confidence."""
    xyxy = []
    labels = []
    scores = []
    for where, words in text_rows(path):
        if len(words) == 1 or words[0].endswith((",", ";")):  # saved by a spreadsheet
            words = re.findall(r"[^;]+" if ";" in words[0] else r"[^,]+", "".join(words))
        if not words:
            continue
        number, *values = numbers(words[:5] if has_keypoints else words, where)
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
    return Boxes.of(xyxy, labels, scores=scores if scored else None)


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
