"""The units of mesh files that state none."""

from pathlib import Path
from statistics import median

from simgap.core.errors import SimgapError, some
from simgap.core.progress import say

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
LARGEST_IN_METRES = 2.5  # a part whose longest side is a larger number is in millimetres
PART_SIZES = (0.0005, 10.0)  # metres; a longest side outside these is a mistake
BOP_INFO = "models_info.json"


def declared_units(path: Path) -> str | None:
    """BOP's models are in millimetres, and have this file beside them."""
    return "mm" if (path.parent / BOP_INFO).is_file() else None


def inferred_units(extents: dict[Path, float]) -> dict[Path, str]:
    """Metres or millimetres for each part, from the longest sides as the files give them. Files
    of one type share their units, unless that makes no sense for one of them."""
    units = {}
    for suffix in {path.suffix.casefold() for path in extents}:
        alike = {path: side for path, side in extents.items() if path.suffix.casefold() == suffix}
        common = _by_size(median(alike.values()))
        for path, side in alike.items():
            units[path] = common if _is_part_size(side * METRES[common]) else _by_size(side)
    for unit in sorted({*units.values()}):
        paths = sorted(path for path in units if units[path] == unit)
        sides = [1000 * METRES[unit] * extents[path] for path in paths]
        span = " to ".join(dict.fromkeys(f"{side:.4g}" for side in (min(sides), max(sides))))
        say(
            f"{some(path.name for path in paths)}: no units stated; taken as {unit}, which makes "
            f"the parts {span} mm long (assets.units sets them)"
        )
    return units


def require_part_size(path: Path, metres: float) -> None:
    if not _is_part_size(metres):
        raise SimgapError(
            f"{path}: it would be {metres:.3g} m long, and a part must be from "
            f"{PART_SIZES[0] * 1000:g} mm to {PART_SIZES[1]:g} m; set assets.units to "
            f"{', '.join(METRES)}, or export it again at its true size"
        )


def _by_size(side: float) -> str:
    return "m" if side <= LARGEST_IN_METRES else "mm"


def _is_part_size(metres: float) -> bool:
    return PART_SIZES[0] <= metres <= PART_SIZES[1]
