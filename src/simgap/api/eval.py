"""The command `eval`."""

from contextlib import ExitStack
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.core.results import Score
from simgap.data.classes.mapping import ClassesLike, load_class_map
from simgap.data.classes.tables import TableLike, load_table
from simgap.data.loading import DataLike
from simgap.measure.estimates import paired_difference
from simgap.study.evaluation import prediction_source, predictions_of, task_of
from simgap.study.scoring import Truth, estimates, pair
from simgap.tasks.base import ScoreSettings


def eval(
    data: DataLike,
    pred: PathLike | None = None,
    model: PathLike | None = None,
    *,
    task: str | None = None,
    against: PathLike | None = None,
    classes: ClassesLike = None,
    names: TableLike = None,
    pred_names: TableLike = None,
    clips: str = "auto",
    boxes: str = "visible",
    **scoring: object,
) -> Score:
    """Score predictions or a model, with a 95% interval.

    Args:
        data: A dataset: `[FORMAT:]PATH[@SPLIT]`, or a `Dataset`.
        pred: COCO results, or a folder of YOLO text files or masks.
        model: A model folder, instead of `pred`.
        task: A task's name; by default, that of the model, or `detect` for another trainer's boxes.
        against: A second model or set of predictions, for a paired comparison.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        pred_names: The class table of the predictions, as `names`.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        boxes: `visible` or `amodal`, for a dataset that has both.
        **scoring: `draws`, `confidence`, `max_detections` and `allow_seen`.
    """
    settings = ScoreSettings.parse(scoring, "eval")
    mapping = load_class_map(classes)
    if (pred is None) == (model is None):
        raise SimgapError("eval needs one thing to score; pass either --pred or --model")
    sources = [prediction_source(pred, model), *([Path(against)] if against else [])]
    truth = Truth.open(data, task_of(sources, task), names, clips, boxes).with_leaks()
    mapping = mapping and mapping.keeping_background(truth.whole)
    with ExitStack() as stack:
        paths = [stack.enter_context(predictions_of(source, truth, mapping)) for source in sources]
        pairs = [
            pair(truth, path, mapping, load_table(pred_names), settings.allow_seen)
            for path in paths
        ]
        if len({paired.classes for paired in pairs}) > 1:
            raise SimgapError(f"{against}: is in other classes than {sources[0]}; pass --classes")
        tallies = [paired.tally(settings) for paired in pairs]
    first, *others = estimates(
        [paired.truth for paired in pairs], truth.task, tallies, settings.draws
    )
    if others:
        first.score.against = paired_difference((str(sources[0]), str(against)), first, others[0])
    return first.score
