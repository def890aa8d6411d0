"""A folder of photos beside a folder of masks. GTA5 and BDD are this, with Cityscapes' classes."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from simgap.core.errors import SimgapError, some
from simgap.core.files import write_json
from simgap.core.images import write_png
from simgap.core.labels import IGNORE, Sample
from simgap.data.classes.tables import CITYSCAPES_IDS, CITYSCAPES_TRAIN_IDS, ClassTable, own_table
from simgap.data.dataset import Dataset
from simgap.data.folders import child, folder_split, images, split_in, subfolders, unread_notes
from simgap.data.formats.export import by_split, copy_photo, export_names
from simgap.data.formats.layout import Format, Hints, never, no_table, paired
from simgap.data.masks.reading import pack_colours, read_truth, stored_values

_PHOTO_FOLDERS = ("images", "image", "imgs", "img", "img_dir", "rgb", "photos", "frames")
_MASK_FOLDERS = (
    *("masks", "mask", "labels", "label", "annotations", "ann_dir", "semantic", "segmentation"),
    *("gt", "colormaps"),
)
MASK_ENDING = re.compile(
    r"([_\-.](mask|label|labels|gt|seg|L|train_id|train_color|pred|leftImg8bit|gtFine_label(Train)?Ids))+$",
    re.I,
)
_ENOUGH_MASKS = 8  # to show that 255 is not how a folder marks its objects
_FORMAT_OF = {CITYSCAPES_IDS: "gta5", CITYSCAPES_TRAIN_IDS: "bdd"}


def _mask_folders(part: Path) -> list[Path]:
    named = [folder for folder in subfolders(part) if folder.name.casefold() in _MASK_FOLDERS]
    # BDD100K keeps labels/sem_seg/masks beside other kinds of label.
    named = [child(child(folder, "sem_seg"), "masks", "colormaps") or folder for folder in named]
    return [folder for folder in named if images(folder)]


def _parts(path: Path) -> list[Path]:
    """The folder itself, or its `train`, `val` and `test`."""
    splits = [folder for folder in subfolders(path) if split_in(folder.name)]
    return [path] if _has_masks(path) else list(filter(_has_masks, splits))


def _beside_photos(part: Path) -> dict[str, Path]:
    """Masks such as `a_mask.png` next to `a.jpg`."""
    found = images(part, 0)
    return {
        name: file for name, file in found.items() if name.endswith("_mask") and name[:-5] in found
    }


def _has_masks(part: Path) -> bool:
    return bool(_mask_folders(part) or _beside_photos(part))


def _read(path: Path, hints: Hints, known: ClassTable | None = None) -> Dataset:
    samples: list[Sample] = []
    table = known
    for part in _parts(path):
        folder, *others = _mask_folders(part) or [part]
        if others:
            raise SimgapError(
                f"{part}: holds several folders of masks ({some([folder, *others])}); keep one"
            )
        masks = images(folder)
        photos = images(child(part, *_PHOTO_FOLDERS))
        if folder == part:
            masks = _beside_photos(part)
            photos = {name: file for name, file in images(part, 0).items() if name not in masks}
        own = known or own_table(folder, part, path)
        if table and own and set(own.rows) != set(table.rows):
            raise SimgapError(f"{part}: its class table is not the other splits'; give all one")
        table = table or own or hints.names or table_by_colours(masks)
        if not table:
            raise no_table(folder)
        refuse_binary_255(folder, masks, table)
        photos = {name.removeprefix("10k/"): file for name, file in photos.items()}
        prefix = "" if part == path else f"{part.name}/"
        samples += paired(photos, _by_photo(masks, photos), table, prefix)
    if not table:
        raise SimgapError(f"{path}: has no folder of masks; name it masks/ or labels/")
    samples = [replace(sample, split=folder_split(sample.name)) for sample in samples]
    name = _FORMAT_OF.get(table, "masks")
    unused = {f for f in subfolders(path) if split_in(f.name)} - set(_parts(path))
    notes = unread_notes(path, {"folders of splits, with no masks or beside other masks": unused})
    simulated = name == "gta5" and not hints.names
    return Dataset(path, name, tuple(samples), table.classes, notes=notes, simulated=simulated)


def _by_photo(masks: dict[str, Path], photos: dict[str, Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for name, file in masks.items():
        twin = named.setdefault(name if name in photos else MASK_ENDING.sub("", name), file)
        if twin != file:
            raise SimgapError(f"{twin} and {file.name} are masks of one photo; keep one")
    return named


def refuse_binary_255(folder: Path, masks: dict[str, Path], table: ClassTable) -> None:
    """255 means "not scored", but a mask of two classes often uses it for the second."""
    if IGNORE in table.names or not table.classes:
        return
    has_colours = any(colour is not None for _, _, colour in table.rows)
    binary = others = 0
    for file in masks.values():
        with suppress(SimgapError):  # a broken file is reported by whatever needs it
            values = stored_values(file)[0]
            if (values.ndim == 3 and has_colours) or values[values != IGNORE].any():
                others += 1
            else:
                binary += bool(values.any())
        if others >= binary + _ENOUGH_MASKS:
            return
    if binary > others:
        first, second = ("background", *table.classes)[len(table.classes) > 1 :][:2]
        raise SimgapError(
            f"{folder}: {binary} masks hold only 0 and 255, and 255 is not scored; if it means "
            f"{second}, give a class table with the lines '0 {first}' and '255 {second}', or "
            "else one with '255 void'"
        )


def table_by_colours(masks: dict[str, Path]) -> ClassTable | None:
    """A built-in table, if the masks carry its very colours, in a palette or as pixels."""
    values, palette = stored_values(next(iter(masks.values())))
    for table in (CITYSCAPES_IDS, CITYSCAPES_TRAIN_IDS):
        scored = [(value, colour) for value, name, colour in table.rows if name != "void"]
        if palette and all(
            palette[value : (value or 0) + 1] == [colour] for value, colour in scored
        ):
            return table
    # VOC's palette is every tool's default, so it says nothing about the classes.
    used = set(pack_colours(values[::4, ::4]).ravel().tolist()) if values.ndim == 3 else set()
    is_cityscapes = len(used) > 3 and used <= {colour for _, _, colour in CITYSCAPES_IDS.rows}
    return CITYSCAPES_IDS if is_cityscapes else None


def _write(dataset: Dataset, out: Path) -> list[str]:
    for split, part in by_split(dataset.labelled("mask")).items():
        for sample, name in zip(part.samples, export_names(part), strict=True):
            copy_photo(sample, out / (split or "") / "images", name)
            write_png(out / (split or "") / "masks" / f"{name}.png", read_truth(sample))
    write_json(out / "classes.json", dataset.mask_classes)
    return ["a folder of masks holds no boxes"] if dataset.box_classes else []


MASKS = Format(
    "images/ and masks/, with a class table", lambda path: bool(_parts(path)), _read, _write
)
GTA5 = Format("images/ and labels/ of Cityscapes ids", never, partial(_read, known=CITYSCAPES_IDS))
BDD = Format(
    "images/ and labels/ or colormaps/ of Cityscapes train ids",
    never,
    partial(_read, known=CITYSCAPES_TRAIN_IDS),
)
