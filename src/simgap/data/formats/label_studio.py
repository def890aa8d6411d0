"""Label Studio's JSON export: a list of tasks, with shapes in hundredths of the picture."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from simgap.core.errors import SimgapError, first_line, some
from simgap.core.files import read_json
from simgap.core.images import SUFFIXES
from simgap.data.dataset import Dataset
from simgap.data.folders import files, images, name_of
from simgap.data.formats.layout import Format, Hints, starts_with
from simgap.data.formats.shapes import Drawings, Picture, Shape, ellipse, enclosing, polygons
from simgap.data.masks.outlines import box_corners, turned

_UPLOADED = re.compile(r"[0-9a-f]{8}-")  # what it puts before the name of an uploaded file


def _exports(path: Path) -> list[Path]:
    found = [path] if path.is_file() else files(path, (".json",), 0).values()
    return [
        file
        for file in list(found)[:20]
        if starts_with(file, rb'(?s)^\W*\[\s*\{.*"result"\s*:\s*\[')
    ]


def _read(path: Path, hints: Hints) -> Dataset:
    if len(found := _exports(path)) != 1:
        raise SimgapError(
            f"{path}: holds {len(found)} Label Studio files ({some(found)}); pass one"
        )
    folder = found[0].parent
    stems = {name.rpartition("/")[2] for name in images(folder)}
    drawings = Drawings(path, "label-studio")
    try:
        for task in read_json(found[0]):
            if annotation := _chosen(task, drawings):
                drawings.pictures.append(
                    _picture(_file_name(task, stems), annotation["result"], drawings)
                )
    except (KeyError, ValueError, TypeError, AttributeError, StopIteration) as error:
        raise SimgapError(
            f"{found[0]}: not as Label Studio writes it ({first_line(error)}); export it as JSON"
        ) from None
    return drawings.dataset(folder)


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


def _file_name(task: dict[str, Any], stems: set[str]) -> str:
    """As the photo is named here, where `stems` are at hand."""
    addresses = (unquote(value) for value in task["data"].values() if isinstance(value, str))
    paths = (address.rpartition("?d=")[2].partition("?")[0] for address in addresses)
    path = next(path for path in paths if path.casefold().endswith(SUFFIXES))
    name = path.rpartition("/")[2]
    is_upload = "/upload/" in path and _UPLOADED.match(name) and name_of(name) not in stems
    return _UPLOADED.sub("", name, count=1) if is_upload else name


def _picture(name: str, results: list[dict[str, Any]], drawings: Drawings) -> Picture:
    size = None
    shapes = []
    for result in results:
        value = result.get("value", {})
        labels = next((v for key, v in value.items() if key.endswith("labels") and v), None)
        if labels and value.keys() & {"x", "points", "rle"}:
            size = int(result["original_width"]), int(result["original_height"])
            shapes += _shape(labels[0], value, np.array(size) / 100, drawings)
        elif result["type"] not in ("rectangle", "polygon", "ellipse"):  # their labels come apart
            drawings.left_out[f"results of the type '{result['type']}'"] += 1
    return Picture(name, size, shapes)


def _shape(name: str, value: dict[str, Any], scale: np.ndarray, drawings: Drawings) -> list[Shape]:
    if "rle" in value:
        raise SimgapError(f"{drawings.path}: has brush strokes; export it as COCO, or as PNG masks")
    if "points" in value:
        return [polygons(name, np.array(value["points"], float) * scale)]
    start = np.array([value["x"], value["y"]]) * scale
    degrees = value.get("rotation") or 0
    if "radiusX" in value:
        return [
            polygons(name, ellipse(start, scale * (value["radiusX"], value["radiusY"]), degrees))
        ]
    if "height" not in value:
        drawings.left_out["keypoints"] += 1
        return []
    drawings.rotated += bool(degrees)
    corners = box_corners(*start, *(start + scale * (value["width"], value["height"])))
    return [enclosing(name, turned(corners, start, degrees))]  # about its top left corner


FORMAT = Format("the JSON export, beside the photos", lambda path: bool(_exports(path)), _read)
