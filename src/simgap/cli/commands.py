"""The commands."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from simgap.cli import options as o
from simgap.cli import output
from simgap.cli.options import given

app = typer.Typer(
    help="Measure how much worse a model trained on simulated images does on real ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
api: Any = import_module("simgap")  # its names load on first use


def _assignments(texts: list[str] | None) -> dict[str, Any]:
    from simgap.core.settings import parse_assignments

    return parse_assignments(texts or ())


def _free_folder(name: str) -> Path:
    from simgap.study.paths import free_folder

    return free_folder(name)


def _print_version(asked: bool) -> None:
    if asked:
        print(import_module("importlib.metadata").version("simgap"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    study: Annotated[str, Argument(help="A study file, or a built-in such as quickstart.")],
    real: Annotated[
        list[str] | None,
        Option(help="Labelled real photos, or 'camvid' to download it; repeatable."),
    ] = None,
    out: Annotated[Path | None, Option(help="The study's folder. [default: runs/NAME]")] = None,
    sim: Annotated[
        str | None, Option(help="Your own simulated dataset, instead of renders.")
    ] = None,
    unlabelled: o.Unlabelled = None,
    meshes: o.Meshes = None,
    set_: o.Set = None,
    scale: Annotated[str | None, Option(help="small or paper. [default: small]")] = None,
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the runs with their time and disk.")
    ] = False,
    measure: Annotated[
        bool, Option("--measure", help="With --dry-run, time every part on this machine.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Run a study: render, train, score and report."""
    results = api.run(
        study,
        real,
        out,
        sim=sim,
        unlabelled=unlabelled,
        scheduler=scheduler,
        set=_assignments(set_) | given(**{"world.assets.meshes": meshes}),
        scale=scale,
        cache=cache,
        dry_run=dry_run,
        measure=measure,
    )
    output.show(results, as_json, output.plan if dry_run else output.study)


@app.command()
def render(
    world: Annotated[str, Argument(help="A world file, or a built-in such as street.")],
    n: Annotated[int, Option("-n", help="How many frames.")],
    out: o.Out,
    engine: Annotated[
        str | None, Option(help="lambert, raytrace or pathtrace. [default: pathtrace]")
    ] = None,
    spp: Annotated[
        int | None, Option(help="Samples a pixel. [default: 16 for pathtrace, else 4]")
    ] = None,
    bounces: Annotated[int | None, Option(help="Surfaces after the first. [default: 3]")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="[default: 480x360]")] = None,
    seed: o.Seed = None,
    denoise: Annotated[bool, Option("--denoise", help="With Open Image Denoise.")] = False,
    highlights: Annotated[bool, Option("--highlights", help="For lambert: add the sun's.")] = False,
    meshes: o.Meshes = None,
    camera: Annotated[str | None, Option(help="An OpenCV calibration file.")] = None,
    depth: Annotated[bool, Option("--depth", help="Also write depth.")] = False,
    normals: Annotated[bool, Option("--normals", help="Also write normals.")] = False,
    workers: Annotated[int, Option(help="Processes; one already uses every core.")] = 1,
    scheduler: o.Scheduler = None,
    set_: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Render a labelled dataset from a world."""
    tracing = given(engine=engine, spp=spp, bounces=bounces, denoise=denoise, size=size, seed=seed)
    changes = _assignments(set_) | given(**{"assets.meshes": meshes, "calibration": camera})
    made = api.render(
        world,
        n,
        out,
        depth=depth,
        normals=normals,
        workers=workers,
        scheduler=scheduler,
        highlights=highlights,
        set=changes,
        **tracing,
    )
    output.show(made, as_json, output.written)


@app.command()
def train(
    data: Annotated[list[str], Argument(help=o.DATA_HELP)],
    out: o.Out,
    task: Annotated[str | None, Option(help="segment or detect. [default: by the labels]")] = None,
    model: Annotated[str | None, Option(help="See 'simgap list models'.")] = None,
    val: Annotated[str | None, Option(help="A dataset that chooses the checkpoint.")] = None,
    init: Annotated[Path | None, Option(help="A model to go on from.")] = None,
    unlabelled: o.Unlabelled = None,
    classes: o.Classes = None,
    names: o.Names = None,
    seed: o.Seed = None,
    set_: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Train a model on one dataset or several."""
    from simgap.train.settings import TrainSettings

    training = {**_assignments(set_), **given(model=model, seed=seed)}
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


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A model folder from 'simgap train'.")],
    images: Annotated[str, Argument(help="A photo, a folder of photos, or a dataset.")],
    out: o.Out,
    draw: Annotated[bool, Option(help="Also write the photos with a detector's boxes.")] = True,
    confidence: Annotated[float, Option(help="The least score of a drawn box.")] = 0.25,
    crf: Annotated[
        bool | None, Option(help="Refine masks with the dense CRF. [default: as trained]")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Write a model's predictions."""
    output.show(
        api.predict(model, images, out, draw=draw, confidence=confidence, crf=crf),
        as_json,
        output.written,
    )


@app.command()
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


@app.command("eval")
def evaluate(
    data: o.Data,
    pred: Annotated[
        Path | None, Option(help="COCO results, or a folder of YOLO text or masks.")
    ] = None,
    model: o.Model = None,
    against: Annotated[
        Path | None, Option(help="Other predictions or a model, to compare with.")
    ] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    pred_names: o.PredNames = None,
    clips: o.Clips = "auto",
    draws: o.Draws = None,
    confidence: o.Confidence = None,
    max_detections: o.MaxDetections = None,
    allow_seen: o.AllowSeen = False,
    as_json: o.Json = False,
) -> None:
    """Score predictions or a model, with an interval."""
    reading = given(classes=classes, names=names, pred_names=pred_names, clips=clips)
    scoring = given(
        draws=draws, confidence=confidence, max_detections=max_detections, allow_seen=allow_seen
    )
    output.show(
        api.eval(data, pred, model, against=against, **reading, **scoring), as_json, output.score
    )


@app.command()
def gap(
    sim: Annotated[str, Option(help="The simulated dataset.")],
    real: Annotated[str, Option(help="The real dataset.")],
    model: o.Model = None,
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
    draws: o.Draws = None,
    confidence: o.Confidence = None,
    max_detections: o.MaxDetections = None,
    allow_seen: o.AllowSeen = False,
    as_json: o.Json = False,
) -> None:
    """Score one model on simulated and on real data, and report the gap."""
    reading = given(
        classes=classes, names=names, real_names=real_names, pred_names=pred_names, clips=clips
    )
    scoring = given(
        draws=draws, confidence=confidence, max_detections=max_detections, allow_seen=allow_seen
    )
    result = api.gap(
        sim, real, model, sim_pred, real_pred, out or _free_folder("gap"), **reading, **scoring
    )
    output.show(result, as_json, output.gap)


@app.command()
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
        api.compare(sim, real, out or _free_folder("compare"), **options),
        as_json,
        output.comparison,
    )


@app.command()
def tune(
    world: Annotated[str, Argument(help="A world file, or a built-in such as street.")],
    real: Annotated[str, Option(help="Real images or videos; no label is read.")],
    out: Annotated[Path, Option(help="The world file to write.")],
    sensor_only: Annotated[
        bool, Option("--sensor-only", help="Leave the scenes as they are.")
    ] = False,
    rounds: Annotated[int | None, Option(help="[default: 4]")] = None,
    frames: Annotated[int | None, Option(help="Rendered in each round. [default: 400]")] = None,
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="That you will render at. [default: the images', up to 480]"),
    ] = None,
    spp: Annotated[int | None, Option(help="That you will render with. [default: 8]")] = None,
    engine: Annotated[str | None, Option(help="Likewise. [default: pathtrace]")] = None,
    denoise: Annotated[bool, Option("--denoise", help="Likewise.")] = False,
    seed: o.Seed = None,
    meshes: o.Meshes = None,
    set_: o.Set = None,
    weights: o.Weights = None,
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Fit a world's priors to unlabelled real images."""
    tuning = given(rounds=rounds, frames=frames, size=size, spp=spp, seed=seed, weights=weights)
    tuning |= given(engine=engine, denoise=denoise)
    changes = _assignments(set_) | given(**{"assets.meshes": meshes})
    result = api.tune(
        world,
        real,
        out,
        sensor_only=sensor_only,
        set=changes,
        cache=cache,
        scheduler=scheduler,
        **tuning,
    )
    output.show(result, as_json, output.tuning)


@app.command()
def select(
    images: Annotated[str, Argument(help="Real images or videos; no label is read.")],
    n: Annotated[int, Option("-n", help="How many frames.")],
    out: o.Out,
    model: Annotated[Path | None, Option(help="Its predictions are given as a start.")] = None,
    confidence: Annotated[float, Option(help="The least score of a box that is given.")] = 0.3,
    weights: o.Weights = None,
    cache: o.Cache = None,
    as_json: o.Json = False,
) -> None:
    """Choose the frames most worth labelling, for CVAT or Label Studio."""
    result = api.select(images, n, out, model, confidence=confidence, weights=weights, cache=cache)
    output.show(result, as_json, output.selection)


@app.command("cache")
def show_cache(
    cache: o.Cache = None,
    prune: Annotated[bool, Option("--prune", help="Remove what is kept.")] = False,
    older_than: Annotated[
        float, Option(metavar="DAYS", min=0, help="With --prune: only what was not used since.")
    ] = 0,
    verify: Annotated[
        bool, Option("--verify", help="Read every step, and remove damaged ones.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Show or prune what studies have kept."""
    output.show(
        api.cache(cache, prune=prune, older_than=older_than, verify=verify), as_json, output.cache
    )


@app.command()
def check(
    data: o.Data,
    out: Annotated[
        Path | None,
        Option(help="The contact sheet's folder. [default: runs/check; none with --json]"),
    ] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    clips: o.Clips = "auto",
    as_json: o.Json = False,
) -> None:
    """Say what was read from a dataset, and what looks wrong."""
    folder = out or (None if as_json else _free_folder("check"))
    output.show(
        api.check(data, folder, classes=classes, names=names, clips=clips), as_json, output.check
    )


@app.command()
def convert(
    data: o.Data,
    to: Annotated[str, Option(help="coco, yolo, voc or cityscapes.")],
    out: o.Out,
    classes: o.Classes = None,
    names: o.Names = None,
    clips: o.Clips = "auto",
    as_json: o.Json = False,
) -> None:
    """Write a dataset in another format."""
    output.show(
        api.convert(data, to, out, classes=classes, names=names, clips=clips),
        as_json,
        output.written,
    )


@app.command()
def report(
    folder: Annotated[Path, Argument(help="A folder that holds a report.")], as_json: o.Json = False
) -> None:
    """Write a report again from its saved results."""
    output.show(
        {"report": str(api.report(folder))}, as_json, lambda made: output.line(made["report"])
    )


@app.command("list")
def list_names(
    kind: Annotated[str, Argument(help="models, worlds, studies or formats.")],
    as_json: o.Json = False,
) -> None:
    """List what is built in."""
    output.show(api.list(kind), as_json, output.records)


@app.command()
def doctor(as_json: o.Json = False) -> None:
    """Check the set-up, and say how to fix what is broken."""
    checks = api.doctor()
    output.show(checks, as_json, output.diagnosis)
    if not all(check["ok"] for check in checks):
        raise typer.Exit(2)
