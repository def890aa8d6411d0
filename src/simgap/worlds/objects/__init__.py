"""The objects world: the user's parts at random poses, among distractors."""

from dataclasses import dataclass, replace
from random import Random
from typing import Any, NamedTuple

import numpy as np

from simgap.core.camera import Camera
from simgap.core.labels import Classes
from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed
from simgap.worlds.assets import require_parts
from simgap.worlds.meshes import MeshBuilder, unit
from simgap.worlds.objects.priors import ObjectsPriors
from simgap.worlds.scene import Instance, Material, Scene, Texture
from simgap.worlds.shapes import solids
from simgap.worlds.shapes.paints import patterned

BACKGROUND = 0
TRIES = 20  # to find a free place for an object
_SURFACES = (
    "plaster",
    "wear",
    "stone",
    "paving",
    "cloth",
    "tiles",
    "asphalt",
    "brick",
    "display",
    "lettering",
    "grass",
)


class _Ball(NamedTuple):
    centre: np.ndarray
    radius: float


@dataclass(frozen=True)
class ObjectsWorld:
    priors: ObjectsPriors

    @classmethod
    def from_settings(cls, values: dict[str, Any], source: object) -> ObjectsWorld:
        world = cls(ObjectsPriors.parse(values, source))
        require_parts(world.things, source)
        return world

    @property
    def things(self) -> Classes:
        return tuple(self.priors.assets.models())

    @property
    def classes(self) -> Classes:
        return ("background", *self.things)

    def sample(self, seed: int, frame: int, size: tuple[int, int]) -> Scene:
        draws = Draws(seed, frame)
        rng = Random(derive_seed(seed, frame, "objects"))
        priors = self.priors
        view = draws.section("camera", priors.camera)
        around = draws.section("surroundings", priors.surroundings)
        camera = priors.posed_camera(size, view.fov, (0, 0, 0), 0, view.pitch, view.roll)
        taken = list[_Ball]()
        count = round(draws.one("parts.count", priors.parts.count))
        parts = [
            part for i in range(count) for part in self._part(f"part{i}", camera, taken, draws, rng)
        ]
        typical = float(np.median([float(np.linalg.norm(ball.centre)) for ball in taken] or [1]))
        others = [
            item
            for _ in range(round(around.distractors))
            for item in self._distractor(typical, camera, taken, rng)
        ]
        if photo := priors.assets.background(rng):
            others.append(_backdrop(photo, camera, taken, rng))
        elif rng.random() < around.floor:
            others.append(_floor(taken, typical, rng))
        others = [
            item._replace(materials=priors.assets.retextured(item.materials, rng))
            for item in others
        ]
        return Scene(
            (*parts, *others), camera, priors.drawn_light(draws), BACKGROUND, draws.recorded
        )

    def _part(
        self, name: str, camera: Camera, taken: list[_Ball], draws: Draws, rng: Random
    ) -> list[Instance]:
        label = rng.randrange(len(self.things))
        model = rng.choice(self.priors.assets.models()[self.things[label]])
        pose = draws.section(f"{name}.pose", self.priors.pose)
        finish = draws.section(f"{name}.finish", self.priors.finish)
        diagonal = float(np.linalg.norm(model.size))
        distance = pose.range or max(diagonal / (pose.size * camera.shorter_side), 0.6 * diagonal)
        if not (place := _free_place(camera, distance, diagonal / 2, taken, rng)):
            return []
        bare = solids.finish(rng, finish.kind, finish.roughness, rng.random() < finish.wear)
        to_world = _pose(place.centre, 1, pose.yaw, pose.pitch, pose.roll)
        return [
            Instance(
                model.mesh,
                to_world,
                tuple(m or bare for m in model.materials),
                label + 1,
                thing=True,
            )
        ]

    def _distractor(
        self, typical: float, camera: Camera, taken: list[_Ball], rng: Random
    ) -> list[Instance]:
        distance = typical * rng.uniform(0.8, 1.6)
        diameter = (
            self.priors.surroundings.distractor_size.at(rng.random())
            * camera.shorter_side
            * distance
        )
        if not (place := _free_place(camera, distance, diameter / 2, taken, rng)):
            return []
        # They share the parts' finishes, so that a finish alone never gives a part away.
        finish = self.priors.finish
        alike = solids.finish(
            rng, finish.kind.at(rng.random()), finish.roughness.at(rng.random()), rng.random() < 0.5
        )
        to_world = _pose(place.centre, diameter, *(rng.uniform(0, 360) for _ in range(3)))
        return [
            Instance(
                solids.solid(rng.randrange(solids.VARIANTS)),
                to_world,
                (rng.choice([alike, alike, _surface(rng)]),),
                BACKGROUND,
            )
        ]


def _free_place(
    camera: Camera, distance: float, radius: float, taken: list[_Ball], rng: Random
) -> _Ball | None:
    """A place in view whose bounding sphere meets no other; it joins `taken`."""
    for _ in range(TRIES):
        x = rng.uniform(0.08, 0.92) * camera.width
        y = rng.uniform(0.08, 0.92) * camera.height
        ray = unit(np.array([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, 1]))
        centre = camera.to_world[:3, :3] @ ray * distance
        if all(np.linalg.norm(centre - other.centre) >= radius + other.radius for other in taken):
            taken.append(_Ball(centre, radius))
            return taken[-1]
    return None


def _pose(position: np.ndarray, scale: float, *angles: float) -> np.ndarray:
    """Yaw, pitch and roll as a camera's: at zero, the front faces +X and the top +Z."""
    right, down, forward = Camera.posed((1, 1), 90, (0, 0, 0), *angles).to_world[:3, :3].T
    to_world = np.eye(4)
    to_world[:3] = np.column_stack([scale * forward, -scale * right, -scale * down, position])
    return to_world


def _surface(rng: Random) -> Material:
    grey = rng.uniform(0.05, 0.6)
    red, green, blue = (grey * rng.lognormvariate(0, 0.25) for _ in range(3))
    return patterned(rng, rng.choice(_SURFACES), (red, green, blue), rng.uniform(0.15, 0.6))


def _floor(taken: list[_Ball], typical: float, rng: Random) -> Instance:
    mesh = MeshBuilder()
    reach = 300.0
    mesh.quad([(x * reach, y * reach, 0) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))])
    lowest = min([ball.centre[2] - ball.radius for ball in taken] + [-0.1 * typical])
    to_world = _pose(np.array([0, 0, lowest]), typical * rng.uniform(0.1, 0.5), rng.uniform(0, 360))
    return Instance(mesh.build(), to_world, (_surface(rng),), BACKGROUND)


def _backdrop(photo: Texture, camera: Camera, taken: list[_Ball], rng: Random) -> Instance:
    """A random part of the photo, glowing, behind everything and across the whole view."""
    distance = 1.5 * max(
        [float(np.linalg.norm(ball.centre)) + ball.radius for ball in taken] + [1e-3]
    )
    half = np.array([camera.width / camera.fx, camera.height / camera.fy]) / 2
    reach = half * (4 if camera.distortion else 1.5)
    mesh = MeshBuilder()
    mesh.quad([(x * reach[0], y * reach[1], 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))])
    shown = half / photo.pixels.shape[1::-1]
    shown *= rng.uniform(0.3, 0.5) / shown.max()
    centre = [rng.uniform(side, 1 - side) for side in shown]
    flat = mesh.build()
    uv = (flat.corners[..., :2] * (1, -1) / half * shown + centre).astype(np.float32)
    to_world = camera.to_world @ np.diag([distance, distance, distance, 1])
    return Instance(
        replace(flat, uv=uv), to_world, (Material((0.001,) * 3, photo, glow=1000),), BACKGROUND
    )
