"""A world together with the sensor that photographs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.settings import overlay
from simgap.render.sensor import Sensor
from simgap.worlds.catalogue import WORLDS, anchored_world, world_settings
from simgap.worlds.priors import WorldPriors
from simgap.worlds.scene import MeshFile, World

WorldLike = str | Path | dict[str, Any] | World


@dataclass(frozen=True)
class Source:
    world: World
    sensor: Sensor
    settings: dict[str, Any]  # all of the world's, but for the sensor's

    @property
    def clip_length(self) -> int:
        return getattr(self.world, "clip_length", 1)

    @property
    def priors(self) -> WorldPriors | None:
        """A built-in world has them."""
        priors = getattr(self.world, "priors", None)
        return priors if isinstance(priors, WorldPriors) else None

    def mesh_files(self) -> dict[str, list[MeshFile]]:
        """The user's, by class."""
        models = self.priors.models() if self.priors else {}
        return {name: [m.mesh.file for m in own if m.mesh.file] for name, own in models.items()}

    def written(self) -> dict[str, Any]:
        """The contents of a world file that gives this source again."""
        return {**self.settings, "sensor": self.sensor.model_dump()}


def load_source(world: WorldLike, changes: dict[str, Any] | None = None) -> Source:
    """From a built-in's name, a world file, its contents or a `World`, with `changes` on top."""
    changes = dict(changes or {})
    if not isinstance(world, str | Path | dict):
        sensor = Sensor.with_changes(changes.pop("sensor", {}), "world")
        if changes:
            raise SimgapError("only 'sensor' can be set on a world object; build it as you want it")
        return Source(world, sensor, {"world": type(world).__qualname__})
    label = "world" if isinstance(world, dict) else world
    settings = anchored_world(overlay(world_settings(world), changes), Path())
    sensor = Sensor.with_changes(settings.pop("sensor", {}), label)
    priors = {key: value for key, value in settings.items() if key != "world"}
    return Source(WORLDS[settings["world"]](priors, label), sensor, settings)
