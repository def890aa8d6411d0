"""Worlds by name, and world files.

A world file names the built-in that it starts from under `world`, and gives only what differs.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.files import check_version, read_yaml
from simgap.core.settings import overlay
from simgap.worlds.assets import FOLDERS
from simgap.worlds.calibration import read_calibration
from simgap.worlds.objects import ObjectsWorld
from simgap.worlds.refuelling import RefuellingWorld
from simgap.worlds.scene import World
from simgap.worlds.street import StreetWorld
from simgap.worlds.tabletop import TabletopWorld

FORMAT_VERSION = 1
WORLDS: dict[str, Callable[[dict[str, Any], object], World]] = {
    "street": StreetWorld.from_settings,
    "refuelling": RefuellingWorld.from_settings,
    "objects": ObjectsWorld.from_settings,
    "tabletop": TabletopWorld.from_settings,
}
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}


def world_settings(world: str | Path | dict[str, Any]) -> dict[str, Any]:
    """Every setting of a built-in's name, a world file, or such a file's contents."""
    if isinstance(world, dict):
        values = dict(world)
    elif world in WORLDS:
        return {"world": world, **read_yaml(PRESETS[str(world)])}
    elif world in PRESETS or Path(world).is_file():
        values = read_world(PRESETS.get(str(world), Path(world)))
    elif Path(world).suffix:
        raise SimgapError(f"{world}: no such file; check the path")
    else:
        raise unknown_name("world", str(world), PRESETS)
    source = Path("world" if isinstance(world, dict) else world)
    check_version(source, {"format_version": values.pop("format_version", 1)}, FORMAT_VERSION)
    base = str(values.pop("world", "street"))
    if base not in PRESETS:
        raise SimgapError(f"{source}: {unknown_name('world', base, PRESETS)}")
    return overlay(world_settings(base), values)


def read_world(path: Path) -> dict[str, Any]:
    return anchored_world(read_yaml(path), path.parent)


def anchored_world(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With the paths of its assets made absolute from `folder`, and its calibration read in."""
    values = dict(values)
    if isinstance(assets := values.get("assets"), dict):
        paths = {
            k: str((folder / Path(v).expanduser()).resolve())
            for k, v in assets.items()
            if k in FOLDERS and isinstance(v, str | Path)
        }
        values["assets"] = assets | paths
    if isinstance(values.get("calibration"), str | Path):
        values["calibration"] = read_calibration(folder / values["calibration"])
    return values
