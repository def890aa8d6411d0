"""The steps of a run whose trainer is a command. It trains and predicts in one go, and sees no
label of the images that it is scored on."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from simgap.core.cache import file_digest
from simgap.core.errors import SimgapError, unknown_name
from simgap.core.files import write_json
from simgap.core.images import image_size, read_image
from simgap.core.labels import NO_BOXES, Classes, Sample
from simgap.data.classes.mapping import by_name
from simgap.data.classes.tables import listed
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import photo_digest, pixel_digest
from simgap.data.formats.catalogue import FORMATS
from simgap.data.formats.coco import document
from simgap.data.formats.export import copy_photo
from simgap.data.predictions.locate import locate
from simgap.data.predictions.provenance import Provenance, prediction_names
from simgap.pipeline.steps import Stage, Step
from simgap.study.datasets.refs import SplitRef
from simgap.study.steps.model import Job, Models
from simgap.tasks.base import Prediction
from simgap.train.card import ModelCard
from simgap.train.settings import TrainSettings
from simgap.train.trainer import PLACES


def _any_device() -> str:
    return "any"


COMMAND = Stage("command", 1, _any_device)  # a stage with a device gets a worker's GPU to itself
COLLECT = Stage("collect", 1)
LOG = "trainer.log"


@dataclass
class CommandJob(Job):
    photos: SplitRef | None = None  # with no labels; they are predicted for too

    def __post_init__(self) -> None:
        """Whatever can be known to fail does so before any frame is rendered."""
        trainer = self.settings.trainer
        assert trainer
        trainer.arguments(self.settings.model_dump() | dict.fromkeys(PLACES, ""))
        formats = self.task.trainer_formats
        if trainer.format not in formats:
            raise SimgapError(f"{self.name}: {unknown_name('format', trainer.format, formats)}")
        if self.run.pretrain or self.run.self_training or self.settings.crf or self.settings.mix:
            raise SimgapError(
                f"{self.name}: a command takes no pretrain, self_training, crf or shares in its "
                "mix; leave them out"
            )

    @property
    def _predicted(self) -> list[SplitRef]:
        return [*self.tests.values(), *filter(None, [self.photos])]

    def train_until(self, share: float) -> Step:
        assert self.settings.trainer
        train = list(self.train.values())
        data = [*train, self.val, *self.tests.values(), self.photos]
        scripts = [file_digest(file) for file in self.settings.trainer.files()]
        settings = self.settings.model_dump(exclude={"trainer": {"timeout"}})
        self.training = self.runner.step(
            COMMAND,
            f"{self.name}: running its trainer",
            ([d and d.identity for d in data], settings, scripts),
            partial(_run, self.settings, train, self.val, self._predicted),
            [key for d in data if d for key in d.needs],
        )
        return self.training

    def predicting(self, data: SplitRef, models: Models | None = None) -> Step:
        models = models or [(self.folder, None)]
        return self.runner.step(
            COLLECT,
            f"{self.name}: reading its predictions for {data.name}",
            (data.key, data.split, [places for _, places in models]),
            partial(_collect, models, self._predicted, self._predicted.index(data)),
            [folder.name for folder, _ in models],
        )


def _pooled(parts: list[tuple[str | None, Dataset]], classes: Classes, kind: str) -> Dataset:
    """Several sets as one, each as a split, with names and ids that cannot collide or tell."""
    samples = [(split, sample) for split, part in parts for sample in part.samples]
    renamed = tuple(
        replace(sample, name=f"{number:07d}", source_id=number, split=split, clip=None)
        for number, (split, sample) in enumerate(samples, start=1)
    )
    by_kind = (classes, ()) if kind == "mask" else ((), classes)
    return Dataset(Path("the study's data"), "coco", renamed, *by_kind)


def _test_images(sets: list[SplitRef], settings: TrainSettings, classes: Classes) -> Dataset:
    """With their classes numbered as the command's training data has them."""
    assert settings.trainer
    task = settings.task
    pooled = _pooled([(None, data.mapped(task)) for data in sets], classes, task.labels)
    samples = tuple(
        replace(sample, size=image_size(sample.image or Path())) for sample in pooled.samples
    )
    is_yolo = settings.trainer.format.startswith("yolo")
    ids = {name: number for number, name in enumerate(classes, start=0 if is_yolo else 1)}
    return replace(pooled, samples=samples, format="yolo" if is_yolo else "coco", category_ids=ids)


def _run(
    settings: TrainSettings,
    train: list[SplitRef],
    val: SplitRef | None,
    predicted: list[SplitRef],
    folder: Path,
) -> None:
    task, trainer = settings.task, settings.trainer
    assert trainer
    places = {name: folder / name for name in PLACES}
    for place in places.values():
        place.mkdir()
    sets = [data.mapped(task) for data in train]
    classes = sets[0].classes(task.labels)
    parts: list[tuple[str | None, Dataset]] = [("train", dataset) for dataset in sets]
    parts += [("val", val.mapped(task))] if val else []
    write = FORMATS[trainer.format].write
    assert write
    write(_pooled(parts, classes, task.labels), places["data"])
    _write_images(_test_images(predicted, settings, classes), places["images"])
    trainer.run(settings.model_dump() | places, folder / LOG)
    if not any(path.is_file() for path in places["predictions"].rglob("*")):
        raise SimgapError(
            f"{trainer.shown}: wrote nothing into {{predictions}}; its output is in {folder / LOG}"
        )
    for name in ("data", "images"):
        shutil.rmtree(places[name])
    _card(settings, sets, val).write(folder)


def _write_images(tests: Dataset, folder: Path) -> None:
    """With a COCO file that lists them and the categories, and has no annotation."""
    names = [copy_photo(sample, folder, sample.name).name for sample in tests.samples]
    bare = tuple(replace(sample, boxes=NO_BOXES) for sample in tests.samples)
    write_json(folder / "images.json", document(replace(tests, samples=bare), names))


def _card(settings: TrainSettings, sets: list[Dataset], val: SplitRef | None) -> ModelCard:
    images = [sample.image or Path() for dataset in sets for sample in dataset.samples]
    return ModelCard(
        task=settings.task.name,
        classes=sets[0].classes(settings.task.labels),
        settings=settings,
        status="done",
        steps=0,
        planned_steps=0,
        data=list(map(str, sets)),
        images=len(images),
        image_size=image_size(images[0]),
        real_images=sum(len(dataset) for dataset in sets if not dataset.simulated),
        validated_on=str(val.load()) if val and not val.load().simulated else None,
        val_score=None,
        crf=None,
        unlabelled_images=0,
        history=[],
        trained_on=sorted({pixel_digest(read_image(image)) for image in images}),
    )


def _collect(models: Models, sets: list[SplitRef], which: int, out: Path) -> None:
    """Write one set's predictions as simgap's own models do."""
    card = ModelCard.read(models[0][0])
    task = card.settings.task
    tests = _test_images(sets, card.settings, card.classes)
    first = sum(data.images for data in sets[:which])
    dataset = sets[which].load()
    names = prediction_names(dataset)
    seen = []

    def predictions() -> Iterator[Prediction]:
        for folder, places in models:
            found = _read(folder, tests)
            trained_on = set(ModelCard.read(folder).trained_on)
            for place in places or range(len(dataset)):
                own = tests.samples[first + place]
                if task.predicts_every_image and own.name not in found:
                    raise SimgapError(f"{folder}: has no prediction for {own.name}; write one")
                if photo_digest(own) in trained_on:
                    seen.append(names[place])
                labels = task.truth(replace(found.get(own.name, Sample("")), size=own.size))
                sample = replace(dataset.samples[place], name=names[place], size=own.size)
                yield Prediction(place, sample, labels)

    task.write_predictions(out, predictions(), dataset, card.classes)
    Provenance(task=task.name, seen_in_training=seen, validated_on=card.validated_on).write(out)


def _read(folder: Path, tests: Dataset) -> dict[str, Sample]:
    card = ModelCard.read(folder)
    task = card.settings.task
    names = listed(card.classes) if task.labels == "mask" else None
    found = task.read_predictions(locate(folder / "predictions")[1], tests, names)
    mapped = by_name(card.classes).apply(found)
    if strays := set(mapped.left_out) & set(task.predicted_classes(found)):
        raise SimgapError(f"{folder}: predicts {', '.join(strays)}, which it was not given")
    return {sample.name: sample for sample in mapped.samples}
