"""CamVid, in the layout of Kendall et al. Its list files are stale; the folders are the truth."""

from dataclasses import replace
from pathlib import Path

from simgap.data.classes.tables import CAMVID, own_table
from simgap.data.dataset import Dataset
from simgap.data.folders import child, images
from simgap.data.formats.layout import Format, Hints, paired

SPLITS = ("train", "val", "test")


def _recognises(path: Path) -> bool:
    return child(path, *(f"{split}annot" for split in SPLITS)) is not None


def _read(path: Path, hints: Hints) -> Dataset:
    table = own_table(path) or CAMVID
    samples = [
        replace(sample, clip=sample.stem.rpartition("_")[0] or None)
        for split in SPLITS
        for sample in paired(
            images(child(path, split)),
            images(child(path, f"{split}annot")),
            table,
            f"{split}/",
            split,
        )
    ]
    return Dataset(path, "camvid", tuple(samples), table.classes)


FORMAT = Format("train/, trainannot/, and the same for val and test", _recognises, _read)
