"""Finding files as people keep them: in any letter case, among an operating system's litter."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath

from simgap.core.errors import SimgapError, some
from simgap.core.images import SUFFIXES

MAX_DEPTH = 12
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def _entries(folder: Path | str) -> list[os.DirEntry]:
    try:
        found = list(os.scandir(folder))
    except NotADirectoryError, FileNotFoundError:
        return []
    return sorted(
        (e for e in found if not e.name.startswith((".", "__MACOSX"))), key=lambda e: e.name
    )


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()]


def child(folder: Path | None, *names: str) -> Path | None:
    """The first of `names` that is in `folder`, in any letter case."""
    present = {entry.name.casefold(): entry.name for entry in _entries(folder)} if folder else {}
    for name in names:
        if folder and name.casefold() in present:
            return folder / present[name.casefold()]
    return None


def files(
    folder: Path | None, suffixes: tuple[str, ...], depth: int = MAX_DEPTH
) -> dict[str, Path]:
    """The files under `folder` by name: their relative path with no extension."""
    found: dict[str, Path] = {}
    pending = [(folder, "", depth, frozenset[Path]())] if folder else []
    while pending:
        here, prefix, levels, above = pending.pop()
        if here.resolve() in above:  # a link back up the tree
            continue
        for entry in _entries(here):
            stem, suffix = os.path.splitext(entry.name)  # noqa: PTH122 - a Path costs ten times more
            if entry.is_dir() and levels:
                pending.append(
                    (
                        here / entry.name,
                        f"{prefix}{entry.name}/",
                        levels - 1,
                        above | {here.resolve()},
                    )
                )
            elif entry.is_dir() and depth == MAX_DEPTH:
                raise SimgapError(
                    f"{here}: over the limit of {MAX_DEPTH} nested folders; flatten it"
                )
            elif suffix.casefold() in suffixes and not entry.is_dir():
                if twin := found.get(prefix + stem):
                    raise SimgapError(f"{twin} and {entry.name} share a name; remove or rename one")
                found[prefix + stem] = here / entry.name
    return dict(sorted(found.items()))


def images(folder: Path | None, depth: int = MAX_DEPTH) -> dict[str, Path]:
    return files(folder, SUFFIXES, depth)


def nearby_images(labels: Path, names: Iterable[str]) -> dict[str, Path]:
    """The photos for labels that are kept apart: in the nearest image folder that has them all."""
    wanted = set(names)
    for folder in (labels, *labels.absolute().parents[:2]):
        found = images(child(folder, "images", "JPEGImages"))
        if wanted <= found.keys():
            return found
    return {}


def is_own_output(folder: Path) -> bool:
    """Whether simgap wrote it to be looked at: a report, a contact sheet or predictions."""
    names = {entry.name for entry in _entries(folder)}
    signs = (
        {"report.html", "figures"},
        {"study.yaml", "preview.jpg"},
        {"provenance.json", "drawn"},
    )
    return names == {"contact_sheet.jpg"} or any(sign <= names for sign in signs)


def unread_notes(path: Path, unread: Mapping[str, Collection[object]]) -> tuple[str, ...]:
    """A note for each kind of thing that a reader left out, if there were any."""
    return tuple(
        f"{path}: read without {len(names)} {what}: {some(sorted(map(str, names)))}"
        for what, names in unread.items()
        if names
    )


def name_of(written: str) -> str:
    """A sample's name from a path as a label file writes it."""
    path = written.strip().replace("\\", "/").removeprefix("./")
    stem, dot, suffix = path.rpartition(".")
    return stem if dot and f".{suffix.casefold()}" in SUFFIXES else path


def split_named(word: str) -> str | None:
    return _SPLITS.get(word.casefold())


def split_in(text: str) -> str | None:
    """The split that a name such as `instances_val2017` or `images/train` speaks of."""
    splits = {split_named(word) for word in re.findall("[A-Za-z]+", text)} - {None}
    return splits.pop() if len(splits) == 1 else None


def folder_split(name: str) -> str | None:
    return split_in(str(PurePosixPath(name).parent))


def natural_order(name: str) -> list[str | int]:
    """Sorts frame 9 before frame 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))]
