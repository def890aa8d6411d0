"""Label Studio's JSON export: a list of tasks, with shapes in hundredths of the picture."""

import posixpath
import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from simgap.core.errors import SimgapError, first_line, some
from simgap.core.files import read_json
from simgap.core.images import SUFFIXES
from simgap.data.dataset import Dataset
from simgap.data.folders import images, name_of
from simgap.data.formats.layout import Format, Hints, numbers
from simgap.data.formats.shapes import (
    Drawings,
    Picture,
    Shape,
    ellipse,
    enclosing,
    exports,
    only_export,
    polygons,
)
from simgap.data.masks.outlines import box_corners, turned

_UPLOADED = re.compile(r"^[0-9a-f]{8}-")  # what it puts before the name of an uploaded file


def _exports(path: Path) -> list[Path]:
    return exports(path, ".json", rb'(?s)^\W*\[\s*\{.*"result"\s*:\s*\[')


def _read(path: Path, hints: Hints) -> Dataset:
    file = only_export(_exports(path), path, "Label Studio")
    stems = {name.rpartition("/")[2] for name in images(file.parent)}
    drawings = Drawings(path, "label-studio")
    pictures = []
    try:
        for task in read_json(file):
            if annotation := _chosen(task, drawings):
                address = _address(task["data"], annotation["result"], file)
                pictures.append(_picture(_local(address, stems), annotation["result"], drawings))
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise SimgapError(
            f"{file}: not as Label Studio writes it ({first_line(error)}); export it as JSON"
        ) from None
    # The folders in which addresses differ tell photos, splits and clips apart.
    shared = posixpath.commonprefix([p.file_name for p in pictures]).rfind("/") + 1
    drawings.pictures = [p._replace(file_name=p.file_name[shared:]) for p in pictures]
    return drawings.dataset(file.parent)


def _chosen(task: dict[str, Any], drawings: Drawings) -> dict[str, Any] | None:
    """The annotation that is marked as the ground truth, or else the latest."""
    done = [own for own in task.get("annotations", ()) if not own.get("was_cancelled")]
    drawings.left_out["tasks that were skipped or not done"] += not done
    drawings.left_out["further annotations of a task, older or not its ground truth,"] += len(
        done[1:]
    )
    return max(
        done, key=lambda own: (bool(own.get("ground_truth")), own.get("id", 0)), default=None
    )


def _address(data: dict[str, Any], results: list[dict[str, Any]], file: Path) -> str:
    """Of the task's photo. A result names the tag that it is drawn on, which is usually called as
    the photo's field is."""
    paths = {
        field: unquote(value.rpartition("?d=")[2].partition("?")[0]).replace("\\", "/")
        for field, value in data.items()
        if isinstance(value, str)
    }
    paths = {field: path for field, path in paths.items() if path.casefold().endswith(SUFFIXES)}
    tags = {
        result["to_name"]
        for result in results
        if "original_width" in result and "to_name" in result
    }
    found = [paths[tag] for tag in tags if tag in paths] or list(paths.values())
    if len(tags) > 1 or len({posixpath.basename(path) for path in found}) != 1:
        raise SimgapError(
            f"{file}: a task has several photos or none ({some(found or list(data))}); "
            "keep one in each task's data"
        )
    return found[0]


def _local(address: str, stems: set[str]) -> str:
    """As the photo is named here, where `stems` are at hand."""
    name = posixpath.basename(address)
    if "/upload/" not in address:
        return address.lstrip("/")
    return name if name_of(name) in stems else _UPLOADED.sub("", name)


def _picture(name: str, results: list[dict[str, Any]], drawings: Drawings) -> Picture:
    regions = defaultdict(list)  # each has a result for every control that says something of it
    for number, result in enumerate(results):
        if result.get("value", {}).keys() & {"x", "points", "rle"}:
            regions[result.get("id", number)].append(result)
        else:
            drawings.left_out[f"results of the type '{result['type']}'"] += 1
    size = None
    shapes = []
    for parts in regions.values():
        size = int(parts[0]["original_width"]), int(parts[0]["original_height"])
        value = parts[0]["value"]
        labels = [
            label
            for part in parts
            for field, given in part["value"].items()
            if field.endswith("labels")
            for label in given
        ]
        drawings.left_out["regions with no label"] += not labels
        drawings.left_out["further labels of a region"] += len(labels[1:])
        shapes += _shape(labels[0], value, np.array(size) / 100, drawings) if labels else []
    return Picture(name, size, shapes)


def _shape(name: str, value: dict[str, Any], scale: np.ndarray, drawings: Drawings) -> list[Shape]:
    if "rle" in value:
        raise SimgapError(f"{drawings.path}: has brush strokes; export it as COCO, or as PNG masks")
    if "points" in value:
        return [polygons(name, np.array(value["points"], float) * scale)]

    def pixels(*fields: str) -> np.ndarray:
        return scale * numbers([value[field] for field in fields], drawings.path)

    start = pixels("x", "y")
    (degrees,) = numbers([value.get("rotation") or 0], drawings.path)
    if "radiusX" in value:
        return [polygons(name, ellipse(start, pixels("radiusX", "radiusY"), degrees))]
    if "height" not in value:
        drawings.left_out["keypoints"] += 1
        return []
    drawings.rotated += bool(degrees)
    corners = box_corners(*start, *(start + pixels("width", "height")))
    return [enclosing(name, turned(corners, start, degrees))]  # about its top left corner


FORMAT = Format("the JSON export, beside the photos", lambda path: bool(_exports(path)), _read)
