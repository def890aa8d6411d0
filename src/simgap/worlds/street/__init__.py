"""The street world."""

from dataclasses import dataclass
from random import Random
from typing import Any

from simgap.core.camera import Camera
from simgap.core.errors import SimgapError, unknown_name
from simgap.core.labels import IGNORE, STREET7, Classes
from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed
from simgap.worlds.assets import Assets
from simgap.worlds.process import Marked
from simgap.worlds.scene import Instance, Material, Scene
from simgap.worlds.shapes import KINDS, fit, fit_model
from simgap.worlds.shapes.paints import lit
from simgap.worlds.shapes.solids import finish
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
    def from_settings(cls, values: dict[str, Any], source: object) -> StreetWorld:
        priors = StreetPriors.parse(values, source)
        for name in priors.assets.models().keys() - KINDS.keys():
            raise SimgapError(
                f"{priors.assets.meshes}: {unknown_name('kind', name, KINDS)} (give "
                "each kind a folder)"
            )
        return cls(priors)

    def sample(self, seed: int, frame: int, size: tuple[int, int]) -> Scene:
        draws = Draws(seed, frame)
        assets = self.priors.assets
        layout, camera, objects = self.arrange(draws, size)
        light = self.priors.drawn_light(draws)
        instances = surfaces(layout, Random(derive_seed(seed, frame, "surfaces")))
        for population, items in objects.items():
            rng = Random(derive_seed(seed, frame, "looks", population))
            instances += _dress(items, assets, draws.recorded["light.time"] != "day", rng)
        rng = Random(derive_seed(seed, frame, "textures"))
        dressed = tuple(
            item._replace(materials=assets.retextured(item.materials, rng)) for item in instances
        )
        labels = draws.section("labels", self.priors.labels)
        conventions = (
            {STREET7.index("vegetation"): labels.crown_gap},
            labels.boxes == "full",
            labels.min_visible,
        )
        return Scene(dressed, camera, light, STREET7.index("sky"), draws.recorded, *conventions)

    def arrange(
        self, draws: Draws, size: tuple[int, int]
    ) -> tuple[Layout, Camera, dict[str, list[Marked]]]:
        """The plan, the camera and the marked points, before any shape is chosen."""
        layout = draw_layout(self.priors, draws)
        view = draws.section("camera", self.priors.camera)
        lanes = [centre for centre, forward in layout.lanes() if forward]
        y = Random(derive_seed(*draws.stream, "lane")).choice(lanes) + view.drift
        position = (0.0, y, view.height)
        camera = self.priors.posed_camera(
            size, view.fov, position, view.yaw + view.turn, view.pitch, view.roll
        )
        ego = Marked("car", 0.5, y, 0.0, length=7.0, breadth=2.0, height=1.5)
        return layout, camera, place_objects(self.priors, layout, ego, draws)


def _dress(items: list[Marked], assets: Assets, is_dark: bool, rng: Random) -> list[Instance]:
    instances = []
    paints = dict[tuple[str, float], tuple[Material, ...]]()
    models = assets.models()
    for item in items:
        kind = KINDS[item.kind]
        if item.kind in models and rng.random() < assets.share:
            model = rng.choice(models[item.kind])
            bare = finish(rng)
            mesh, to_world = fit_model(item, model)
            paint = tuple(material or bare for material in model.materials)
        else:
            mesh, to_world = fit(item, rng)
            paint = lit(kind.paint(rng), kind.lamps if is_dark else (), rng)
            if kind.label not in THINGS:  # the lengths of one wall share their height and paint
                paint = paints.setdefault((item.kind, item.height), paint)
        label = IGNORE if kind.label is None else STREET7.index(kind.label)
        instances.append(Instance(mesh, to_world, paint, label, kind.label in THINGS))
    return instances
