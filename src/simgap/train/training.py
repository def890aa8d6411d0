"""Training a model into a folder."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from simgap.core.errors import SimgapError
from simgap.core.images import read_image
from simgap.core.labels import Task
from simgap.data.dataset import Dataset
from simgap.data.masks import read_truth
from simgap.measure.estimates import Tally, class_mean
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.train.batches import FeatureSet, ImageSet
from simgap.train.card import CHECKPOINT, ModelCard
from simgap.train.loop import fit, require_tensorboard
from simgap.train.model import Model, backbone_weights
from simgap.train.settings import TrainSettings


def train_model(
    folder: Path,
    datasets: Sequence[Dataset],
    settings: TrainSettings,
    val: Dataset | None = None,
    init: Path | None = None,
    features: Path | None = None,
    until: float = 1.0,
) -> ModelCard:
    """Fill `folder` with a model, going on from a checkpoint in it. The datasets share their
    classes; `features` is a cache; `until` stops it at that share of its steps."""
    task, scratch = settings.spec.task, folder / "scratch"
    classes, samples = (
        datasets[0].classes(task),
        [s for dataset in datasets for s in dataset.samples],
    )
    earlier = ModelCard.read(init) if init else None
    if earlier and (earlier.classes, earlier.settings.model) != (classes, settings.model):
        raise SimgapError(
            f"{init}: is another model, or has other classes than the data; check "
            "--model and --classes"
        )
    for dataset in (*datasets, *filter(None, [val])):
        _require_objects(dataset, task)
    if settings.tensorboard:
        require_tensorboard()
    cache = features or scratch
    model = (
        Model.load(init, cache, settings)
        if init
        else Model(settings, classes, backbone_weights(settings), cache)
    )
    examples = (
        FeatureSet(samples, model, scratch / "targets") if model.store else ImageSet(samples, model)
    )
    steps, validate = (
        settings.steps_for(len(samples)),
        partial(_validate, model, val) if val else None,
    )
    with torch.random.fork_rng():
        progress = fit(
            model.network,
            lambda step: model.network.loss(*examples.batch(step)),
            steps,
            settings,
            folder / CHECKPOINT,
            validate,
            until,
        )
    model.save(folder)
    card = ModelCard(
        task=task,
        classes=classes,
        settings=settings,
        status=progress.status,
        steps=progress.step,
        planned_steps=steps,
        data=[*(earlier.data if earlier else ()), *map(str, datasets)],
        images=len(samples),
        image_size=read_image(samples[0].image or Path()).shape[1::-1],
        real_images=sum(len(d) for d in datasets if not d.simulated)
        + (earlier.real_images if earlier else 0),
        validated_on=str(val) if val and not val.simulated else earlier and earlier.validated_on,
        val_score=progress.best_score,
        history=progress.history,
        trained_on=sorted({*examples.digests, *(earlier.trained_on if earlier else ())}),
    )
    card.write(folder)
    shutil.rmtree(scratch, ignore_errors=True)
    return card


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
    return float(np.nan_to_num(class_mean(tally.weighted(np.ones((len(val), 1), np.uint8))[0])[0]))
