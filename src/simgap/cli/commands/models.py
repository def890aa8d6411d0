"""Commands that train and use a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simgap.cli import options as o
from simgap.cli import output
from simgap.cli.options import api, given


def train(
    data: Annotated[list[str], Argument(help=o.DATA_HELP)],
    out: o.Out,
    task: o.Task = None,
    model: Annotated[str | None, Option(help="See 'simgap list models'.")] = None,
    val: Annotated[str | None, Option(help="A dataset that chooses the checkpoint.")] = None,
    init: Annotated[Path | None, Option(help="A model to go on from.")] = None,
    unlabelled: o.Unlabelled = None,
    classes: o.Classes = None,
    names: o.Names = None,
    boxes: o.BoxesIfGiven = None,
    seed: o.Seed = None,
    set_: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Train a model on one dataset or several."""
    from simgap.train.settings import TrainSettings

    training = {**o.assignments(set_), **given(model=model, seed=seed, boxes=boxes)}
    TrainSettings.require_keys(training, "--set")
    made = api.train(
        data,
        out,
        task=task,
        val=val,
        init=init,
        unlabelled=unlabelled,
        classes=classes,
        names=names,
        **training,
    )
    output.show(made, as_json, output.written)


def predict(
    model: Annotated[Path, Argument(help="A model folder from 'simgap train'.")],
    images: Annotated[str, Argument(help="A photo or video, a folder of them, or a dataset.")],
    out: o.Out,
    draw: Annotated[bool, Option(help="Also write the photos with a detector's boxes.")] = True,
    confidence: Annotated[float, Option(help="The least score of a drawn box.")] = 0.25,
    crf: Annotated[
        bool | None, Option(help="Refine masks with the dense CRF. [default: as trained]")
    ] = None,
    every: Annotated[int, Option(help="Predict on one in so many frames of a video.")] = 1,
    as_json: o.Json = False,
) -> None:
    """Write a model's predictions."""
    output.show(
        api.predict(model, images, out, draw=draw, confidence=confidence, crf=crf, every=every),
        as_json,
        output.written,
    )


def export(
    model: Annotated[Path, Argument(help="A model folder from 'simgap train'.")],
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="Of the photos that it is for. [default: as in training]"),
    ] = None,
    check_on: Annotated[Path | None, Option(help="A photo on which to check it.")] = None,
    as_json: o.Json = False,
) -> None:
    """Write a model as ONNX, checked against ONNX Runtime."""
    output.show(api.export(model, out, size=size, check_on=check_on), as_json, output.written)


def distil(
    teacher: Annotated[Path, Argument(help="A model folder from 'simgap train' or a study.")],
    out: o.Out,
    unlabelled: Annotated[str | None, Option(help="Photos for the teacher to label.")] = None,
    real: Annotated[str | None, Option(help="Labelled photos on which to score both.")] = None,
    renders: Annotated[
        str | None, Option(help="From 'simgap render'. [default: the teacher's own]")
    ] = None,
    n: Annotated[int | None, Option("-n", help="Fresh frames to render. [default: 200]")] = None,
    model: Annotated[str | None, Option(help="The student; see 'simgap list models'.")] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    seed: o.Seed = None,
    set_: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Train a small, fast model in a larger one's place, export it, and compare the two."""
    from simgap.train.settings import TrainSettings

    training = {**o.assignments(set_), **given(model=model, seed=seed)}
    TrainSettings.require_keys(training, "--set")
    data = given(unlabelled=unlabelled, real=real, renders=renders, n=n)
    made = api.distil(teacher, out, classes=classes, names=names, **data, **training)
    output.show(made, as_json, output.distillation)
