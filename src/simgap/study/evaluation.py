"""What `eval` and `gap` score: saved predictions, or a model that makes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.data.classes.mapping import ClassMap
from simgap.data.predictions.locate import locate
from simgap.study.scoring import Truth, choose_classes
from simgap.tasks import Task, default_task
from simgap.train.card import CARD, ModelCard


def prediction_source(pred: PathLike | None, model: PathLike | None) -> Path:
    if model is not None:
        ModelCard.read(Path(model))
    return Path(model if model is not None else pred or "")


def _is_model(source: Path) -> bool:
    return (source / CARD).is_file()


def task_of(sources: list[Path]) -> Task:
    tasks = {
        ModelCard.read(source).settings.task
        if _is_model(source)
        else default_task(locate(source)[0])
        for source in sources
    }
    if len(tasks) > 1:
        raise SimgapError(
            f"{sources[0]} and {sources[1]}: one gives boxes and one masks; give two of a kind"
        )
    return tasks.pop()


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
