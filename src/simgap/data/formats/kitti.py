"""KITTI's object labels. DontCare is an ignore region for every class."""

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
    # test.txt lists the frames of `testing`, which reuses the names of `training`.
    ignored = ("test",) * bool(child(path, "testing") or child(path, "training"))
    splits, leaks = listed_splits(child(path, "ImageSets"), ignored)
    for part in _parts(path):
        labels = files(child(part, *_LABEL_FOLDERS), (".txt",))
        photos = images(child(part, *_PHOTO_FOLDERS))
        prefix = "" if part == path else f"{part.name}/"
        for name in {**photos, **labels}:
            split = (
                splits.get(name) if splits and part.name != "testing" else split_named(prefix[:-1])
            )
            samples.append(Sample(prefix + name, photos.get(name), split=split))
            objects.append(
                [_object(*row) for row in text_rows(labels[name])] if name in labels else None
            )
    labelled, classes = with_objects(samples, objects)
    return Dataset(path, "kitti", labelled, (), classes, notes=tuple(leaks))


def _object(where: str, words: list[str]) -> Object:
    if len(words) not in (15, 16):
        raise SimgapError(
            f"{where}: has {len(words)} values, and KITTI has 15, between spaces; correct that line"
        )
    return Object(words[0], corners(words[4:8], where))


FORMAT = Format("training/image_2/, training/label_2/", lambda path: bool(_parts(path)), _read)
