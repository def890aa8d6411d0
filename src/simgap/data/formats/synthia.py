"""SYNTHIA: RAND, RAND-CITYSCAPES, the video sequences, SF and AL."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import read_text
from simgap.core.labels import Sample
from simgap.data.classes.tables import (
    CITYSCAPES_TRAIN_IDS,
    SYNTHIA,
    SYNTHIA_CITYSCAPES,
    ClassTable,
    own_table,
)
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, folder_split, images, unread_notes
from simgap.data.formats.layout import Format, Hints
from simgap.data.masks.reading import stored_values

_LABEL_FOLDERS = ("GTTXT", "GT", "SemSeg", "GTLeft")


def _recognises(path: Path) -> bool:
    return bool(child(path, "RGB", "RGBLeft") and child(path, "GTTXT", "SemSeg", "GTLeft")) or bool(
        (path / "RGB").is_dir() and (path / "GT").is_dir()
    )


def _read(path: Path, hints: Hints) -> Dataset:
    folder = child(path, *_LABEL_FOLDERS)
    as_text = files(folder, (".txt",)) if folder and folder.name.casefold() == "gttxt" else {}
    masks = as_text or images(child(folder, "LABELS", "COLOR") or folder)
    table = own_table(path) or hints.names or _table_of(path, masks)
    photos = images(child(path, "RGB", "RGBLeft"))
    # A video sequence is one drive, though each of its eight cameras has a folder.
    drive = (
        path.absolute().name if child(child(path, "RGB"), "Stereo_Left", "Stereo_Right") else None
    )
    samples = [
        Sample(name, photos.get(name), split=folder_split(name), clip=drive)
        for name in {**photos, **masks}
    ]
    load = _text_values if as_text else _class_channel
    samples = [
        replace(s, mask=table.mask(masks[s.name], partial(load, masks[s.name])))
        if s.name in masks
        else s
        for s in samples
    ]
    notes = unread_notes(path, {"frames of the right camera": images(child(path, "RGBRight"))})
    return Dataset(path, "synthia", tuple(samples), table.classes, notes=notes, simulated=True)


def _table_of(path: Path, masks: dict[str, Path]) -> ClassTable:
    """The sets number their classes differently, and their layouts tell them apart."""
    if child(path, "GTLeft"):
        return _STEREO
    is_flat = all("/" not in name for name in masks)
    return (
        SYNTHIA_CITYSCAPES if is_flat and child(child(path, "GT"), "LABELS", "COLOR") else SYNTHIA
    )


def _text_values(path: Path) -> np.ndarray:
    try:
        return np.loadtxt(read_text(path).splitlines(), np.int32, ndmin=2).clip(0)  # -1 is void too
    except ValueError:
        raise SimgapError(f"{path}: not a grid of whole numbers; restore it") from None


def _class_channel(path: Path) -> np.ndarray:
    """Label images keep the class in red and an instance in green; others are plain colours."""
    values = stored_values(path)[0]
    in_red = values.ndim == 3 and (values.dtype == np.uint16 or 0 < values[..., 0].max() < 32)
    return values[..., 0] if in_red else values


# SYNTHIA-SF has Cityscapes' colours, and numbers its classes from 1 in Cityscapes' order.
_STEREO = ClassTable(
    (
        (0, "void", 0),
        *(
            (i + 1, name, colour)
            for i, (_, name, colour) in enumerate(CITYSCAPES_TRAIN_IDS.rows[:19])
        ),
        (20, "lane marking", 0x9DEA32),
        (21, "void", 0x480062),
        (22, "road work", 0xA76A1D),
    )
)

FORMAT = Format("RGB/ with GT/, GTTXT/ or SemSeg/; or RGBLeft/ with GTLeft/", _recognises, _read)
