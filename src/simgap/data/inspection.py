"""Counting what a dataset holds, and listing its problems by file."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from simgap.core.errors import SimgapError, some
from simgap.core.images import image_size, read_image
from simgap.core.labels import ANY_CLASS, Boxes, Sample
from simgap.core.progress import track
from simgap.core.results import Check
from simgap.core.threads import THREADS
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.formats.layout import DONT_CARE
from simgap.data.masks.reading import read_truth, require_stated_size
from simgap.data.splits.leaks import find_leaks

MAX_WARNINGS = 200
RARE = 0.001  # a class's share of all objects or pixels
_SIZE_LIMITS = (32**2, 96**2)


@dataclass
class _Findings:
    size: tuple[int, int] | None = None
    pixels: np.ndarray | None = None
    problems: list[str] = field(default_factory=list)
    broken: bool = False


def inspect(dataset: Dataset) -> tuple[Check, list[Sample]]:
    """The summary, and the samples whose files can all be read."""
    masked_splits = (
        set() if dataset.format in ("voc", "coco") else {s.split for s in dataset.samples if s.mask}
    )
    boxed_splits = {s.split for s in dataset.samples if s.boxes is not None}
    with ThreadPoolExecutor(THREADS) as pool:
        examined = pool.map(partial(_examine, masked_splits, boxed_splits), dataset.samples)
        found = list(track(examined, len(dataset), "checking"))
    boxes = [sample.boxes for sample in dataset.samples if sample.boxes is not None]
    labels = Counter(label for own in boxes for label in own.labels.tolist())
    objects = {name: labels[i] for i, name in enumerate(dataset.box_classes) if labels[i]}
    counts = sum((f.pixels for f in found if f.pixels is not None), np.zeros(256, np.int64))
    pixels = {
        name: int(count) for name, count in zip(dataset.mask_classes, counts, strict=False) if count
    }
    problems = [problem for findings in found for problem in findings.problems]
    if len(problems) > MAX_WARNINGS:
        problems[MAX_WARNINGS:] = [f"and {len(problems) - MAX_WARNINGS} more problems"]
    leaks = [leak for split in dataset.splits() for leak in find_leaks(dataset, split)]
    balance = _balance(objects, dataset.box_classes, "objects") + _balance(
        pixels, dataset.mask_classes, "pixels"
    )
    check = Check(
        format=dataset.format,
        images=len(dataset),
        objects=objects | ({DONT_CARE: labels[ANY_CLASS]} if labels[ANY_CLASS] else {}),
        pixels=pixels,
        warnings=[*dataset.notes, *_absent_photos(dataset), *problems, *leaks, *balance],
        splits=dict(Counter(sample.split for sample in dataset.samples if sample.split)),
        clips=len({sample.clip for sample in dataset.samples} - {None}) or None,
        image_sizes=dict(
            Counter(f"{f.size[0]}x{f.size[1]}" for f in found if f.size).most_common(8)
        ),
        box_sizes=_box_sizes(
            [s.boxes for s in dataset.samples if s.boxes and s.size != UNKNOWN_SIZE]
        ),
        ignore_regions=sum(int(own.ignore.sum()) for own in boxes),
        left_out=list(dataset.left_out),
    )
    return check, [
        s for s, findings in zip(dataset.samples, found, strict=True) if not findings.broken
    ]


def _examine(masked_splits: set, boxed_splits: set, sample: Sample) -> _Findings:
    found = _Findings(sample.size if sample.size != UNKNOWN_SIZE else None)
    where = sample.image or sample.name
    for label, splits in (("mask", masked_splits), ("boxes", boxed_splits)):
        if sample.split in splits and getattr(sample, label) is None:
            found.problems.append(
                f"{where}: no {label} for it; add the label file or remove the image"
            )
    try:
        if sample.image and sample.image.is_file():
            read_image(sample.image, 64)  # only decoding finds a file that is cut short
            found.size = image_size(sample.image)
            require_stated_size(sample, found.size)
        if sample.mask:
            mask = read_truth(sample)
            found.size = (mask.shape[1], mask.shape[0])
            found.pixels = np.array(Image.fromarray(mask).histogram())
    except SimgapError as error:
        found.problems.append(str(error))
        found.broken = True
    if sample.boxes and (size := found.size or sample.size):
        found.problems += [f"{where}: {problem}" for problem in _box_problems(sample.boxes, size)]
    return found


def _box_problems(boxes: Boxes, size: tuple[int, int]) -> list[str]:
    slack = 0.01 * np.array(size) + (size != UNKNOWN_SIZE)
    outside = (boxes.xyxy[:, :2] < -slack).any(axis=1) | (boxes.xyxy[:, 2:] > size + slack).any(
        axis=1
    )
    distinct = len(
        {
            (label, *box)
            for label, box in zip(boxes.labels.tolist(), boxes.xyxy.tolist(), strict=True)
        }
    )
    counts = {
        "reach outside the image": int(outside.sum()),
        "have no area": int((boxes.wh <= 0).any(axis=1).sum()),
        "repeat another": len(boxes) - distinct,
    }
    return [f"{count} of its boxes {problem}" for problem, count in counts.items() if count]


def _absent_photos(dataset: Dataset) -> list[str]:
    absent = [s.image or s.name for s in dataset.samples if not (s.image and s.image.is_file())]
    return (
        [f"{len(absent)} photos were not found ({some(absent)}); scoring does not need them"]
        if absent
        else []
    )


def _box_sizes(boxes: list[Boxes]) -> dict[str, int]:
    if not boxes:
        return {}
    areas = np.concatenate([own.area[~own.ignore] for own in boxes])
    counts = np.bincount(np.digitize(areas, _SIZE_LIMITS), minlength=3).tolist()
    return dict(zip(("small", "medium", "large"), counts, strict=True))


def _balance(counts: dict[str, int], classes: tuple[str, ...], unit: str) -> list[str]:
    unused = [name for name in classes if name not in counts]
    rare = [name for name, count in counts.items() if count < RARE * sum(counts.values())]
    warnings = [f"no {unit} of: {some(unused, 10)}"] if unused else []
    if rare:
        warnings.append(f"under {RARE:.1%} of all {unit}: {some(rare, 10)}")
    return warnings
