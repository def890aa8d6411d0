"""The command `distil`."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simgap.api.render import MAX_FRAMES
from simgap.core.cache import digest, file_digest
from simgap.core.deployment import Deployed, Distillation
from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_file, new_folder, require_unused
from simgap.core.images import read_image
from simgap.core.progress import say
from simgap.core.results import Score
from simgap.core.tiles import tile_windows
from simgap.data.classes.mapping import ClassesLike, ClassMap, load_class_map
from simgap.data.classes.tables import TableLike
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.loading import DataLike, open_unlabelled
from simgap.measure.estimates import Tally, paired_difference
from simgap.measure.resampling import some_frames
from simgap.study.datasets.distillation import (
    in_classes_of,
    render_more,
    renders_of,
    without_scored,
)
from simgap.study.evaluation import predictions_of
from simgap.study.scoring import Truth, estimates, pair
from simgap.tasks.base import ScoreSettings
from simgap.train.card import CARD, ModelCard
from simgap.train.settings import TrainSettings

FRESH_FRAMES = 200
STEPS = 2000
TIMED_FRAMES = 9
ONNX_FILE = "model.onnx"
FRESH = Path("fresh", "renders")  # what a killed render leaves lies beside it, and goes with it


def distil(
    teacher: PathLike,
    out: PathLike,
    *,
    unlabelled: DataLike | None = None,
    real: DataLike | None = None,
    renders: DataLike | None = None,
    n: int = FRESH_FRAMES,
    classes: ClassesLike = None,
    names: TableLike = None,
    **training: Any,
) -> Distillation:
    """Train a small, fast model in a larger one's place, export it, and compare the two.

    Args:
        teacher: A model folder.
        out: The small model's folder, which must be new or empty.
        unlabelled: Photos for the teacher to label. Without them, much more is lost.
        real: Labelled photos on which to score both; by default, the renders' test split.
        renders: A dataset from `simgap render`; by default, those that the teacher trained on.
        n: How many fresh frames of the same world to render beside them.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        **training: `model` and the student's other training settings.
    """
    from simgap.train.distillation import distil_model
    from simgap.train.export import require_onnx

    require_unused(Path(out))
    require_onnx()
    start = Path(teacher)
    card = ModelCard.read(start)
    settings = _student_settings(card, training)
    mapping = load_class_map(classes)
    sources = [renders] if renders else renders_of(card)
    sets = [in_classes_of(card, source, mapping) for source in sources]
    _check(start, sets, n, unlabelled, real)
    truth = Truth.open(real or f"{sets[0].path}@test", settings.task, names, boxes=settings.boxes)
    scored = truth.scored.require_images()
    photos = without_scored(open_unlabelled(unlabelled), scored) if unlabelled else None
    before = _tally(start, truth, mapping)  # first, so that a fault shows before the long work

    keys = [content_key(dataset, None) for dataset in (*sets, photos) if dataset]
    job = digest(file_digest(start / CARD), settings.model_dump(), keys, n, repr(mapping))
    with new_folder(Path(out), job=job) as folder:
        fresh = []
        if sets and n:
            render_more(sets[0].path, n, settings.seed, folder / FRESH)
            fresh = [in_classes_of(card, folder / FRESH, mapping)]
        student = distil_model(folder, start, sets, fresh, photos, settings)
        shutil.rmtree(folder / FRESH.parent, ignore_errors=True)
        if student.status == "diverged":
            raise SimgapError(f"training diverged at step {student.steps}; lower learning_rate")
    after = _tally(Path(out), truth, mapping)
    old, new = estimates(
        [before.truth, after.truth], truth.task, [before.tally, after.tally], ScoreSettings().draws
    )

    timed = [read_image(s.image or Path()) for s in some_frames(scored.samples, TIMED_FRAMES)]
    notes = _sources(sets, fresh, photos)
    if card.crf or student.crf:
        notes.append("the CRF counts in the scores, but is in no ONNX file and was not timed")
    return Distillation(
        out=str(out),
        images=student.images,
        classes=list(student.classes),
        notes=notes,
        student=_deployed(Path(out), new.score, timed, Path(out) / ONNX_FILE),
        teacher=_deployed(start, old.score, timed),
        change=paired_difference(("student", "teacher"), new, old),
        is_real=not scored.simulated,
        onnx=str(Path(out) / ONNX_FILE),
    )


def _student_settings(card: ModelCard, training: dict[str, Any]) -> TrainSettings:
    taught = card.settings
    if taught.trainer or taught.spec.is_own:
        raise SimgapError(f"{taught.model}: only simgap's own models can teach; give one of those")
    if taught.crop or training.get("crop"):
        raise SimgapError("a model with a crop sees only part of a photo; distil one without")
    defaults: dict[str, Any] = {"model": taught.task.small_model, "boxes": taught.boxes}
    if taught.spec.on_crops:
        defaults["image_size"] = taught.image_size
    if not training.get("epochs"):
        defaults["steps"] = STEPS
    settings = TrainSettings.parse(defaults | training, "distil")
    if settings.task is not taught.task or settings.trainer or settings.spec.is_own:
        raise SimgapError(
            f"{settings.model}: the teacher is for the task {taught.task.name}; choose one of "
            "'simgap list models' for that"
        )
    return settings


def _check(
    teacher: Path, sets: list[Dataset], n: int, unlabelled: DataLike | None, real: DataLike | None
) -> None:
    if not 0 <= n <= MAX_FRAMES:
        raise SimgapError(f"distil: give 0 to {MAX_FRAMES:,} frames with -n")
    if sets and n and sets[0].format != "simgap":
        raise SimgapError(f"{sets[0].path}: simgap did not render it, so pass -n 0")
    if not sets and not (unlabelled and real):
        raise SimgapError(
            f"{teacher}: no renders that it trained on were found; pass --renders, or both "
            "--unlabelled and --real"
        )


def _sources(sets: list[Dataset], fresh: list[Dataset], photos: Dataset | None) -> list[str]:
    notes = [f"trained on {dataset} ({len(dataset)} renders)" for dataset in sets]
    notes += [f"trained on {len(dataset)} fresh renders" for dataset in fresh]
    if photos:
        notes += [f"trained on {photos} ({len(photos)} images that the teacher labelled)"]
        notes += photos.notes
    return notes


class _Scored(NamedTuple):
    truth: Dataset
    tally: Tally


def _tally(model: Path, truth: Truth, mapping: ClassMap | None) -> _Scored:
    mapping = mapping and mapping.keeping_background(truth.whole)
    with predictions_of(model, truth, mapping) as path:
        paired = pair(truth, path, mapping)
        return _Scored(paired.truth, paired.tally(ScoreSettings()))


def _deployed(
    model: Path, score: Score, photos: list[np.ndarray], file: Path | None = None
) -> Deployed:
    """With a `file`, the export is kept there and must succeed."""
    from simgap.train.export import export_onnx, seconds_in_runtime

    settings = ModelCard.read(model).settings
    size = photos[0].shape[1], photos[0].shape[0]
    try:
        content, _ = export_onnx(model, size, photos[0])
    except SimgapError as error:
        if file:
            raise
        say(f"the teacher was not timed: {error}")
        return Deployed(model=settings.model, score=score, seconds=None, bytes=None)
    if file:
        new_file(file, content)
    across = settings.tiles_across(size)
    passes = 1 if across == 1 else 1 + len(tile_windows(size, across))
    seconds = passes * seconds_in_runtime(content, photos)
    return Deployed(model=settings.model, score=score, seconds=seconds, bytes=len(content))
