"""Unity Perception's SOLO: a folder a sequence, with a JSON file for each step."""

from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.files import read_json
from simgap.core.labels import Sample
from simgap.data.classes.tables import packed
from simgap.data.dataset import Dataset
from simgap.data.folders import files, name_of, subfolders
from simgap.data.formats.frame_masks import FrameMask, with_frame_masks
from simgap.data.formats.layout import Format, Hints, Object, corners, numbers, with_objects


def _sequences(path: Path) -> list[Path]:
    return [folder for folder in subfolders(path) if folder.name.casefold().startswith("sequence.")]


def _read(path: Path, hints: Hints) -> Dataset:
    frames = []
    for sequence in _sequences(path):
        for name, file in files(sequence, (".json",), 0).items():
            try:
                captures = (
                    read_json(file).get("captures", []) if name.endswith("frame_data") else []
                )
                frames += [_frame(file, capture) for capture in captures if capture.get("filename")]
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise SimgapError(
                    f"{file}: not SOLO frame data (at {error}); export it again"
                ) from None
    samples, classes = with_objects([f[0] for f in frames], [f[1] for f in frames])
    dataset = Dataset(path, "solo", samples, (), classes, simulated=True)
    return with_frame_masks(dataset, [f[2] for f in frames])


def _frame(
    file: Path, capture: dict[str, Any]
) -> tuple[Sample, list[Object] | None, FrameMask | None]:
    folder = file.parent
    (width, height) = map(int, numbers(capture["dimension"], file))
    name = f"{folder.name}/{name_of(capture['filename'])}"
    sample = Sample(name, folder / capture["filename"], clip=folder.name, size=(width, height))
    kinds = {a["@type"].rpartition(".")[2]: a for a in reversed(capture.get("annotations", []))}
    objects = mask = None
    if boxes := kinds.get("BoundingBox2DAnnotation"):
        objects = [
            Object(value["labelName"], _box(value, file)) for value in boxes.get("values", [])
        ]
    if pixels := kinds.get("SemanticSegmentationAnnotation") or kinds.get(
        "InstanceSegmentationAnnotation"
    ):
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


def _box(value: dict[str, Any], file: Path) -> tuple[float, ...]:
    x, y, width, height = numbers([*value["origin"], *value["dimension"]], file)
    return corners([x, y, x + width, y + height], file)


FORMAT = Format("sequence.N/stepN.frame_data.json", lambda path: bool(_sequences(path)), _read)
