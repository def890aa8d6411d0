"""The records of a COCO file, and its annotations as arrays."""

import gc
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from simgap.core.errors import SimgapError, first_line, some
from simgap.core.files import read_text
from simgap.core.labels import Boxes
from simgap.core.silhouettes import outline_turns
from simgap.data.formats.layout import starts_with

Id = int | float | str
MAX_KEYPOINTS = 1000
NO_OUTLINE = msgspec.Raw(b"null")
_OTHER_TOOLS = {
    rb'"bbox_visib"|"cam_R_m2c"|"cam_K"': "one of BOP's files; pass the dataset's folder",
    rb'"imagePath"|"shape_type"': "LabelMe's file for one photo; pass the folder",
    rb'"captures"\s*:': "from Unity Perception before 1.0; export SOLO, or convert it to COCO",
    rb'"shape_attributes"': "from the VGG Image Annotator; export it as COCO",
    rb'"classTitle"': "from Supervisely; export it as COCO",
    rb'"data_row"': "from Labelbox; convert it to COCO",
    rb'"original_width"': "Label Studio's JSON-MIN; export it as JSON",
    rb'"coordinates"\s*:\s*\{': "Create ML's; export it as COCO",
}


class ImageRecord(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    video: Id | None = None
    video_id: Id | None = None
    clip: Id | None = None
    sequence: Id | None = None
    seq_id: Id | None = None

    @property
    def size(self) -> tuple[int, int] | None:
        return (int(self.width), int(self.height)) if self.width and self.height else None

    @property
    def clip_name(self) -> str | None:
        given = (self.video, self.video_id, self.clip, self.sequence, self.seq_id)
        return next((str(value) for value in given if value is not None), None)


class Category(msgspec.Struct):
    id: int
    name: str | int
    keypoints: list[str | int] | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: int
    bbox: tuple[float, ...] | None = None
    score: float | None = None
    area: float | None = None
    iscrowd: bool | float | None = False
    ignore: Any = None  # pycocotools overwrites it with iscrowd
    segmentation: msgspec.Raw = NO_OUTLINE
    keypoints: list[float] | None = None
    file_name: str | None = None
    attributes: Any = None  # in CVAT's exports
    scene_id: Id | None = None  # in BOP's results


class CocoFile(msgspec.Struct):
    images: list[ImageRecord]
    annotations: list[Annotation] = []
    categories: list[Category] = []


def decode(path: Path) -> CocoFile | list[Annotation]:
    """A whole COCO file, or a bare list of results."""
    gc.disable()  # millions of small records would set it off again and again
    try:
        return msgspec.json.decode(read_text(path), type=CocoFile | list[Annotation], strict=False)
    except msgspec.ValidationError as error:
        for sign, advice in _OTHER_TOOLS.items():
            if starts_with(path, sign):
                raise SimgapError(f"{path}: not COCO, but {advice}") from None
        raise SimgapError(f"{path}: not COCO ({first_line(error)}); correct that entry") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise SimgapError(
            f"{path}: {first_line(error)}; is it cut short, or does it hold NaN?"
        ) from None
    finally:
        gc.enable()


def plain_id(value: Id) -> int | str:
    """One spelling for 7, 7.0 and "7"."""
    if isinstance(value, str):
        return int(value) if value.isdecimal() and str(int(value)) == value else value
    return int(value) if value == int(value) else str(value)


def column(records: list[Annotation], name: str) -> list[Any]:
    return list(map(attrgetter(name), records))


def to_boxes(records: list[Annotation], labels: np.ndarray, path: Path, scored: bool) -> Boxes:
    """All of a file's annotations. Predictions keep their scores, and truth its areas."""
    xywh, areas = _extents(records, path)
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    shapes = np.fromiter(map(bytes, column(records, "segmentation")), object, len(records))
    boxes = replace(
        Boxes.of(xyxy, labels),
        sizes=xywh[:, 2:].copy(),
        outlines=shapes if max(map(len, shapes), default=0) > len(NO_OUTLINE) else None,
    )
    if scored:
        scores = np.array(column(records, "score"), np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(scores))):
            raise SimgapError(f"{path}: prediction {bad[0]} has no score; give each one a 'score'")
        return replace(boxes, scores=scores, areas=areas)
    stated = np.array(column(records, "area"), np.float64)
    return replace(
        boxes,
        ignore=np.array(column(records, "iscrowd"), bool),
        areas=np.where(np.isnan(stated), areas, stated),
        keypoints=_keypoints(records, path),
    )


def _extents(records: list[Annotation], path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Boxes (N, 4) as x, y, width and height, and areas. As in pycocotools, an annotation with
    no box takes both from its mask."""
    given = column(records, "bbox")
    areas = {}
    if not all(given) or set(map(len, given)) - {4}:
        for row, box in enumerate(given):
            if not box or len(box) != 4:
                given[row], areas[row] = _extent_of(records[row], path)
    xywh = np.fromiter(chain.from_iterable(given), np.float64, 4 * len(records)).reshape(-1, 4)
    if len(bad := np.flatnonzero(~np.isfinite(xywh).all(axis=1) | (xywh[:, 2:] < 0).any(axis=1))):
        raise SimgapError(
            f"{path}: annotation {bad[0]} has the box {xywh[bad[0]].tolist()}; correct that box"
        )
    all_areas = xywh[:, 2] * xywh[:, 3]
    all_areas[list(areas)] = list(areas.values())
    return xywh, all_areas


def _extent_of(record: Annotation, path: Path) -> tuple[tuple[float, ...], float]:
    from simgap.core import runs

    outline = msgspec.json.decode(record.segmentation)
    try:
        if record.bbox or not outline:
            raise ValueError
        if isinstance(outline, dict):
            height, width = map(int, outline["size"])
            turns = outline_turns(bytes(record.segmentation), (width, height), path)
            x0, y0, x1, y1 = runs.bounds(turns, height)
            return (x0, y0, x1 - x0, y1 - y0), runs.area(turns)
        points = np.hstack(outline).astype(float).reshape(-1, 2)
        sides = np.ptp(points, axis=0)
    except ValueError, TypeError, KeyError:
        raise SimgapError(
            f"{path}: an annotation of image {record.image_id} has no box of four numbers, and no "
            "segmentation to take one from; correct that annotation"
        ) from None
    return (*points.min(axis=0), *sides), sides.prod()


def _keypoints(records: list[Annotation], path: Path) -> np.ndarray | None:
    """(N, K, 3), where a class with fewer has the last ones absent."""
    given = column(records, "keypoints")
    if not any(given):
        return None
    values = np.zeros((len(given), max(len(own or ()) for own in given)))
    for row, own in enumerate(given):
        if len(own or ()) % 3 or len(own or ()) > 3 * MAX_KEYPOINTS:
            raise SimgapError(
                f"{path}: annotation {row} has {len(own)} values of keypoints; give x, y and "
                f"visibility for each of at most {MAX_KEYPOINTS}"
            )
        values[row, : len(own or ())] = own or ()
    return values.reshape(len(given), -1, 3)


def by_image(boxes: Boxes, owners: np.ndarray, count: int) -> list[Boxes]:
    """Deal boxes out to `count` images, keeping their order."""
    ordered = boxes[np.argsort(owners, kind="stable")]
    ends = np.cumsum(np.bincount(owners, minlength=count)).tolist()
    return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def positions(values: list[Any], known: dict[Any, int], path: Path, what: str) -> np.ndarray:
    """Look up each id; an id that is not `known` is an error."""
    lookup = {value: known.get(plain_id(value), -1) for value in set(values)}
    if strays := sorted(str(value) for value, position in lookup.items() if position < 0):
        raise SimgapError(
            f"{path}: has annotations for {what}: {some(strays)}; remove them or correct the ids"
        )
    return np.fromiter(map(lookup.__getitem__, values), np.int64, len(values))
