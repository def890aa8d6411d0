"""Lamp posts, signs, signals, bollards, bins and railings."""

from random import Random

import numpy as np

from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Material, Mesh, glossy
from simgap.worlds.shapes.paints import DARK, SIGNAL_COLOURS, patterned, shade

POST, FACE, HOUSING, LAMP = range(4)


def lamp_post(rng: Random) -> Mesh:
    mesh = MeshBuilder()
    height = rng.uniform(6, 9)
    reach = rng.uniform(0.2, 1.4)
    mesh.tube([(0, 0, z) for z in (0, 1.2, 1.3, height)], [0.1, 0.1, 0.065, 0.045], POST, sides=6)
    mesh.tube([(0, 0, height - 0.05), (0, -reach, height + 0.2)], 0.035, POST, sides=5)
    mesh.ellipsoid((0, -reach, height + 0.2), (0.15, 0.4, 0.1), POST, sides=6)
    return mesh.build()


def sign(rng: Random) -> Mesh:
    mesh = MeshBuilder()
    height = rng.uniform(2.5, 3.4)
    half = rng.uniform(0.25, 0.45)
    mesh.tube([(0, 0, 0), (0, 0, height)], 0.045, POST, sides=6)
    style = rng.choice(["signal", "disc", "plate"])
    if style == "signal":
        mesh.box((-0.16, -0.18, height - 0.9), (0.12, 0.18, height + 0.15), HOUSING)
        lit = height - 0.05 - 0.32 * rng.randrange(3)
        mesh.ellipsoid((-0.16, 0, lit), (0.04, 0.1, 0.1), LAMP, sides=6)
    elif style == "disc":
        mesh.ellipsoid((-0.06, 0, height - half), (0.02, half, half), FACE, sides=12)
    else:
        mesh.box((-0.08, -half, height - rng.uniform(0.4, 1)), (-0.05, half, height + 0.02), FACE)
    return mesh.build()


def bollard(rng: Random) -> Mesh:
    """A post, or at its widest a litter bin."""
    mesh = MeshBuilder()
    radius = rng.choice([0.07, 0.1, 0.26])
    mesh.tube([(0, 0, z) for z in (0, 0.92, 1.0)], [radius, radius, 0.01], POST)
    return mesh.build()


def railing(rng: Random) -> Mesh:
    mesh = MeshBuilder()
    height = rng.uniform(1.0, 1.7)
    bar = rng.choice([0.012, 0.012, 0.06])
    for x in np.arange(-2.45, 2.5, 0.14):
        mesh.box((x - bar, -0.012, 0), (x + bar, 0.012, height), POST)
    for z in (0.15, height - 0.15):
        mesh.box((-2.5, -0.025, z), (2.5, 0.025, z + 0.04), POST)
    return mesh.build()


def paint(rng: Random) -> tuple[Material, ...]:
    post = shade(rng, [(0.02, 0.02, 0.02), (0.25, 0.26, 0.27), (0.1, 0.1, 0.1), (0.02, 0.05, 0.03)])
    return (
        glossy(post, 0.3),
        patterned(rng, "lettering", shade(rng, SIGNAL_COLOURS[:5])),
        DARK,
        Material(rng.choice([(0.9, 0.04, 0.02), (0.03, 0.9, 0.45)]), glow=1.5),
    )
