"""Instance segmentation: a mask for each object, scored by COCO's mask mAP."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL.Image import Image

from simgap.core.drawing import with_silhouettes_drawn
from simgap.core.errors import SimgapError, some
from simgap.core.labels import Boxes, Classes, Sample, column
from simgap.core.silhouettes import Silhouette
from simgap.core.tiles import Window
from simgap.data.classes.tables import ClassTable
from simgap.data.dataset import Dataset
from simgap.data.formats.export import sized
from simgap.data.masks.instances import unmasked, with_outlines, with_silhouettes
from simgap.data.predictions.boxes import read_predicted_boxes
from simgap.measure.estimates import Tally
from simgap.tasks.base import Prediction, Size
from simgap.tasks.detect import PAPER_RECIPE, Detect, Matchable


class Instances(Detect):
    name = "instances"
    default_model = "instances-dinov2-s"
    small_model = "instances-mobilenetv3_large_100"
    own_model = "own-instances"
    trainer_formats = ("coco", "yolo-segment")
    paper_recipe = PAPER_RECIPE | {"crop": None}
    unused_settings = ("crf", "crop")
    outputs = (*Detect.outputs, "masks")

    def truth(self, sample: Sample) -> Boxes:
        return with_silhouettes(sample, sized(sample))

    def require_labels(self, dataset: Dataset) -> None:
        super().require_labels(dataset)
        self.require_usable(dataset)

    def require_usable(self, dataset: Dataset) -> None:
        bare = [s.name for s in dataset.samples if s.boxes and any(unmasked(s) & ~s.boxes.ignore)]
        if bare:
            raise SimgapError(
                f"{dataset}: objects in {len(bare)} images have a box and no mask ({some(bare)}); "
                "add their masks, or pass --task detect"
            )

    def draw(
        self, photo: Image, sample: Sample, size: Sequence[float], classes: Classes, least: float
    ) -> Image:
        shown = replace(sample, boxes=sample.boxes and sample.boxes.confident(least))
        if shown.boxes and not unmasked(shown).all():
            objects = with_silhouettes(shown, tuple(map(round, size)))[~unmasked(shown)]
            photo = with_silhouettes_drawn(photo, objects, size, classes)
        return super().draw(photo, sample, size, classes, least)

    def default_model_for(self, dataset: Dataset) -> str:
        return self.default_model

    def placeholder(self, size: Size) -> Boxes:
        return with_silhouettes(Sample("blank", boxes=super().placeholder(size)), size)

    def to_array(self, labels: Boxes) -> np.ndarray:
        size = np.ceil(labels.xyxy[:, 2:].max(axis=0, initial=1)).astype(int).tolist()
        outlines = [mask.outline(size).decode() for mask in np.asarray(labels.masks)]
        return np.array(json.dumps([super().to_array(labels).tolist(), size, outlines]).encode())

    def from_array(self, array: np.ndarray) -> Boxes:
        rows, size, outlines = json.loads(array.item())
        masks = column(Silhouette.decoded(text.encode(), size, "labels") for text in outlines)
        return replace(super().from_array(np.reshape(rows, (-1, 6))), masks=masks)

    def detections(self, outputs: Sequence[np.ndarray]) -> Boxes:
        """Each mask is a square of probabilities that spans its box."""
        boxes = super().detections(outputs)
        masks = map(Silhouette, outputs[3], boxes.xyxy.reshape(-1, 2, 2), strict=True)
        return replace(boxes, masks=column(masks))

    def agree(self, first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> bool:
        """Of the masks, the strongest detection's must be among the other's."""
        apart = np.abs(first[3][:1] - second[3]).mean(axis=(1, 2)) if len(first[3]) else ()
        return super().agree(first[:3], second[:3]) and min(apart, default=0) < 0.01

    def write_predictions(
        self, out: Path, predictions: Iterable[Prediction], dataset: Dataset, classes: Classes
    ) -> list[Sample]:
        coded = (p._replace(labels=_coded(p.labels, sized(p.sample))) for p in predictions)
        return super().write_predictions(out, coded, dataset, classes)

    def read_predictions(
        self, path: Path, truth: Dataset, names: ClassTable | None = None, mapped: Classes = ()
    ) -> Dataset:
        found = read_predicted_boxes(path, truth, names, mapped, masks=True)
        if bare := [sample.name for sample in found.samples if unmasked(sample).any()]:
            raise SimgapError(
                f"{path}: has boxes with no mask ({some(bare)}); give each a segmentation or a "
                "polygon, or pass --task detect"
            )
        return found

    def tally_labels(self, pairs: Iterable[tuple[Boxes, Boxes, Window]], classes: int) -> Tally:
        from simgap.measure.ap import tally_boxes

        coded = [
            (_coded(true, w[2:]), _coded(found, w[2:]), (w[2:], "")) for true, found, w in pairs
        ]
        truths, predictions, frames = zip(*coded, strict=True)
        return tally_boxes(truths, predictions, classes, frames=frames)

    def matchable(self, truth: Sequence[Sample], predicted: Sequence[Sample]) -> Matchable:
        sizes = list(map(sized, truth))
        return Matchable(
            list(map(with_outlines, truth, sizes, strict=True)),
            list(map(with_outlines, predicted, sizes, strict=True)),
            [(size, sample.name) for size, sample in zip(sizes, truth, strict=True)],
        )


def _coded(objects: Boxes, size: Size) -> Boxes:
    """With outlines in place of masks, which take far more memory."""
    return replace(
        with_outlines(Sample("", boxes=replace(objects, outlines=None)), size), masks=None
    )
