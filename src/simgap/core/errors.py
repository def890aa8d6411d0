"""The one exception that stands for a mistake that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class SimgapError(Exception):
    """Bad input or a broken set-up. The message is one line: the file, the cause and the fix."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> SimgapError:
    """An error for a misspelt name, which offers the nearest valid one."""
    names = list(valid)
    nearest = get_close_matches(name.casefold(), names, n=1)
    fix = f"did you mean '{nearest[0]}'?" if nearest else f"use one of: {', '.join(names)}"
    return SimgapError(f"unknown {kind} '{name}'; {fix}")


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def describe(error: Exception) -> str:
    """Any failure as one line."""
    if isinstance(error, SimgapError):
        return str(error)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        fix = "check the path, its permissions and the free space"
        return f"{where}{error.strerror or error}; {fix}"
    return f"{type(error).__name__}: {first_line(error)}"


def some(names: Iterable[object], shown: int = 3) -> str:
    """The first few of a possibly long list, for a message."""
    items = [str(name) for name in names]
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + more
