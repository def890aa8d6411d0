"""The commands `eval` and `gap`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import new_folder, require_unused
from simgap.core.labels import Task
from simgap.core.results import Gap, Results, Run, Score
from simgap.data.loading import DataLike
from simgap.data.mapping import ClassesLike, ClassMap, load_class_map
from simgap.data.predictions import locate
from simgap.data.tables import TableLike, load_table
from simgap.measure.estimates import Tally, paired_difference
from simgap.study.paths import PathLike
from simgap.study.scoring import (
    Paired,
    ScoreSettings,
    Truth,
    choose_classes,
    estimates,
    mistakes_of,
    pair,
    tally,
)
from simgap.train.card import CARD, ModelCard


def eval(
    data: DataLike,
    pred: PathLike | None = None,
    model: PathLike | None = None,
    *,
    against: PathLike | None = None,
    classes: ClassesLike = None,
    names: TableLike = None,
    pred_names: TableLike = None,
    clips: str = "auto",
    **scoring: object,
) -> Score:
    """Score predictions or a model on `data`, with a 95% interval.

    `against` is a second model or set of predictions, for a paired comparison. `scoring` takes
    draws, confidence, max_detections and allow_seen.
    """
    settings, mapping = ScoreSettings.parse(scoring, "eval"), load_class_map(classes)
    if (pred is None) == (model is None):
        raise SimgapError("eval needs one thing to score; pass either --pred or --model")
    sources = [_checked(pred, model), *([Path(against)] if against else [])]
    truth = Truth.open(data, _task_of(sources), names, clips).with_leaks()
    mapping = mapping and mapping.keeping_background(truth.whole)
    with ExitStack() as stack:
        paths = [stack.enter_context(_predictions(source, truth, mapping)) for source in sources]
        pairs = [
            pair(truth, path, mapping, load_table(pred_names), settings.allow_seen)
            for path in paths
        ]
        if len({paired.classes for paired in pairs}) > 1:
            raise SimgapError(f"{against}: is in other classes than {sources[0]}; pass --classes")
        tallies = [tally(paired, settings) for paired in pairs]
    first, *others = estimates(
        [paired.truth for paired in pairs], truth.task, tallies, settings.draws
    )
    if others:
        first.score.against = paired_difference((str(sources[0]), str(against)), first, others[0])
    return first.score


def gap(
    sim: DataLike,
    real: DataLike,
    model: PathLike | None = None,
    sim_pred: PathLike | None = None,
    real_pred: PathLike | None = None,
    out: PathLike | None = None,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    real_names: TableLike = None,
    pred_names: TableLike = None,
    clips: str = "auto",
    **scoring: object,
) -> Gap:
    """One model's scores on simulated and on real data, and the gap; with `out`, a report too.

    `names` is the class table for a dataset that has none; `real_names` overrides it for `real`.
    """
    settings, mapping = ScoreSettings.parse(scoring, "gap"), load_class_map(classes)
    if [model is None] * 2 != [sim_pred is not None, real_pred is not None]:
        raise SimgapError(
            "gap needs one model's results; pass either --model, or both --sim-pred and --real-pred"
        )
    if out:
        require_unused(Path(out))
    sources = [_checked(sim_pred, model), _checked(real_pred, model)]
    task = _task_of(sources)
    truths = [
        Truth.open(sim, task, names, clips),
        Truth.open(real, task, real_names or names, clips),
    ]
    for truth in truths:
        mapping = mapping and mapping.keeping_background(truth.whole)
    with ExitStack() as stack:
        paths = [
            stack.enter_context(_predictions(source, truth, mapping))
            for source, truth in zip(sources, truths, strict=True)
        ]
        pairs = [
            pair(truth.with_leaks(), path, mapping, load_table(pred_names), settings.allow_seen)
            for truth, path in zip(truths, paths, strict=True)
        ]
        if any(
            pairs[1].borrowed.get(number, name) != name
            for number, name in pairs[0].borrowed.items()
        ):
            raise SimgapError(
                f"{sim} and {real} number their classes differently; pass "
                "--pred-names with the model's own"
            )
        tallies = [tally(paired, settings) for paired in pairs]
        card = ModelCard.read(Path(model)) if model else None
        result = _explained(pairs, tallies, settings, card.settings.max_area if card else None)
        if out:
            real_images = card.real_images if card else 0
            run = Run(
                **dict(result), name="model", real_images=real_images, real_sets=[result.real]
            )
            result.report = str(
                _report(Path(out), run, pairs[1], tallies[1].quality(), settings.confidence)
            )
    return result


def _explained(
    pairs: list[Paired], tallies: list[Tally], settings: ScoreSettings, max_area: int | None
) -> Gap:
    from simgap.diagnose.explanation import Evidence, explained_gap
    from simgap.diagnose.frames import shared_area, typical_area
    from simgap.diagnose.profiles import profile

    area = shared_area(*(typical_area(paired.truth.samples) for paired in pairs))
    sim, real = (
        Evidence(
            estimates([paired.truth], paired.task, [counted], settings.draws, side)[0],
            counted,
            [sample.clip for sample in paired.truth.samples],
            profile(paired.truth, paired.task, area),
            *mistakes_of(paired, settings),
        )
        for side, paired, counted in zip(("sim", "real"), pairs, tallies, strict=True)
    )
    return explained_gap(sim, real, pairs[1].truth.simulated, max_area)


def _report(out: Path, run: Run, real: Paired, quality: np.ndarray, confidence: float) -> Path:
    from simgap.report.pages import REPORT, write_results
    from simgap.study.pictures import best_and_worst

    with new_folder(out) as folder:
        pictures = best_and_worst(folder, real, quality, confidence)
        write_results(
            folder, Results(name="gap", classes=list(real.classes), runs=[run], pictures=pictures)
        )
    return out / REPORT


def _checked(pred: PathLike | None, model: PathLike | None) -> Path:
    if model is not None:
        ModelCard.read(Path(model))
    return Path(model if model is not None else pred or "")


def _is_model(source: Path) -> bool:
    return (source / CARD).is_file()


def _task_of(sources: list[Path]) -> Task:
    tasks = {
        ModelCard.read(source).task if _is_model(source) else locate(source)[0]
        for source in sources
    }
    if len(tasks) > 1:
        raise SimgapError(
            f"{sources[0]} and {sources[1]}: one gives boxes and one masks; give two of a kind"
        )
    return tasks.pop()


@contextmanager
def _predictions(source: Path, truth: Truth, mapping: ClassMap | None) -> Iterator[Path]:
    """A model is scored through the files that `predict` would write, so the two cannot differ."""
    if not _is_model(source):
        yield source
        return
    choose_classes(
        truth, ModelCard.read(source).classes, mapping, source
    )  # fail before the slow part
    photos = truth.scored.photographed()
    from simgap.train.prediction import predict_dataset

    with TemporaryDirectory(prefix="simgap-") as folder:
        predict_dataset(source, photos, Path(folder))
        yield Path(folder)
