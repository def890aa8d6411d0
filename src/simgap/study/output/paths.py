"""Where results go when the user names no folder."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

RUNS = Path("runs")


def free_folder(name: str, reusable: Callable[[Path], bool] = lambda folder: False) -> Path:
    """`runs/NAME`, or `runs/NAME-2` and so on if that holds something else."""
    candidates = (RUNS / (name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(folder for folder in candidates if not folder.exists() or reusable(folder))
