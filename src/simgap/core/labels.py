"""What a dataset is made of: classes, masks, boxes and samples."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

IGNORE = 255  # the mask value of pixels that are neither trained on nor scored
ANY_CLASS = -1  # the label of an ignore region that holds for every class

Task = Literal["segment", "detect"]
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
    """One image's objects, true or predicted."""

    xyxy: np.ndarray  # (N, 4) pixels
    labels: np.ndarray  # (N,) class indices, or ANY_CLASS
    ignore: np.ndarray  # (N,) a region in which a detection is neither right nor wrong
    scores: np.ndarray | None = None  # (N,) for predictions
    areas: np.ndarray | None = None  # (N,) where the labels give the objects' own
    sizes: np.ndarray | None = None  # (N, 2) width and height as stored: x1 - x0 would round
    outlines: np.ndarray | None = None  # (N,) COCO polygons or RLE, each as JSON text

    @staticmethod
    def of(
        xyxy: ArrayLike, labels: ArrayLike, ignore: ArrayLike = False, scores: Any = None
    ) -> "Boxes":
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

    def moved(self, scale: ArrayLike, offset: ArrayLike) -> "Boxes":
        """With each corner at `corner * scale + offset`; a negative scale mirrors."""
        corners = np.sort(self.xyxy.reshape(-1, 2, 2) * np.asarray(scale) + offset, axis=1)
        return Boxes(corners.reshape(-1, 4), self.labels, self.ignore, self.scores)

    def clipped(self, window: tuple[float, ...]) -> "Boxes":
        xyxy = self.xyxy.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
        return Boxes(xyxy, self.labels, self.ignore, self.scores)

    def within(self, window: tuple[float, ...]) -> "Boxes":
        """What is left of them in a crop."""
        inside = self.clipped(window)
        return inside[(inside.wh > 0).all(axis=1)]

    def for_each_class(self, classes: int) -> tuple["Boxes", np.ndarray]:
        """With each ANY_CLASS region repeated for every class; and each box's row in these."""
        general = self.labels == ANY_CLASS
        rows = np.repeat(np.arange(len(self)), np.where(general, classes, 1))
        boxes = self[rows]
        boxes.labels[general[rows]] = np.tile(np.arange(classes), general.sum())
        return boxes, rows

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: Any) -> "Boxes":
        columns: list[Any] = [c if c is None else c[which] for c in vars(self).values()]
        return Boxes(*columns)


def central_square(size: tuple[int, int], side: int | None) -> tuple[int, int, int, int]:
    """x0, y0, x1, y1 of a central crop, within the image; with no `side`, the whole image."""
    width, height = (min(side or length, length) for length in size)
    x0, y0 = (size[0] - width) // 2, (size[1] - height) // 2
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

    @property
    def stem(self) -> str:
        return self.name.rpartition("/")[2]
