"""What a model gets wrong on one set: confusions, boundaries, and kinds of box errors."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from simgap.core.labels import Boxes, Classes, Sample
from simgap.core.results import Confusion, Mistakes, Value
from simgap.data.masks import read_mask, read_truth
from simgap.diagnose.frames import each, some_frames
from simgap.measure.box_errors import KINDS, error_kinds, log_box_scale, rescaled
from simgap.measure.estimates import estimate, overall
from simgap.measure.iou import PixelTally
from simgap.measure.trimap import WIDTHS, banded_confusion, trimap_counts

MAX_CONFUSIONS = 8
PAIRING_CONFIDENCE = 0.1  # a weak detection still shows where the model would draw the box
_NONE = Boxes.of([], [], scores=[])


def mask_mistakes(
    truths: Sequence[Sample], predictions: Sequence[Sample], classes: Classes, draws: int
) -> Mistakes:
    def confusions(pair: tuple[Sample, Sample]) -> np.ndarray:
        assert pair[1].mask
        return banded_confusion(read_truth(pair[0]), read_mask(pair[1].mask), len(classes))

    pairs, bands = some_frames(list(zip(truths, predictions, strict=True))), []
    whole = np.zeros((len(classes), len(classes) + 1))
    for counted in each(confusions, pairs, "finding mistakes"):
        whole += counted[-1]
        bands.append(trimap_counts(counted))
    tallies = [PixelTally(counts) for counts in np.moveaxis(np.array(bands), 1, 0)]
    scores = estimate(tallies, classes, [true.clip for true, _ in pairs], draws)
    trimap = [
        Value(name=str(width), value=found.score.score, interval=found.score.interval)
        for width, found in zip(WIDTHS, scores, strict=True)
        if np.isfinite(found.score.score)
    ]
    return Mistakes(images=len(pairs), confusions=_worst(whole, classes), trimap=trimap)


def _worst(confusion: np.ndarray, classes: Classes) -> list[Confusion]:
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


def box_mistakes(
    truths: Sequence[Sample], predictions: Sequence[Sample], classes: Classes, confidence: float
) -> tuple[Mistakes, np.ndarray]:
    """With each frame's log ratio of true boxes' sides to predicted ones'."""
    from simgap.measure.ap import tally_boxes

    true, found = ([s.boxes or _NONE for s in some_frames(side)] for side in (truths, predictions))
    kinds, scales = Counter[str](), []
    for pair in zip(true, found, strict=True):
        kinds.update(error_kinds(*pair, confidence))
        scales.append(log_box_scale(*pair, min(confidence, PAIRING_CONFIDENCE)))
    mistakes = Mistakes(images=len(true), boxes={kind: kinds[kind] for kind in KINDS})
    if np.isfinite(scales).any():
        mistakes.box_scale = factor = float(np.exp(np.nanmean(scales)))
        before, after = (
            overall(tally_boxes(true, boxes, len(classes)))
            for boxes in (found, [rescaled(boxes, factor) for boxes in found])
        )
        mistakes.rescaled = before, after
    return mistakes, np.array(scales)
