"""The command `check`."""

from pathlib import Path

from simgap.core.files import PathLike, new_folder
from simgap.core.results import Check
from simgap.data.classes.mapping import ClassesLike, load_class_map
from simgap.data.classes.tables import TableLike
from simgap.data.inspection import inspect
from simgap.data.loading import DataLike, load_dataset


def check(
    data: DataLike,
    out: PathLike | None = None,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    clips: str = "auto",
    boxes: str = "visible",
) -> Check:
    """What was read from a dataset, and what looks wrong.

    Args:
        data: A dataset: `[FORMAT:]PATH[@SPLIT]`, or a `Dataset`.
        out: A folder for a contact sheet; by default, none is written.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        boxes: `visible` or `amodal`, for a dataset that has both.
    """
    dataset = load_dataset(data, names, clips, boxes)
    mapping = load_class_map(classes)
    dataset = mapping.apply(dataset) if mapping else dataset
    result, sound = inspect(dataset)
    if out and sound:
        from simgap.report.drawing import labelled_sheet

        with new_folder(Path(out)) as folder:
            labelled_sheet(sound, dataset).save(folder / "contact_sheet.jpg", quality=88)
        result.contact_sheet = str(Path(out) / "contact_sheet.jpg")
    return result
