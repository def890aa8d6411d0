"""Scoring saved predictions against a dataset's labels."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.labels import NO_BOXES, Classes, Sample, central_square
from simgap.core.results import Mistakes
from simgap.data.classes.mapping import CLASS_SETS, ClassMap, by_name
from simgap.data.classes.tables import ClassTable, TableLike, key
from simgap.data.dataset import Dataset
from simgap.data.formats.export import sized
from simgap.data.loading import DataLike, open_dataset
from simgap.data.predictions.locate import locate
from simgap.data.predictions.provenance import Provenance, prediction_names
from simgap.data.splits.leaks import find_leaks
from simgap.measure.estimates import Estimate, Tally, estimate
from simgap.tasks import Task
from simgap.tasks.base import ScoreSettings

LEAK_SEARCH_BYTES = 100_000_000  # of photos; beyond it, the search would dwarf the scoring


@dataclass(frozen=True)
class Truth:
    """A dataset in its own classes, and the split of it that is to be scored."""

    whole: Dataset
    scored: Dataset
    task: Task

    @staticmethod
    def open(
        data: DataLike,
        task: Task,
        names: TableLike = None,
        clips: str = "auto",
        boxes: str = "visible",
    ) -> Truth:
        whole, split = open_dataset(data, task.labels, names, clips, boxes)
        scored = whole.pick(split or whole.default_split(task.labels, "test", "val")).labelled(
            task.labels
        )
        return Truth(replace(whole, split=scored.split), scored, task)

    def with_leaks(self) -> Truth:
        leaks = (
            []
            if self.whole.simulated
            else find_leaks(self.whole, self.scored.split, LEAK_SEARCH_BYTES)
        )
        return replace(self, scored=self.scored.with_notes(*leaks))


@dataclass(frozen=True)
class Paired:
    """Truth and predictions in the same classes, sample for sample."""

    truth: Dataset
    predicted: list[Sample]
    task: Task
    mapping: ClassMap
    borrowed: dict[int, str]  # what YOLO class numbers with no table were taken to mean

    @property
    def classes(self) -> Classes:
        return self.truth.classes(self.task.labels)

    def tally(self, settings: ScoreSettings) -> Tally:
        return self.task.tally(self.truth, self.predicted, settings)

    def mistakes(self, settings: ScoreSettings) -> tuple[Mistakes, np.ndarray]:
        return self.task.mistakes(self.truth, self.predicted, settings)


def choose_classes(
    truth: Truth, predicted: Classes, given: ClassMap | None, source: object
) -> tuple[ClassMap, list[str]]:
    """The mapping for both datasets, and what to say about it."""
    if given:
        return given, []
    own = truth.whole.classes(truth.task.labels)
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
    task = truth.task
    mapped = classes.classes(task.labels) if classes else ()
    found = task.read_predictions(locate(path)[1], truth.whole, names, mapped)
    numbering = found.category_ids if found.borrowed and found.format == "yolo" else {}
    predicted = task.predicted_classes(found)
    mapping, notes = choose_classes(truth, predicted, classes, path)
    scored = mapping.apply(truth.scored.with_only(task.labels))
    found = mapping.apply(found)
    provenance = Provenance.beside(path)
    notes += [*found.notes, *_check_provenance(provenance, scored, allow_seen)]
    if provenance.crop:
        scored = _cropped(scored, provenance.crop)
    if dropped := [name for name in found.left_out if name in predicted]:
        notes.append(
            f"predictions of {some(dropped, 20)} {task.unmapped_predictions}, as the class "
            "mapping does not keep them"
        )
    by_sample = {sample.name: sample for sample in found.samples}
    notes += _check_coverage(path, by_sample.keys(), scored, task)
    lined_up = [by_sample.get(s.name) or Sample(s.name, boxes=NO_BOXES) for s in scored.samples]
    borrowed = {number: key(name) for name, number in numbering.items()}
    return Paired(scored.with_notes(*notes), lined_up, task, mapping, borrowed)


def _check_coverage(path: Path, predicted: Set[str], scored: Dataset, task: Task) -> list[str]:
    notes = []
    if extra := len(predicted - {sample.name for sample in scored.samples}):
        notes.append(
            f"predictions for {extra} images outside the {scored.split} split were not scored"
        )
    if missing := [sample.name for sample in scored.samples if sample.name not in predicted]:
        if task.predicts_every_image or (extra and len(missing) == len(scored)):
            raise SimgapError(
                f"{path}: has no prediction for {some(missing)} of {scored}; predict every image, "
                "or pick the split that was predicted with DATA@SPLIT"
            )
        notes.append(f"{len(missing)} of {len(scored)} images have no prediction")
    return notes


def _check_provenance(provenance: Provenance, scored: Dataset, allow_seen: bool) -> list[str]:
    notes = []
    if chooser := provenance.validated_on:
        notes.append(f"the model's checkpoint was chosen with the labels of {chooser}")
    if not provenance.seen_in_training:
        return notes
    names = {*prediction_names(scored), *(sample.name for sample in scored.samples)}
    if leaked := [name for name in provenance.seen_in_training if name in names]:
        if not allow_seen:
            raise SimgapError(
                f"{scored}: the model trained on {len(leaked)} of these images ({some(leaked)}), "
                "so the score would flatter it; score another split, or pass --allow-seen"
            )
        notes.append(f"the model trained on {len(leaked)} of these images")
    return notes


def _cropped(truth: Dataset, side: int) -> Dataset:
    """A model that sees only the middle of each image is scored on the middle."""
    windows = [central_square(sized(sample), side) for sample in truth.samples]
    if not any(x0 or y0 for x0, y0, _, _ in windows):
        return truth
    samples = (
        replace(s, boxes=(s.boxes or NO_BOXES).within(w))
        for s, w in zip(truth.samples, windows, strict=True)
    )
    return replace(truth, samples=tuple(samples)).with_notes(
        f"only the central {side} pixels of each image were scored, as the model sees no more"
    )


def estimates(
    truths: Sequence[Dataset], task: Task, tallies: Sequence[Tally], draws: int, side: str = "real"
) -> list[Estimate]:
    """Paired estimates of several models on one set, each with the notes of its own `truths`."""
    first = truths[0]
    found = estimate(
        tallies, first.classes(task.labels), [sample.clip for sample in first.samples], draws, side
    )
    for result, truth, counted in zip(found, truths, tallies, strict=True):
        score = result.score
        score.data = str(truth.path)
        score.split = truth.split
        score.left_out = list(truth.left_out)
        score.notes = [*truth.notes, *counted.notes()]
    return found
