"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DATA_HELP = "A dataset's folder or file; add @SPLIT to pick a split, or FORMAT: in front."

Data = Annotated[str, Argument(help=DATA_HELP)]
Out = Annotated[Path, Option(help="A new or empty folder to write.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
Meshes = Annotated[
    str | None, Option(help="A folder of your own meshes, with a folder for each class.")
]
Unlabelled = Annotated[
    str | None, Option(help="Real images or videos to learn from, with no labels.")
]
Cache = Annotated[Path | None, Option(help="Where finished steps are kept.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers share the folders.")
]
Weights = Annotated[str | None, Option(help="A folder with DINOv2-S, instead of the hub's.")]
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
