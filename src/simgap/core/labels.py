"""What a dataset is made of: classes, masks, boxes and samples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

IGNORE = 255  # the mask value of pixels that are neither trained on nor scored
ANY_CLASS = -1  # the label of an ignore region that holds for every class
# An owner map gives each pixel's row in its image's `Boxes`, or one of these:
NO_OBJECT = -1
UNKNOWN = -2

LabelKind = Literal["mask", "boxes"]  # the fields of a `Sample` that hold labels
Classes = tuple[str, ...]

STREET7: Classes = ("vehicle", "pedestrian", "building", "vegetation", "road", "ground", "sky")
_THINGS = "vehicle car van truck bus train motorcycle bicycle pedestrian person rider bicyclist"
_STUFF = "background building vegetation tree road ground pavement sidewalk terrain sky wall fence"


def things_among(classes: Classes) -> Classes:
    """The classes that come as countable objects. Names decide: in a street, the known things;
    else all but the known stuff, such as a background; without any, none can be told."""
    known = tuple(name for name in classes if name.casefold() in _THINGS.split())
    others = tuple(name for name in classes if name.casefold() not in _STUFF.split())
    is_street = any(name.casefold() in _STUFF.split()[1:] for name in classes)
    return known if known and is_street else others if others != classes else ()


@dataclass(frozen=True, eq=False)
class Boxes:
    """One image's objects, true or predicted. The columns after `ignore` are optional."""

    xyxy: np.ndarray  # (N, 4) pixels
    labels: np.ndarray  # (N,) class indices, or ANY_CLASS
    ignore: np.ndarray  # (N,) a region in which a detection is neither right nor wrong
    scores: np.ndarray | None = None  # (N,) for predictions
    areas: np.ndarray | None = None  # (N,) where the labels give the objects' own
    sizes: np.ndarray | None = None  # (N, 2) width and height as stored: x1 - x0 would round
    outlines: np.ndarray | None = None  # (N,) COCO polygons or RLE, each as JSON text
    full_xyxy: np.ndarray | None = None  # (N, 4) amodal boxes, which include hidden parts
    full_outlines: np.ndarray | None = None  # (N,) amodal masks, as `outlines`
    visibility: np.ndarray | None = None  # (N,) the share of each object that is seen
    instance_ids: np.ndarray | None = None  # (N,) their values in `Sample.instances`
    mask_files: np.ndarray | None = None  # (N,) paths, where each object has a picture of its own
    masks: np.ndarray | None = None  # (N,) a `Silhouette` each, once read into memory
    keypoints: np.ndarray | None = None  # (N, K, 3) x, y, and 0 absent, 1 hidden or 2 visible
    poses: np.ndarray | None = None  # (N,) a `Pose` each, in rendered datasets

    @staticmethod
    def of(
        xyxy: ArrayLike, labels: ArrayLike, ignore: ArrayLike = False, scores: Any = None
    ) -> Boxes:
        indices = np.asarray(labels, np.int64)
        return Boxes(
            np.asarray(xyxy, np.float64).reshape(-1, 4),
            indices,
            np.asarray(ignore, bool) | (indices == ANY_CLASS),
            None if scores is None else np.asarray(scores, np.float64),
        )

    @property
    def wh(self) -> np.ndarray:
        return self.xyxy[:, 2:] - self.xyxy[:, :2] if self.sizes is None else self.sizes

    @property
    def centres(self) -> np.ndarray:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def area(self) -> np.ndarray:
        return np.multiply(*self.wh.T) if self.areas is None else self.areas

    def moved(self, scale: ArrayLike, offset: ArrayLike) -> Boxes:
        """With each corner at `corner * scale + offset`; a negative scale mirrors."""

        def move(xyxy: np.ndarray) -> np.ndarray:
            corners = xyxy.reshape(-1, 2, 2) * np.asarray(scale) + offset
            return np.sort(corners, axis=1).reshape(-1, 4)

        moved = self._transformed(move)
        if self.masks is not None:
            moved = replace(moved, masks=column(m.moved(scale, offset) for m in self.masks))
        if self.keypoints is not None:
            points = self.keypoints[..., :2] * np.asarray(scale) + offset
            moved = replace(moved, keypoints=np.dstack([points, self.keypoints[..., 2]]))
        return moved

    def clipped(self, window: tuple[float, ...]) -> Boxes:
        low = np.tile(window[:2], 2)
        high = np.tile(window[2:], 2)
        return self._transformed(lambda xyxy: xyxy.clip(low, high))

    def _transformed(self, transform: Callable[[np.ndarray], np.ndarray]) -> Boxes:
        """What a file stated in its own pixels no longer holds, and is dropped."""
        return replace(
            self,
            xyxy=transform(self.xyxy),
            full_xyxy=None if self.full_xyxy is None else transform(self.full_xyxy),
            areas=None,
            sizes=None,
            outlines=None,
            full_outlines=None,
            mask_files=None,
        )

    def intersections(self, other: Boxes) -> np.ndarray:
        """(N, M) the area that each of these shares with each of `other`."""
        a = self.xyxy[:, None]
        b = other.xyxy[None]
        return (np.minimum(a, b)[..., 2:] - np.maximum(a, b)[..., :2]).clip(0).prod(axis=2)

    def iou(self, other: Boxes) -> np.ndarray:
        """(N, M) intersection over union."""
        shared = self.intersections(other)
        union = self.wh.prod(axis=1)[:, None] + other.wh.prod(axis=1) - shared
        return shared / np.maximum(union, 1e-12)

    def confident(self, confidence: float) -> Boxes:
        """Predictions that score at least `confidence`; true boxes have no score, and all stay."""
        return self if self.scores is None else self[self.scores >= confidence]

    def within(self, window: tuple[float, ...]) -> Boxes:
        """What is left of them in a crop."""
        inside = self.clipped(window)
        return inside[(inside.wh > 0).all(axis=1)]

    def for_each_class(self, classes: int) -> tuple[Boxes, np.ndarray]:
        """With each ANY_CLASS region repeated for every class; and each box's row in these."""
        general = self.labels == ANY_CLASS
        rows = np.repeat(np.arange(len(self)), np.where(general, classes, 1))
        boxes = self[rows]
        boxes.labels[general[rows]] = np.tile(np.arange(classes), general.sum())
        return boxes, rows

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: Any) -> Boxes:
        columns: list[Any] = [c if c is None else c[which] for c in vars(self).values()]
        return Boxes(*columns)


NO_BOXES = Boxes.of([], [], scores=[])


def column(items: Iterable[Any]) -> np.ndarray:
    """Python objects as a column of `Boxes`."""
    return np.fromiter(items, object)


def joined(parts: Sequence[Boxes]) -> Boxes:
    """With the columns that all the parts which hold a box have."""
    filled = [vars(part).values() for part in [part for part in parts if len(part)] or parts]
    columns: list[Any] = [
        None if any(piece is None for piece in pieces) else np.concatenate(pieces)
        for pieces in zip(*filled, strict=True)
    ]
    return Boxes(*columns)


def central_square(size: tuple[int, int], side: int | None) -> tuple[int, int, int, int]:
    """x0, y0, x1, y1 of a central crop, within the image; with no `side`, the whole image."""
    width, height = (min(side or length, length) for length in size)
    x0 = (size[0] - width) // 2
    y0 = (size[1] - height) // 2
    return x0, y0, x0 + width, y0 + height


@dataclass(frozen=True, eq=False)
class Mask:
    """Per-pixel labels on disk, and what their values stand for."""

    path: Path
    indices: dict[int, int]  # stored value to class index, or to IGNORE
    colours: dict[int, int] | None = None  # the same for 0xRRGGBB, if the file is in colour
    load: Callable[[], np.ndarray] | None = None  # gives the stored values, if not an image's


@dataclass(frozen=True, eq=False)
class Sample:
    name: str  # unique in its dataset: a relative path with no extension
    image: Path | None = None  # it need not exist: scoring needs the labels alone
    mask: Mask | None = None
    boxes: Boxes | None = None
    split: str | None = None
    clip: str | None = None  # frames of one clip are not independent; None is unknown
    size: tuple[int, int] | None = None  # width and height, where the labels state them
    source_id: int | str | None = None  # COCO's id of the image
    instances: Path | None = None  # an image of each pixel's instance id
    frame: int | None = None  # its number in the video that `image` names

    @property
    def stem(self) -> str:
        return self.name.rpartition("/")[2]
