"""What every built-in world's settings have."""

from random import Random
from typing import Any

from simgap.core.camera import Camera
from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed, generator
from simgap.core.settings import Settings
from simgap.worlds.assets import Assets
from simgap.worlds.assets.mesh_files import CadModel
from simgap.worlds.calibration import Calibration
from simgap.worlds.scene import Light
from simgap.worlds.sky import LightPriors, daylight


class WorldPriors(Settings):
    assets: Assets = Assets()
    calibration: Calibration | None = None  # it overrides the field of view

    def models(self) -> dict[str, list[CadModel]]:
        """The user's meshes, by class."""
        return self.assets.models()

    def posed_camera(self, *pose: Any) -> Camera:
        """As `Camera.posed`, with the user's optics if there are any."""
        camera = Camera.posed(*pose)
        return self.calibration.applied(camera) if self.calibration else camera

    def with_panorama(self, light: Light, draws: Draws) -> Light:
        return self.assets.relit(light, Random(derive_seed(*draws.stream, "panorama")))


class OutdoorPriors(WorldPriors):
    light: LightPriors

    def drawn_light(self, draws: Draws) -> Light:
        light = daylight(draws.section("light", self.light), generator(*draws.stream, "sky"))
        return self.with_panorama(light, draws)
