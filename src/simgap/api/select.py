"""The command `select`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_folder, require_unused
from simgap.core.labels import Sample
from simgap.core.results import Selection
from simgap.data.dataset import Dataset
from simgap.data.labelling import write_for_labelling
from simgap.data.loading import DataLike, open_unlabelled
from simgap.data.predictions.locate import locate
from simgap.pipeline.cache import open_runner
from simgap.study.steps.selection import selection_order
from simgap.train.card import BACKBONE, ModelCard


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
    """The frames most worth labelling, as a folder that CVAT or Label Studio imports.

    Args:
        images: Real images or videos; no label is read.
        n: The number of frames.
        out: A new or empty folder to write.
        model: A model folder, whose predictions are given as a start.
        confidence: The least score of a box that is given.
        weights: A folder that replaces DINOv2's weights.
        cache: The folder of finished steps; by default, the user's cache.
    """
    require_unused(Path(out))
    card = ModelCard.read(Path(model)) if model else None
    pool = open_unlabelled(images)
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
            found = card.settings.task.read_predictions(locate(Path(scratch))[1], chosen)
            start = _with_predictions(chosen, found, confidence)
        write_for_labelling(start, folder)
    notes = [f"chose {n} of the {len(pool)} images of {pool}"]
    if model:
        notes.append("their first labels are the model's predictions, and need correcting")
    return Selection(
        out=str(out), images=len(pool), frames=[s.name for s in chosen.samples], notes=notes
    )


def _with_predictions(chosen: Dataset, found: Dataset, confidence: float) -> Dataset:
    by_name = {sample.name: sample for sample in found.samples}

    def labelled(sample: Sample) -> Sample:
        own = by_name.get(sample.name, sample)
        boxes = own.boxes and own.boxes.confident(confidence)
        return replace(sample, mask=own.mask, boxes=boxes)

    classes = {"mask_classes": found.mask_classes, "box_classes": found.box_classes}
    return replace(chosen, samples=tuple(map(labelled, chosen.samples)), **classes)  # type: ignore[arg-type]
