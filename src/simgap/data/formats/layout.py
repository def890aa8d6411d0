"""What every format provides, and the steps that several of them share."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_text
from simgap.core.labels import ANY_CLASS, Boxes, Classes, LabelKind, Sample
from simgap.data.classes.tables import ClassTable, key
from simgap.data.dataset import Dataset
from simgap.data.folders import files, name_of, split_named
from simgap.data.masks.outlines import box_corners, turned

DONT_CARE = "DontCare"
SNIFFED_BYTES = 1 << 16


class Hints(NamedTuple):
    names: ClassTable | None = None  # the class table, for labels that bring none
    labels: LabelKind | None = None  # the kind that is wanted
    frame_step: int | None = None  # between the frames of a video; None samples a few, as files


class Format(NamedTuple):
    layout: str  # in a line, for `simgap list formats`
    recognises: Callable[[Path], bool]
    read: Callable[[Path, Hints], Dataset]
    write: Callable[[Dataset, Path], list[str]] | None = None  # returns what could not be kept
    holds: tuple[
        str, ...
    ] = ()  # what it writes of objects' "masks", "keypoints", "poses" and so on


def never(path: Path) -> bool:
    """For a format that is read only when it is named, or when no other fits."""
    return False


class Object(NamedTuple):
    name: str
    box: tuple[float, ...]
    ignore: bool = False


def text_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each line that is not blank, as a place for messages and its words."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if (words := line.split()) and not words[0].startswith("#"):
            yield f"{path}, line {number}", words


def starts_with(path: Path, pattern: bytes) -> bool:
    """Whether the pattern is near the start of a file, in any common encoding."""
    with path.open("rb") as file:
        return bool(re.search(pattern, file.read(SNIFFED_BYTES).replace(b"\0", b"")))


def tails(path: str) -> list[str]:
    """The path and each of its ends, longest first: one from another machine ends as ours does."""
    parts = path.strip("/").split("/")
    return ["/".join(parts[i:]) for i in range(len(parts)) if ".." not in parts[i:]]


def require_once(names: Iterable[str], path: Path) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise SimgapError(f"{path}: lists the image {some(twice)} twice; keep one entry")


def listed_names(path: Path) -> list[str]:
    return [name_of(line) for line in read_text(path).splitlines() if line.strip()]


def assign_splits(members: dict[Any, list[str]], source: Path) -> tuple[dict[str, str], list[str]]:
    """Each listed image's split, and notes on any that two share: train comes first, then val."""
    splits = {name: split for split in ("test", "val", "train") for name in members.get(split, ())}
    notes = []
    for first, other in (("train", "val"), ("train", "test"), ("val", "test")):
        if shared := sorted({name for name in members.get(other, ()) if splits[name] == first}):
            notes.append(
                f"leak in {source}: {len(shared)} images are listed in both {first} and "
                f"{other}, and count as {first}: {some(shared)}"
            )
    return splits, notes


def split_lists(folder: Path | None) -> dict[str, Path]:
    """Those of train.txt, val.txt, test.txt and trainval.txt that it has."""
    return {
        split_named(name) or "trainval": file
        for name, file in files(folder, (".txt",), 0).items()
        if split_named(name) or name.casefold() == "trainval"
    }


def listed_splits(
    lists: dict[str, Path], names: Collection[str], renamed: Callable[[str], str] = str
) -> tuple[dict[str, str], list[str]]:
    """The split of each of `names` that is listed, by a path that may start anywhere. The list
    for trainval stands in for a missing one for train."""
    members: dict[str, list[str]] = {}
    notes = []
    for split, file in lists.items():
        found = {
            line: next((tail for tail in tails(renamed(line)) if tail in names), None)
            for line in listed_names(file)
        }
        members[split] = list(filter(None, found.values()))
        if absent := [line for line, name in found.items() if not name]:
            notes.append(absence_note(file, absent))
    members.setdefault("train", sorted({*members.get("trainval", ())} - {*members.get("val", ())}))
    folder = next(iter(lists.values()), Path()).parent
    splits, leaks = assign_splits(members, folder)
    if lists and (unlisted := [name for name in names if name not in splits]):
        notes.append(f"{folder}: {len(unlisted)} images are in none of its lists: {some(unlisted)}")
    return splits, [*leaks, *notes]


def absence_note(listing: Path, absent: list[str]) -> str:
    return f"{listing}: {len(absent)} images are not there, and are left out: {some(absent)}"


def numbers(words: list, where: object) -> tuple[float, ...]:
    """A number may have a decimal comma, as some locales write it; no label has thousands."""
    try:
        values = tuple(float(str(word).replace(",", ".")) for word in words)
    except ValueError:
        values = (math.nan,)
    if not all(map(math.isfinite, values)):
        raise SimgapError(
            f"{where}: '{' '.join(map(str, words))[:80]}' are not all finite numbers; fix them"
        )
    return values


def corners(words: list, where: object) -> tuple[float, ...]:
    x0, y0, x1, y1 = box = numbers(words, where)
    if x1 < x0 or y1 < y0:
        raise SimgapError(f"{where}: the box {box} has a negative size; correct those values")
    return box


def class_name(written: object, where: object) -> str:
    if written is None or not (name := str(written).strip()):
        raise SimgapError(f"{where}: an object has no name; give it one")
    return name


def is_true(written: object) -> bool:
    return str(written).strip().casefold() in ("1", "true")


def upright(box: Iterable[float], degrees: float) -> tuple[float, ...]:
    """The box round one that is turned clockwise about its centre."""
    points = box_corners(*box)
    points = turned(points, points.mean(axis=0), degrees)
    return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())


def rotation_notes(path: Path, count: int) -> list[str]:
    note = f"{path}: {count} boxes are rotated, and each is read as the upright box round it"
    return [note] if count else []


def with_objects(
    samples: list[Sample], objects: list[list[Object] | None], known: Classes = ()
) -> tuple[tuple[Sample, ...], Classes]:
    """Give each sample its boxes, for a format that names classes object by object."""
    spelling = {key(name): name for name in known}
    for name in sorted({item.name for items in objects for item in items or ()}):
        spelling.setdefault(key(name), name)
    spelling.pop(key(DONT_CARE), None)
    index = {name: i for i, name in enumerate(spelling)} | {key(DONT_CARE): ANY_CLASS}

    def boxes(items: list[Object]) -> Boxes:
        labels = [index[key(item.name)] for item in items]
        return Boxes.of([item.box for item in items], labels, [item.ignore for item in items])

    pairs = zip(samples, objects, strict=True)
    labelled = (s if items is None else replace(s, boxes=boxes(items)) for s, items in pairs)
    return tuple(labelled), tuple(spelling.values())


def paired(
    photos: dict[str, Path],
    masks: dict[str, Path],
    table: ClassTable,
    prefix: str = "",
    split: str | None = None,
) -> list[Sample]:
    """A sample for each name that has a photo, a mask or both."""
    return [
        Sample(
            prefix + name,
            photos.get(name),
            table.mask(masks[name]) if name in masks else None,
            split=split,
        )
        for name in {**photos, **masks}
    ]


def no_table(path: Path, what: str = "its masks' values") -> SimgapError:
    return SimgapError(
        f"{path}: nothing says which classes {what} stand for; pass --names with a file of class "
        "names, names between commas, or a built-in table such as cityscapes-train-ids"
    )
