"""Commands that render, and run studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simgap.cli import options as o
from simgap.cli import output
from simgap.cli.options import api, given


def run(
    study: Annotated[str, Argument(help="A study file, or a built-in such as quickstart.")],
    real: Annotated[
        list[str] | None,
        Option(help="Real photos to score on, or 'camvid' to download it; repeatable."),
    ] = None,
    out: Annotated[Path | None, Option(help="The study's folder. [default: runs/NAME]")] = None,
    sim: Annotated[
        str | None, Option(help="Your own simulated dataset, instead of renders.")
    ] = None,
    unlabelled: o.Unlabelled = None,
    meshes: o.Meshes = None,
    finish: o.Finish = None,
    camera: o.Camera = None,
    backgrounds: o.Backgrounds = None,
    task: o.Task = None,
    boxes: o.BoxesIfGiven = None,
    set_: o.Set = None,
    scale: Annotated[
        str | None, Option(help="One of the study's, such as large or paper. [default: small]")
    ] = None,
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
    allow_commands: Annotated[
        bool, Option("--allow-commands", help="Run the trainers that the study names as commands.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the runs with their time and disk.")
    ] = False,
    measure: Annotated[
        bool, Option("--measure", help="With --dry-run, time every part on this machine.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Run a study: render, train, score and report."""
    world = o.world_changes(meshes, finish, camera, backgrounds)
    results = api.run(
        study,
        real,
        out,
        sim=sim,
        unlabelled=unlabelled,
        scheduler=scheduler,
        set=o.assignments(set_) | {f"world.{key}": value for key, value in world.items()},
        task=task,
        boxes=boxes,
        allow_commands=allow_commands,
        scale=scale,
        cache=cache,
        dry_run=dry_run,
        measure=measure,
    )
    output.show(results, as_json, output.plan if dry_run else output.study)


def improve(
    study: Annotated[Path, Argument(help="The folder of a study that was scored on real labels.")],
    out: Annotated[
        Path | None, Option(help="The new folder. [default: runs/NAME-improved]")
    ] = None,
    top: Annotated[int, Option(help="How many findings to follow, at most.")] = 3,
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Follow a study's leading advice, train again, and measure the gain."""
    results = api.improve(study, out, top=top, cache=cache, scheduler=scheduler)
    output.show(results, as_json, output.study)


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
    finish: o.Finish = None,
    camera: o.Camera = None,
    backgrounds: o.Backgrounds = None,
    depth: Annotated[bool, Option("--depth", help="Also write depth.")] = False,
    normals: Annotated[bool, Option("--normals", help="Also write normals.")] = False,
    workers: Annotated[int, Option(help="Processes; one already uses every core.")] = 1,
    scheduler: o.Scheduler = None,
    set_: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Render a labelled dataset from a world."""
    tracing = given(engine=engine, spp=spp, bounces=bounces, denoise=denoise, size=size, seed=seed)
    changes = o.assignments(set_) | o.world_changes(meshes, finish, camera, backgrounds)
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
    changes = o.assignments(set_) | given(**{"assets.meshes": meshes})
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
