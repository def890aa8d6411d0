"""The command `list`."""

from pathlib import Path
from typing import Any

from simgap.core.errors import unknown_name
from simgap.core.files import read_text


def list_names(kind: str) -> list[dict[str, Any]]:
    """What is built in.

    Args:
        kind: `models`, `worlds`, `studies` or `formats`.
    """
    kinds = {"models": _models, "worlds": _worlds, "studies": _studies, "formats": _formats}
    if kind not in kinds:
        raise unknown_name("list", kind, kinds)
    return kinds[kind]()


def _models() -> list[dict[str, Any]]:
    """Parameters are counted for one class of object and its background."""
    from simgap.models.catalogue import MODELS
    from simgap.train.model import parameter_count

    return [
        {"name": name, "task": spec.task, "parameters": parameter_count(name)}
        for name, spec in MODELS.items()
    ]


def _described(files: dict[str, Path]) -> list[dict[str, Any]]:
    """A built-in file's first comment says what it is."""
    return [
        {"name": n, "description": read_text(p).partition("\n")[0].lstrip("# ")}
        for n, p in files.items()
    ]


def _worlds() -> list[dict[str, Any]]:
    from simgap.worlds.catalogue import PRESETS

    return _described(dict(sorted(PRESETS.items())))


def _studies() -> list[dict[str, Any]]:
    from simgap.study.config import BUILT_IN

    return _described(BUILT_IN)


def _formats() -> list[dict[str, Any]]:
    from simgap.data.formats.catalogue import FORMATS

    return [{"name": n, "layout": f.layout, "writes": bool(f.write)} for n, f in FORMATS.items()]
