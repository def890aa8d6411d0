"""The command `convert`."""

from pathlib import Path

from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.files import PathLike, new_folder
from simgap.core.results import Written
from simgap.data.classes.mapping import ClassesLike, load_class_map
from simgap.data.classes.tables import TableLike
from simgap.data.dataset import Dataset
from simgap.data.formats.catalogue import FORMATS
from simgap.data.loading import DataLike, load_dataset


def convert(
    data: DataLike,
    to: str,
    out: PathLike,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    clips: str = "auto",
    boxes: str = "visible",
) -> Written:
    """Write a dataset in another format, with its photos and splits.

    Args:
        data: A dataset: `[FORMAT:]PATH[@SPLIT]`, or a `Dataset`.
        to: The format's name; `list("formats")` says which can be written.
        out: A new or empty folder to write.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        boxes: `visible` or `amodal`, for a dataset that has both.
    """
    writers = {name: layout.write for name, layout in FORMATS.items() if layout.write}
    if to.casefold() not in writers:
        raise SimgapError(f"--to: {unknown_name('format to write', to, writers)}")
    dataset = load_dataset(data, names, clips, boxes)
    mapping = load_class_map(classes)
    dataset = mapping.apply(dataset) if mapping else dataset
    if not dataset.box_classes and not dataset.mask_classes:
        raise SimgapError(f"{dataset.path}: has no labels to convert; give a labelled dataset")
    with new_folder(Path(out)) as folder:
        lost = writers[to.casefold()](dataset, folder)
    notes = [*dataset.notes, *lost, *_losses(dataset, to.casefold())]
    if dataset.left_out:
        notes.append(f"left out: {some(dataset.left_out, 20)}")
    kept = (
        dataset.mask_classes
        if to.casefold() == "cityscapes"
        else dataset.box_classes or dataset.mask_classes
    )
    return Written(out=str(out), images=len(dataset), classes=list(kept), notes=notes)


def _losses(dataset: Dataset, to: str) -> list[str]:
    """Those that the formats have in common."""
    samples = dataset.samples
    notes = []
    if absent := [s.name for s in samples if not (s.image and s.image.is_file())]:
        notes.append(
            f"{len(absent)} photos are absent, so only their labels were written: {some(absent)}"
        )
    if to != "coco" and 1 < len({sample.clip for sample in samples}) < len(samples):
        notes.append(
            "it holds no clips; unless file names show them, pass --clips when you read it"
        )
    if (
        to != "coco"
        and not dataset.mask_classes
        and any(s.boxes and s.boxes.outlines is not None for s in samples)
    ):
        notes.append("only the boxes round its polygons were written")
    if any(sample.boxes and sample.boxes.full_xyxy is not None for sample in samples):
        notes.append("of its visible and amodal boxes, only those that --boxes names were written")
    if dataset.has_keypoints:
        notes.append("its keypoints were left out")
    return notes
