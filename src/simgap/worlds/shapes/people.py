"""People, standing or in mid-stride. They face +X."""

import math
from random import Random

import numpy as np

from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Material, Mesh
from simgap.worlds.shapes.paints import SIGNAL_COLOURS, patterned, shade

SKIN, HAIR, TOP, TROUSERS, SHOES, BAG = range(6)
_SKINS = ((0.55, 0.33, 0.24), (0.45, 0.26, 0.17), (0.25, 0.13, 0.07), (0.1, 0.05, 0.03))
_HAIR = ((0.012, 0.01, 0.008), (0.05, 0.028, 0.014), (0.3, 0.2, 0.09), (0.3, 0.3, 0.3))
_SOBER = (
    (0.012, 0.012, 0.015),
    (0.02, 0.02, 0.022),
    (0.015, 0.022, 0.05),
    (0.05, 0.08, 0.15),
    (0.08, 0.08, 0.08),
    (0.07, 0.045, 0.03),
    (0.3, 0.25, 0.18),
)


def person(rng: Random) -> Mesh:
    mesh = MeshBuilder()
    stride = rng.choice([0.04, rng.uniform(0.12, 0.42), rng.uniform(0.12, 0.42)]) * rng.choice(
        [-1, 1]
    )
    girth = rng.uniform(0.95, 1.25)
    _torso(mesh, rng, girth)
    _head(mesh, rng)
    for side in (-1, 1):
        _leg(mesh, side, side * stride, girth)
        hand = _arm(mesh, rng, side, -side * stride, girth)
        if rng.random() < 0.15:
            mesh.box(hand - (0.17, 0.05, 0.4), hand + np.array((0.17, 0.05, -0.06)), BAG)
    if rng.random() < 0.25:
        mesh.ellipsoid((-0.19 * girth, 0, 1.22), (0.11, 0.16, 0.23), BAG)
    return mesh.build()


def _torso(mesh: MeshBuilder, rng: Random, girth: float) -> None:
    hem = rng.choice([0.86, 0.84, 0.78, 0.58])
    rings = [  # height, half depth, half width
        (hem, 0.02, 0.02),
        (hem + 0.005, 0.135 + (0.86 - hem) / 6, 0.185 + (0.86 - hem) / 10),
        (0.95, 0.128, 0.18),
        (1.08, 0.118, 0.163),
        (1.28, 0.13, 0.185),
        (1.41, 0.1, 0.2),
        (1.47, 0.07, 0.11),
        (1.5, 0.045, 0.05),
    ]
    mesh.tube([(0, 0, z) for z, *_ in rings], np.array(rings)[:, 1:] * girth, TOP, sides=10)


def _head(mesh: MeshBuilder, rng: Random) -> None:
    mesh.tube([(0.005, 0, 1.46), (0.015, 0, 1.58)], 0.048, SKIN, sides=6)
    mesh.ellipsoid((0.025, 0, 1.625), (0.095, 0.077, 0.115), SKIN)
    mesh.ellipsoid((0.0, 0, 1.66), (0.105, 0.087, 0.095), HAIR)
    if rng.random() < 0.35:
        mesh.ellipsoid((-0.045, 0, 1.55), (0.08, 0.1, 0.17), HAIR)


def _swing(start: np.ndarray, angle: float, length: float) -> np.ndarray:
    return start + length * np.array([math.sin(angle), 0, -math.cos(angle)])


def _leg(mesh: MeshBuilder, side: int, angle: float, girth: float) -> None:
    hip = np.array([0, side * 0.09 * girth, 0.94])
    knee = _swing(hip, angle + 0.06, 0.45)
    ankle = _swing(knee, angle - 0.08 - 0.7 * max(0.0, -angle), 0.44)
    path = [hip, (hip + knee) / 2, knee, (knee + ankle) / 2, ankle]
    mesh.tube(path, np.array([0.095, 0.085, 0.063, 0.062, 0.048]) * girth, TROUSERS, sides=7)
    mesh.ellipsoid(ankle + np.array((0.05, 0, -0.015)), (0.135, 0.052, 0.05), SHOES, sides=6)


def _arm(mesh: MeshBuilder, rng: Random, side: int, angle: float, girth: float) -> np.ndarray:
    shoulder = np.array([0, side * 0.19 * girth, 1.41])
    elbow = _swing(shoulder, 0.8 * angle, 0.3) + np.array((0, side * 0.05, 0))
    wrist = _swing(elbow, angle + rng.choice([0.2, 0.3, 0.5, 1.5]), 0.27)
    mesh.ellipsoid(shoulder, (0.062 * girth, 0.058 * girth, 0.05), TOP, sides=6)
    mesh.tube([shoulder, elbow], np.array([0.058, 0.05]) * girth, TOP, sides=6)
    mesh.tube([elbow, wrist], np.array([0.05, 0.037]) * girth, rng.choice([TOP] * 5 + [SKIN]), 6)
    mesh.ellipsoid(wrist, (0.04, 0.033, 0.065), SKIN, sides=5)
    return wrist


def paint(rng: Random) -> tuple[Material, ...]:
    top = shade(rng, _SOBER if rng.random() < 0.6 else SIGNAL_COLOURS, 0.4)
    return (
        Material(shade(rng, _SKINS)),
        Material(shade(rng, _HAIR)),
        patterned(rng, "cloth", top),
        patterned(rng, "cloth", shade(rng, _SOBER, 0.4)),
        Material(shade(rng, [*_SOBER, (0.6, 0.6, 0.6)])),
        Material(shade(rng, _SOBER + SIGNAL_COLOURS)),
    )
