"""COCO's mean average precision, its other eleven figures, and counts at one confidence."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from simgap.core.labels import Boxes
from simgap.core.results import Metric
from simgap.measure.estimates import class_mean
from simgap.measure.mask_overlaps import Frame, mask_overlaps
from simgap.measure.matching import (
    AREA_RANGES,
    FALSE,
    TRUE,
    average_precision,
    box_matches,
    match,
    precision_sums,
)

_SIZES = ("s", "m", "l")
ENVELOPE_LUCK = 25.0  # chance adds at most this, over the root of the objects, to an envelope


@dataclass(frozen=True)
class BoxTally:
    """Detections are in order of class, and then of falling score."""

    outcomes: np.ndarray  # (ranges, P, thresholds)
    images: np.ndarray  # (P,)
    ranks: np.ndarray  # (P,) among the detections of its image and class
    confident: np.ndarray  # (P,) at or above `confidence`
    class_starts: np.ndarray  # (K + 1,)
    truth_images: np.ndarray  # (G,)
    truth_labels: np.ndarray  # (G,)
    truth_counted: np.ndarray  # (G, ranges)
    image_count: int
    confidence: float
    max_detections: int
    limited: int  # images in which `max_detections` cut the detections or caps the recall
    sized: bool  # whether boxes are in pixels, so that the figures by size mean something
    of_masks: bool = False

    @property
    def metric(self) -> Metric:
        return "mask mAP" if self.of_masks else "mAP"

    def _counts(self) -> np.ndarray:
        """(3, N): true detections, false ones and truths, at IoU 0.5 and the confidence."""
        outcome = self.outcomes[0, :, 0]
        owners = [self.images[self.confident & (outcome == kind)] for kind in (TRUE, FALSE)]
        owners.append(self.truth_images[self.truth_counted[:, 0]])
        return np.array([np.bincount(images, minlength=self.image_count) for images in owners])

    def quality(self) -> np.ndarray:
        """Each image's F1."""
        true, false, truths = self._counts()
        with np.errstate(invalid="ignore"):
            return 200 * true / (true + false + truths)

    def _precision(self, size: int, weights: np.ndarray) -> np.ndarray:
        """(thresholds, D, K), NaN where a class has no truth."""

        def of_class(label: int) -> np.ndarray:
            own = slice(*self.class_starts[label : label + 2])
            truths = self.truth_images[(self.truth_labels == label) & self.truth_counted[:, size]]
            positives = weights[truths].sum(axis=0, dtype=np.float64)
            values = average_precision(
                self.outcomes[size, own], self.images[own], weights, positives
            )
            return np.where(positives > 0, 100 * values, np.nan)

        with ThreadPoolExecutor() as pool:
            return np.stack(list(pool.map(of_class, range(len(self.class_starts) - 1))), axis=-1)

    def _recall(self, size: int, limit: int) -> float:
        classes = len(self.class_starts) - 1
        hits = (self.outcomes[size] == TRUE).sum(axis=1) * (self.ranks < limit)
        found = np.diff(np.append(0, np.cumsum(hits))[self.class_starts]) / self.outcomes.shape[2]
        truths = np.bincount(self.truth_labels[self.truth_counted[:, size]], minlength=classes)
        with np.errstate(invalid="ignore"):
            return float(class_mean(100 * found / truths))

    def weighted(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        precision = self._precision(0, weights)
        counts = np.vstack([self._counts(), np.ones(self.image_count, int)])
        true, false, truths, images = np.einsum("cn,nd->cd", counts, weights)
        with np.errstate(invalid="ignore"):
            return precision.mean(axis=0), {
                "AP50": class_mean(precision[0]),
                "AP75": class_mean(precision[5]),
                "precision": 100 * true / (true + false),
                "recall": 100 * true / truths,
                "false_positives_per_image": false / images,
            }

    def bias(self, unit_of_frame: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        """On few objects, AP is too high: each true detection counts towards its own precision,
        and COCO's envelope rides on the curve's chance peaks."""
        scores = self._precision(0, np.ones((self.image_count, 1), np.uint8))[:, 0]
        objects = np.bincount(self.holders()[1], minlength=scores.shape[1]).clip(1)
        spans = [slice(*ends) for ends in pairwise(self.class_starts)]
        leaders = self.outcomes[0, [own.start for own in spans if own.start < own.stop]]
        # Above a class's best detection, precision lies between that of all classes' best and 1.
        unopposed = (1 + (leaders == TRUE).sum(axis=0) / max(len(leaders), 1)) / 2
        sums = [
            precision_sums(
                self.outcomes[0, own],
                np.unique(unit_of_frame[self.images[own]], return_inverse=True)[1],
                unopposed,
            )
            for own in spans
        ]
        plain, unbiased = 100 * np.stack(sums, axis=-1) / objects
        bias = plain - unbiased + np.minimum(scores - plain, ENVELOPE_LUCK / objects**0.5)
        return bias.mean(axis=0), {
            "AP50": float(class_mean(bias[0])),
            "AP75": float(class_mean(bias[5])),
        }

    def holders(self) -> tuple[np.ndarray, np.ndarray]:
        counted = self.truth_counted[:, 0]
        return self.truth_images[counted], self.truth_labels[counted]

    def by_class(self) -> dict[str, np.ndarray]:
        return {
            "per_class_AP50": self._precision(0, np.ones((self.image_count, 1), np.uint8))[0, 0]
        }

    def details(self) -> dict[str, Any]:
        once = np.ones((self.image_count, 1), np.uint8)
        limit = self.max_detections
        figures = {f"AR{n}": self._recall(0, n) for n in (1, 10, limit) if n <= limit}
        for size, name in enumerate(_SIZES, start=1):
            precision = class_mean(self._precision(size, once).mean(axis=0))[0]
            figures[f"AP{name}"] = float(precision) if self.sized else np.nan
            figures[f"AR{name}"] = self._recall(size, limit) if self.sized else np.nan
        known = {
            name: value if np.isfinite(value) else None for name, value in sorted(figures.items())
        }
        return {**known, "confidence": self.confidence, "max_detections": limit}

    def notes(self) -> list[str]:
        limit = (
            f"in {self.limited} images a class has over {self.max_detections} objects "
            "or detections, "
            "and only that many detections count; raise --max-detections"
        )
        unsized = (
            "the photos are absent, so boxes have no size in pixels and there are no "
            "figures by size"
        )
        notes = [limit] if self.limited else []
        if not self.sized:
            notes.append(unsized)
        return notes


def tally_boxes(
    truths: Sequence[Boxes],
    predictions: Sequence[Boxes],
    classes: int,
    confidence: float = 0.25,
    max_detections: int = 100,
    tie_order: Sequence[int] | None = None,
    sized: bool = True,
    frames: Sequence[Frame] | None = None,
) -> BoxTally:
    """Match each image's predictions to its truths. Equal scores rank by `tie_order` of images.
    With the images' `frames`, their outlines are matched and not their boxes."""
    count = len(truths)
    order = np.arange(count) if tie_order is None else np.asarray(tie_order)
    true, true_images = _truth_table(truths, classes)
    true_groups = true.labels * count + true_images
    found, images = _joined([predictions[i] for i in order.tolist()], order)
    assert found.scores is not None
    by_score = np.argsort(-found.scores, kind="stable")
    ranked = by_score[
        np.argsort(found.labels[by_score].astype(np.min_scalar_type(classes)), kind="stable")
    ]
    ranks = _ranks(images[ranked], found.labels[ranked], count)
    crowded = np.append(
        images[ranked][ranks >= max_detections], _crowded(true, true_groups, max_detections) % count
    )
    ranked = ranked[ranks < max_detections]
    ranks = ranks[ranks < max_detections]
    found = found[ranked]
    images = images[ranked]

    groups = found.labels * count + images
    area = true.area[:, None]
    uncounted = true.ignore[:, None] | (area < AREA_RANGES[:, 0]) | (area > AREA_RANGES[:, 1])
    first, last = (np.searchsorted(true_groups, groups, side) for side in ("left", "right"))
    detections, near, overlaps = (
        box_matches(_geometry(found), first, last, _geometry(true), true.ignore)
        if frames is None
        else mask_overlaps(found, first, last, true, [frames[i] for i in true_images.tolist()])
    )
    starts = np.searchsorted(detections, np.arange(len(found) + 1))
    return BoxTally(
        outcomes=match(starts, near, overlaps, found.area, true.ignore, uncounted),
        images=images,
        ranks=ranks,
        confident=np.asarray(found.scores) >= confidence,
        class_starts=np.searchsorted(found.labels, np.arange(classes + 1)),
        truth_images=true_images,
        truth_labels=true.labels,
        truth_counted=~uncounted,
        image_count=count,
        confidence=confidence,
        max_detections=max_detections,
        limited=len(np.unique(crowded)),
        sized=sized,
        of_masks=frames is not None,
    )


def _joined(per_image: Sequence[Boxes], numbers: np.ndarray) -> tuple[Boxes, np.ndarray]:
    def column(name: str) -> np.ndarray:
        return np.concatenate([getattr(boxes, name) for boxes in per_image])

    def optional(name: str) -> np.ndarray | None:
        return None if any(getattr(boxes, name) is None for boxes in per_image) else column(name)

    boxes = Boxes(
        column("xyxy"),
        column("labels"),
        column("ignore"),
        scores=optional("scores"),
        areas=column("area"),
        sizes=column("wh"),
        outlines=optional("outlines"),
    )
    return boxes, np.repeat(numbers, [len(boxes) for boxes in per_image])


def _truth_table(truths: Sequence[Boxes], classes: int) -> tuple[Boxes, np.ndarray]:
    """All truths and their images, in order of class and then of image."""
    boxes, images = _joined(truths, np.arange(len(truths)))
    boxes, rows = boxes.for_each_class(classes)
    order = np.argsort(boxes.labels, kind="stable")
    return boxes[order], images[rows][order]


def _geometry(boxes: Boxes) -> np.ndarray:
    return np.column_stack([boxes.xyxy, np.multiply(*boxes.wh.T)])


def _ranks(images: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Each detection's place in its image and class; they come by class and falling score."""
    by_image = np.argsort(images.astype(np.min_scalar_type(count)), kind="stable")
    groups = (images * (labels.max(initial=0) + 1) + labels)[by_image]
    position = np.arange(len(groups))
    starts = np.maximum.accumulate(np.where(np.diff(groups, prepend=-1) != 0, position, 0))
    ranks = np.empty(len(groups), np.int32)
    ranks[by_image] = position - starts
    return ranks


def _crowded(truths: Boxes, groups: np.ndarray, limit: int) -> np.ndarray:
    distinct, sizes = np.unique(groups[~truths.ignore], return_counts=True)
    return distinct[sizes > limit]
