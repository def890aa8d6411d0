"""Cityscapes. Only its 19 scored classes are classes; all other ids are ignored."""

from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from simgap.core.files import write_json
from simgap.core.images import read_image, write_png
from simgap.core.labels import IGNORE, Mask, Sample
from simgap.data.classes.mapping import CLASS_SETS
from simgap.data.classes.tables import (
    CITYSCAPES_IDS,
    CITYSCAPES_TRAIN_IDS,
    ClassTable,
    key,
    own_table,
)
from simgap.data.dataset import Dataset
from simgap.data.folders import child, folder_split, images, unread_notes
from simgap.data.formats.export import by_split, export_names
from simgap.data.formats.layout import Format, Hints
from simgap.data.masks.reading import read_mask, read_truth, stored_values

_LABEL_FOLDERS = ("gtFine", "gtCoarse")
_PROBED_MASKS = 8
_KINDS = ("labelids", "labeltrainids", "instanceids", "color")  # the first that is there is read


def _read(path: Path, hints: Hints) -> Dataset:
    own = own_table(path)
    photos = {
        n.removesuffix("_leftImg8bit"): p for n, p in images(child(path, "leftImg8bit")).items()
    }
    labels, others = _label_files(path)
    samples = [
        Sample(
            name,
            photos.get(name),
            _mask(labels[name], own) if name in labels else None,
            split="train_extra" if name.startswith("train_extra/") else folder_split(name),
            clip=_clip(name),
        )
        for name in {**photos, **labels}
    ]
    withheld = _withheld([s.mask for s in samples if s.split == "test" and s.mask])
    if withheld:
        samples = [replace(s, mask=None) if s.split == "test" else s for s in samples]
    unread = {
        "test masks, whose labels are withheld": [mask.path.name for mask in withheld],
        "label images that are coarse beside fine ones, or of another kind": others,
    }
    classes = (own or CITYSCAPES_IDS).classes
    return Dataset(path, "cityscapes", tuple(samples), classes, notes=unread_notes(path, unread))


def _label_files(path: Path) -> tuple[dict[str, dict[str, Path]], list[str]]:
    """Each frame's files by kind, and the names of the images that are not read."""
    labels: dict[str, dict[str, Path]] = {}
    others = list(images(child(path, "gtCoarse"))) if child(path, "gtFine") else []
    for name, file in images(child(path, *_LABEL_FOLDERS)).items():
        frame, _, kind = name.rpartition("_")
        if kind.casefold() in _KINDS:
            labels.setdefault(frame.rpartition("_")[0], {})[kind.casefold()] = file
        else:
            others.append(name)
    return labels, others


def _withheld(masks: list[Mask]) -> list[Mask]:
    """All of them or none. Void masks are small files, so labels would be among the largest."""
    largest = sorted(masks, key=lambda mask: mask.path.stat().st_size)[-_PROBED_MASKS:]
    return masks if all((read_mask(mask) == IGNORE).all() for mask in largest) else []


def _clip(name: str) -> str | None:
    """The city: its frames come from one or a few drives."""
    parts = name.split("/")
    return parts[-2] if len(parts) > 2 and parts[-2] != "unknown" else None


def _mask(kinds: dict[str, Path], own: ClassTable | None) -> Mask:
    kind = next(kind for kind in _KINDS if kind in kinds)
    table = own or (CITYSCAPES_TRAIN_IDS if kind == "labeltrainids" else CITYSCAPES_IDS)
    load = partial(_label_ids, kinds[kind]) if kind == "instanceids" else None
    return table.mask(kinds[kind], load)


def _label_ids(path: Path) -> np.ndarray:
    ids = stored_values(path)[0].astype(np.int32)
    return np.where(ids >= 1000, ids // 1000, ids)


def _ids_for(classes: tuple[str, ...]) -> list[int]:
    """Cityscapes' id for each class that has one, and ids past its own for the others."""
    free = {key(name): value for value, name in CITYSCAPES_IDS.names.items() if name != "void"}
    own = {name: free.pop(key(name)) for name in classes if key(name) in free}
    street7 = CLASS_SETS["street7"]
    spare = count(35)
    for name in classes:
        alike = (
            free.pop(n) for n in list(free) if street7.target(n) == (street7.target(name) or "")
        )
        own[name] = own.get(name) or next(alike, None) or next(spare)
    return [own[name] for name in classes]


def _write(dataset: Dataset, out: Path) -> list[str]:
    ids = _ids_for(dataset.mask_classes)
    lookup = np.zeros(256, np.uint8 if max(ids, default=0) < IGNORE else np.uint16)
    lookup[: len(ids)] = ids
    for split, part in by_split(dataset.labelled("mask")).items():
        for sample, name in zip(part.samples, export_names(part), strict=True):
            clip = sample.clip if sample.clip and sample.clip != sample.name else "unknown"
            place = Path(split or "all", "".join(c if c.isalnum() else "_" for c in clip))
            write_png(
                out / "gtFine" / place / f"{name}_gtFine_labelIds.png", lookup[read_truth(sample)]
            )
            if sample.image and sample.image.is_file():
                write_png(
                    out / "leftImg8bit" / place / f"{name}_leftImg8bit.png",
                    read_image(sample.image),
                )
    names = [{"id": i, "name": name} for i, name in zip(ids, dataset.mask_classes, strict=True)]
    write_json(out / "classes.json", [*names, {"id": 0, "name": "void"}], indent=1)
    return ["Cityscapes holds no boxes"] if dataset.box_classes else []


FORMAT = Format(
    "leftImg8bit/ and gtFine/", lambda path: bool(child(path, *_LABEL_FOLDERS)), _read, _write
)
