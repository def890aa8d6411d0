"""Predicted masks: a folder of images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.labels import IGNORE, Classes, Sample
from simgap.data.classes.tables import (
    CITYSCAPES_IDS,
    CITYSCAPES_TRAIN_IDS,
    ClassTable,
    Row,
    listed,
    own_table,
)
from simgap.data.dataset import Dataset
from simgap.data.folders import images
from simgap.data.formats import mask_folders
from simgap.data.masks.reading import read_mask, stored_values
from simgap.data.predictions.pairing import missing_names, pair_with_truth

_PROBED_MASKS = 16


def read_predicted_masks(
    folder: Path, truth: Dataset, names: ClassTable | None, mapped: Classes
) -> Dataset:
    """Masks in their own classes, under the names of the `truth` samples that they are for.
    `mapped` are the classes that the truth will be scored in, if not its own."""
    found = _masks(folder, truth, names, mapped)
    named = (replace(own, name=true.name) for own, true in pair_with_truth(found, truth))
    return replace(found, samples=tuple(named))


def _masks(folder: Path, truth: Dataset, names: ClassTable | None, mapped: Classes) -> Dataset:
    found = images(folder)
    table = names or own_table(folder) or mask_folders.table_by_colours(found)
    notes = []
    if not table:
        table, meaning = _only_table_that_fits(folder, list(found.values()), truth, mapped)
        notes.append(f"{folder} has no class table, so its values were read as {meaning}")
    mask_folders.refuse_binary_255(folder, found, table)
    samples = tuple(Sample(name, mask=table.mask(file)) for name, file in found.items())
    return Dataset(folder, "masks", samples, table.classes, notes=tuple(notes))


def _only_table_that_fits(
    folder: Path, masks: list[Path], truth: Dataset, mapped: Classes
) -> tuple[ClassTable, str]:
    """Masks may count classes as the truth's files do, or as a trainer renumbered them."""
    stored = next(sample.mask for sample in truth.samples if sample.mask)
    name = dict(enumerate(truth.mask_classes)) | {IGNORE: "void"}
    # That 255 is void goes without saying; a row for it would vouch for masks of 0 and 255.
    stated = {value: i for value, i in stored.indices.items() if not value == i == IGNORE}
    rows: list[Row] = [(value, name[i], None) for value, i in stated.items()]
    rows += [(None, name[i], colour) for colour, i in (stored.colours or {}).items()]
    options = {
        "the dataset's own": ClassTable(tuple(rows)),
        "positions in its list of classes": listed(truth.mask_classes),
    }
    if truth.mask_classes == CITYSCAPES_IDS.classes:
        options = {
            "Cityscapes label ids": CITYSCAPES_IDS,
            "Cityscapes train ids": CITYSCAPES_TRAIN_IDS,
        }
    if mapped:
        options[f"positions in {some(mapped, 8)}"] = listed(mapped)
    if stored.indices.get(IGNORE, IGNORE) != IGNORE:  # 255 is a class there, so it is one here
        options = dict([next(iter(options.items()))])
    probes = masks[:: 1 + len(masks) // _PROBED_MASKS]
    readings = _readings(options, probes)
    # Tables that read the probes alike may yet differ on a rare class.
    meanings = {pair for meaning in readings for pair in options[meaning].names.items()}
    if len(set(readings.values())) == 1 and len(meanings) > len(dict(meanings)):
        readings = _readings({meaning: options[meaning] for meaning in readings}, masks)
    if len(set(readings.values())) != 1:
        raise missing_names(folder, "its masks' values")
    meaning = next(iter(readings))
    return options[meaning], meaning


def _readings(options: dict[str, ClassTable], masks: list[Path]) -> dict[str, tuple]:
    """Under each table that fits."""
    readings = {meaning: _reading(table, masks) for meaning, table in options.items()}
    return {meaning: reading for meaning, reading in readings.items() if reading is not None}


def _reading(table: ClassTable, masks: list[Path]) -> tuple | None:
    """What the masks would mean under `table`, or None if it lacks one of their values."""
    seen = set()
    for path in masks:
        stored_values(path)  # a broken file is its own error
        try:
            indices = read_mask(table.mask(path))
        except SimgapError:
            return None
        present, first = np.unique(indices, return_index=True)
        seen |= {
            (path, f, table.classes[i] if i != IGNORE else "")
            for i, f in zip(present, first.tolist(), strict=True)
        }
    return tuple(sorted(seen))
