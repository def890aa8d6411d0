"""The command `report`."""

from pathlib import Path

from simgap.core.files import PathLike


def report(folder: PathLike) -> Path:
    """Write a report again from its saved results, and return its path.

    Args:
        folder: That of a study, or of `gap`, `compare` or `tune`.
    """
    from simgap.report.pages import REPORT, rewrite

    rewrite(Path(folder))
    return Path(folder) / REPORT
