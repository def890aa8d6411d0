"""Results files whose ids can be read in two ways. The true objects tell which, or it is refused.

Ultralytics, for one, writes a file's number as its image id, and counts categories from 1.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.labels import Classes, Sample
from simgap.data.classes.tables import key
from simgap.data.dataset import Dataset
from simgap.data.predictions.plausibility import probed

Pairs = list[tuple[Sample, Sample]]  # predicted and true
MARGIN = 3  # a reading is proved if it finds this many times the objects that any other does
MIN_FOUND = 3


def proved(
    readings: Mapping[str, Callable[[], tuple[Dataset, Pairs]]],
    truth: Dataset,
    path: Path,
    fix: str,
) -> tuple[Dataset, Pairs]:
    """The one reading that can be made, or that plainly fits best. The first is the usual one,
    and any other gets a note."""
    made = {}
    errors = []
    for name, read in readings.items():
        try:
            made[name] = read()
        except SimgapError as error:
            errors.append(error)
    if not made:
        raise errors[0]
    name = next(iter(made)) if len(made) == 1 else _best(made, truth, path, fix)
    found, pairs = made[name]
    is_usual = name == next(iter(readings))
    return (found if is_usual else found.with_notes(f"{path} was read with {name}")), pairs


def beats(other: tuple[Dataset, Pairs], usual: tuple[Dataset, Pairs], truth: Dataset) -> bool:
    """Whether the other reading plainly puts more boxes on true objects."""
    more, fewer = (_hits(pairs, found.box_classes, truth)[1] for found, pairs in (other, usual))
    return more >= max(MIN_FOUND, MARGIN * fewer)


def _best(made: dict[str, tuple[Dataset, Pairs]], truth: Dataset, path: Path, fix: str) -> str:
    hits = {name: _hits(pairs, found.box_classes, truth) for name, (found, pairs) in made.items()}
    for column in (0, 1):
        (best, most), (second, fewer), *_ = sorted(hits.items(), key=lambda item: -item[1][column])
        if most[column] >= max(MIN_FOUND, MARGIN * fewer[column]):
            return best
    raise SimgapError(f"{path}: it can be read with {best}, or with {second}; {fix}")


def _hits(pairs: Pairs, classes: Classes, truth: Dataset) -> tuple[int, int]:
    """How many true objects have their strongest prediction in their class, and in any class."""
    named = placed = 0
    for boxes, true in probed(pairs):
        assert boxes.scores is not None
        if objects := true.boxes and true.boxes[~true.boxes.ignore]:
            for label, near in zip(objects.labels, objects.iou(boxes) > 0.5, strict=True):
                if near.any():
                    strongest = boxes.labels[near][boxes.scores[near].argmax()]
                    named += key(classes[strongest]) == key(truth.box_classes[label])
                    placed += 1
    return named, placed
