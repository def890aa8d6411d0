"""The steps of one model: train, predict and score."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import numpy as np

from simgap.core.files import read_json, write_json
from simgap.core.results import Mistakes
from simgap.measure.estimates import Tally
from simgap.pipeline.steps import Runner, Stage, Step
from simgap.study.config import RunSpec
from simgap.study.datasets.refs import SplitRef
from simgap.study.scoring import Paired, Truth, pair
from simgap.study.steps.backbone import model_device, weights_key
from simgap.tasks import Task
from simgap.tasks.base import ScoreSettings
from simgap.train.card import CHECKPOINT, ModelCard, Status
from simgap.train.settings import TrainSettings

TRAIN = Stage("train", 1, model_device, resumes=True)
FIT_CRF = Stage("crf", 1, model_device)
PREDICT = Stage("predict", 1, model_device)
SCORE = Stage("score", 2)
Models = list[tuple[Path, list[int] | None]]  # folders, and the places that each predicts
_NO_CRF = TrainSettings().model_dump(include={"crf", "crf_images"})


@dataclass
class Job:
    """One run of a study. `training` is its latest step of training, once it has one."""

    runner: Runner
    name: str
    run: RunSpec
    settings: TrainSettings
    train: dict[str, SplitRef]
    val: SplitRef | None  # it chooses the checkpoint
    tests: dict[str, SplitRef]  # "sim", "real", further real sets, and "val" where it judges runs
    unlabelled: SplitRef | None = None
    pretrained: Job | None = None
    held_out: list[int] | None = None  # in cross-validation, the real frames that it predicts
    other_folds: list[Job] = field(default_factory=list)
    training: Step | None = None

    @property
    def task(self) -> Task:
        return self.settings.task

    @property
    def is_control(self) -> bool:
        """Whether it trains on all the real labels and nothing else."""
        is_whole = self.run.real_frames in (None, "100%")
        return list(self.trained_on()) == ["real"] and is_whole

    @property
    def folds(self) -> list[Job]:
        return [self, *self.other_folds]

    @property
    def folder(self) -> Path:
        assert self.training
        return self.runner.folder(self.training)

    def card(self) -> ModelCard:
        return ModelCard.read(self.folder)

    def status(self) -> Status:
        """The worst among its folds."""
        return max((fold.card().status for fold in self.folds), key=get_args(Status).index)

    def val_score(self) -> float | None:
        scores = [score for fold in self.folds if (score := fold.card().val_score) is not None]
        return fmean(scores) if scores else None

    def is_trained(self) -> bool:
        return all(fold.training and self.runner.is_done(fold.training) for fold in self.folds)

    def trained_on(self) -> dict[str, int]:
        earlier = self.pretrained.train if self.pretrained else {}
        used = earlier | self.train | ({"unlabelled": self.unlabelled} if self.unlabelled else {})
        return {name: data.images for name, data in used.items()}

    def train_until(self, share: float) -> Step:
        """The step that takes its training on to that share of the whole."""
        data = [*self.train.values(), self.val, self.unlabelled]
        before = [self.training, self.pretrained.training if self.pretrained else None]
        settings = self.settings.model_copy(update=_NO_CRF)
        identity = ([d and d.identity for d in data], _fingerprint(settings), share)
        needs = [key for d in data if d for key in d.needs] + [step.key for step in before if step]
        if settings.tensorboard:
            folder = Path(settings.tensorboard, self.name).absolute()
            settings = settings.model_copy(update={"tensorboard": str(folder)})
        earlier, start = (self.runner.folder(step) if step else None for step in before)
        work = partial(
            _train, data, settings, self.runner.cache / "features", share, earlier, start
        )
        label = f"{self.name}: training" + (f" to {share:.0%}" if share < 1 else "")
        self.training = self.runner.step(TRAIN, label, identity, work, needs)
        return self.training

    def crf_step(self) -> Step:
        """A step of its own, so that runs with and without the CRF share their training."""
        sets = [self.val] if self.val else [*self.train.values()]
        work = partial(_fit_crf, self.folder, sets, self.settings, self.runner.cache / "features")
        label = f"{self.name}: fitting the CRF"
        needs = [self.folder.name]
        self.training = self.runner.step(FIT_CRF, label, self.settings.crf_images, work, needs)
        return self.training

    def predict_step(self, side: str) -> Step:
        data = self.tests[side]
        folds = self.folds if side == "real" else [self]
        places = [fold.held_out if side == "real" else None for fold in folds]
        return self.predicting(data, list(zip((f.folder for f in folds), places, strict=True)))

    def predicting(self, data: SplitRef, models: Models | None = None) -> Step:
        """By default, its own model predicts every image."""
        models = models or [(self.folder, None)]
        return self.runner.step(
            PREDICT,
            f"{self.name}: predicting on {data.name}",
            (data.key, data.split, [places for _, places in models]),
            partial(_predict, models, data, self.runner.cache / "features"),
            [*(folder.name for folder, _ in models), *data.needs],
        )

    def score_step(self, side: str) -> Step:
        data = self.tests[side]
        predicting = self.predict_step(side)
        work = partial(_score, self.runner.folder(predicting), data, self.task, side)
        label = f"{self.name}: scoring on {data.name}"
        return self.runner.step(SCORE, label, (data.identity, side), work, [predicting.key])

    def pairing(self, side: str) -> Callable[[], Paired]:
        """What reads its predictions beside their truth, here or on a worker."""
        folder = self.runner.folder(self.predict_step(side))
        return partial(_paired, folder, self.tests[side], self.task, side)

    def tally(self, side: str) -> Tally:
        with np.load(self.runner.folder(self.score_step(side)) / "tally.npz") as stored:
            fields: dict[str, Any] = {n: v if v.ndim else v.item() for n, v in stored.items()}
        return self.task.load_tally(fields)

    def notes(self, side: str) -> list[str]:
        return read_json(self.runner.folder(self.score_step(side)) / "notes.json")

    def mistakes(self, side: str) -> tuple[Mistakes, np.ndarray]:
        folder = self.runner.folder(self.score_step(side))
        return Mistakes(**read_json(folder / "mistakes.json")), np.load(folder / "box-scales.npy")


def _fingerprint(settings: TrainSettings) -> Any:
    return settings.model_dump(exclude={"tensorboard", "weights"}), weights_key(settings.weights)


def _train(
    data: list[Any],
    settings: TrainSettings,
    features: Path,
    until: float,
    earlier: Path | None,
    start: Path | None,
    folder: Path,
) -> None:
    """`earlier` is this same run at its last rung, and `start` the model that it fine-tunes."""
    from simgap.train.training import TrainingData, train_model

    task = settings.task
    (*labelled, val, unlabelled) = data
    if earlier and not (folder / CHECKPOINT).exists():
        shutil.copyfile(earlier / CHECKPOINT, folder / "copy.partial")
        (folder / "copy.partial").rename(folder / CHECKPOINT)
    sets = TrainingData(
        [each.mapped(task) for each in labelled],
        val and val.mapped(task),
        unlabelled and unlabelled.load(),
    )
    train_model(folder, sets, settings, start, features, until)


def _fit_crf(
    trained: Path, sets: list[SplitRef], settings: TrainSettings, features: Path, folder: Path
) -> None:
    from simgap.train.crf_fit import fit_crf
    from simgap.train.model import Model

    model = Model.load(trained, features, settings)
    crf = fit_crf(model, [sample for data in sets for sample in data.mapped(settings.task).samples])
    model.save(folder)
    ModelCard.read(trained).model_copy(update={"settings": settings, "crf": crf}).write(folder)


def _predict(models: Models, data: SplitRef, features: Path, folder: Path) -> None:
    from simgap.train.prediction import predict_in_parts

    predict_in_parts(models, data.load(), folder, features)


def _paired(predictions: Path, data: SplitRef, task: Task, side: str) -> Paired:
    dataset = replace(data.load(), notes=())
    return pair(Truth(dataset, dataset, task), predictions, data.mapping, allow_seen=side == "val")


def _score(predictions: Path, data: SplitRef, task: Task, side: str, folder: Path) -> None:
    paired = _paired(predictions, data, task, side)
    np.savez(folder / "tally.npz", **vars(paired.tally(ScoreSettings())))
    write_json(folder / "notes.json", paired.truth.notes)
    if side in ("sim", "real"):
        mistakes, scales = paired.mistakes(ScoreSettings())
        write_json(folder / "mistakes.json", mistakes.model_dump())
        np.save(folder / "box-scales.npy", scales)
