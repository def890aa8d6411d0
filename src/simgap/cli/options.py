"""The options that several commands share."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simgap.core.errors import SimgapError

api: Any = import_module("simgap")  # its names load on first use
DATA_HELP = "A dataset's folder or file; add @SPLIT to pick a split, or FORMAT: in front."

Data = Annotated[str, Argument(help=DATA_HELP)]
Out = Annotated[Path, Option(help="A new or empty folder to write.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
Meshes = Annotated[
    str | None, Option(help="A folder of your own meshes: a file or a folder for each class.")
]
Finish = Annotated[
    list[str] | None,
    Option(
        metavar="PART=WORDS", help="As 'shaft=brushed steel' or 'all=black plastic'; repeatable."
    ),
]
Camera = Annotated[str | None, Option(help="A calibration file: OpenCV's, ROS's or BOP's.")]
Backgrounds = Annotated[str | None, Option(help="A folder of photos of the empty workplace.")]
Boxes = Annotated[str, Option(help="visible or amodal, for a dataset that has both.")]
BoxesIfGiven = Annotated[str | None, Option(help="visible or amodal. [default: visible]")]
Unlabelled = Annotated[
    str | None, Option(help="Real images or videos to learn from, with no labels.")
]
Cache = Annotated[Path | None, Option(help="Where finished steps are kept.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers share the folders.")
]
Weights = Annotated[str | None, Option(help="A folder with DINOv2-S, instead of the hub's.")]
Task = Annotated[
    str | None, Option(help="segment, detect or instances. [default: by the model or the labels]")
]
Seed = Annotated[int | None, Option(help="The same seed gives the same result. [default: 0]")]
Model = Annotated[Path | None, Option(help="A model folder from 'simgap train'.")]
Classes = Annotated[
    str | None, Option(help="A class set (street7) or a mapping file. [default: match by name]")
]
Names = Annotated[
    str | None,
    Option(help="The class table for labels that bring none: a file, a built-in table, or a,b,c."),
]
PredNames = Annotated[str | None, Option(help="The class table of the predictions, as --names.")]
Clips = Annotated[str, Option(help="auto, none, folder, or a regular expression on file names.")]
Draws = Annotated[int | None, Option(help="Bootstrap draws; 0 gives no interval. [default: 1000]")]
Confidence = Annotated[
    float | None, Option(help="For precision, recall and false positives. [default: 0.25]")
]
MaxDetections = Annotated[int | None, Option(help="Kept for each image and class. [default: 100]")]
AllowSeen = Annotated[
    bool, Option("--allow-seen", help="Score a model on images that it trained on.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the others keep the function's own defaults."""
    return {name: value for name, value in options.items() if value is not None}


def assignments(texts: list[str] | None) -> dict[str, Any]:
    from simgap.core.settings import parse_assignments

    return parse_assignments(texts or ())


def free_folder(name: str) -> Path:
    from simgap.study.output.paths import free_folder

    return free_folder(name)


def world_changes(
    meshes: str | None, finishes: list[str] | None, camera: str | None, backgrounds: str | None
) -> dict[str, Any]:
    """The options that stand for a world's settings, by dotted key."""
    by_part = {}
    for finish in finishes or ():
        part, equals, words = finish.rpartition("=")
        if not equals:
            raise SimgapError(f"--finish {finish}: name a part first, as in 'all={finish}'")
        by_part[part.strip()] = words
    changes = {"assets.meshes": meshes, "assets.backgrounds": backgrounds, "calibration": camera}
    return given(**changes, finishes=by_part or None)
