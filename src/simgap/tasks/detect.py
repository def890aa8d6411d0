"""Object detection: a box for each object, scored by COCO's mAP."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from PIL.Image import Image

from simgap.core.drawing import with_boxes
from simgap.core.errors import SimgapError
from simgap.core.files import write_json
from simgap.core.images import GREY, image_size
from simgap.core.labels import NO_BOXES, Boxes, Classes, Sample
from simgap.core.results import Mistakes
from simgap.core.tiles import Window
from simgap.data.classes.mapping import CLASS_SETS
from simgap.data.classes.tables import ClassTable
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.formats.coco import document
from simgap.data.predictions.boxes import read_predicted_boxes
from simgap.measure.box_errors import KINDS, error_kinds, error_points, log_box_scale, rescaled
from simgap.measure.estimates import Tally, overall
from simgap.measure.resampling import some_frames
from simgap.tasks.base import Prediction, ScoreSettings, Size, Task

if TYPE_CHECKING:
    from simgap.core.warp import Warp
    from simgap.measure.mask_overlaps import Frame
    from simgap.worlds.scene import World

MIN_SIDE = 1.5  # pixels; a thinner box teaches nothing
MIN_SHARE = 0.2  # of its area, for a box that a crop has cut
MASK_MODEL = "masks-dinov2-s"
LARGE = 0.1  # of its frame's longer side, the least that the median object spans for that model
PAIRING_CONFIDENCE = 0.1  # a weak detection still shows where the model would draw the box
COMPARED = 20  # the strongest detections, on which two runtimes must agree
# Rüter et al., section 5.2.
PAPER_RECIPE = {
    "optimiser": "adam",
    "learning_rate": 1e-4,
    "schedule": "constant",
    "batch": 16,
    "epochs": 200,
    "patience": 20,
    "augmentation": "paper",
    "averaging": False,
    "max_gradient": None,
    "crop": 544,
    "image_size": 320,
}


class Matchable(NamedTuple):
    """Each image's objects, as `tally_boxes` takes them."""

    true: list[Boxes]
    found: list[Boxes]
    frames: list[Frame] | None = None  # given where masks are matched


class Detect(Task):
    name = "detect"
    labels = "boxes"
    default_model = "centres-dinov2-s"
    small_model = "masks-mobilenetv3_large_100"
    own_model = "own-detector"
    trainer_formats: ClassVar[tuple[str, ...]] = ("coco", "yolo", "voc", "yolo-segment")
    paper_recipe = PAPER_RECIPE
    unused_settings: ClassVar[tuple[str, ...]] = ("crf",)
    outputs: ClassVar[tuple[str, ...]] = ("boxes", "scores", "labels")
    frame_metric = "F1"
    predicts_every_image = False
    unmapped_predictions = "were left out"

    def world_classes(self, world: World) -> Classes:
        return world.things

    def truth(self, sample: Sample) -> Boxes:
        return sample.boxes or NO_BOXES

    def require_labels(self, dataset: Dataset) -> None:
        if all((sample.boxes or NO_BOXES).ignore.all() for sample in dataset.samples):
            raise SimgapError(
                f"{dataset}: no object has one of the classes; check --classes and the split"
            )

    def statistics(self, sample: Sample, classes: Classes) -> dict[str, float]:
        from simgap.measure.label_statistics import box_statistics

        if sample.boxes is None:
            return {}
        size = sample.size
        if not size and sample.image and sample.image.is_file():
            size = image_size(sample.image)
        return box_statistics(sample.boxes, classes, size)

    def draw(
        self, photo: Image, sample: Sample, size: Sequence[float], classes: Classes, least: float
    ) -> Image:
        return with_boxes(photo, (sample.boxes or NO_BOXES).confident(least), size, classes)

    def default_model_for(self, dataset: Dataset) -> str:
        """Boxes come from masks where the labels have them, and objects are large enough."""
        shares = [
            sample.boxes.wh.max(axis=1) / max(sample.size)
            for sample in dataset.samples
            if sample.instances and sample.boxes and sample.size
        ]
        are_large = shares and np.median(np.concatenate(shares)) >= LARGE
        return MASK_MODEL if are_large else self.default_model

    def resized(self, labels: Boxes, window: Window, size: Size) -> Boxes:
        x0, y0, x1, y1 = window
        scale = np.divide(size, (x1 - x0, y1 - y0))
        return _trainable(labels.moved(scale, -scale * (x0, y0)), size)

    def warped(self, labels: Boxes, warp: Warp, size: Size) -> Boxes:
        return _trainable(labels.moved(*warp.scale_and_offset(size)), size)

    def placeholder(self, size: Size) -> Boxes:
        return Boxes.of(np.outer((0.3, 0.6), size), [0])

    def to_array(self, labels: Boxes) -> np.ndarray:
        return np.column_stack([labels.xyxy, labels.labels, labels.ignore])

    def from_array(self, array: np.ndarray) -> Boxes:
        return Boxes.of(array[:, :4], array[:, 4], array[:, 5])

    def without_ignored(self, labels: Boxes) -> Boxes:
        return labels[~labels.ignore]

    def paint_out(self, image: np.ndarray, labels: Boxes) -> np.ndarray:
        """The objects in an ignore region would otherwise be learnt as background."""
        if not labels.ignore.any():
            return image
        painted = image.copy()
        for i in np.argsort(~labels.ignore, kind="stable"):  # then restore the objects that count
            x0, y0, x1, y1 = np.rint(labels.xyxy[i]).clip(0).astype(int)
            painted[y0:y1, x0:x1] = GREY if labels.ignore[i] else image[y0:y1, x0:x1]
        return painted

    def zoom_targets(self, labels: Boxes) -> Boxes:
        return self.without_ignored(labels)

    def decode(self, outputs: Sequence[np.ndarray], window: Window) -> Boxes:
        boxes = self.detections(outputs).moved((1, 1), window[:2])
        return boxes[np.isfinite(boxes.xyxy).all(axis=1) & np.isfinite(outputs[1])]

    def detections(self, outputs: Sequence[np.ndarray]) -> Boxes:
        return Boxes.of(outputs[0], outputs[2], scores=outputs[1])

    def relabelled(self, labels: Boxes, indices: np.ndarray) -> Boxes:
        return replace(labels, labels=indices[labels.labels])[indices[labels.labels] >= 0]

    def agree(self, first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> bool:
        """Rounding may swap near-equal scores, or tip one box over a threshold."""
        ours, theirs = (
            np.column_stack([boxes / 100, scores, labels])
            for boxes, scores, labels in (first, second)
        )
        missed = sum(
            np.abs(theirs - row).max(axis=1).min(initial=np.inf) > 2e-3 for row in ours[:COMPARED]
        )
        as_many = abs(len(ours) - len(theirs)) <= 1 + len(ours) // 10
        return as_many and missed <= min(len(ours), COMPARED) // 10

    def write_predictions(
        self, out: Path, predictions: Iterable[Prediction], dataset: Dataset, classes: Classes
    ) -> list[Sample]:
        in_order = sorted(predictions, key=lambda prediction: prediction.place)
        samples = [replace(p.sample, mask=None, boxes=p.labels) for p in in_order]
        ids = dataset.category_ids if set(classes) <= dataset.category_ids.keys() else {}
        found = replace(dataset, samples=tuple(samples), box_classes=classes, category_ids=ids)
        file_names = [
            s.name + ((s.image or Path()).suffix if s.frame is None else ".jpg") for s in samples
        ]
        write_json(out / "predictions.json", document(found, file_names))
        return samples

    def read_predictions(
        self, path: Path, truth: Dataset, names: ClassTable | None = None, mapped: Classes = ()
    ) -> Dataset:
        return read_predicted_boxes(path, truth, names, mapped)

    def predicted_classes(self, predictions: Dataset) -> Classes:
        """A class that is listed but never predicted does not count, unless in a class set."""
        listed = predictions.box_classes
        if any(listed == class_set.boxed for class_set in CLASS_SETS.values()):
            return listed
        labels = [NO_BOXES.labels, *(s.boxes.labels for s in predictions.samples if s.boxes)]
        return tuple(listed[label] for label in np.unique(np.concatenate(labels)))

    def tally(self, truth: Dataset, predicted: Sequence[Sample], settings: ScoreSettings) -> Tally:
        from simgap.measure.ap import tally_boxes

        self.require_labels(truth)
        # pycocotools breaks ties between equal scores by image id.
        ids = [(isinstance(s.source_id, str), s.source_id or 0) for s in truth.samples]
        true, found, frames = self.matchable(truth.samples, predicted)
        return tally_boxes(
            true,
            found,
            len(truth.box_classes),
            settings.confidence,
            settings.max_detections,
            tie_order=sorted(range(len(ids)), key=ids.__getitem__),
            sized=all(sample.size != UNKNOWN_SIZE for sample in truth.samples),
            frames=frames,
        )

    def matchable(self, truth: Sequence[Sample], predicted: Sequence[Sample]) -> Matchable:
        return Matchable(list(map(self.truth, truth)), list(map(self.truth, predicted)))

    def tally_labels(self, pairs: Iterable[tuple[Boxes, Boxes, Window]], classes: int) -> Tally:
        from simgap.measure.ap import tally_boxes

        seen = [(true.within(window), found) for true, found, window in pairs]
        return tally_boxes([true for true, _ in seen], [found for _, found in seen], classes)

    def load_tally(self, fields: Mapping[str, Any]) -> Tally:
        from simgap.measure.ap import BoxTally

        return BoxTally(**fields)

    def frame_errors(
        self, true: Sample, predicted: Sample, classes: int, confidence: float
    ) -> set[tuple[str, int]]:
        (objects,), (found,), frames = self.matchable([true], [predicted])
        errors = error_kinds(objects, found, confidence, frames[0] if frames else None)
        return {error for error in errors if error[0] != "found"}

    def mistakes(
        self, truth: Dataset, predicted: Sequence[Sample], settings: ScoreSettings
    ) -> tuple[Mistakes, np.ndarray]:
        from simgap.measure.ap import tally_boxes

        true, found, frames = self.matchable(some_frames(truth.samples), some_frames(predicted))
        kinds = Counter[str]()
        scales = []
        for place, pair in enumerate(zip(true, found, strict=True)):
            errors = error_kinds(*pair, settings.confidence, frames[place] if frames else None)
            kinds.update(kind for kind, _ in errors.elements())
            scales.append(log_box_scale(*pair, min(settings.confidence, PAIRING_CONFIDENCE)))
        costs = error_points(true, found, len(truth.box_classes), frames, settings.max_detections)
        mistakes = Mistakes(
            images=len(true),
            boxes={kind: kinds[kind] for kind in KINDS},
            errors={kind: cost for kind, (_, cost) in costs.items()},
            errors_AP50={kind: cost for kind, (cost, _) in costs.items()},
        )
        if np.isfinite(scales).any() and not frames:
            mistakes.box_scale = factor = float(np.exp(np.nanmean(scales)))
            before, after = (
                overall(tally_boxes(true, boxes, len(truth.box_classes)))
                for boxes in (found, [rescaled(boxes, factor) for boxes in found])
            )
            mistakes.rescaled = before, after
        return mistakes, np.array([] if frames else scales)


def _trainable(boxes: Boxes, size: Size) -> Boxes:
    """The boxes cut to the image, less those that this flattens or mostly removes."""
    inside = boxes.clipped((0, 0, *size))
    is_thick = (inside.wh >= MIN_SIDE).all(axis=1)
    return inside[is_thick & (inside.area >= MIN_SHARE * np.multiply(*boxes.wh.T))]
