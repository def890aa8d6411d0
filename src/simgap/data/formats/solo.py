"""Unity Perception's SOLO: a folder a sequence, with a JSON file for each step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.files import read_json
from simgap.core.labels import Sample
from simgap.data.classes.tables import packed
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, name_of, subfolders, unread_notes
from simgap.data.formats.frame_masks import FrameMask, with_frame_masks
from simgap.data.formats.layout import Format, Hints, Object, corners, numbers, with_objects

_BOXES = "BoundingBox2DAnnotation"
_MASKS = ("SemanticSegmentationAnnotation", "InstanceSegmentationAnnotation")
Entry = dict[str, Any]


def _sequences(path: Path) -> list[Path]:
    return [folder for folder in subfolders(path) if folder.name.casefold().startswith("sequence.")]


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    try:
        yield read_json(file)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SimgapError(f"{file}: not SOLO's (at {error}); export it again") from None


def _read(path: Path, hints: Hints) -> Dataset:
    frames = []
    unused = set[str]()
    bare = []
    steps = (step for folder in _sequences(path) for step in files(folder, (".json",), 0).items())
    for file in (file for name, file in steps if name.endswith(("frame_data", ".frame"))):
        with _opened(file) as step:
            for capture in step.get("captures", []):
                if not capture.get("filename"):
                    bare.append(file.relative_to(path))
                    continue
                annotations = capture.get("annotations", [])
                used = _first(annotations, _BOXES), _first(annotations, *_MASKS)
                unused |= {a.get("id", a["@type"]) for a in annotations if a not in used}
                frames.append(_frame(file, capture, *used))
    ids = _label_ids(child(path, "annotation_definitions.json"))
    samples, classes = with_objects([f[0] for f in frames], [f[1] for f in frames], tuple(ids))
    notes = unread_notes(path, {"other labelers": unused, "captures that have no photo": bare})
    ids = ids if tuple(ids) == classes else {}
    dataset = Dataset(path, "solo", samples, (), classes, ids, notes=notes, simulated=True)
    return with_frame_masks(dataset, [f[2] for f in frames])


def _first(entries: list[Entry], *kinds: str) -> Entry | None:
    return next((e for kind in kinds for e in entries if e["@type"].endswith(kind)), None)


def _label_ids(file: Path | None) -> dict[str, int]:
    """Of the boxes' classes, with those that no frame shows."""
    if not file:
        return {}
    with _opened(file) as stored:
        boxes = _first(stored["annotationDefinitions"], _BOXES) or {}
        return {label["label_name"]: int(label["label_id"]) for label in boxes.get("spec", [])}


def _frame(
    file: Path, capture: Entry, boxes: Entry | None, pixels: Entry | None
) -> tuple[Sample, list[Object] | None, FrameMask | None]:
    folder = file.parent
    (width, height) = map(int, numbers(capture["dimension"], file))
    name = f"{folder.name}/{name_of(capture['filename'])}"
    sample = Sample(name, folder / capture["filename"], clip=folder.name, size=(width, height))
    objects = mask = None
    if boxes:
        objects = [
            Object(value["labelName"], _box(value, file)) for value in boxes.get("values", [])
        ]
    if pixels:
        entries = pixels.get("instances", [])
        named = {packed(e.get("pixelValue") or e["color"]): e["labelName"] for e in entries}
        # An instance image also colours objects that carry no label.
        mask = FrameMask(
            folder / pixels["filename"],
            {0: "background"} | named,
            True,
            "Instance" in pixels["@type"],
        )
    return sample, objects, mask


def _box(value: Entry, file: Path) -> tuple[float, ...]:
    x, y, width, height = numbers([*value["origin"], *value["dimension"]], file)
    return corners([x, y, x + width, y + height], file)


FORMAT = Format("sequence.N/stepN.frame_data.json", lambda path: bool(_sequences(path)), _read)
