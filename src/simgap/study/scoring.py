"""Scoring saved predictions against a dataset's labels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import cpu_count
from pathlib import Path

import numpy as np
from pydantic import Field

from simgap.core.errors import SimgapError, some
from simgap.core.labels import Boxes, Classes, Sample, Task, central_square
from simgap.core.progress import track
from simgap.core.results import Mistakes
from simgap.core.settings import Settings
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.formats.export import sized
from simgap.data.leaks import find_leaks
from simgap.data.loading import DataLike, open_dataset
from simgap.data.mapping import CLASS_SETS, ClassMap, by_name
from simgap.data.masks import read_mask, read_truth, require_size
from simgap.data.predictions import read_predictions
from simgap.data.provenance import Provenance, prediction_names
from simgap.data.tables import ClassTable, TableLike, key
from simgap.measure.estimates import Estimate, Tally, estimate
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.measure.resampling import DRAWS

LEAK_SEARCH_BYTES = 100_000_000  # of photos; beyond it, the search would dwarf the scoring
NO_BOXES = Boxes.of([], [], scores=[])


class ScoreSettings(Settings):
    draws: int = Field(DRAWS, ge=0, le=100_000)
    confidence: float = 0.25
    max_detections: int = Field(100, ge=1)
    allow_seen: bool = False  # score a model on images that it trained on


@dataclass(frozen=True)
class Truth:
    """A dataset in its own classes, and the split of it that is to be scored."""

    whole: Dataset
    scored: Dataset
    task: Task

    @staticmethod
    def open(data: DataLike, task: Task, names: TableLike = None, clips: str = "auto") -> "Truth":
        whole, split = open_dataset(data, task, names, clips)
        scored = whole.pick(split or whole.default_split(task, "test", "val")).labelled(task)
        return Truth(replace(whole, split=scored.split), scored, task)

    def with_leaks(self) -> "Truth":
        leaks = (
            []
            if self.whole.simulated
            else find_leaks(self.whole, self.scored.split, LEAK_SEARCH_BYTES)
        )
        return replace(self, scored=self.scored.noting(*leaks))


@dataclass(frozen=True)
class Paired:
    """Truth and predictions in the same classes, sample for sample."""

    truth: Dataset
    predicted: list[Sample]
    task: Task
    borrowed: dict[
        int, str
    ]  # what YOLO predictions' numbers were taken to mean, for want of a table

    @property
    def classes(self) -> Classes:
        return self.truth.classes(self.task)


def choose_classes(
    truth: Truth, predicted: Classes, given: ClassMap | None, source: object
) -> tuple[ClassMap, list[str]]:
    """The mapping for both sides, and what to say about it."""
    if given:
        return given, []
    own = truth.whole.classes(truth.task)
    unknown = [name for name in predicted if key(name) not in set(map(key, own))]
    for name, class_set in CLASS_SETS.items():
        if unknown and predicted in (tuple(class_set.members), class_set.boxed):
            return class_set, [
                f"the predictions are in {name}, so {truth.whole.path} was mapped to it"
            ]
    if unknown:
        raise SimgapError(
            f"{source}: predicts {some(unknown)}, which {truth.whole.path} does not have; pass "
            "--classes with a class set or a mapping file"
        )
    return by_name(own), []


def pair(
    truth: Truth,
    path: Path,
    classes: ClassMap | None,
    names: ClassTable | None = None,
    allow_seen: bool = False,
) -> Paired:
    """Read predictions and line them up with the truth. Nothing is dropped without a note."""
    mapped = tuple((truth.task == "detect" and classes.boxed) or classes.members) if classes else ()
    found = read_predictions(path, truth.whole, names, mapped)
    borrowed = {
        n: key(name)
        for name, n in found.category_ids.items()
        if found.borrowed and found.format == "yolo"
    }
    predicted = found.classes(truth.task)
    if truth.task == "detect" and not _is_class_set(predicted):  # a listed class may go unused
        used = np.unique(
            np.concatenate([NO_BOXES.labels, *(s.boxes.labels for s in found.samples if s.boxes)])
        )
        predicted = tuple(predicted[label] for label in used)
    mapping, notes = choose_classes(truth, predicted, classes, path)
    scored, found = mapping.apply(truth.scored.for_task(truth.task)), mapping.apply(found)
    provenance = Provenance.beside(path)
    notes += [*found.notes, *_check_provenance(provenance, scored, allow_seen)]
    if provenance.crop:
        scored = _cropped(scored, provenance.crop)
    if dropped := [name for name in found.left_out if name in predicted]:
        fate = "count as no class" if truth.task == "segment" else "were left out"
        notes.append(
            f"predictions of {some(dropped, 20)} {fate}, as the class mapping does not keep them"
        )
    by_sample = {sample.name: sample for sample in found.samples}
    if extra := len(by_sample.keys() - {sample.name for sample in scored.samples}):
        notes.append(
            f"predictions for {extra} images outside the {scored.split} split were not scored"
        )
    missing = [sample.name for sample in scored.samples if sample.name not in by_sample]
    if missing and (truth.task == "segment" or (extra and len(missing) == len(scored))):
        raise SimgapError(
            f"{path}: has no prediction for {some(missing)} of {scored}; predict every image, or "
            "pick the split that was predicted with DATA@SPLIT"
        )
    notes += [f"{len(missing)} of {len(scored)} images have no prediction"] * bool(missing)
    lined_up = [by_sample.get(s.name) or Sample(s.name, boxes=NO_BOXES) for s in scored.samples]
    return Paired(scored.noting(*notes), lined_up, truth.task, borrowed)


def _is_class_set(classes: Classes) -> bool:
    return any(classes == class_set.boxed for class_set in CLASS_SETS.values())


def _cropped(truth: Dataset, side: int) -> Dataset:
    """A model that sees only the middle of each image is scored on the middle."""
    windows = [central_square(sized(sample), side) for sample in truth.samples]
    if not any(x0 or y0 for x0, y0, _, _ in windows):
        return truth
    samples = (
        replace(s, boxes=(s.boxes or NO_BOXES).within(w))
        for s, w in zip(truth.samples, windows, strict=True)
    )
    return replace(truth, samples=tuple(samples)).noting(
        f"only the central {side} pixels of each image were scored, as the model sees no more"
    )


def _check_provenance(provenance: Provenance, scored: Dataset, allow_seen: bool) -> list[str]:
    seen, validated_on = provenance.seen_in_training, provenance.validated_on
    notes = [f"the model's checkpoint was chosen with the labels of {validated_on}"] * bool(
        validated_on
    )
    if not seen:
        return notes
    names = {*prediction_names(scored), *(sample.name for sample in scored.samples)}
    leaked = [name for name in seen if name in names]
    if leaked and not allow_seen:
        raise SimgapError(
            f"{scored}: the model trained on {len(leaked)} of these images "
            f"({some(leaked)}), so the "
            "score would flatter it; score another split, or pass --allow-seen"
        )
    return notes + [f"the model trained on {len(leaked)} of these images"] * bool(leaked)


def tally(paired: Paired, settings: ScoreSettings) -> Tally:
    return _tally_masks(paired) if paired.task == "segment" else _tally_boxes(paired, settings)


def _tally_masks(paired: Paired) -> PixelTally:
    def count(true: Sample, predicted: Sample) -> np.ndarray:
        assert true.mask and predicted.mask
        truth, mask = read_truth(true), read_mask(predicted.mask)
        require_size(predicted.mask.path, mask, truth.shape[::-1], true.mask.path)
        return pixel_counts(truth, mask, len(paired.classes))

    pool = ThreadPoolExecutor(min(8, cpu_count() or 1))
    try:
        counted = pool.map(count, paired.truth.samples, paired.predicted)
        counts = np.array(list(track(counted, len(paired.truth), "scoring")))
    finally:
        pool.shutdown(cancel_futures=True)
    if not counts[:, 1].any():
        raise SimgapError(
            f"{paired.truth}: no pixel has one of the classes; check --classes and the split"
        )
    return PixelTally(counts)


def _tally_boxes(paired: Paired, settings: ScoreSettings) -> Tally:
    from simgap.measure.ap import tally_boxes

    samples = paired.truth.samples
    truths = [sample.boxes or NO_BOXES for sample in samples]
    if all(boxes.ignore.all() for boxes in truths):
        raise SimgapError(
            f"{paired.truth}: no object has one of the classes; check --classes and the split"
        )
    # pycocotools breaks ties between equal scores by image id.
    ids = [(isinstance(s.source_id, str), s.source_id or 0) for s in samples]
    return tally_boxes(
        truths,
        [NO_BOXES if sample.boxes is None else sample.boxes for sample in paired.predicted],
        len(paired.classes),
        settings.confidence,
        settings.max_detections,
        tie_order=sorted(range(len(ids)), key=ids.__getitem__),
        sized=all(sample.size != UNKNOWN_SIZE for sample in samples),
    )


def mistakes_of(paired: Paired, settings: ScoreSettings) -> tuple[Mistakes, np.ndarray]:
    """With, for boxes, each frame's log ratio of the true sides to the predicted ones."""
    from simgap.diagnose.mistakes import box_mistakes, mask_mistakes

    sides = paired.truth.samples, paired.predicted, paired.classes
    if paired.task == "segment":
        return mask_mistakes(*sides, settings.draws), np.zeros(0)
    return box_mistakes(*sides, settings.confidence)


def estimates(
    truths: Sequence[Dataset], task: Task, tallies: Sequence[Tally], draws: int, side: str = "real"
) -> list[Estimate]:
    """Paired estimates of several models on one set, each with the notes of its own `truths`."""
    first = truths[0]
    found = estimate(
        tallies, first.classes(task), [sample.clip for sample in first.samples], draws, side
    )
    for result, truth, counted in zip(found, truths, tallies, strict=True):
        score = result.score
        score.data, score.split, score.left_out = str(truth.path), truth.split, list(truth.left_out)
        score.notes = [*truth.notes, *counted.notes()]
    return found
