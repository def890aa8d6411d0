"""The command `gap`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_folder, require_unused
from simgap.core.results import Gap, Results, Run
from simgap.data.classes.mapping import ClassesLike, load_class_map
from simgap.data.classes.tables import TableLike, load_table
from simgap.data.loading import DataLike
from simgap.measure.estimates import Tally
from simgap.study.evaluation import prediction_source, predictions_of, task_of
from simgap.study.scoring import Paired, Truth, estimates, pair
from simgap.tasks.base import ScoreSettings
from simgap.train.card import ModelCard

if TYPE_CHECKING:
    from simgap.diagnose.profiles import Profile


def gap(
    sim: DataLike,
    real: DataLike,
    model: PathLike | None = None,
    sim_pred: PathLike | None = None,
    real_pred: PathLike | None = None,
    out: PathLike | None = None,
    *,
    task: str | None = None,
    classes: ClassesLike = None,
    names: TableLike = None,
    real_names: TableLike = None,
    pred_names: TableLike = None,
    clips: str = "auto",
    boxes: str = "visible",
    **scoring: object,
) -> Gap:
    """One model's scores on simulated and on real data, and the gap between them.

    Args:
        sim: The simulated dataset.
        real: The real dataset.
        model: A model folder.
        sim_pred: Predictions on `sim`, instead of `model`.
        real_pred: Predictions on `real`, instead of `model`.
        out: A folder for the report; by default, none is written.
        task: A task's name; by default, that of the model, or `detect` for another trainer's boxes.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        real_names: As `names`, for `real` alone.
        pred_names: The class table of the predictions, as `names`.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        boxes: `visible` or `amodal`, for a dataset that has both.
        **scoring: `draws`, `confidence`, `max_detections` and `allow_seen`.
    """
    settings = ScoreSettings.parse(scoring, "gap")
    mapping = load_class_map(classes)
    predictions_given = (sim_pred is not None) + (real_pred is not None)
    if predictions_given != (2 if model is None else 0):
        raise SimgapError(
            "gap needs one model's results; pass either --model, or both --sim-pred and --real-pred"
        )
    if out:
        require_unused(Path(out))
    sources = [prediction_source(sim_pred, model), prediction_source(real_pred, model)]
    scored = task_of(sources, task)
    truths = [
        Truth.open(sim, scored, names, clips, boxes),
        Truth.open(real, scored, real_names or names, clips, boxes),
    ]
    for truth in truths:
        mapping = mapping and mapping.keeping_background(truth.whole)
    with ExitStack() as stack:
        paths = [
            stack.enter_context(predictions_of(source, truth, mapping))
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
        tallies = [paired.tally(settings) for paired in pairs]
        card = ModelCard.read(Path(model)) if model else None
        result, profiles = _explained(pairs, tallies, settings, Path(model) if model else None)
        if out:
            real_images = card.real_images if card else 0
            run = Run(
                **dict(result), name="model", real_images=real_images, real_sets=[result.real]
            )
            quality = tallies[1].quality()
            result.report = str(
                _report(Path(out), run, pairs, profiles, quality, settings.confidence)
            )
    return result


def _explained(
    pairs: list[Paired], tallies: list[Tally], settings: ScoreSettings, model: Path | None
) -> tuple[Gap, list[Profile]]:
    from simgap.diagnose.explanation import Evidence, explained_gap
    from simgap.diagnose.frames import shared_area, typical_area
    from simgap.diagnose.profiles import profile
    from simgap.study.diagnosing import tested

    area = shared_area(*(typical_area(paired.truth.samples) for paired in pairs))
    sim, real = (
        Evidence(
            estimates([paired.truth], paired.task, [counted], settings.draws, side)[0],
            counted,
            [sample.clip for sample in paired.truth.samples],
            profile(paired.truth, paired.task, area),
            *paired.mistakes(settings),
        )
        for side, paired, counted in zip(("sim", "real"), pairs, tallies, strict=True)
    )
    max_area = ModelCard.read(model).settings.max_area if model else None
    result = explained_gap(sim, real, pairs[1].truth.simulated, max_area)
    return tested(result, pairs, [sim, real], model), [sim.profile, real.profile]


def _report(
    out: Path,
    run: Run,
    pairs: list[Paired],
    profiles: list[Profile],
    quality: np.ndarray,
    confidence: float,
) -> Path:
    from simgap.report.pages import REPORT, write_results
    from simgap.study.output.pictures import best_and_worst, of_causes

    real = pairs[1]
    with new_folder(out) as folder:
        pictures = best_and_worst(folder, real, quality, confidence)
        pictures += of_causes(folder, run.findings, pairs, profiles)
        write_results(
            folder, Results(name="gap", classes=list(real.classes), runs=[run], pictures=pictures)
        )
    return out / REPORT
