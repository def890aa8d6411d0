"""Formats by name, and recognising one from a layout."""

from pathlib import Path

from simgap.core.errors import SimgapError, some
from simgap.core.images import SUFFIXES
from simgap.data import videos
from simgap.data.folders import files, is_own_output, split_named, subfolders
from simgap.data.formats import (
    bdd_boxes,
    bop,
    camvid,
    cityscapes,
    coco,
    cvat,
    kitti,
    label_studio,
    labelme,
    mask_folders,
    photos,
    rendered,
    replicator,
    solo,
    synthia,
    voc,
    yolo,
)
from simgap.data.formats.layout import Format

FORMATS: dict[str, Format] = {
    "simgap": rendered.FORMAT,
    "bop": bop.FORMAT,
    "camvid": camvid.FORMAT,
    "cityscapes": cityscapes.FORMAT,
    "synthia": synthia.FORMAT,
    "solo": solo.FORMAT,
    "replicator": replicator.FORMAT,
    "kitti": kitti.FORMAT,
    "cvat": cvat.FORMAT,
    "label-studio": label_studio.FORMAT,
    "labelme": labelme.FORMAT,
    "voc": voc.FORMAT,
    "bdd-boxes": bdd_boxes.FORMAT,
    "coco": coco.FORMAT,
    "yolo": yolo.FORMAT,
    "yolo-segment": yolo.SEGMENT,
    "yolo-obb": yolo.OBB,
    "yolo-pose": yolo.POSE,
    "masks": mask_folders.MASKS,
    "gta5": mask_folders.GTA5,
    "bdd": mask_folders.BDD,
    "images": photos.FORMAT,
}
# These can share a folder, so finding two of them is a question for the user.
_IN_ONE_FILE = ("cvat", "label-studio", "bdd-boxes", "coco", "yolo")
_GENERAL = ("cvat", "label-studio", "labelme", "voc", "bdd-boxes", "coco", "yolo", "masks")
_SEARCH_DEPTH = 2
_SEARCH_WIDTH = 50


def recognise(path: Path) -> tuple[str, Path]:
    """The format of `path`, or of the one dataset inside it, and where that dataset is."""
    found = _search(path, _SEARCH_DEPTH)
    if len(found) > 1:
        choices = [f"{name}:{place}" for name, place in found]
        raise SimgapError(f"{path}: holds {len(found)} datasets; pass one of {some(choices, 6)}")
    if found:
        return found[0]
    pictures = (SUFFIXES, videos.SUFFIXES)
    if any(path.suffix.casefold() in s if path.is_file() else files(path, s) for s in pictures):
        return "images", path
    raise SimgapError(
        f"{path}: no dataset or images found there; 'simgap list formats' shows the layouts"
    )


def _search(path: Path, depth: int) -> list[tuple[str, Path]]:
    if path.is_file():
        return [(name, path) for name in _IN_ONE_FILE if FORMATS[name].recognises(path)][:1]
    for name, layout in FORMATS.items():
        if name not in _GENERAL and layout.recognises(path):
            return [(name, path)]
    if yolo.has_config(path):  # it says what the dataset is
        return [("yolo", path)]
    here = [(name, path) for name in _GENERAL if FORMATS[name].recognises(path)]
    inner = [
        folder
        for folder in subfolders(path)[:_SEARCH_WIDTH]
        if depth and not split_named(folder.name.rstrip("0123456789")) and not is_own_output(folder)
    ]
    inside = [found for folder in inner for found in _search(folder, depth - 1)]
    # A general format is also seen from above, where it would hide the datasets beside it.
    several_declared = sum(yolo.has_config(place) for _, place in inside) > 1
    are_its_parts = len(inside) <= 1 or (len(here) == 1 and not several_declared)
    if are_its_parts and dict(inside).keys() <= dict(here).keys():
        return here
    return inside + [found for found in here if found[0] not in dict(inside)]
