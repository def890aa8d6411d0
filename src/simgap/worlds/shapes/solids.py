"""Simple solids that serve as distractors, and finishes for bare parts."""

from functools import cache
from random import Random

import numpy as np

from simgap.core.seeds import derive_seed
from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Material, Mesh, glossy
from simgap.worlds.shapes.paints import SIGNAL_COLOURS, patterned, shade

VARIANTS = 48
_METALS = (
    (0.56, 0.57, 0.58),
    (0.8, 0.81, 0.82),
    (0.78, 0.62, 0.3),
    (0.75, 0.45, 0.33),
    (0.12, 0.12, 0.13),
)
_PLASTICS = (
    (0.02, 0.02, 0.02),
    (0.75, 0.75, 0.72),
    (0.25, 0.25, 0.26),
    (0.7, 0.25, 0.02),
    *SIGNAL_COLOURS[:4],
)


@cache
def solid(variant: int) -> Mesh:
    """Up to three boxes, balls and turned shapes, which fit in a sphere of unit diameter."""
    rng = np.random.default_rng(derive_seed("solid", variant))
    mesh = MeshBuilder()
    for _ in range(rng.integers(1, 4)):
        centre = rng.uniform(-0.1, 0.1, 3)
        half = rng.uniform(0.03, 0.19, 3)
        kind = rng.integers(3)
        if kind == 0:
            mesh.box(centre - half, centre + half)
        elif kind == 1:
            mesh.ellipsoid(centre, 1.5 * half, sides=16)
        else:
            path = centre + np.outer([-1, -0.99, -0.3, 0.3, 0.99, 1], half)
            mesh.tube(
                path, [0.001, *rng.uniform(0.02, 0.12, 4), 0.001], sides=int(rng.choice([6, 16]))
            )
    return mesh.build()


def finish(
    rng: Random, kind: str = "paint", roughness: float = 0.3, worn: bool = False
) -> Material:
    colour = shade(rng, {"metal": _METALS, "plastic": _PLASTICS, "paint": SIGNAL_COLOURS}[kind])
    surface = patterned(rng, "wear", colour, roughness) if worn else glossy(colour, roughness)
    return surface._replace(facing=1.0, grazing=1.0, metal=1.0) if kind == "metal" else surface
