"""From what a user types, `[FORMAT:]PATH[@SPLIT]`, to a dataset."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.labels import LabelKind, Sample
from simgap.data.classes.tables import TableLike, load_table
from simgap.data.dataset import Dataset
from simgap.data.download import DOWNLOADS, fetch
from simgap.data.folders import natural_order
from simgap.data.formats.catalogue import FORMATS, recognise
from simgap.data.formats.layout import Hints
from simgap.data.splits.clips import with_clips

DataLike = str | os.PathLike[str] | Dataset


def open_dataset(
    data: DataLike,
    kind: LabelKind | None = None,
    names: TableLike = None,
    clips: str = "auto",
    boxes: str = "visible",
    frame_step: int | None = None,
) -> tuple[Dataset, str | None]:
    """The whole dataset, and the split that `data` asks for, if any."""
    if isinstance(data, Dataset):
        return with_clips(
            data.with_boxes(boxes), clips
        ), None if data.split == "all" else data.split
    format_name, place, split = _parts(os.fspath(data))
    path = Path(place).expanduser()
    if place in DOWNLOADS and not path.exists():
        path = fetch(DOWNLOADS[place])
    if not place or not path.exists():
        raise SimgapError(f"{path}: no such file or folder; check the path")
    if not format_name:
        format_name, path = recognise(path)
    table = load_table(names)
    dataset = FORMATS[format_name].read(path, Hints(table, kind, frame_step))
    if table and table.classes not in (dataset.mask_classes, dataset.box_classes):
        dataset = dataset.with_notes(
            f"{path} names its own classes, so --names was not used for it"
        )
    if not dataset.samples:
        raise SimgapError(f"{path}: read as '{format_name}', it holds no images; check its layout")
    in_order = tuple(sorted(dataset.samples, key=_place))
    return with_clips(replace(dataset, samples=in_order).with_boxes(boxes), clips), split


def _place(sample: Sample) -> Any:
    """A video's frames stay together, in the order in which they were read."""
    return natural_order(sample.name if sample.frame is None else sample.clip or "")


def _parts(text: str) -> tuple[str | None, str, str | None]:
    """A path that exists is taken as it is, whatever characters it has."""
    format_name = split = None
    head, colon, rest = text.partition(":")
    if colon and head.casefold() in FORMATS and not os.path.lexists(text):
        format_name = head.casefold()
        text = rest
    place, at, last = text.rpartition("@")
    if at and not os.path.lexists(text) and not {"/", "\\"} & set(last):
        text = place
        split = last
    return format_name, text, split


def load_dataset(
    data: DataLike, names: TableLike = None, clips: str = "auto", boxes: str = "visible"
) -> Dataset:
    """A dataset, or one split of it.

    Args:
        data: A dataset: `[FORMAT:]PATH[@SPLIT]`, or a `Dataset`.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        boxes: `visible` or `amodal`, for a dataset that has both.
    """
    dataset, split = open_dataset(data, names=names, clips=clips, boxes=boxes)
    return dataset.pick(split or "all")


def open_unlabelled(data: DataLike, clips: str = "auto") -> Dataset:
    """Images to learn from with no label read. Of a split dataset, train unless one is named."""
    whole, split = open_dataset(data, names=("unread",), clips=clips)
    if (
        not split
        and "train" not in whole.splits()
        and "test" in whole.splits()
        and len(whole.splits()) > 1
    ):
        raise SimgapError(f"{whole.path}: has a test split but no train; pick one with DATA@SPLIT")
    picked = whole.pick(split or whole.default_split(None, "train")).require_images()
    bare = tuple(replace(sample, mask=None, boxes=None) for sample in picked.samples)
    return replace(picked, samples=bare, mask_classes=(), box_classes=(), notes=())


def anchored(text: str, folder: Path) -> str:
    """`text` with its path made absolute, if it names something in `folder`."""
    if (folder / text).exists():
        return str((folder / text).resolve())
    format_name, place, split = _parts(text)
    if not place or not (folder / place).exists():
        return text
    prefix = f"{format_name}:" if format_name else ""
    suffix = f"@{split}" if split else ""
    return f"{prefix}{(folder / place).resolve()}{suffix}"
