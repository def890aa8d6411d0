"""CamVid, in the layout of Kendall et al. Its list files are stale; the folders are the truth."""

from dataclasses import replace
from pathlib import Path

from simgap.data.classes.tables import CAMVID, own_table
from simgap.data.dataset import Dataset
from simgap.data.folders import child, images
from simgap.data.formats.layout import Format, Hints, paired

SPLITS = ("train", "val", "test")


def _recognises(path: Path) -> bool:
    return any(_mask_folder(path, split) for split in SPLITS)


def _mask_folder(path: Path, split: str) -> Path | None:
    """The authors' colour masks of 32 classes come as train_labels, with class_dict.csv."""
    in_colour = child(path, "class_dict.csv") and child(path, f"{split}_labels")
    return child(path, f"{split}annot") or in_colour


def _read(path: Path, hints: Hints) -> Dataset:
    table = own_table(path) or CAMVID
    samples = [
        replace(sample, clip=sample.stem.rpartition("_")[0] or None)
        for split in SPLITS
        for sample in paired(
            images(child(path, split)),
            {n.removesuffix("_L"): file for n, file in images(_mask_folder(path, split)).items()},
            table,
            f"{split}/",
            split,
        )
    ]
    return Dataset(path, "camvid", tuple(samples), table.classes)


FORMAT = Format("train/, trainannot/, and the same for val and test", _recognises, _read)
