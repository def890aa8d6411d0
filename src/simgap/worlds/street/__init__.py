"""The street world."""

from dataclasses import dataclass
from random import Random
from typing import Any

from simgap.core.camera import Camera
from simgap.core.labels import IGNORE, STREET7, Classes
from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed, generator
from simgap.worlds.process import Marked
from simgap.worlds.scene import Instance, Scene
from simgap.worlds.shapes import KINDS, fit
from simgap.worlds.sky import daylight
from simgap.worlds.street.layout import Layout, draw_layout
from simgap.worlds.street.objects import place_objects
from simgap.worlds.street.priors import StreetPriors
from simgap.worlds.street.surfaces import surfaces

THINGS = ("vehicle", "pedestrian")


@dataclass(frozen=True)
class StreetWorld:
    priors: StreetPriors
    classes: Classes = STREET7
    things: Classes = THINGS

    @classmethod
    def from_settings(cls, values: dict[str, Any], source: object) -> "StreetWorld":
        return cls(StreetPriors.parse(values, source))

    def sample(self, seed: int, frame: int, size: tuple[int, int]) -> Scene:
        draws = Draws(seed, frame)
        layout, camera, objects = self.arrange(draws, size)
        instances = surfaces(layout, Random(derive_seed(seed, frame, "surfaces")))
        for population, items in objects.items():
            rng = Random(derive_seed(seed, frame, "looks", population))
            instances += _dress(items, rng)
        light = daylight(draws.section("light", self.priors.light), generator(seed, frame, "sky"))
        return Scene(tuple(instances), camera, light, STREET7.index("sky"), draws.recorded)

    def arrange(
        self, draws: Draws, size: tuple[int, int]
    ) -> tuple[Layout, Camera, dict[str, list[Marked]]]:
        """The plan, the camera and the marked points, before any shape is chosen."""
        layout = draw_layout(self.priors, draws)
        view = draws.section("camera", self.priors.camera)
        lanes = [centre for centre, forward in layout.lanes() if forward]
        y = Random(derive_seed(*draws.stream, "lane")).choice(lanes) + view.drift
        position = (0.0, y, view.height)
        camera = Camera.posed(size, view.fov, position, view.yaw + view.turn, view.pitch, view.roll)
        ego = Marked("car", 0.5, y, 0.0, length=7.0, breadth=2.0, height=1.5)
        return layout, camera, place_objects(self.priors, layout, ego, draws)


def _dress(items: list[Marked], rng: Random) -> list[Instance]:
    instances: list[Instance] = []
    for previous, item in zip([None, *items], items, strict=False):
        kind = KINDS[item.kind]
        mesh, to_world = fit(item, rng)
        # The lengths of one wall or hedge share their kind and height, and so their paint.
        continues = previous and (previous.kind, previous.height) == (item.kind, item.height)
        paint = (
            instances[-1].materials if continues and kind.label not in THINGS else kind.paint(rng)
        )
        label = IGNORE if kind.label is None else STREET7.index(kind.label)
        instances.append(Instance(mesh, to_world, paint, label, kind.label in THINGS))
    return instances
