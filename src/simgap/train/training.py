"""Training a model into a folder."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from simgap.core.errors import SimgapError
from simgap.core.images import read_image
from simgap.data.dataset import Dataset
from simgap.measure.estimates import overall
from simgap.models.device import own_randomness
from simgap.train.batches import Batches
from simgap.train.card import CHECKPOINT, ModelCard
from simgap.train.crops import CropSet
from simgap.train.examples import Examples, FeatureSet, ImageSet
from simgap.train.loop import fit, require_tensorboard
from simgap.train.model import Model, backbone_weights
from simgap.train.settings import TrainSettings
from simgap.train.teacher import Teacher
from simgap.train.tiling import tiled, with_tiles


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
    task = settings.task
    scratch = folder / "scratch"
    val = data.val
    classes = data.labelled[0].classes(task.labels)
    samples = [s for dataset in data.labelled for s in dataset.samples]
    earlier = ModelCard.read(init) if init else None
    _check(data, settings, init, earlier)
    settings = with_tiles(settings, samples)
    cache = features or scratch
    model = (
        Model.load(init, cache, settings, own)
        if init
        else Model(settings, classes, backbone_weights(settings), cache, own)
    )
    teacher = Teacher.like(model) if data.unlabelled else None
    sets = [_examples(d, model, scratch / f"set-{i}") for i, d in enumerate(data.labelled)]
    pseudo_labelled = (
        _examples(data.unlabelled, model, scratch / "unlabelled", teacher)
        if data.unlabelled
        else None
    )
    steps = settings.steps_for(sum(examples.pictures for examples in sets))
    # A model that goes on from another can teach from the start.
    pseudo_labels_from = 0 if init else round(settings.burn_in * steps)
    with (
        closing(Batches(sets, settings, pseudo_labelled, pseudo_labels_from)) as batch_at,
        own_randomness(),
    ):
        progress = fit(
            model.network,
            lambda step: model.network.loss(*batch_at(step)),
            steps,
            settings,
            folder / CHECKPOINT,
            partial(_validate, model, val) if val else None,
            until,
            (teacher.network, pseudo_labels_from) if teacher else None,
        )
    if settings.crf and progress.status == "done":
        from simgap.train.crf_fit import fit_crf

        model.crf = fit_crf(model, val.samples if val else samples)
    for litter in (*folder.glob(".tmp*"), *folder.glob("*.partial")):  # of a save that was killed
        litter.unlink()
    model.save(folder)
    seen = {
        digest for examples in (*sets, pseudo_labelled) if examples for digest in examples.digests
    }
    card = ModelCard(
        task=task.name,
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


def _examples(
    dataset: Dataset, model: Model, scratch: Path, teacher: Teacher | None = None
) -> Examples:
    kind = FeatureSet if model.store else CropSet if model.settings.spec.on_crops else ImageSet
    if model.settings.tiles in (None, 1):
        return kind(dataset.samples, model, scratch, teacher)
    tiles, digests = tiled(dataset.samples, model, scratch.with_suffix(".tiles"))
    examples = kind(tiles, model, scratch, teacher)
    examples.digests += digests
    return examples


def _check(
    data: TrainingData, settings: TrainSettings, init: Path | None, earlier: ModelCard | None
) -> None:
    task = settings.task
    classes = data.labelled[0].classes(task.labels)
    if earlier and (earlier.classes, earlier.settings.model) != (classes, settings.model):
        raise SimgapError(
            f"{init}: is another model, or has other classes than the data; check "
            "--model and --classes"
        )
    if settings.mix and len(settings.mix) != len(data.labelled):
        raise SimgapError(f"mix: there are {len(data.labelled)} datasets; give a weight for each")
    for dataset in (*data.labelled, *filter(None, [data.val])):
        task.require_labels(dataset)
    if settings.tensorboard:
        require_tensorboard()


def _validate(model: Model, val: Dataset) -> float:
    images = ((sample, read_image(sample.image or Path())) for sample in val.samples)
    pairs = (
        (model.task.truth(sample), model.predict(image), model.window(image))
        for sample, image in images
    )
    return overall(model.task.tally_labels(pairs, len(model.classes)))
