"""What `eval` and `gap` score: saved predictions, or a model that makes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.data.classes.mapping import ClassMap
from simgap.data.predictions.locate import locate
from simgap.data.predictions.provenance import Provenance
from simgap.study.scoring import Truth, choose_classes
from simgap.tasks import Task, default_task, task_named
from simgap.train.card import CARD, ModelCard


def prediction_source(pred: PathLike | None, model: PathLike | None) -> Path:
    if model is not None:
        ModelCard.read(Path(model))
    return Path(model if model is not None else pred or "")


def _is_model(source: Path) -> bool:
    return (source / CARD).is_file()


def task_of(sources: list[Path], asked: str | None = None) -> Task:
    """The one `asked` for, or else that of the models or of the predictions."""
    own = list(map(_own_task, sources))
    task = task_named(asked) if asked else own[0]
    for source, its in zip(sources, own, strict=True):
        # Another trainer's results do not say whether their masks are meant.
        could_be = its.labels == task.labels and not _is_model(source)
        if not (isinstance(its, type(task)) or could_be):
            raise SimgapError(
                f"{source}: is for the task {its.name}, not {task.name}; check --task, and give "
                "models or predictions of one kind"
            )
    return task


def _own_task(source: Path) -> Task:
    if _is_model(source):
        return ModelCard.read(source).settings.task
    kind = locate(source)[0]
    named = Provenance.beside(source).task
    return task_named(named) if named else default_task(kind)


@contextmanager
def predictions_of(source: Path, truth: Truth, mapping: ClassMap | None) -> Iterator[Path]:
    """A model is scored through the files that `predict` would write, so the two cannot differ."""
    if not _is_model(source):
        yield source
        return
    choose_classes(
        truth, ModelCard.read(source).classes, mapping, source
    )  # fail before the slow part
    photos = truth.scored.require_images()
    from simgap.train.prediction import predict_dataset

    with TemporaryDirectory(prefix="simgap-") as folder:
        predict_dataset(source, photos, Path(folder))
        yield Path(folder)
