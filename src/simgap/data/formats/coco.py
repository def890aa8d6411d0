"""COCO: one JSON file, or a folder with one for each split."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_bytes, write_json
from simgap.core.labels import Boxes, Classes, Sample
from simgap.data.classes.mapping import by_name
from simgap.data.classes.tables import MAX_MASK_CLASSES, key, listed
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, name_of, split_in, unread_notes
from simgap.data.formats import coco_json
from simgap.data.formats.coco_json import CocoFile, ImageRecord, plain_id
from simgap.data.formats.export import by_split, copy_photo, export_names, per_class, sized
from simgap.data.formats.layout import Format, Hints, is_true, require_once, rotation_notes, upright
from simgap.data.masks import outlines
from simgap.data.masks.instances import unmasked, with_outlines

_OTHER_TASKS = ("panoptic", "captions", "keypoints", "image_info")


def _is_for_other_task(file: Path) -> bool:
    return any(task in file.name for task in _OTHER_TASKS)


def _label_files(folder: Path) -> list[Path]:
    found = [p for p in files(folder, (".json",), 1).values() if not _is_for_other_task(p)]
    return [
        path
        for path in found
        if b'"images"' in (text := read_bytes(path).replace(b"\0", b"")) or b'"iscrowd"' in text
    ]


def _recognises(path: Path) -> bool:
    return path.suffix.casefold() == ".json" if path.is_file() else bool(_label_files(path))


def _read(path: Path, hints: Hints) -> Dataset:
    if path.is_file():
        return read_file(path, hints)
    found = _label_files(path)
    splits = [split_in(file.stem) or split_in(str(file.parent.relative_to(path))) for file in found]
    if len(found) != 1 and (None in splits or len(set(splits)) < len(found) or not found):
        raise SimgapError(
            f"{path}: holds {len(found)} COCO files ({some(found)}); pass the one to read"
        )
    parts = [read_file(file, hints) for file in found]
    classes = by_name(tuple({key(n): n for part in parts for n in part.box_classes}.values()))
    samples = [
        replace(
            sample, split=split, name=f"{split}/{sample.name}" if len(parts) > 1 else sample.name
        )
        for part, split in zip(parts, splits, strict=True)
        for sample in (
            classes.apply(replace(part, mask_classes=())) if len(parts) > 1 else part
        ).samples
    ]
    others = [f.name for f in files(path, (".json",), 1).values() if _is_for_other_task(f)]
    notes = tuple(note for part in parts for note in part.notes)
    notes += unread_notes(path, {"files for COCO's other tasks": others})
    agreed = all(part.category_ids == parts[0].category_ids for part in parts)
    ids = parts[0].category_ids if agreed else {}
    keypoints = {name: own for part in parts for name, own in part.keypoint_names.items()}
    whole = Dataset(path, "coco", tuple(samples), (), tuple(classes.members), ids, notes=notes)
    return with_masks(replace(whole, keypoint_names=keypoints))


def read_file(path: Path, hints: Hints) -> Dataset:
    content = coco_json.decode(path)
    if not isinstance(content, CocoFile):
        raise SimgapError(f"{path}: a list of results, not a dataset; pass it as --pred")
    return with_masks(dataset_of(content, path, hints, scored=False))


def dataset_of(content: CocoFile, path: Path, hints: Hints, scored: bool) -> Dataset:
    named = {category.id: str(category.name).strip() for category in content.categories[::-1]}
    named = dict(sorted((named or (hints.names.names if hints.names else {})).items()))
    spelling = {key(name): name for name in reversed(named.values())}
    classes = tuple(dict.fromkeys(spelling[key(name)] for name in named.values()))
    index = {key(name): i for i, name in enumerate(classes)}
    label_of = {number: index[key(name)] for number, name in named.items()}
    position_of = {plain_id(image.id): i for i, image in enumerate(content.images)}
    if len(position_of) < len(content.images):
        shared = Counter(plain_id(image.id) for image in content.images).most_common(1)[0][0]
        raise SimgapError(f"{path}: two images have the id {shared}; give each its own")

    records = content.annotations
    notes = _shared_ids(content, named, path) + ([] if scored else _as_cvat_means(records, path))
    labels = coco_json.positions(
        coco_json.column(records, "category_id"),
        label_of,
        path,
        "category ids that it does not list",
    )
    owners = coco_json.positions(
        coco_json.column(records, "image_id"), position_of, path, "image ids that it does not list"
    )
    boxes = coco_json.by_image(
        coco_json.to_boxes(records, labels, path, scored), owners, len(position_of)
    )
    samples = tuple(
        Sample(
            name_of(image.file_name or str(plain_id(image.id))),
            photo,
            boxes=own,
            clip=image.clip_name,
            size=image.size,
            source_id=plain_id(image.id),
        )
        for image, photo, own in zip(
            content.images, _photos(path, content.images), boxes, strict=True
        )
    )
    require_once((sample.name for sample in samples), path)
    if flagged := sum(is_true(r.ignore) for r in records if r.ignore and not r.iscrowd):
        notes.append(
            f"{path}: {flagged} annotations marked 'ignore' count as objects, as in pycocotools; "
            "to ignore them, set 'iscrowd'"
        )
    ids = {spelling[key(name)]: number for number, name in reversed(named.items())}
    keypoints = {
        spelling[key(named[category.id])]: tuple(map(str, category.keypoints))
        for category in content.categories
        if category.keypoints
    }
    return Dataset(
        path, "coco", samples, (), classes, ids, notes=tuple(notes), keypoint_names=keypoints
    )


def _shared_ids(content: CocoFile, named: dict[int, str], path: Path) -> list[str]:
    """BlenderProc lists a category once for each object that is in it."""
    others = {
        f"{category.name} as {named[category.id]}": None
        for category in content.categories
        if str(category.name).strip() != named[category.id]
    }
    return [f"{path}: categories that share an id are one class: {some(others)}"] if others else []


def _as_cvat_means(records: list[coco_json.Annotation], path: Path) -> list[str]:
    """Correct them in place: CVAT keeps a box's angle apart, and calls every brush mask a crowd."""
    rotated = masks = 0
    for record in records:
        if not isinstance(attributes := record.attributes, dict):
            continue
        degrees = attributes.get("rotation")
        if degrees and isinstance(degrees, int | float) and record.bbox and len(record.bbox) == 4:
            x, y, width, height = record.bbox
            x0, y0, x1, y1 = upright((x, y, x + width, y + height), degrees)
            record.bbox = (x0, y0, x1 - x0, y1 - y0)
            rotated += 1
        if record.iscrowd and "occluded" in attributes and not attributes.get("is_crowd"):
            record.iscrowd = False
            masks += 1
    notes = rotation_notes(path, rotated)
    if masks:
        notes.append(f"{path}: {masks} masks that CVAT marks as crowds are read as single objects")
    return notes


def _photos(path: Path, records: list[ImageRecord]) -> list[Path | None]:
    """File names are relative to one of the folders where tools put photos; try each."""
    written = [(record.file_name or "").replace("\\", "/") for record in records]
    split = path.stem.rpartition("_")[2]
    folders = [
        folder
        for base in (path.parent, *path.absolute().parents[1:3])
        for photos in (base, child(base, "images", "JPEGImages", "data"))
        for folder in (child(photos, split), photos)
        if folder
    ]
    bare = [name.rpartition("/")[2] for name in written]  # paths may be another machine's
    for names, folder in product((written, bare), folders):
        if any((folder / name).is_file() for name in names[:: 1 + len(names) // 8]):
            return [folder / name if name else None for name in names]
    return [None] * len(records)


def with_masks(dataset: Dataset, layers: Sequence[Boxes | None] = ()) -> Dataset:
    """Outlines also serve as masks, in which all else is background. `layers` are what to paint
    for each sample, if not its boxes."""
    has_outlines = any(
        s.boxes is not None and s.boxes.outlines is not None for s in dataset.samples
    )
    if not has_outlines or len(dataset.box_classes) >= MAX_MASK_CLASSES:
        return dataset
    table = listed(("background", *dataset.box_classes))

    def masked(sample: Sample, boxes: Boxes | None) -> Sample:
        if boxes is None or boxes.outlines is None or not sample.size:
            return sample
        load = partial(outlines.paint, boxes, sample.size, f"{dataset.path} ({sample.name})")
        return replace(
            sample, mask=table.mask(sample.mask.path if sample.mask else dataset.path, load)
        )

    samples = map(
        masked, dataset.samples, layers or [s.boxes for s in dataset.samples], strict=True
    )
    return replace(dataset, samples=tuple(samples), mask_classes=table.classes)


def document(dataset: Dataset, file_names: list[str]) -> dict[str, Any]:
    """A whole COCO file, with the dataset's own ids where it has them."""
    own = dataset.category_ids if dataset.format != "yolo" else {}  # COCO tools dislike an id of 0
    ids = [own.get(name, i + 1) for i, name in enumerate(dataset.box_classes)]
    own_ids = [sample.source_id for sample in dataset.samples]
    image_ids = (
        own_ids if len(set(own_ids) - {None}) == len(own_ids) else range(1, len(own_ids) + 1)
    )
    keypoints = [dataset.keypoint_names.get(name, ()) for name in dataset.box_classes]
    images = []
    annotations = []
    for sample, image_id, file_name in zip(dataset.samples, image_ids, file_names, strict=True):
        width, height = sized(sample)
        clip = {"video": sample.clip} if sample.clip and sample.clip != sample.name else {}
        images.append(
            {"id": image_id, "file_name": file_name, "width": width, "height": height, **clip}
        )
        annotations += _annotations(sample, image_id, ids, keypoints)
    return {
        "info": {"description": "Written by simgap", "format_version": 1},
        "licenses": [],
        "images": images,
        "annotations": [
            {"id": n, **annotation} for n, annotation in enumerate(annotations, start=1)
        ],
        "categories": [
            {"id": i, "name": name, **({"keypoints": points, "skeleton": []} if points else {})}
            for i, name, points in zip(ids, dataset.box_classes, keypoints, strict=True)
        ],
    }


def _annotations(
    sample: Sample, image_id: Any, category_ids: list[int], keypoints: list[Classes]
) -> list[dict[str, Any]]:
    if sample.boxes and sample.boxes.outlines is None and not unmasked(sample).all():
        sample = replace(sample, boxes=with_outlines(sample, sized(sample)))
    boxes = per_class(sample, len(category_ids))
    columns: dict[str, list] = {
        "category_id": [category_ids[label] for label in boxes.labels],
        "bbox": [
            [*a, *b] for a, b in zip(boxes.xyxy[:, :2].tolist(), boxes.wh.tolist(), strict=True)
        ],
        "area": boxes.area.tolist(),
        "iscrowd": boxes.ignore.astype(int).tolist(),
    }
    if boxes.scores is not None:
        columns["score"] = boxes.scores.tolist()
    if boxes.outlines is not None:
        columns["segmentation"] = [json.loads(outline) or [] for outline in boxes.outlines]
    if boxes.keypoints is not None:
        own = [
            p[: len(keypoints[k]) or None]
            for p, k in zip(boxes.keypoints, boxes.labels, strict=True)
        ]
        columns["keypoints"] = [points.ravel().tolist() for points in own]
        columns["num_keypoints"] = [int(np.count_nonzero(points[:, 2])) for points in own]
    rows = zip(*columns.values(), strict=True)
    return [{"image_id": image_id, **dict(zip(columns, row, strict=True))} for row in rows]


def _write(dataset: Dataset, out: Path) -> list[str]:
    for split, part in by_split(dataset.labelled("boxes")).items():
        folder = out / "images" / (split or "")
        photos = [
            copy_photo(s, folder, name)
            for s, name in zip(part.samples, export_names(part), strict=True)
        ]
        content = document(part, [photo.relative_to(out).as_posix() for photo in photos])
        write_json(out / (f"annotations_{split}.json" if split else "annotations.json"), content)
    from_outlines = dataset.format == "coco"
    return ["COCO holds no semantic masks"] if dataset.mask_classes and not from_outlines else []


FORMAT = Format(
    "a JSON file, or a folder with one for each split",
    _recognises,
    _read,
    _write,
    ("clips", "masks", "keypoints"),
)
