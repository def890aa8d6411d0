"""Refusing predictions that are plainly in another convention, whose score would be wrong."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.images import image_size
from simgap.core.labels import Boxes, Classes, Sample
from simgap.data.dataset import UNKNOWN_SIZE

PROBED_IMAGES = 300
MIN_EVIDENCE = 8  # boxes


def probed(pairs: Sequence[tuple[Sample, Sample]]) -> list[tuple[Boxes, Sample]]:
    """Some images' predicted boxes, each with its truth."""
    return [
        (own.boxes, true) for own, true in pairs[:: 1 + len(pairs) // PROBED_IMAGES] if own.boxes
    ]


def _spills(low: np.ndarray, high: np.ndarray) -> float:
    """The share of normalised boxes that leave the frame, or are inside out."""
    return float(((low < -0.02) | (high > 1.02) | (high <= low)).any(axis=1).mean())


def require_yolo_columns(path: Path, probes: list[tuple[Boxes, Sample]]) -> None:
    """Some tools write the confidence second. Read as last, it throws boxes out of the frame."""
    if not probes:
        return
    xyxy, scores = (
        np.concatenate([getattr(b, name) for b, _ in probes]) for name in ("xyxy", "scores")
    )
    columns = np.column_stack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2], scores])
    centres = columns[:, 1:3]
    halves = columns[:, 3:] / 2
    if _spills(xyxy[:, :2], xyxy[:, 2:]) > 0.2 + 2 * _spills(centres - halves, centres + halves):
        raise SimgapError(
            f"{path}: the confidence seems to come second; write class, x, y, width, "
            "height, confidence"
        )


def require_coco_boxes(path: Path, probes: list[tuple[Boxes, Sample]]) -> None:
    sized = [(boxes, size) for boxes, true in probes if (size := _size_of(true))]
    _require_best_convention(path, probes)
    if sum(len(boxes) for boxes, _ in sized) < MIN_EVIDENCE:
        return
    if all(boxes.xyxy.max() <= 2 and min(size) > 16 for boxes, size in sized):
        raise SimgapError(f"{path}: its boxes seem to be normalised; write them in pixels")
    low, sides = np.hsplit(
        np.vstack([np.hstack([b.xyxy[:, :2] / size, b.wh / size]) for b, size in sized]), 2
    )
    if _spills(low, low + sides) > 0.3 and not _spills(low, sides):
        raise SimgapError(f"{path}: its boxes seem to be two corners; write x, y, width, height")


def _size_of(true: Sample) -> tuple[int, int] | None:
    if not true.size and true.image and true.image.is_file():
        return image_size(true.image)
    return None if true.size == UNKNOWN_SIZE else true.size


def _require_best_convention(path: Path, probes: list[tuple[Boxes, Sample]]) -> None:
    """The true objects tell where the frame's edges do not."""
    hits = Counter[str]()
    for boxes, true in probes:
        if true.boxes and true.size != UNKNOWN_SIZE:
            first, second = boxes.xyxy[:, :2], boxes.wh
            conventions = {
                "": boxes.xyxy,
                "two corners": np.hstack([first, second]),
                "a centre and a size": np.hstack([first - second / 2, first + second / 2]),
            }
            for name, xyxy in conventions.items():
                overlaps = true.boxes.iou(Boxes.of(xyxy, boxes.labels))
                hits[name] += int((overlaps > 0.5).any(axis=1).sum())
    for name, count in hits.most_common(1):
        if count >= max(MIN_EVIDENCE, 4 * hits[""]) and name:
            raise SimgapError(f"{path}: its boxes seem to be {name}; write x, y, width, height")


def tie_notes(path: Path, predicted: list[Boxes]) -> list[str]:
    """AP ranks boxes by score, and equal ones by their order in the file."""
    scores = np.concatenate(
        [[], *(boxes.scores for boxes in predicted if boxes.scores is not None)]
    )
    tied = np.unique(scores, return_counts=True)[1].max(initial=0)
    if tied < 2 or tied < len(scores) / 2:
        return []
    return [
        f"{path}: {tied} of its {len(scores)} boxes have one score, so AP depends on their order "
        "in the file; write the model's own confidences"
    ]


def numbering_fits(
    probes: list[tuple[Boxes, Sample]], predicted: Classes, true_classes: Classes
) -> bool:
    """False if boxes that sit on true objects steadily carry another class's number."""
    pairs = Counter[tuple[str, str]]()
    for boxes, true in probes:
        if objects := true.boxes and true.boxes[~true.boxes.ignore]:
            overlaps = objects.iou(boxes)
            # Only a box on one object alone says what its number means.
            alone = ((overlaps > 0.3).sum(axis=0) == 1) & (overlaps > 0.5)
            for label, row in zip(objects.labels, alone, strict=True):
                if row.any():
                    strongest = np.where(row, np.asarray(boxes.scores), -np.inf).argmax()
                    pairs[predicted[boxes.labels[strongest]], true_classes[label]] += 1
    meanings = {number: (name, count) for (number, name), count in reversed(pairs.most_common())}
    swapped = {
        name: count
        for number, (name, count) in meanings.items()
        if name != number and count >= MIN_EVIDENCE // 2
    }
    return len(swapped) < 2 or sum(swapped.values()) < 0.85 * pairs.total()
