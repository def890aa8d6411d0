"""LabelMe: a JSON file for each photo."""

import base64
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.files import read_json
from simgap.core.images import open_image
from simgap.data.dataset import Dataset
from simgap.data.folders import files, images
from simgap.data.formats.layout import DONT_CARE, Format, Hints, starts_with
from simgap.data.formats.shapes import (
    Drawings,
    Picture,
    Shape,
    ellipse,
    enclosing,
    painted,
    polygons,
)

_SIGN = rb'"shapes"\s*:\s*\['
_SEARCH_DEPTH = 2


def _recognises(path: Path) -> bool:
    found = list(files(path, (".json",), _SEARCH_DEPTH).values())[:20]
    return any(starts_with(file, _SIGN) for file in found)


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
            shapes = _shapes(content["shapes"], size, file, drawings)
        except (KeyError, ValueError, TypeError) as error:
            raise SimgapError(
                f"{file}: not as LabelMe writes it ({first_line(error)}); save it again"
            ) from None
        # Labels may be saved in a folder of their own.
        drawings.pictures.append(Picture(name if name in photos else file.stem, size, shapes))
    drawings.left_out["photos with no JSON file"] += max(0, len(photos) - len(drawings.pictures))
    return drawings.dataset(path)


def _shapes(
    written: list[dict[str, Any]], size: tuple[int, int], file: Path, drawings: Drawings
) -> list[Shape]:
    """Polygons with one label and one group id are the pieces of one object."""
    shapes = []
    pieces = defaultdict(list)
    for number, shape in enumerate(written):
        name = DONT_CARE if shape["label"] == "__ignore__" else str(shape["label"])
        kind = shape.get("shape_type") or "polygon"
        points = np.array(shape["points"], float).reshape(-1, 2)
        if kind == "circle":
            points = ellipse(points[0], [float(np.linalg.norm(points[1] - points[0]))] * 2)
        if kind in ("polygon", "circle"):
            group = shape.get("group_id")
            pieces[name, (number,) if group is None else group].append(points)
        elif kind in ("rectangle", "rotation", "oriented_rectangle"):
            drawings.rotated += kind != "rectangle"
            shapes.append(enclosing(name, points))
        elif kind == "mask":
            with open_image(file, io.BytesIO(base64.b64decode(shape["mask"]))) as patch:
                left, top = points.min(axis=0).astype(int)
                shapes.append(painted(name, np.asarray(patch.convert("L")) > 0, left, top, size))
        else:
            drawings.left_out[f"shapes of the kind '{kind}', which encloses nothing,"] += 1
    return shapes + [polygons(name, *rings) for (name, _), rings in pieces.items()]


FORMAT = Format("a JSON file beside each photo", _recognises, _read)
