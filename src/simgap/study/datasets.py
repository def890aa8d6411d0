"""The commands `check` and `convert`."""

from pathlib import Path

from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.files import new_folder
from simgap.core.results import Check, Written
from simgap.data.formats.catalogue import FORMATS
from simgap.data.inspection import inspect
from simgap.data.loading import DataLike, load_dataset
from simgap.data.mapping import ClassesLike, load_class_map
from simgap.data.tables import TableLike
from simgap.study.paths import PathLike


def check(
    data: DataLike,
    out: PathLike | None = None,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    clips: str = "auto",
) -> Check:
    """What was read from `data`, and what looks wrong; with `out`, a contact sheet too."""
    dataset, mapping = load_dataset(data, names, clips), load_class_map(classes)
    dataset = mapping.apply(dataset) if mapping else dataset
    result, sound = inspect(dataset)
    if out and sound:
        from simgap.report.drawing import labelled_sheet

        with new_folder(Path(out)) as folder:
            labelled_sheet(sound, dataset).save(folder / "contact_sheet.jpg", quality=88)
        result.contact_sheet = str(Path(out) / "contact_sheet.jpg")
    return result


def convert(
    data: DataLike,
    to: str,
    out: PathLike,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    clips: str = "auto",
) -> Written:
    """Write `data` in another format, with its photos and splits."""
    writers = {name: layout.write for name, layout in FORMATS.items() if layout.write}
    if to.casefold() not in writers:
        raise SimgapError(f"--to: {unknown_name('format to write', to, writers)}")
    dataset, mapping = load_dataset(data, names, clips), load_class_map(classes)
    dataset = mapping.apply(dataset) if mapping else dataset
    if not dataset.box_classes and not dataset.mask_classes:
        raise SimgapError(f"{dataset.path}: has no labels to convert; give a labelled dataset")
    with new_folder(Path(out)) as folder:
        lost = writers[to.casefold()](dataset, folder)
    notes = [*dataset.notes, *lost] + [f"left out: {some(dataset.left_out, 20)}"] * bool(
        dataset.left_out
    )
    kept = (
        dataset.mask_classes
        if to.casefold() == "cityscapes"
        else dataset.box_classes or dataset.mask_classes
    )
    return Written(out=str(out), images=len(dataset), classes=list(kept), notes=notes)
