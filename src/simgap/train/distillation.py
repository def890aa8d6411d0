"""Training a small model on renders, and on photos that a larger model has labelled."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simgap.core.images import read_image, write_png
from simgap.core.labels import IGNORE, Mask, Sample
from simgap.core.progress import track
from simgap.data.dataset import Dataset
from simgap.models.catalogue import counterpart
from simgap.models.device import reusing_memory
from simgap.train.card import ModelCard
from simgap.train.model import Model
from simgap.train.settings import TrainSettings
from simgap.train.teacher import Teacher
from simgap.train.training import TrainingData, train_model


def distil_model(
    folder: Path,
    teacher: Path,
    renders: Sequence[Dataset],
    fresh: Sequence[Dataset],
    photos: Dataset | None,
    settings: TrainSettings,
) -> ModelCard:
    """Fill `folder` with the student. `renders`, and the `fresh` ones that are not kept, are in
    the teacher's classes. Half of each batch is `photos`, unless the settings have a `mix`."""
    scratch = folder / "pseudo-labels"
    sets = [_joined([*renders, *fresh])] if renders else []
    if photos:
        sets.append(_labelled_by(teacher, photos, settings.trust, scratch))
    mixed = settings.model_copy(update={"mix": settings.mix or [1.0] * len(sets)})
    card = train_model(folder, TrainingData(sets), mixed)
    shutil.rmtree(scratch, ignore_errors=True)
    # What its teacher saw would flatter the student's score as much as what it saw itself.
    earlier = ModelCard.read(teacher)
    inherited = {
        "data": [*map(str, renders)],
        "real_images": earlier.real_images,
        "unlabelled_images": len(photos or ()) or earlier.unlabelled_images,
        "validated_on": earlier.validated_on,
        "trained_on": sorted({*card.trained_on, *earlier.trained_on}),
    }
    card = card.model_copy(update=inherited)
    card.write(folder)
    return card


def _joined(datasets: Sequence[Dataset]) -> Dataset:
    return replace(datasets[0], samples=tuple(s for dataset in datasets for s in dataset.samples))


@reusing_memory()
def _labelled_by(folder: Path, photos: Dataset, trust: float, scratch: Path) -> Dataset:
    model = Model.load(folder, settings=_with_masks(ModelCard.read(folder).settings))
    teacher = Teacher(model, trust)
    indices = {value: value for value in (*range(len(model.classes)), IGNORE)}

    def labelled(number: int, sample: Sample) -> Sample:
        image = read_image(sample.image or Path())
        labels = teacher.labels(image)
        bare = Sample(sample.name, sample.image, size=(image.shape[1], image.shape[0]))
        if model.task.labels == "boxes":
            return replace(bare, boxes=labels)
        file = scratch / f"{number}.png"
        write_png(file, model.task.resized(labels, model.window(image), image.shape[1::-1]))
        return replace(bare, mask=Mask(file, indices))

    numbered = track(enumerate(photos.samples), len(photos), "labelling")
    samples = tuple(labelled(*pair) for pair in numbered)
    return replace(photos, samples=samples, mask_classes=model.classes, box_classes=model.classes)


def _with_masks(settings: TrainSettings) -> TrainSettings:
    """A detector that draws its boxes round masks can give those too, from the same weights."""
    name = counterpart(settings.model, "instances") if settings.spec.on_crops else settings.model
    return settings.model_copy(update={"model": name})
