"""The commands `list`, `report` and `doctor`."""

import shutil
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from simgap.core.cache import default_cache
from simgap.core.errors import SimgapError, first_line, unknown_name
from simgap.core.files import read_text
from simgap.study.paths import PathLike

NEEDED_BYTES = 4e9  # what the quickstart keeps, with room to spare


def list_names(kind: str) -> list[dict[str, Any]]:
    """The built-in models, worlds, studies or formats."""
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
    from simgap.study.spec import BUILT_IN

    return _described(BUILT_IN)


def _formats() -> list[dict[str, Any]]:
    from simgap.data.formats.catalogue import FORMATS

    return [{"name": n, "layout": f.layout, "writes": bool(f.write)} for n, f in FORMATS.items()]


def report(folder: PathLike) -> Path:
    """Write the report of a study, `gap`, `compare` or `tune` again, from its saved results."""
    from simgap.report.pages import REPORT, rewrite

    rewrite(Path(folder))
    return Path(folder) / REPORT


def doctor() -> list[dict[str, Any]]:
    """Try each part of the set-up. A part that is broken says why, and how to mend it."""
    checks: dict[str, Callable[[], str]] = {
        "python": lambda: f"{sys.version.split()[0]}, simgap {version('simgap')}",
        "renderer": _renderer,
        "torch": _torch,
        "weights": _weights,
        "cache": _cache,
    }
    results = []
    for name, check in checks.items():
        try:
            results.append({"name": name, "ok": True, "detail": check()})
        except SimgapError as error:
            results.append({"name": name, "ok": False, "detail": str(error)})
        except Exception as error:  # a broken install can fail in any way
            detail = f"{first_line(error)}; reinstall simgap in a fresh virtual environment"
            results.append({"name": name, "ok": False, "detail": detail})
    return results


def _renderer() -> str:
    from simgap.render.backend import render_device

    return f"Mitsuba {version('mitsuba')} on {render_device()}"


def _torch() -> str:
    from simgap.models.device import precision
    from simgap.models.dinov2 import backbone_parameters

    backbone_parameters()  # it imports timm and torchvision, which must suit this torch
    return f"{version('torch')} on {precision()}"


def _weights() -> str:
    from simgap.models.weights import find_weights
    from simgap.train.settings import TrainSettings

    name = TrainSettings().spec.weights or ""
    try:
        return str(find_weights(name, download=False))
    except SimgapError:
        return f"{name} is not here yet; the first training fetches it from huggingface.co"


def _cache() -> str:
    folder = default_cache()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder):
            free = shutil.disk_usage(folder).free
    except OSError as error:
        raise SimgapError(
            f"{folder}: {error.strerror}; set SIMGAP_CACHE to a folder you can write"
        ) from None
    if free < NEEDED_BYTES:
        raise SimgapError(
            f"{folder}: only {free / 1e9:.1f} GB free; make room, or set SIMGAP_CACHE"
        )
    return f"{folder}, {free / 1e9:.0f} GB free"
