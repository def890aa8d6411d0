"""simgap: how much worse a model trained on simulated images does on real ones.

Each command of the CLI is the function of the same name here. Names load on first use, so that
importing simgap costs nothing.
"""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

# OpenMP's idle threads would spin for milliseconds, which more than doubles a model's time when
# cores are shared. It reads this when torch loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")

_COMMANDS = "run render train predict export eval gap compare tune select cache check convert"
_HOMES = {
    **{
        name: f"api.{name}"
        for name in (*_COMMANDS.split(), "improve", "distil", "report", "doctor")
    },
    "list": "api.list:list_names",
    "load_dataset": "data.loading",
    "dense_crf": "models.crf.inference",
    "Dataset": "data.dataset",
    "Sample": "core.labels",
    "Boxes": "core.labels",
    "Camera": "core.camera",
    "Scene": "worlds.scene",
    "World": "worlds.scene",
    "SimgapError": "core.errors",
}
__all__ = [name for name in _HOMES if name not in ("eval", "list")]  # these would hide built-ins


def _load(name: str) -> Any:
    module, _, attribute = _HOMES[name].partition(":")
    return getattr(import_module(f"simgap.{module}"), attribute or name)


class _CallablePackage(ModuleType):
    """`render`, `train` and `report` name both a package and a function, and must work as both."""

    @property
    def __wrapped__(self) -> Any:
        return _load(self.__name__.removeprefix("simgap."))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)


for _name in ("render", "train", "report"):
    import_module(f"simgap.{_name}").__class__ = _CallablePackage


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simgap' has no attribute '{name}'")
    return _load(name)


def __dir__() -> Any:
    return [*_HOMES]
