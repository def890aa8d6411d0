"""The refuelling world of Rüter et al.: a drogue on its hose, behind a tanker."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from simgap.core.camera import Camera
from simgap.core.errors import SimgapError
from simgap.core.labels import Classes
from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed
from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.refuelling.priors import RefuellingPriors
from simgap.worlds.scene import Instance, Material, Scene, glossy, metal
from simgap.worlds.shapes import aircraft
from simgap.worlds.shapes.paints import DARK, patterned, shade
from simgap.worlds.textures import VARIANTS, texture

CLASSES = ("drogue", "hose", "tanker", "probe", "ground", "sky")
DROGUE, HOSE, TANKER, PROBE, GROUND, SKY = range(6)
HORIZON = 300_000.0
_PROBE_OFFSETS = {"left": (-0.26, 0.14), "right": (0.26, 0.14), "below": (0.0, 0.28)}  # right, down
_CANOPIES = ((1, 1, 1), (1, 1, 1), (1, 0.95, 0.8), (1, 0.45, 0.15))


@dataclass(frozen=True)
class RefuellingWorld:
    priors: RefuellingPriors
    classes: Classes = CLASSES
    things: Classes = ("drogue",)

    @classmethod
    def from_settings(cls, values: dict[str, Any], source: object) -> RefuellingWorld:
        priors = RefuellingPriors.parse(values, source)
        if priors.assets.meshes or priors.assets.textures or priors.assets.backgrounds:
            raise SimgapError(
                f"{source}: of the assets, this world takes only skies; remove the others"
            )
        return cls(priors)

    @property
    def clip_length(self) -> int:
        return self.priors.clip_length

    def sample(self, seed: int, frame: int, size: tuple[int, int]) -> Scene:
        clip, place = divmod(frame, self.clip_length)
        draws = Draws(seed, clip)
        own = Draws(seed, frame)
        rng = Random(derive_seed(seed, clip, "looks"))
        approach, view, drogue, tanker, ground = (
            draws.section(name, getattr(self.priors, name))
            for name in ("approach", "camera", "drogue", "tanker", "ground")
        )
        sway = own.section("sway", self.priors.sway)
        camera = self.priors.posed_camera(
            size, view.fov, (0, 0, 0), view.yaw, view.pitch, sway.roll
        )
        closing = (approach.last_range / approach.first_range) ** (
            place / max(1, self.clip_length - 1)
        )
        distance = own.recorded["range"] = approach.first_range * closing
        bearing = approach.bearing + sway.bearing
        elevation = approach.elevation + sway.elevation
        mouth = (
            distance
            * Camera.posed(size, 1, (0, 0, 0), view.yaw + bearing, view.pitch + elevation).to_world[
                :3, 2
            ]
        )
        instances = [
            *_rig(rng, mouth, drogue, tanker, sway.tilt),
            _ground(rng, ground, approach.altitude),
        ]
        instances += [] if view.probe_side == "none" else [_probe(rng, camera, view)]
        daytime = self.priors.drawn_light(draws)
        return Scene(tuple(instances), camera, daytime, SKY, draws.recorded | own.recorded)


def _placed(position: np.ndarray, scale: float, tilt: float = 0.0) -> np.ndarray:
    c = math.cos(math.radians(tilt))
    s = math.sin(math.radians(tilt))
    to_world = np.eye(4)
    to_world[:3] = np.column_stack([scale * np.array([[c, 0, -s], [0, 1, 0], [s, 0, c]]), position])
    return to_world


def _rig(rng: Random, mouth: np.ndarray, drogue: Any, tanker: Any, tilt: float) -> list[Instance]:
    """The drogue, then its hose, then the tanker that trails it."""
    basket = _placed(mouth, drogue.width, tilt)
    coupling = basket[:3, 0] + mouth
    reel = coupling + np.array([drogue.hose_length, 0, drogue.hose_rise])
    body = _placed(reel - tanker.span * np.array(aircraft.STATIONS[tanker.station]), tanker.span)
    red, green, blue = (drogue.canopy_albedo * channel for channel in rng.choice(_CANOPIES))
    fittings = (
        metal(shade(rng, [(0.4, 0.4, 0.42)], 0.5), 0.35),
        DARK,
        patterned(rng, "cloth", (red, green, blue)),
    )
    skin = glossy((tanker.albedo * 0.92, tanker.albedo * 0.96, tanker.albedo), 0.3)
    return [
        Instance(
            aircraft.drogue(rng.randrange(aircraft.VARIANTS)), basket, fittings, DROGUE, thing=True
        ),
        Instance(
            aircraft.hose(coupling, reel), np.eye(4), (DARK, DARK, Material((0.7, 0.7, 0.7))), HOSE
        ),
        Instance(
            aircraft.tanker(tanker.kind, rng.randrange(aircraft.VARIANTS)),
            body,
            (skin, DARK),
            TANKER,
        ),
    ]


def _probe(rng: Random, camera: Camera, view: Any) -> Instance:
    right, down = _PROBE_OFFSETS[view.probe_side]
    ends = np.array([(1.3 * right, 1.3 * down, 0), (0.8 * right, 0.8 * down, view.probe_length)])
    paints = (
        glossy(shade(rng, [(0.25, 0.26, 0.28)], 0.5), 0.3),
        DARK,
        metal((0.6, 0.58, 0.52), 0.25),
    )
    return Instance(aircraft.probe(*(ends @ camera.to_world[:3, :3].T)), np.eye(4), paints, PROBE)


def _ground(rng: Random, ground: Any, altitude: float) -> Instance:
    mesh = MeshBuilder()
    mesh.quad([(x * HORIZON, y * HORIZON, 0) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))])
    pattern, _ = texture(ground.kind, rng.randrange(VARIANTS))
    where = np.array([rng.uniform(0, pattern.span), rng.uniform(0, pattern.span), -altitude])
    brightest = ground.albedo * (1 if ground.kind == "broken_cloud" else 0.3)
    return Instance(mesh.build(), _placed(where, 1), (Material((brightest,) * 3, pattern),), GROUND)
