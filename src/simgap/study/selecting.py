"""The command `select`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import new_folder, require_unused
from simgap.core.labels import Sample
from simgap.core.results import Selection
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.labelling import write_for_labelling
from simgap.data.loading import DataLike, open_unlabelled
from simgap.data.predictions import read_predictions
from simgap.diagnose.selection import most_covering, word_counts
from simgap.study.backbone import backbone_file, model_device, weights_key
from simgap.study.caching import open_runner
from simgap.study.paths import PathLike
from simgap.study.steps import Runner, Stage
from simgap.train.card import BACKBONE, ModelCard

WORDS = Stage("words", 1, model_device)


def select(
    images: DataLike,
    n: int,
    out: PathLike,
    model: PathLike | None = None,
    *,
    confidence: float = 0.3,
    weights: str | None = None,
    cache: PathLike | None = None,
) -> Selection:
    """The `n` frames most worth labelling, as a folder that CVAT or Label Studio imports.

    A `model`'s predictions, for boxes those of at least `confidence`, are given as a start.
    """
    require_unused(Path(out))
    card, pool = ModelCard.read(Path(model)) if model else None, open_unlabelled(images)
    if not 1 <= n <= len(pool):
        raise SimgapError(f"{pool}: has {len(pool)} images; give -n from 1 to that")
    if model and not weights and Path(model, BACKBONE).is_file():
        weights = str(Path(model, BACKBONE))
    with open_runner(cache, None, None) as runner:
        order = selection_order(runner, pool, n, weights)
    chosen = replace(pool, samples=tuple(pool.samples[place] for place in order))
    with new_folder(Path(out)) as folder, TemporaryDirectory(prefix="simgap-") as scratch:
        start = chosen
        if model and card:
            from simgap.train.prediction import predict_dataset

            predict_dataset(Path(model), chosen, Path(scratch))
            start = _with_predictions(
                chosen, read_predictions(Path(scratch), chosen, None, ()), confidence
            )
        write_for_labelling(start, folder)
    notes = [f"chose {n} of the {len(pool)} images of {pool}"]
    notes += ["their first labels are the model's predictions, and need correcting"] * bool(model)
    return Selection(
        out=str(out), images=len(pool), frames=[s.name for s in chosen.samples], notes=notes
    )


def selection_order(runner: Runner, pool: Dataset, budget: int, weights: str | None) -> list[int]:
    identity = content_key(pool, None), weights_key(weights)
    step = runner.step(WORDS, f"looking through {pool}", identity, partial(_count, pool, weights))
    runner.complete([step])
    return most_covering(np.load(runner.folder(step) / "counts.npy"), budget)


def _count(pool: Dataset, weights: str | None, folder: Path) -> None:
    np.save(folder / "counts.npy", word_counts(pool.samples, backbone_file(weights)))


def _with_predictions(chosen: Dataset, found: Dataset, confidence: float) -> Dataset:
    by_name = {sample.name: sample for sample in found.samples}

    def labelled(sample: Sample) -> Sample:
        own = by_name.get(sample.name, sample)
        boxes = own.boxes and own.boxes[np.asarray(own.boxes.scores) >= confidence]
        return replace(sample, mask=own.mask, boxes=boxes)

    classes = {"mask_classes": found.mask_classes, "box_classes": found.box_classes}
    return replace(chosen, samples=tuple(map(labelled, chosen.samples)), **classes)  # type: ignore[arg-type]
