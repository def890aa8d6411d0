"""The steps of one model: train, predict and score."""

import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.cache import file_digest
from simgap.core.files import read_json, write_json
from simgap.core.labels import Task
from simgap.measure.estimates import Tally
from simgap.measure.iou import PixelTally
from simgap.study.inputs import Data
from simgap.study.scoring import Paired, ScoreSettings, Truth, pair, tally
from simgap.study.steps import Runner, Stage, Step
from simgap.train.card import CHECKPOINT, ModelCard
from simgap.train.settings import TrainSettings

TRAIN = Stage("train", 1, wants_gpu=True, resumes=True)
PREDICT = Stage("predict", 1, wants_gpu=True)
SCORE = Stage("score", 1)


@dataclass
class Arm:
    """One run of a study. `training` is its latest step of training, once it has one."""

    runner: Runner
    name: str
    settings: TrainSettings
    train: Data
    val: Data | None
    tests: dict[str, Data]  # "sim" and "real"
    training: Step | None = None

    @property
    def task(self) -> Task:
        return self.settings.spec.task

    @property
    def folder(self) -> Path:
        assert self.training
        return self.runner.folder(self.training)

    def card(self) -> ModelCard:
        return ModelCard.read(self.folder)

    def train_until(self, share: float) -> Step:
        """The step that takes its training on to that share of the whole."""
        earlier = self.folder if self.training else None
        identity = (
            self.train.identity,
            self.val and self.val.identity,
            _fingerprint(self.settings),
            share,
            earlier and earlier.name,
        )
        settings = self.settings
        if settings.tensorboard:
            settings = settings.model_copy(
                update={"tensorboard": str(Path(settings.tensorboard, self.name))}
            )
        work = partial(
            _train, self.train, self.val, settings, self.runner.cache / "features", share, earlier
        )
        self.training = Step(
            TRAIN, f"{self.name}: training" + f" to {share:.0%}" * (share < 1), identity, work
        )
        return self.training

    def predicting(self, side: str) -> Step:
        data = self.tests[side]
        work = partial(_predict, self.folder, data, self.runner.cache / "features")
        return Step(
            PREDICT,
            f"{self.name}: predicting on {data.name}",
            (self.folder.name, data.key, data.split),
            work,
        )

    def scoring(self, side: str) -> Step:
        data, predictions = self.tests[side], self.runner.folder(self.predicting(side))
        work = partial(_score, predictions, data, self.task)
        return Step(
            SCORE, f"{self.name}: scoring on {data.name}", (predictions.name, data.identity), work
        )

    def paired(self, side: str) -> Paired:
        return _paired(self.runner.folder(self.predicting(side)), self.tests[side], self.task)

    def tally(self, side: str) -> Tally:
        from simgap.measure.ap import BoxTally

        with np.load(
            self.runner.folder(self.scoring(side)) / "tally.npz", allow_pickle=False
        ) as stored:
            fields: dict[str, Any] = {
                name: value if value.ndim else value.item() for name, value in stored.items()
            }
        return PixelTally(**fields) if self.task == "segment" else BoxTally(**fields)

    def notes(self, side: str) -> list[str]:
        return read_json(self.runner.folder(self.scoring(side)) / "notes.json")


def _fingerprint(settings: TrainSettings) -> Any:
    """All that decides the weights. A hub's files are known by name, and local ones by content."""
    from simgap.models.device import precision
    from simgap.models.weights import find_weights

    is_local = settings.weights and Path(settings.weights).expanduser().exists()
    weights = file_digest(find_weights(settings.weights or "")) if is_local else settings.weights
    return settings.model_dump(exclude={"tensorboard", "weights"}), weights, precision()


def _train(
    train: Data,
    val: Data | None,
    settings: TrainSettings,
    features: Path,
    until: float,
    earlier: Path | None,
    folder: Path,
) -> None:
    from simgap.train.training import train_model

    task = settings.spec.task
    if earlier and not (folder / CHECKPOINT).exists():
        shutil.copyfile(earlier / CHECKPOINT, folder / "copy.partial")
        (folder / "copy.partial").rename(folder / CHECKPOINT)
    train_model(
        folder,
        [train.mapped(task)],
        settings,
        val.mapped(task) if val else None,
        None,
        features,
        until,
    )


def _predict(model: Path, data: Data, features: Path, folder: Path) -> None:
    from simgap.train.prediction import predict_dataset

    predict_dataset(model, data.load(), folder, features)


def _paired(predictions: Path, data: Data, task: Task) -> Paired:
    dataset = replace(data.load(), notes=())
    return pair(Truth(dataset, dataset, task), predictions, data.mapping)


def _score(predictions: Path, data: Data, task: Task, folder: Path) -> None:
    paired = _paired(predictions, data, task)
    np.savez(folder / "tally.npz", **vars(tally(paired, ScoreSettings())))
    write_json(folder / "notes.json", paired.truth.notes)
