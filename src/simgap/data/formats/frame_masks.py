"""Masks whose values mean something else in each frame, as simulators write them."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.labels import Sample
from simgap.data.classes.tables import ClassTable, listed
from simgap.data.dataset import Dataset
from simgap.data.masks.reading import look_up, pack_colours, stored_values


class FrameMask(NamedTuple):
    path: Path
    names: dict[int, str]  # by stored value, or by 0xRRGGBB
    in_colour: bool
    rest_is_background: bool = False

    def values(self) -> np.ndarray:
        is_array = self.path.suffix == ".npy"
        stored = load_array(self.path) if is_array else stored_values(self.path, any_alpha=True)[0]
        if stored.ndim == 2:
            return stored
        if not self.in_colour and stored.shape[2] >= 3 and np.ptp(stored[..., :3], axis=2).any():
            return pack_colours(stored[..., 2::-1])  # a 32-bit id, spread over the channels
        return pack_colours(stored) if self.in_colour else stored[..., 0]


def with_frame_masks(dataset: Dataset, masks: list[FrameMask | None]) -> Dataset:
    if not any(masks):
        return dataset
    found = {name for mask in masks if mask for name in mask.names.values()}
    table = listed(("background", *sorted(found - {"background"})))

    def masked(sample: Sample, mask: FrameMask | None) -> Sample:
        return (
            replace(sample, mask=table.mask(mask.path, partial(_load, mask, table)))
            if mask
            else sample
        )

    samples = tuple(map(masked, dataset.samples, masks, strict=True))
    return replace(dataset, samples=samples, mask_classes=table.classes)


def _load(mask: FrameMask, table: ClassTable) -> np.ndarray:
    position = {name: value for value, name in table.names.items()}
    known = {value: position[name] for value, name in mask.names.items()}
    otherwise = 0 if mask.rest_is_background else None
    advice = "add it to that frame's JSON file"
    return look_up(mask.values(), known, mask.path, mask.in_colour, otherwise, advice)


def load_array(path: Path) -> np.ndarray:
    try:
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise SimgapError(
            f"{path}: unreadable array ({first_line(error)}); export it again"
        ) from None
