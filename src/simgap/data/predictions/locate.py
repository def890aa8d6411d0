"""Finding the predictions in what a user points to."""

from pathlib import Path

from simgap.core.errors import SimgapError, some
from simgap.core.labels import LabelKind
from simgap.data.folders import child, files, images
from simgap.data.formats import yolo


def locate(path: Path) -> tuple[LabelKind, Path]:
    """What kind of predictions `path` holds, and the file or folder to read."""
    if path.is_file():
        if path.suffix.casefold() != ".json":
            raise SimgapError(f"{path}: not predictions; give a COCO JSON file, or a folder")
        return "boxes", path
    if not path.is_dir():
        raise SimgapError(f"{path}: no such file or folder; check the path")
    if own := child(path, "predictions.json"):
        return "boxes", own
    if yolo.label_files(path):
        return "boxes", path
    if images(path):
        return "mask", path
    results = [
        file for name, file in files(path, (".json",), 0).items() if name.casefold() != "classes"
    ]
    if len(results) > 1:
        raise SimgapError(
            f"{path}: holds several JSON files ({some(results)}); pass the one to read"
        )
    if not results and not child(path, "labels"):
        raise SimgapError(
            f"{path}: holds no predictions; for a model that found nothing, pass a file with []"
        )
    return "boxes", results[0] if results else path
