"""LabelMe: a JSON file for each photo."""

import base64
import io
import posixpath
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.files import read_json
from simgap.core.images import open_image
from simgap.data.dataset import Dataset
from simgap.data.folders import files, images, name_of
from simgap.data.formats.layout import DONT_CARE, Format, Hints, class_name, is_true
from simgap.data.formats.shapes import (
    Drawings,
    Picture,
    Shape,
    ellipse,
    enclosing,
    exports,
    painted,
    polygons,
)

_SIGN = rb'"shapes"\s*:\s*\['
_SEARCH_DEPTH = 2


def _recognises(path: Path) -> bool:
    return path.is_dir() and bool(exports(path, ".json", _SIGN, _SEARCH_DEPTH))


def _read(path: Path, hints: Hints) -> Dataset:
    drawings = Drawings(path, "labelme")
    photos = images(path)
    for name, file in files(path, (".json",)).items():
        content = read_json(file)
        if not isinstance(content, dict) or "shapes" not in content:
            drawings.left_out["JSON files with no shapes"] += 1
            continue
        try:
            size = int(content["imageWidth"]), int(content["imageHeight"])
            shapes = [
                shape.placed(drawn.get("group_id"), layer, is_true(drawn.get("difficult")))
                for layer, drawn in enumerate(content["shapes"])
                for shape in _shape(drawn, size, file, drawings)
            ]
        except (KeyError, ValueError, TypeError, IndexError) as error:
            raise SimgapError(
                f"{file}: not as LabelMe writes it ({first_line(error)}); save it again"
            ) from None
        drawings.pictures.append(Picture(_photo_name(name, content, photos), size, shapes))
    dataset = drawings.dataset(path)
    bare = len({*photos.values()} - {sample.image for sample in dataset.samples})
    return dataset.with_notes(
        *[f"{path}: {bare} photos with no JSON file are left out"] * bool(bare)
    )


def _photo_name(name: str, content: dict[str, Any], photos: dict[str, Path]) -> str:
    """LabelMe shows the photo at imagePath, unless the file holds a copy. Only then can the path
    go stale unseen, as it does when files are renamed."""
    written = name_of(str(content.get("imagePath")))
    declared = posixpath.normpath(posixpath.join(posixpath.dirname(name), written))
    is_stale = name in photos and content.get("imageData")
    return declared if declared in photos and not is_stale else name


def _shape(
    drawn: dict[str, Any], size: tuple[int, int], file: Path, drawings: Drawings
) -> list[Shape]:
    name = DONT_CARE if drawn["label"] == "__ignore__" else class_name(drawn["label"], file)
    kind = drawn.get("shape_type") or "polygon"
    points = np.array(drawn["points"], float).reshape(-1, 2)
    if kind == "circle":
        points = ellipse(points[0], [float(np.linalg.norm(points[1] - points[0]))] * 2)
    if kind in ("polygon", "circle"):
        return [polygons(name, points)]
    if kind in ("rectangle", "rotation", "oriented_rectangle"):
        drawings.rotated += kind != "rectangle"
        return [enclosing(name, points)]
    if kind == "mask":
        with open_image(file, io.BytesIO(base64.b64decode(drawn["mask"]))) as patch:
            left, top = points.min(axis=0).astype(int)
            return [painted(name, np.asarray(patch.convert("L")) > 0, left, top, size)]
    drawings.left_out[f"shapes of the kind '{kind}', which encloses nothing,"] += 1
    return []


FORMAT = Format("a JSON file beside each photo", _recognises, _read)
