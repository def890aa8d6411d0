"""BDD100K's boxes: a JSON list of frames, each with its `labels`."""

from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import read_json
from simgap.core.labels import Sample
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, images, name_of, split_in
from simgap.data.formats.layout import Format, Hints, Object, corners, with_objects

_OPENING_BYTES = 100_000


def _label_files(path: Path) -> list[Path]:
    def has_boxes(file: Path) -> bool:
        with file.open("rb") as opened:
            return b'"box2d"' in opened.read(_OPENING_BYTES)

    return list(
        filter(has_boxes, [path] if path.is_file() else files(path, (".json",), 2).values())
    )


def _read(path: Path, hints: Hints) -> Dataset:
    roots = path.absolute().parents[:3] if path.is_file() else [path]
    found = next(filter(None, (images(child(root, "images")) for root in roots)), {})
    photos = {name.rpartition("/")[2]: file for name, file in found.items()}
    samples = []
    objects = []
    for file in _label_files(path):
        try:
            for frame in read_json(file):
                name = name_of(frame["name"])
                split = split_in(file.stem)
                samples.append(
                    Sample(name, photos.get(name), split=split, clip=frame.get("videoName"))
                )
                objects.append(
                    [
                        _object(label, file)
                        for label in frame.get("labels") or ()
                        if label.get("box2d")
                    ]
                )
        except (KeyError, TypeError, AttributeError) as error:
            raise SimgapError(
                f"{file}: not a list of BDD100K frames (at {error}); correct the file"
            ) from None
    if len({sample.name for sample in samples}) < len(samples):
        raise SimgapError(f"{path}: labels an image twice; pass the one file to read")
    labelled, classes = with_objects(samples, list(objects))
    return Dataset(path, "bdd-boxes", labelled, (), classes)


def _object(label: dict, file: Path) -> Object:
    box = corners([label["box2d"][corner] for corner in ("x1", "y1", "x2", "y2")], file)
    return Object(str(label["category"]), box, bool((label.get("attributes") or {}).get("crowd")))


FORMAT = Format(
    "a JSON list of frames with box2d labels", lambda path: bool(_label_files(path)), _read
)
