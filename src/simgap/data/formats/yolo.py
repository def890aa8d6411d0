"""YOLO text labels, in the layouts of Ultralytics and Darknet."""

import re
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_text, read_yaml, write_yaml
from simgap.core.images import image_size
from simgap.core.labels import Boxes, Sample
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.folders import child, files, folder_split, images, nearby_images, split_named
from simgap.data.formats.export import by_split, copy_photo, export_names, sized
from simgap.data.formats.layout import Format, Hints, listed_names, no_table, numbers, text_rows
from simgap.data.tables import ClassTable, own_table, read_table, table_from

_PAIRED_FOLDERS = {"images", "labels", "annotations", "jpegimages"}
_NOT_LABELS = re.compile(
    r"(.*/)?(classes|labels|labelmap|label_colors|readme.*|licen[cs]e|notes|(train|val|valid|test)(val)?)",
    re.I,
)
_LABEL_LINE = re.compile(r"\ufeff?\s*\d+(\.0*)?([ \t,;]+[-+.\deE]+){4,}[ \t,;]*")
SLACK = 0.5  # how far, in image sizes, a normalised box may stray before it cannot be one


def label_files(folder: Path) -> dict[str, Path]:
    return {n: path for n, path in files(folder, (".txt",)).items() if not _NOT_LABELS.fullmatch(n)}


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
    if config := _config(folder):
        return table_from(read_yaml(config)["names"], config)
    darknet = list(files(folder, (".names",), 0).values())
    return own_table(folder, child(folder, "labels")) or (
        read_table(darknet[0]) if len(darknet) == 1 else None
    )


def _recognises(path: Path) -> bool:
    if path.is_file():
        return path.suffix.casefold() in (".yaml", ".yml", ".data")
    shallow = [p for n, p in files(path, (".txt",), 2).items() if not _NOT_LABELS.fullmatch(n)]
    first_lines = (read_text(file).strip().partition("\n")[0].strip() for file in shallow[:200])
    return any(map(_LABEL_LINE.fullmatch, first_lines))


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
    labels = {_pairing_name(name): file for name, file in label_files(root).items()}
    photos = {_pairing_name(name): file for name, file in images(root).items()}
    # Pictures in folders that hold no labelled photo are something else, such as plots or masks.
    with_labels = {file.parent for name, file in photos.items() if name in labels}
    photos = {
        n: f
        for n, f in photos.items()
        if f.parent in with_labels or "images" in f.relative_to(root).parts
    }
    if not labels:
        raise SimgapError(
            f"{root}: no image has a YOLO label file; put them in labels/, beside images/"
        )
    if not photos:
        elsewhere = nearby_images(root, (name.rpartition("/")[2] for name in labels))
        photos = {name: elsewhere[name.rpartition("/")[2]] for name in labels if elsewhere}
    if photos and not photos.keys() & labels.keys():
        raise SimgapError(f"{root}: no image has a YOLO label file of its name; check labels/")
    return _dataset(path, table, photos, labels, _splits(root, config, {**photos, **labels}))


def _root(folder: Path, config: dict) -> Path:
    """`path` often names another machine's folder, and then the file's own folder is meant."""
    named = folder / str(config.get("path") or ".").replace("\\", "/")
    return named if named.is_dir() and label_files(named) and not label_files(folder) else folder


def _pairing_name(name: str) -> str:
    *folders, stem = name.split("/")
    return "/".join([*(part for part in folders if part.casefold() not in _PAIRED_FOLDERS), stem])


def _splits(root: Path, config: dict, samples: dict[str, Path]) -> dict[str, str | None]:
    """From the YAML file or Darknet's lists where they speak, else from folder names."""
    entries = {split_named(str(k)): v for k, v in config.items() if split_named(str(k)) and v}
    entries = entries or {
        split_named(n): p.name for n, p in files(root, (".txt",), 0).items() if split_named(n)
    }
    splits = {name: None if entries else folder_split(name) for name in samples}
    for split in ("test", "val", "train"):  # an image that is listed twice was trained on
        places = entries.get(split, [])
        for place in map(str, places if isinstance(places, list) else [places]):
            splits |= dict.fromkeys(_members(root, place.replace("\\", "/"), list(samples)), split)
    return {name: split or folder_split(name) for name, split in splits.items()}


def _members(root: Path, place: str, names: list[str]) -> list[str]:
    if place.casefold().endswith(".txt"):
        wanted = [_pairing_name(name) for name in listed_names(root / place)]
        tails = {
            "/".join(name.split("/")[i:]) for name in wanted for i in range(name.count("/") + 1)
        }
        return [name for name in names if name in tails]
    prefix = _pairing_name(re.sub(r"^(\.\.?/)+", "", place.rstrip("/") + "/"))
    return [name for name in names if name.startswith(prefix)]


def _dataset(
    path: Path, table: ClassTable, photos: dict[str, Path], labels: dict[str, Path], splits: dict
) -> Dataset:
    classes, index = numbering(table)
    labelled_splits = {splits[name] for name in labels}
    samples, backgrounds = [], 0
    for name in {**photos, **labels}:
        size = image_size(photos[name]) if name in photos else UNKNOWN_SIZE
        boxes = read_boxes(labels[name], index).moved(size, 0) if name in labels else None
        if boxes is None and splits[name] in labelled_splits:
            boxes, backgrounds = Boxes.of([], []), backgrounds + 1
        samples.append(Sample(name, photos.get(name), boxes=boxes, split=splits[name], size=size))
    notes = [f"{path}: {backgrounds} images have no label file, and count as background"] * bool(
        backgrounds
    )
    ids = {name: number for number, name in table.names.items()}
    return Dataset(path, "yolo", tuple(samples), (), classes, ids, notes=tuple(notes))


def numbering(table: ClassTable) -> tuple[tuple[str, ...], dict[int, int]]:
    """The classes, and the index of the class that each number stands for."""
    index = {name: i for i, name in enumerate(dict.fromkeys(table.names.values()))}
    return tuple(index), {number: index[name] for number, name in table.names.items()}


def read_boxes(path: Path, index: dict[int, int], scored: bool = False) -> Boxes:
    """One file's boxes, normalised. A line is a class and then centre and size, or a polygon;
    a prediction ends with its confidence."""
    xyxy, labels, scores = [], [], []
    for where, words in text_rows(path):
        if len(words) == 1 or words[0].endswith((",", ";")):  # saved by a spreadsheet
            words = re.findall(r"[^;]+" if ";" in words[0] else r"[^,]+", "".join(words))
        if not words:
            continue
        number, *values = numbers(words, where)
        if number not in index:
            raise SimgapError(
                f"{where}: class {words[0]} has no name; mend it, or the list of names"
            )
        if len(values) < 4 + scored or len(values) % 2 != scored:
            wanted = "class, x, y, width, height" + ", confidence" * scored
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
        raise SimgapError(f"{where}: the box has a negative size; mend it")
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _write(dataset: Dataset, out: Path) -> list[str]:
    config: dict[str, object] = {}
    regions = 0
    for split, part in by_split(dataset.labelled("detect")).items():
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
    lost = [f"YOLO has no ignore regions, so {regions} {fate}"] * bool(regions)
    return lost + ["YOLO boxes hold no masks or outlines"] * bool(dataset.mask_classes)


def _lines(boxes: Boxes, size: tuple[int, int]) -> str:
    values = np.hstack([boxes.xyxy[:, :2] + boxes.wh / 2, boxes.wh]) / np.tile(size, 2)
    rows = zip(boxes.labels, values, strict=True)
    return "".join(f"{label} {' '.join(f'{v:.8f}' for v in row)}\n" for label, row in rows)


FORMAT = Format(
    "data.yaml with images/ and labels/, or Darknet's obj.names", _recognises, _read, _write
)
