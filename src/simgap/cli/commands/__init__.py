"""The commands, in the order in which the help lists them."""

from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer
from typer import Option

from simgap.cli.commands import inspection, models, scores, studies

COMMANDS: dict[str, Callable[..., None]] = {
    "run": studies.run,
    "improve": studies.improve,
    "render": studies.render,
    "train": models.train,
    "predict": models.predict,
    "export": models.export,
    "distil": models.distil,
    "eval": scores.evaluate,
    "gap": scores.gap,
    "compare": scores.compare,
    "tune": studies.tune,
    "select": studies.select,
    "cache": studies.show_cache,
    "check": inspection.check,
    "convert": inspection.convert,
    "report": scores.report,
    "list": inspection.list_names,
    "doctor": inspection.doctor,
}

app = typer.Typer(
    help="Measure how much worse a model trained on simulated images does on real ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in COMMANDS.items():
    app.command(name)(command)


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
