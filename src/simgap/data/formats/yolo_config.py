"""The photos and labels that Ultralytics' YAML or Darknet's .data file declares."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from simgap.core.errors import some
from simgap.core.files import read_text
from simgap.data.folders import child, files, images, split_named
from simgap.data.formats.layout import absence_note, tails


class Declared(NamedTuple):
    root: Path  # the folder that holds them all
    photos: dict[Path, Path | None]  # by the path of their label file, which need not exist
    splits: dict[str, list[Path]]  # the label files of each
    notes: list[str]


def split_entries(config: dict[str, Any]) -> dict[str, list[str]]:
    """The folders or list files of each split, as written."""
    return {
        split: [str(place).replace("\\", "/") for place in (v if isinstance(v, list) else [v])]
        for key, v in config.items()
        if v and (split := split_named(str(key)))
    }


def declared_files(path: Path, config: dict[str, Any]) -> Declared | None:
    """None if nothing that the file at `path` names is there."""
    entries = split_entries(config)
    written = [place for places in entries.values() for place in places]
    bases = _bases(path.parent, str(config.get("path") or ".").replace("\\", "/"))
    base = next((base for base in bases if any(_found(base, place) for place in written)), None)
    if base is None:
        return None
    declared = Declared(base, {}, {}, [])
    for split, places in entries.items():
        for place in places:
            if not (found := _found(base, place)):
                declared.notes.append(f"{path}: its {split} images, {place}, are not there")
                continue
            if not re.match(r"[./]|\w:", place) and not found.match(place):
                declared.notes.append(f"{path}: {place} is not there, so {found} was read for it")
            pairs = (
                _listed(found, base, declared.notes)
                if found.is_file()
                else _in(found, declared.notes)
            )
            declared.photos.update(pairs)
            declared.splits.setdefault(split, []).extend(pairs)
    if not any(label.is_file() for label in declared.photos):
        return None
    root = os.path.commonpath([_absolute(base), *{_absolute(f.parent) for f in declared.photos}])
    return declared._replace(root=Path(root))


def darknet_files(path: Path) -> dict[str, Path]:
    """What a .data file names, such as `valid` and `names`. Its paths start where Darknet ran."""
    text = read_text(path).replace("\\", "/")
    folders = (path.parent, path.absolute().parent.parent)
    found = {}
    for key, place in re.findall(r"(?m)^\s*(\w+)[ \t]*=[ \t]*(.*\S)", text):
        options = (folder / tail for tail in tails(place) for folder in folders)
        if file := next(filter(Path.is_file, options), None):
            found[key] = file
    return found


def stray_note(folder: Path, strays: list[str]) -> str:
    return f"{folder}: {len(strays)} label files have no photo, and are left out: {some(strays)}"


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - links must stay, as labels lie beside them


def _bases(folder: Path, path: str) -> list[Path]:
    """Ultralytics takes `path` from the working folder, or else from its `datasets` folder."""
    near = [folder / path, folder / "datasets" / path, folder / ".." / "datasets" / path]
    return [*near, *(folder / tail for tail in tails(path)), folder]


def _found(base: Path, place: str) -> Path | None:
    """Scoring needs no photos, so a place is there if its labels are."""
    options = (_absolute(base / tail) for tail in (place, *tails(place)))
    return next((p for p in options if p.exists() or _label_of(p).exists()), None)


def _label_of(photo: Path) -> Path:
    """Of a photo or a folder of them: the last `images` in its path becomes `labels`."""
    for folder in (photo, *photo.parents):
        is_images = folder.name.casefold() in ("images", "jpegimages")
        if is_images and (labels := child(folder.parent, "labels", "annotations")):
            return labels / photo.relative_to(folder)
    return photo


def _in(folder: Path, notes: list[str]) -> dict[Path, Path | None]:
    """A split's folder may hold `images` and `labels` itself."""
    folder = child(folder, "images") or folder
    beside = _label_of(folder)
    photos = images(folder)
    labels = files(beside, (".txt",))
    labels = {name: file for name, file in labels.items() if file.name.casefold() != "classes.txt"}
    if not photos:
        return dict.fromkeys(labels.values())
    if strays := sorted(labels.keys() - photos.keys()):
        notes.append(stray_note(beside, strays))
    return {labels.get(name, beside / f"{name}.txt"): photo for name, photo in photos.items()}


def _listed(listing: Path, base: Path, notes: list[str]) -> dict[Path, Path | None]:
    pairs: dict[Path, Path | None] = {}
    missing = []
    labels_of: dict[Path, Path] = {}
    for line in filter(None, map(str.strip, read_text(listing).replace("\\", "/").splitlines())):
        for photo in (
            _absolute(folder / tail)
            for tail in (line, *tails(line))
            for folder in (listing.parent, base)
        ):
            if photo.parent not in labels_of:
                labels_of[photo.parent] = _label_of(photo.parent)
            label = labels_of[photo.parent] / f"{photo.stem}.txt"
            if photo.is_file() or label.is_file():
                pairs[label] = photo if photo.is_file() else None
                break
        else:
            missing.append(line)
    if missing:
        notes.append(absence_note(listing, missing))
    return pairs
