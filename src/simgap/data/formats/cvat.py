"""CVAT's own XML, for images or for a video."""

from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simgap.core.errors import SimgapError, first_line, some
from simgap.core.files import read_xml
from simgap.core.images import MAX_PIXELS
from simgap.data.dataset import Dataset
from simgap.data.folders import files, split_named
from simgap.data.formats.layout import Format, Hints, starts_with
from simgap.data.formats.shapes import (
    Drawings,
    Picture,
    Shape,
    ellipse,
    enclosing,
    painted,
    polygons,
)
from simgap.data.masks.outlines import box_corners, turned

MAX_FRAMES = 2_000_000


def _exports(path: Path) -> list[Path]:
    found = [path] if path.is_file() else files(path, (".xml",), 0).values()
    return [file for file in list(found)[:20] if starts_with(file, rb"<annotations>\s*<version>")]


def _read(path: Path, hints: Hints) -> Dataset:
    if len(found := _exports(path)) != 1:
        raise SimgapError(f"{path}: holds {len(found)} CVAT files ({some(found)}); pass one")
    root = read_xml(found[0])
    known = tuple(name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    drawings = Drawings(path, "cvat", known=known)
    try:
        drawings.pictures = [_picture(image, drawings) for image in root.iterfind("image")]
        drawings.pictures += _frames(root, drawings)
    except (KeyError, ValueError, TypeError) as error:
        raise SimgapError(
            f"{found[0]}: not as CVAT writes it ({first_line(error)}); export it again"
        ) from None
    return drawings.dataset(found[0].parent)


def _picture(image: Element, drawings: Drawings) -> Picture:
    size = int(image.attrib["width"]), int(image.attrib["height"])
    shapes = [s for e in image for s in _shape(e, e.attrib["label"], size, drawings)]
    return Picture(image.attrib["name"], size, shapes, split_named(image.get("subset", "")))


def _frames(root: Element, drawings: Drawings) -> list[Picture]:
    """A video's export lists each object's track, with its shape in every frame."""
    if root.find("track") is None:
        return []
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise SimgapError(f"{drawings.path}: holds several videos; export it as CVAT for images")
    width, height = (
        int(root.findtext(f".//original_size/{side}", "")) for side in ("width", "height")
    )
    shapes: dict[int, list[Shape]] = defaultdict(list)
    for track in root.iterfind("track"):
        for element in (element for element in track if element.get("outside") != "1"):
            found = _shape(element, track.attrib["label"], (width, height), drawings)
            shapes[int(element.attrib["frame"])] += found
    first = int(root.findtext(".//start_frame") or min(shapes, default=0))
    last = int(root.findtext(".//stop_frame") or max(shapes, default=0))
    step = int((root.findtext(".//frame_filter") or "1").removeprefix("step="))
    if last - first > MAX_FRAMES:
        raise ValueError(f"over the limit of {MAX_FRAMES:,} frames")
    return [
        Picture(f"frame_{number:06d}", (width, height), shapes[number], clip="video")
        for number in sorted({*range(first, last + 1, step), *shapes})
    ]


def _shape(element: Element, name: str, size: tuple[int, int], drawings: Drawings) -> list[Shape]:
    def values(*keys: str) -> list[float]:
        return [float(element.attrib[key]) for key in keys]

    degrees = float(element.get("rotation", 0))
    if element.tag == "box":
        corners = box_corners(*values("xtl", "ytl", "xbr", "ybr"))
        drawings.rotated += bool(degrees)
        return [enclosing(name, turned(corners, corners.mean(axis=0), degrees))]
    if element.tag == "polygon":
        points = [point.split(",") for point in element.attrib["points"].split(";")]
        return [polygons(name, np.array(points, float))]
    if element.tag == "ellipse":
        return [polygons(name, ellipse(values("cx", "cy"), values("rx", "ry"), degrees))]
    if element.tag == "mask":
        left, top, width, height = map(int, values("left", "top", "width", "height"))
        runs = [int(run) for run in element.attrib["rle"].split(",")]
        if not sum(runs) == width * height <= MAX_PIXELS:
            raise ValueError("a mask's runs do not fill its box")
        patch = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
        return [painted(name, patch, left, top, size)]
    drawings.left_out[f"shapes of the kind '{element.tag}', which encloses nothing,"] += 1
    return []


FORMAT = Format("annotations.xml beside images/", lambda path: bool(_exports(path)), _read)
