"""KITTI's object labels. DontCare is an ignore region for every class."""

from dataclasses import replace
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.labels import Sample
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, images, split_named, subfolders
from simgap.data.formats.layout import (
    Format,
    Hints,
    Object,
    corners,
    listed_splits,
    numbers,
    split_lists,
    text_rows,
    with_objects,
)

_LABEL_FOLDERS = ("label_2", "labels", "label")
_PHOTO_FOLDERS = ("image_2", "images", "image")


def _parts(path: Path) -> list[Path]:
    return [
        part for part in (path, *subfolders(path)) if _holds_kitti(child(part, *_LABEL_FOLDERS))
    ]


def _holds_kitti(folder: Path | None) -> bool:
    if folder and folder.name.casefold() == "label_2":
        return True
    rows = (
        row
        for file in list(files(folder, (".txt",), 0).values())[:50]
        for _, row in text_rows(file)
    )
    first = next(rows, [])
    return len(first) in (15, 16) and first[0][0].isalpha()


def _read(path: Path, hints: Hints) -> Dataset:
    samples = []
    objects = []
    for part in _parts(path):
        labels = files(child(part, *_LABEL_FOLDERS), (".txt",))
        photos = images(child(part, *_PHOTO_FOLDERS))
        prefix = "" if part == path else f"{part.name}/"
        for name in {**photos, **labels}:
            samples.append(Sample(prefix + name, photos.get(name), split=split_named(prefix[:-1])))
            objects.append(
                [_object(*row) for row in text_rows(labels[name])] if name in labels else None
            )
    samples, notes = _as_listed(samples, path)
    labelled, classes = with_objects(samples, objects)
    return Dataset(path, "kitti", labelled, (), classes, notes=tuple(notes))


def _as_listed(samples: list[Sample], path: Path) -> tuple[list[Sample], list[str]]:
    """ImageSets may lie beside `training`. Its test.txt then lists the frames of `testing`, which
    reuses the same names."""
    root = path.absolute().parent if path.name == "training" else path
    lists = split_lists(child(path, "ImageSets") or child(root, "ImageSets"))
    if child(root, "testing", "training"):
        lists.pop("test", None)
    listed = [sample for sample in samples if not sample.name.startswith("testing/")]
    splits, notes = listed_splits(lists, dict.fromkeys(sample.stem for sample in listed))
    moved = {s: replace(s, split=splits.get(s.stem)) for s in listed if splits}
    return [moved.get(sample, sample) for sample in samples], notes


def _object(where: str, words: list[str]) -> Object:
    if len(words) not in (15, 16):
        raise SimgapError(
            f"{where}: has {len(words)} values, and KITTI has 15, between spaces; correct that line"
        )
    values = numbers(words[1:], where)  # a space in the class's name would shift them all
    return Object(words[0], corners([*values[3:7]], where))


FORMAT = Format("training/image_2/, training/label_2/", lambda path: bool(_parts(path)), _read)
