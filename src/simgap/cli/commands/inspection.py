"""Commands on datasets and on the set-up."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from simgap.cli import options as o
from simgap.cli import output
from simgap.cli.options import api


def check(
    data: o.Data,
    out: Annotated[
        Path | None,
        Option(help="The contact sheet's folder. [default: runs/check; none with --json]"),
    ] = None,
    classes: o.Classes = None,
    names: o.Names = None,
    clips: o.Clips = "auto",
    boxes: o.Boxes = "visible",
    as_json: o.Json = False,
) -> None:
    """Say what was read from a dataset, and what looks wrong."""
    folder = out or (None if as_json else o.free_folder("check"))
    output.show(
        api.check(data, folder, classes=classes, names=names, clips=clips, boxes=boxes),
        as_json,
        output.check,
    )


def convert(
    data: o.Data,
    to: Annotated[
        str,
        Option(
            help="coco, yolo, yolo-segment, yolo-obb, yolo-pose, bop, voc, masks or cityscapes."
        ),
    ],
    out: o.Out,
    classes: o.Classes = None,
    names: o.Names = None,
    clips: o.Clips = "auto",
    boxes: o.Boxes = "visible",
    meshes: Annotated[Path | None, Option(help="For bop: the meshes, if they have moved.")] = None,
    as_json: o.Json = False,
) -> None:
    """Write a dataset in another format."""
    output.show(
        api.convert(
            data, to, out, classes=classes, names=names, clips=clips, boxes=boxes, meshes=meshes
        ),
        as_json,
        output.written,
    )


def list_names(
    kind: Annotated[str, Argument(help="models, worlds, studies or formats.")],
    as_json: o.Json = False,
) -> None:
    """List what is built in."""
    output.show(api.list(kind), as_json, output.records)


def doctor(as_json: o.Json = False) -> None:
    """Check the set-up, and say how to fix what is broken."""
    checks = api.doctor()
    output.show(checks, as_json, output.diagnosis)
    if not all(check["ok"] for check in checks):
        raise typer.Exit(2)
