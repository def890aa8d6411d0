"""Semantic segmentation: a class for each pixel, scored by mIoU."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image

from simgap.core.drawing import with_mask
from simgap.core.errors import SimgapError
from simgap.core.files import write_json
from simgap.core.images import resized_mask, write_png
from simgap.core.labels import IGNORE, Classes, Sample
from simgap.core.results import Confusion, Mistakes, Value
from simgap.core.threads import thread_map
from simgap.core.tiles import Window
from simgap.data.classes.tables import ClassTable
from simgap.data.dataset import Dataset
from simgap.data.masks.reading import read_mask, read_truth, require_size
from simgap.data.predictions.masks import read_predicted_masks
from simgap.measure.estimates import Tally, estimate
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.measure.resampling import some_frames
from simgap.tasks.base import Prediction, ScoreSettings, Size, Task

if TYPE_CHECKING:
    from simgap.core.warp import Warp
    from simgap.worlds.scene import World

MAX_CONFUSIONS = 8
NOTABLE_AREA = 0.001  # of a frame
# Veeravasarapu et al., section 3; 512 pixels is a quarter of a Cityscapes frame.
PAPER_RECIPE = {
    "optimiser": "sgd-momentum",
    "learning_rate": 1e-3,
    "schedule": "tenfold",
    "batch": 4,
    "steps": 50_000,
    "augmentation": "mirror",
    "averaging": False,
    "max_gradient": None,
    "image_size": 512,
    "random_crop": 256,
    "crf": True,
}


class Segment(Task):
    name = "segment"
    labels = "mask"
    default_model = "dinov2-s"
    small_model = "light-mobilenetv3_large_100"
    own_model = "own-segmenter"
    trainer_formats = ("masks",)
    paper_recipe = PAPER_RECIPE
    unused_settings = ("crop", "tiles")
    outputs = ("mask",)
    frame_metric = "mean IoU of its classes"
    predicts_every_image = True
    unmapped_predictions = "count as no class"

    def world_classes(self, world: World) -> Classes:
        return world.classes

    def truth(self, sample: Sample) -> np.ndarray:
        return read_truth(sample)

    def require_labels(self, dataset: Dataset) -> None:
        """Every mask is read, so that a faulty one does not wait for training to reach it."""
        has_class = list(thread_map(lambda s: (read_truth(s) != IGNORE).any(), dataset.samples))
        if not any(has_class):
            raise _no_labels(dataset)

    def statistics(self, sample: Sample, classes: Classes) -> dict[str, float]:
        from simgap.measure.label_statistics import mask_statistics

        return mask_statistics(read_truth(sample), classes) if sample.mask else {}

    def draw(
        self, photo: Image, sample: Sample, size: Sequence[float], classes: Classes, least: float
    ) -> Image:
        return with_mask(photo, read_mask(sample.mask), classes) if sample.mask else photo

    def resized(self, labels: np.ndarray, window: Window, size: Size) -> np.ndarray:
        return resized_mask(labels, *size)  # a segmenter's window is the whole image

    def warped(self, labels: np.ndarray, warp: Warp, size: Size) -> np.ndarray:
        return warp.mask(labels, IGNORE)

    def placeholder(self, size: Size) -> np.ndarray:
        return np.zeros(size[::-1], np.uint8)

    def to_array(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def from_array(self, array: np.ndarray) -> np.ndarray:
        return array

    def decode(self, outputs: Sequence[np.ndarray], window: Window) -> np.ndarray:
        return outputs[0]

    def relabelled(self, labels: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return np.where(indices < 0, IGNORE, indices).astype(np.uint8)[labels]

    def agree(self, first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> bool:
        return bool((first[0] == second[0]).mean() > 0.999)

    def write_predictions(
        self, out: Path, predictions: Iterable[Prediction], dataset: Dataset, classes: Classes
    ) -> list[Sample]:
        for prediction in predictions:
            write_png(out / f"{prediction.sample.name}.png", prediction.labels)
        write_json(out / "classes.json", classes)
        return []

    def read_predictions(
        self, path: Path, truth: Dataset, names: ClassTable | None = None, mapped: Classes = ()
    ) -> Dataset:
        return read_predicted_masks(path, truth, names, mapped)

    def tally(self, truth: Dataset, predicted: Sequence[Sample], settings: ScoreSettings) -> Tally:
        def count(pair: tuple[Sample, Sample]) -> np.ndarray:
            return pixel_counts(*_read_pair(*pair), len(truth.mask_classes))

        pairs = list(zip(truth.samples, predicted, strict=True))
        counts = np.array(list(thread_map(count, pairs, "scoring")))
        if not counts[:, 1].any():
            raise _no_labels(truth)
        return PixelTally(counts)

    def tally_labels(
        self, pairs: Iterable[tuple[np.ndarray, np.ndarray, Window]], classes: int
    ) -> Tally:
        return PixelTally(np.array([pixel_counts(true, mask, classes) for true, mask, _ in pairs]))

    def load_tally(self, fields: Mapping[str, Any]) -> Tally:
        return PixelTally(**fields)

    def frame_errors(
        self, true: Sample, predicted: Sample, classes: int, confidence: float
    ) -> set[tuple[str, int]]:
        agreed, *totals = counts = pixel_counts(*_read_pair(true, predicted), classes)
        least = NOTABLE_AREA * counts[1].sum()
        return {
            (kind, label)
            for kind, total in zip(("missed", "spurious"), totals, strict=True)
            for label in np.flatnonzero(total - agreed > np.maximum(total / 2, least)).tolist()
        }

    def mistakes(
        self, truth: Dataset, predicted: Sequence[Sample], settings: ScoreSettings
    ) -> tuple[Mistakes, np.ndarray]:
        """The worst confusions, and the mIoU near true boundaries."""
        from simgap.measure.trimap import WIDTHS, banded_confusion, trimap_counts

        def confusions(pair: tuple[Sample, Sample]) -> np.ndarray:
            return banded_confusion(*_read_pair(*pair), len(classes))

        classes = truth.mask_classes
        pairs = some_frames(list(zip(truth.samples, predicted, strict=True)))
        confusion = np.zeros((len(classes), len(classes) + 1))
        bands = []
        for counted in thread_map(confusions, pairs, "finding mistakes"):
            confusion += counted[-1]
            bands.append(trimap_counts(counted))
        tallies = [PixelTally(counts) for counts in np.moveaxis(np.array(bands), 1, 0)]
        scores = estimate(tallies, classes, [true.clip for true, _ in pairs], settings.draws)
        trimap = [
            Value(name=str(width), value=found.score.score, interval=found.score.interval)
            for width, found in zip(WIDTHS, scores, strict=True)
            if np.isfinite(found.score.score)
        ]
        worst = _worst_confusions(confusion, classes)
        return Mistakes(images=len(pairs), confusions=worst, trimap=trimap), np.zeros(0)


def _no_labels(dataset: Dataset) -> SimgapError:
    return SimgapError(f"{dataset}: no pixel has one of the classes; check --classes and the split")


def _read_pair(true: Sample, predicted: Sample) -> tuple[np.ndarray, np.ndarray]:
    assert true.mask and predicted.mask
    truth = read_truth(true)
    mask = read_mask(predicted.mask)
    require_size(predicted.mask.path, mask, truth.shape[::-1], true.mask.path)
    return truth, mask


def _worst_confusions(confusion: np.ndarray, classes: Classes) -> list[Confusion]:
    shares = 100 * confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(shares, 0)
    worst = zip(
        *np.unravel_index(np.argsort(-shares, None)[:MAX_CONFUSIONS], shares.shape), strict=True
    )
    return [
        Confusion(
            true=classes[true], predicted=(*classes, "no class")[taken], share=shares[true, taken]
        )
        for true, taken in worst
        if shares[true, taken] > 0
    ]
