"""The command `doctor`."""

import shutil
import sys
from collections.abc import Callable
from importlib.metadata import version
from tempfile import TemporaryFile
from typing import Any

from simgap.core.cache import default_cache
from simgap.core.errors import SimgapError, first_line

NEEDED_BYTES = 4e9  # what the quickstart keeps, with room to spare


def doctor() -> list[dict[str, Any]]:
    """Try each part of the set-up. A part that is broken says why, and how to fix it."""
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
    from simgap.models.backbones.vit import backbone_parameters
    from simgap.models.device import precision

    backbone_parameters()  # it imports timm and torchvision, which must suit this torch
    return f"{version('torch')} on {precision()}"


def _weights() -> str:
    from simgap.models.backbones.weights import find_weights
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
