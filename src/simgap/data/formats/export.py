"""Steps that the writers share."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.images import image_size
from simgap.core.labels import Boxes, Sample
from simgap.data.dataset import UNKNOWN_SIZE, Dataset


def by_split(dataset: Dataset) -> dict[str | None, Dataset]:
    return {
        split: replace(dataset, samples=tuple(s for s in dataset.samples if s.split == split))
        for split in dict.fromkeys(sample.split for sample in dataset.samples)
    }


def export_names(dataset: Dataset) -> list[str]:
    """Flat file names: each sample's stem, or its whole name where stems repeat."""
    for names in ([s.stem for s in dataset.samples], [s.name for s in dataset.samples]):
        flat = [re.sub(r'[/\\:*?"<>|\0]', "_", name).lstrip(".") or "_" for name in names]
        if len({name.casefold() for name in flat}) == len(flat):
            return flat
    raise SimgapError(f"{dataset.path}: two images would get the same file name; rename one")


def copy_photo(sample: Sample, folder: Path, name: str) -> Path:
    """Copy the photo, if it is at hand, and return where it belongs."""
    target = folder / f"{name}{sample.image.suffix if sample.image else '.jpg'}"
    if sample.image and sample.image.is_file():
        image_size(sample.image)  # a label file may name any file; only a picture is copied
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample.image, target)
    return target


def sized(sample: Sample) -> tuple[int, int]:
    """Width and height, from the labels or else from the photo."""
    if sample.size and sample.size != UNKNOWN_SIZE:
        return sample.size
    if sample.image and sample.image.is_file():
        return image_size(sample.image)
    raise SimgapError(
        f"{sample.name}: its size is unknown without its photo; put the photos beside the labels"
    )


def per_class(sample: Sample, class_count: int) -> Boxes:
    """Its boxes, with a region that is ignored for every class repeated for each."""
    assert sample.boxes is not None
    return sample.boxes.for_each_class(class_count)[0]
