"""simgap: how much worse a model trained on simulated images does on real ones.

Each command of the CLI is the function of the same name here. Names load on first use, so that
importing simgap costs nothing.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_HOMES = {
    "run": "study.running",
    "render": "study.stages",
    "train": "study.stages",
    "predict": "study.stages",
    "eval": "study.evaluation",
    "gap": "study.evaluation",
    "check": "study.datasets",
    "convert": "study.datasets",
    "report": "study.lookup",
    "list": "study.lookup:list_names",
    "doctor": "study.lookup",
    "load_dataset": "data.loading",
    "Dataset": "data.dataset",
    "Sample": "core.labels",
    "Boxes": "core.labels",
    "Camera": "core.camera",
    "Scene": "worlds.scene",
    "World": "worlds.scene",
    "SimgapError": "core.errors",
}
__all__ = [name for name in _HOMES if name not in ("eval", "list")]  # these would hide built-ins


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'simgap' has no attribute '{name}'")
        module, _, attribute = _HOMES[name].partition(":")
        return getattr(import_module(f"simgap.{module}"), attribute or name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the packages `render`, `train` and `report` must not hide those functions.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> Any:
        return [*_HOMES]


sys.modules[__name__].__class__ = _Package
