"""CVAT's own XML, for images or for a video."""

from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.files import read_xml
from simgap.core.images import MAX_PIXELS
from simgap.data.dataset import Dataset
from simgap.data.folders import split_named
from simgap.data.formats.layout import Format, Hints, is_true, upright
from simgap.data.formats.shapes import (
    Drawings,
    Picture,
    Shape,
    ellipse,
    enclosing,
    exports,
    only_export,
    painted,
    polygons,
)

MAX_FRAMES = 2_000_000


def _exports(path: Path) -> list[Path]:
    return exports(path, ".xml", rb"<annotations>\s*<version>")


def _read(path: Path, hints: Hints) -> Dataset:
    file = only_export(_exports(path), path, "CVAT")
    root = read_xml(file)
    known = tuple(name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    drawings = Drawings(path, "cvat", known=known)
    try:
        listed = root.findall("image")
        repeats = len({image.get("name") for image in listed}) < len(listed)
        drawings.pictures = [_picture(image, repeats, drawings) for image in listed]
        drawings.pictures += _frames(root, drawings)
    except (KeyError, ValueError, TypeError) as error:
        raise SimgapError(
            f"{file}: not as CVAT writes it ({first_line(error)}); export it again"
        ) from None
    return drawings.dataset(file.parent)


def _picture(image: Element, by_subset: bool, drawings: Drawings) -> Picture:
    """A project keeps each subset's photos in a folder, so two subsets may use one name."""
    size = int(image.attrib["width"]), int(image.attrib["height"])
    shapes = [shape for element in image for shape in _placed(element, element, size, drawings)]
    subset = image.get("subset", "")
    folder = f"{subset}/" if subset and by_subset else ""
    return Picture(folder + image.attrib["name"], size, shapes, split_named(subset))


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
        for element in (element for element in track if not is_true(element.get("outside"))):
            found = _placed(element, track, (width, height), drawings)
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


def _placed(
    element: Element, owner: Element, size: tuple[int, int], drawings: Drawings
) -> list[Shape]:
    """`owner` has its label and its group: the element itself, or its track."""
    flags = {a.get("name") for a in element.iterfind("attribute") if is_true(a.text)}
    group = int(owner.get("group_id", 0)) or None
    return [
        shape.placed(group, int(element.get("z_order", 0)), bool(flags & {"is_crowd", "difficult"}))
        for shape in _shape(element, owner.attrib["label"], size, drawings)
    ]


def _shape(element: Element, name: str, size: tuple[int, int], drawings: Drawings) -> list[Shape]:
    def values(*keys: str) -> list[float]:
        return [float(element.attrib[key]) for key in keys]

    degrees = float(element.get("rotation", 0))
    if element.tag == "box":
        box = upright(values("xtl", "ytl", "xbr", "ybr"), degrees)
        drawings.rotated += bool(degrees)
        return [enclosing(name, np.reshape(box, (2, 2)))]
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
