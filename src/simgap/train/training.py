"""Training a model into a folder."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from simgap.core.errors import SimgapError
from simgap.core.images import read_image
from simgap.core.labels import Task
from simgap.data.dataset import Dataset
from simgap.data.masks import read_truth
from simgap.measure.estimates import Tally, overall
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.train.batches import Batches
from simgap.train.card import CHECKPOINT, ModelCard
from simgap.train.examples import FeatureSet, ImageSet
from simgap.train.loop import fit, require_tensorboard
from simgap.train.model import Model, backbone_weights
from simgap.train.settings import TrainSettings
from simgap.train.teacher import Teacher


class TrainingData(NamedTuple):
    """All in the same classes."""

    labelled: Sequence[Dataset]
    val: Dataset | None = None
    unlabelled: Dataset | None = None


def train_model(
    folder: Path,
    data: TrainingData,
    settings: TrainSettings,
    init: Path | None = None,
    features: Path | None = None,
    until: float = 1.0,
    own: object = None,
) -> ModelCard:
    """Fill `folder` with a model, going on from a checkpoint in it. `features` is a cache;
    `until` stops it at that share of its steps. `own` is the user's module."""
    task, scratch, val = settings.spec.task, folder / "scratch", data.val
    classes = data.labelled[0].classes(task)
    samples = [s for dataset in data.labelled for s in dataset.samples]
    earlier = ModelCard.read(init) if init else None
    _check(data, settings, init, earlier)
    cache = features or scratch
    model = (
        Model.load(init, cache, settings, own)
        if init
        else Model(settings, classes, backbone_weights(settings), cache, own)
    )
    kind, teacher = (
        FeatureSet if model.store else ImageSet,
        Teacher(model) if data.unlabelled else None,
    )
    sets = [kind(d.samples, model, scratch / f"set-{i}") for i, d in enumerate(data.labelled)]
    taught = (
        kind(data.unlabelled.samples, model, scratch / "taught", teacher)
        if data.unlabelled
        else None
    )
    steps = settings.steps_for(len(samples))
    # A model that goes on from another can teach from the start.
    taught_from = 0 if init else round(settings.burn_in * steps)
    with closing(Batches(sets, settings, taught, taught_from)) as batch_at, torch.random.fork_rng():
        progress = fit(
            model.network,
            lambda step: model.network.loss(*batch_at(step)),
            steps,
            settings,
            folder / CHECKPOINT,
            partial(_validate, model, val) if val else None,
            until,
            (teacher.network, taught_from) if teacher else None,
        )
    if settings.crf and progress.status == "done":
        from simgap.train.crf_fit import fit_crf

        model.crf = fit_crf(model, val.samples if val else samples)
    for litter in (*folder.glob(".tmp*"), *folder.glob("*.partial")):  # of a save that was killed
        litter.unlink()
    model.save(folder)
    seen = {digest for examples in (*sets, taught) if examples for digest in examples.digests}
    card = ModelCard(
        task=task,
        classes=classes,
        settings=settings,
        status=progress.status,
        steps=progress.step,
        planned_steps=steps,
        data=[*(earlier.data if earlier else ()), *map(str, data.labelled)],
        images=len(samples),
        image_size=read_image(samples[0].image or Path()).shape[1::-1],
        real_images=sum(len(d) for d in data.labelled if not d.simulated)
        + (earlier.real_images if earlier else 0),
        unlabelled_images=len(data.unlabelled or ())
        or (earlier.unlabelled_images if earlier else 0),
        validated_on=str(val) if val and not val.simulated else earlier and earlier.validated_on,
        val_score=progress.best_score,
        crf=model.crf,
        history=progress.history,
        trained_on=sorted({*seen, *(earlier.trained_on if earlier else ())}),
    )
    card.write(folder)
    shutil.rmtree(scratch, ignore_errors=True)
    return card


def _check(
    data: TrainingData, settings: TrainSettings, init: Path | None, earlier: ModelCard | None
) -> None:
    task = settings.spec.task
    classes = data.labelled[0].classes(task)
    if earlier and (earlier.classes, earlier.settings.model) != (classes, settings.model):
        raise SimgapError(
            f"{init}: is another model, or has other classes than the data; check "
            "--model and --classes"
        )
    if settings.mix and len(settings.mix) != len(data.labelled):
        raise SimgapError(f"mix: there are {len(data.labelled)} datasets; give a weight for each")
    for dataset in (*data.labelled, *filter(None, [data.val])):
        _require_objects(dataset, task)
    if settings.tensorboard:
        require_tensorboard()


def _require_objects(dataset: Dataset, task: Task) -> None:
    if task == "detect" and all(s.boxes is None or s.boxes.ignore.all() for s in dataset.samples):
        raise SimgapError(
            f"{dataset}: no object has one of the classes; check --classes and the split"
        )


def _validate(model: Model, val: Dataset) -> float:
    from simgap.measure.ap import tally_boxes

    classes = len(model.classes)
    images = ((sample, read_image(sample.image or Path())) for sample in val.samples)
    tally: Tally
    if model.settings.spec.task == "segment":
        tally = PixelTally(
            np.array(
                [pixel_counts(read_truth(s), model.predict(image), classes) for s, image in images]
            )
        )
    else:
        pairs = [
            (s.boxes.within(model.window(image)), model.predict(image))
            for s, image in images
            if s.boxes is not None
        ]
        tally = tally_boxes([true for true, _ in pairs], [found for _, found in pairs], classes)
    return overall(tally)
