"""The steps of each stage: trace, apply the sensor, train, predict and score."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.cache import digest, file_digest
from simgap.core.progress import track
from simgap.data.dataset import Dataset
from simgap.data.loading import load_dataset
from simgap.data.mapping import ClassMap
from simgap.measure.iou import PixelTally
from simgap.render import pipeline
from simgap.render.backend import render_device
from simgap.render.frame import Frame
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.render.writer import Splits, write_index
from simgap.study.scoring import Paired, ScoreSettings, Truth, pair, tally
from simgap.study.steps import Runner, Stage, Step
from simgap.train.settings import TrainSettings

TRACE = Stage("trace", 1, wants_gpu=True)
DEVELOP = Stage("dataset", 1)
TRAIN = Stage("train", 1, wants_gpu=True, resumes=True)
PREDICT = Stage("predict", 1, wants_gpu=True)
SCORE = Stage("score", 1)


@dataclass(frozen=True)
class Data:
    """One split of a dataset, which may not have been rendered yet."""

    name: str
    key: str  # changes whenever its images or labels do
    origin: Dataset | Path
    split: str
    mapping: ClassMap

    def load(self) -> Dataset:
        whole = self.origin if isinstance(self.origin, Dataset) else load_dataset(self.origin)
        return whole.pick(self.split)

    def mapped(self) -> Dataset:
        return self.mapping.apply(self.load())

    @property
    def identity(self) -> Any:
        return self.key, self.split, self.mapping.members


def content_key(dataset: Dataset) -> str:
    """A hash of everything that a model or a score can get from a dataset."""
    hashed = cache(file_digest)
    return digest(
        dataset.mask_classes,
        dataset.simulated,
        [
            (
                s.name,
                s.split,
                s.image and hashed(s.image),
                s.mask and (hashed(s.mask.path), s.mask.indices, s.mask.colours),
            )
            for s in dataset.samples
        ],
    )


def render_steps(
    runner: Runner, name: str, source: Source, settings: TraceSettings, splits: Splits
) -> tuple[list[Step], Step]:
    """The shards to trace, which know nothing of the sensor, and the step that develops them."""
    count = max(end for _, end in splits.values())
    tracing = (source.settings, {**settings.model_dump(), "spp": settings.samples}, render_device())
    shards = [
        Step(
            TRACE,
            f"{name}: tracing frames {frames.start + 1} to {frames.stop} of {count}",
            (tracing, frames.start, frames.stop),
            partial(_trace, source, settings, frames),
        )
        for frames in pipeline.shards(count)
    ]
    identity = ([shard.key for shard in shards], source.sensor.model_dump(), splits)
    work = partial(_develop, [runner.folder(shard) for shard in shards], source, settings, splits)
    return shards, Step(DEVELOP, f"{name}: applying the sensor", identity, work)


def _trace(source: Source, settings: TraceSettings, frames: range, folder: Path) -> None:
    traced = zip(frames, pipeline.trace_frames(source.world, settings, frames), strict=True)
    for index, frame in track(traced, len(frames), "tracing"):
        frame.save(folder / f"{index:06d}.npz")


def _develop(
    shards: list[Path], source: Source, settings: TraceSettings, splits: Splits, folder: Path
) -> None:
    files = [file for shard in shards for file in sorted(shard.glob("*.npz"))]
    frames = ((int(file.stem), Frame.load(file)) for file in files)
    records = pipeline.write_frames(folder, frames, source, settings.seed, [])
    write_index(folder, track(records, len(files), "developing"), source, settings, splits)


def train_step(runner: Runner, name: str, data: Data, settings: TrainSettings) -> Step:
    from simgap.models.device import precision
    from simgap.models.weights import find_weights

    backbone = file_digest(find_weights(settings.weights))
    identity = (data.identity, {**settings.model_dump(), "weights": backbone}, precision())
    return Step(
        TRAIN,
        f"{name}: training",
        identity,
        partial(_train, data, settings, runner.cache / "features"),
    )


def _train(data: Data, settings: TrainSettings, features: Path, folder: Path) -> None:
    from simgap.train.segmentation import train_segmenter

    train_segmenter(folder, [data.mapped()], settings, features=features)


def predict_step(runner: Runner, name: str, training: Step, data: Data) -> Step:
    work = partial(_predict, runner.folder(training), data, runner.cache / "features")
    return Step(
        PREDICT, f"{name}: predicting on {data.name}", (training.key, data.key, data.split), work
    )


def _predict(model: Path, data: Data, features: Path, folder: Path) -> None:
    from simgap.train.segmentation import predict_masks

    predict_masks(model, data.load(), folder, features)


def score_step(runner: Runner, name: str, predicting: Step, data: Data) -> Step:
    work = partial(_score, runner.folder(predicting), data)
    return Step(SCORE, f"{name}: scoring on {data.name}", (predicting.key, data.identity), work)


def paired_with(predictions: Path, data: Data) -> Paired:
    dataset = data.load()
    return pair(Truth(dataset, dataset, "segment"), predictions, data.mapping)


def _score(predictions: Path, data: Data, folder: Path) -> None:
    counted = tally(paired_with(predictions, data), ScoreSettings())
    assert isinstance(counted, PixelTally)
    np.save(folder / "counts.npy", counted.counts)


def load_tally(folder: Path) -> PixelTally:
    return PixelTally(np.load(folder / "counts.npy", allow_pickle=False))
