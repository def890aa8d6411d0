"""BDD100K's boxes: a JSON list of frames, each with its `labels`."""

from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.files import read_json
from simgap.core.labels import Sample
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, images, name_of, split_in, split_named
from simgap.data.formats.layout import (
    Format,
    Hints,
    Object,
    class_name,
    corners,
    is_true,
    require_once,
    starts_with,
    with_objects,
)

# Its benchmark scores none of these, and excuses a detection of the class that each resembles.
_DISTRACTORS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}


def _label_files(path: Path) -> list[Path]:
    found = [path] if path.is_file() else files(path, (".json",), 2).values()
    return [file for file in found if starts_with(file, b'"box2d"')]


def _read(path: Path, hints: Hints) -> Dataset:
    roots = path.absolute().parents[:3] if path.is_file() else [path]
    found = next(filter(None, (images(child(root, "images")) for root in roots)), {})
    photos = {name.rpartition("/")[2]: file for name, file in found.items()}
    samples = []
    objects: list[list[Object] | None] = []
    unboxed = distractors = 0
    for file in _label_files(path):
        split = split_in(file.stem) or split_named(file.parent.name)
        try:
            for frame in read_json(file):
                name = name_of(frame["name"])
                clip = frame.get("videoName") or frame.get("video_name")
                samples.append(Sample(name, photos.get(name), split=split, clip=clip))
                labels = frame.get("labels") or ()
                boxed = [label for label in labels if label.get("box2d")]
                objects.append([_object(label, file) for label in boxed])
                unboxed += len(labels) - len(boxed)
                distractors += sum(label["category"] in _DISTRACTORS for label in boxed)
        except (KeyError, TypeError, AttributeError) as error:
            raise SimgapError(
                f"{file}: not a list of BDD100K frames (at {error}); correct the file"
            ) from None
    require_once((sample.name for sample in samples), path)
    labelled, classes = with_objects(samples, objects)
    counts = {
        "labels have no box, and are left out": unboxed,
        f"boxes ({', '.join(_DISTRACTORS)}) are ignore regions, as in its benchmark": distractors,
    }
    notes = tuple(f"{path}: {count} {what}" for what, count in counts.items() if count)
    return Dataset(path, "bdd-boxes", labelled, (), classes, notes=notes)


def _object(label: dict[str, Any], file: Path) -> Object:
    """Its x2 and y2 are the last pixels inside the box."""
    x0, y0, x1, y1 = corners([label["box2d"][corner] for corner in ("x1", "y1", "x2", "y2")], file)
    name = class_name(label["category"], file)
    flags = {
        flag.casefold() for flag, value in (label.get("attributes") or {}).items() if is_true(value)
    }
    ignore = name in _DISTRACTORS or bool(flags & {"crowd", "ignored"})
    return Object(_DISTRACTORS.get(name, name), (x0, y0, x1 + 1, y1 + 1), ignore)


FORMAT = Format(
    "a JSON list of frames with box2d labels", lambda path: bool(_label_files(path)), _read
)
