"""Writing Ultralytics' layouts: boxes, polygons, oriented boxes and keypoints."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import write_yaml
from simgap.core.labels import NO_BOXES, Sample
from simgap.core.silhouettes import Silhouette
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.formats.export import by_split, copy_photo, export_names, sized
from simgap.data.masks.instances import unmasked, with_silhouettes
from simgap.data.masks.outlines import one_polygon

# From a sample to each object's values, as shares of the image's sides. It counts what it alters.
Rows = Callable[[Sample, Counter[str]], Iterable[np.ndarray]]


def box_rows(sample: Sample, altered: Counter[str]) -> np.ndarray:
    size = UNKNOWN_SIZE if sample.size == UNKNOWN_SIZE else sized(sample)
    boxes = sample.boxes or NO_BOXES
    return np.hstack([boxes.xyxy[:, :2] + boxes.wh / 2, boxes.wh]) / np.tile(size, 2)


def polygon_rows(sample: Sample, altered: Counter[str]) -> list[np.ndarray]:
    size = sized(sample)
    return [one_polygon(mask, size) / size for mask in _masks(sample)]


def oriented_rows(sample: Sample, altered: Counter[str]) -> list[np.ndarray]:
    """Ultralytics drops an image that has a corner outside it."""
    size = sized(sample)
    corners = [mask.oriented_box(size) / size for mask in _masks(sample)]
    cut = sum(np.abs(own - 0.5).max() > 0.5 + 1e-6 for own in corners)
    altered["oriented boxes had their corners moved into the frame"] += cut
    return [own.clip(0, 1) for own in corners]


def keypoint_rows(sample: Sample, altered: Counter[str]) -> np.ndarray:
    boxes = sample.boxes or NO_BOXES
    if boxes.keypoints is None:
        raise SimgapError(f"{sample.name}: has no keypoints; name them under assets.keypoints")
    points = boxes.keypoints / (*sized(sample), 1)
    return np.hstack([box_rows(sample, altered), points.reshape(len(boxes), -1)])


def _masks(sample: Sample) -> list[Silhouette]:
    if unmasked(sample).any():
        raise SimgapError(f"{sample.name}: has a box with no mask; for boxes, write plain yolo")
    return list(np.asarray(with_silhouettes(sample, sized(sample)).masks))


def write_yolo(rows: Rows, dataset: Dataset, out: Path) -> list[str]:
    altered = Counter[str]()
    parts = by_split(dataset.labelled("boxes"))
    for split, part in parts.items():
        (folder := out / "labels" / (split or "")).mkdir(parents=True, exist_ok=True)
        for sample, name in zip(part.samples, export_names(part), strict=True):
            copy_photo(sample, out / "images" / (split or ""), name)
            counted = _counted(sample, dataset.format == "voc", altered)
            (folder / f"{name}.txt").write_text(_lines(counted, rows, altered))
    config: dict[str, Any] = {split: f"images/{split}" for split in parts if split}
    if config and None in parts:
        altered["images have no split, so data.yaml does not name them"] = len(parts[None])
    config = config or {"train": "images"}
    notes = [f"{count} {what}" for what, count in altered.items() if count]
    if "train" in config and "val" not in config:
        config["val"] = config["train"]
        notes.append("Ultralytics needs a val split, so data.yaml gives the training images for it")
    config["names"] = dict(enumerate(dataset.box_classes))
    write_yaml(
        out / "data.yaml", config | (_keypoint_keys(dataset) if rows is keypoint_rows else {})
    )
    return notes + ["YOLO holds no semantic masks"] * (dataset.main_labels == "mask")


def _counted(sample: Sample, keeps_ignored: bool, altered: Counter[str]) -> Sample:
    """VOC's difficult objects are still objects; a crowd or a DontCare region is not one."""
    boxes = sample.boxes or NO_BOXES
    fate = "are ordinary boxes" if keeps_ignored else "were left out"
    altered[f"ignore regions {fate}, as YOLO has none"] += int(boxes.ignore.sum())
    return replace(sample, boxes=boxes[(boxes.labels >= 0) & (keeps_ignored | ~boxes.ignore)])


def _lines(sample: Sample, rows: Rows, altered: Counter[str]) -> str:
    if not sample.boxes:
        return ""
    lines = []
    for label, values in zip(sample.boxes.labels, rows(sample, altered), strict=True):
        if values.size:
            lines.append(
                f"{label} {' '.join(f'{value:.8g}' for value in values.ravel().round(8))}\n"
            )
        altered["objects have an empty mask, and were left out"] += not values.size
    return "".join(lines)


def _keypoint_keys(dataset: Dataset) -> dict[str, Any]:
    """With no `flip_idx`, Ultralytics mirrors no image, which would swap left and right."""
    shapes = {
        s.boxes.keypoints.shape[1:]
        for s in dataset.samples
        if s.boxes and s.boxes.keypoints is not None
    }
    if len(shapes) != 1:
        raise SimgapError(f"{dataset.path}: YOLO needs one number of keypoints for all its splits")
    names = [list(dataset.keypoint_names.get(name, ())) for name in dataset.box_classes]
    return {"kpt_shape": list(shapes.pop()), "kpt_names": dict(enumerate(names))}
