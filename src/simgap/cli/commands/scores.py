"""Commands that score and compare."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simgap.cli import options as o
from simgap.cli import output
from simgap.cli.options import api, given


def evaluate(
    data: o.Data,
    pred: Annotated[
        Path | None, Option(help="COCO results, or a folder of YOLO text or masks.")
    ] = None,
    model: o.Model = None,
    task: o.Task = None,
    against: Annotated[
        Path | None, Option(help="Other predictions or a model, to compare with.")
    ] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    pred_names: o.PredNames = None,
    clips: o.Clips = "auto",
    boxes: o.Boxes = "visible",
    draws: o.Draws = None,
    confidence: o.Confidence = None,
    max_detections: o.MaxDetections = None,
    allow_seen: o.AllowSeen = False,
    as_json: o.Json = False,
) -> None:
    """Score predictions or a model, with an interval."""
    reading = given(classes=classes, names=names, pred_names=pred_names, clips=clips, boxes=boxes)
    scoring = given(
        draws=draws, confidence=confidence, max_detections=max_detections, allow_seen=allow_seen
    )
    output.show(
        api.eval(data, pred, model, task=task, against=against, **reading, **scoring),
        as_json,
        output.score,
    )


def gap(
    sim: Annotated[str, Option(help="The simulated dataset.")],
    real: Annotated[str, Option(help="The real dataset.")],
    model: o.Model = None,
    task: o.Task = None,
    sim_pred: Annotated[Path | None, Option(help="Predictions on the simulated dataset.")] = None,
    real_pred: Annotated[Path | None, Option(help="Predictions on the real dataset.")] = None,
    out: Annotated[Path | None, Option(help="The report's folder. [default: runs/gap]")] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    real_names: Annotated[
        str | None, Option(help="As --names, for the real dataset alone.")
    ] = None,
    pred_names: o.PredNames = None,
    clips: o.Clips = "auto",
    boxes: o.Boxes = "visible",
    draws: o.Draws = None,
    confidence: o.Confidence = None,
    max_detections: o.MaxDetections = None,
    allow_seen: o.AllowSeen = False,
    as_json: o.Json = False,
) -> None:
    """Score one model on simulated and on real data, and report the gap."""
    reading = given(
        task=task,
        classes=classes,
        names=names,
        real_names=real_names,
        pred_names=pred_names,
        clips=clips,
        boxes=boxes,
    )
    scoring = given(
        draws=draws, confidence=confidence, max_detections=max_detections, allow_seen=allow_seen
    )
    result = api.gap(
        sim, real, model, sim_pred, real_pred, out or o.free_folder("gap"), **reading, **scoring
    )
    output.show(result, as_json, output.gap)


def compare(
    sim: Annotated[str, Argument(help="Simulated images, or a dataset.")],
    real: Annotated[str, Argument(help="Real images or videos, or a dataset.")],
    out: Annotated[Path | None, Option(help="The report's folder. [default: runs/compare]")] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    clips: o.Clips = "auto",
    weights: o.Weights = None,
    as_json: o.Json = False,
) -> None:
    """Say how two sets of images differ, with no training and no need for labels."""
    options = given(classes=classes, names=names, clips=clips, weights=weights)
    output.show(
        api.compare(sim, real, out or o.free_folder("compare"), **options),
        as_json,
        output.comparison,
    )


def report(
    folder: Annotated[Path, Argument(help="A folder that holds a report.")], as_json: o.Json = False
) -> None:
    """Write a report again from its saved results."""
    output.show(
        {"report": str(api.report(folder))}, as_json, lambda made: output.line(made["report"])
    )
