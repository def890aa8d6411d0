"""Trees in leaf and bare, conifers, bushes and hedges."""

from random import Random

import numpy as np

from simgap.worlds.meshes import MeshBuilder, unit
from simgap.worlds.scene import Material, Mesh
from simgap.worlds.shapes.paints import patterned, shade

BARK, LEAF, PALE_LEAF, INNER, TWIG = range(5)
_LEAVES = (
    (0.05, 0.1, 0.025),
    (0.08, 0.13, 0.03),
    (0.03, 0.06, 0.025),
    (0.035, 0.055, 0.02),
    (0.11, 0.13, 0.04),
    (0.13, 0.1, 0.04),
)
_BARKS = ((0.07, 0.055, 0.04), (0.11, 0.085, 0.06), (0.04, 0.035, 0.03), (0.16, 0.12, 0.085))
Rng = np.random.Generator


def leafy_tree(random: Random) -> Mesh:
    rng = np.random.default_rng(random.getrandbits(63))
    mesh = MeshBuilder()
    tips = _branches(mesh, rng, levels=3)[:, 1]
    for centre in tips[rng.permutation(len(tips))[:30]]:
        _clump(mesh, rng, centre, rng.uniform(0.8, 1.5) * np.array([1, 1, 0.75]), 210, 0.19)
    return mesh.build()


def bare_tree(random: Random) -> Mesh:
    rng = np.random.default_rng(random.getrandbits(63))
    mesh = MeshBuilder()
    shoots = _branches(mesh, rng, levels=4)
    weeping = rng.choice([0.35, 0.35, -0.6])
    for count, length, width in ((9, 1.2, 0.035), (6, 0.7, 0.022)):
        parents = np.repeat(shoots, count, axis=0)
        growth = parents[:, 1] - parents[:, 0]
        start = parents[:, 0] + rng.uniform(0.1, 1, (len(parents), 1)) * growth
        heading = unit(unit(growth) + rng.normal((0, 0, float(weeping)), 0.6, growth.shape))
        end = start + heading * length * rng.uniform(0.5, 1.3, (len(parents), 1))
        across = unit(np.cross(heading, rng.normal(size=heading.shape))) * width / 2
        mesh.triangles(np.stack([start - across, start + across, end], axis=1), TWIG)
        shoots = np.stack([start, end], axis=1)
    return mesh.build()


def conifer(random: Random) -> Mesh:
    rng = np.random.default_rng(random.getrandbits(63))
    mesh = MeshBuilder()
    mesh.tube([(0, 0, 0), (0, 0, 10)], [0.22, 0.03], BARK, sides=5)
    taper = rng.uniform(0.5, 1.0)
    for height in np.linspace(1.8, 10.5, 30):
        radius = 2.4 * (1.02 - height / 11) ** taper
        centre = np.array([*rng.normal(0, 0.25 * radius, 2), height])
        _clump(mesh, rng, centre, np.array([0.7 * radius, 0.7 * radius, 0.8]), 170, 0.18)
    return mesh.build()


def bush(random: Random) -> Mesh:
    rng = np.random.default_rng(random.getrandbits(63))
    mesh = MeshBuilder()
    for _ in range(9):
        centre = rng.uniform((-0.9, -0.9, 0.3), (0.9, 0.9, 1.5))
        _clump(mesh, rng, centre, rng.uniform(0.55, 0.95, 3), 330, 0.085)
    return mesh.build()


def hedge(random: Random) -> Mesh:
    rng = np.random.default_rng(random.getrandbits(63))
    mesh = MeshBuilder()
    half = np.array([2.5, 0.45, 0.85])
    mesh.box((-2.42, -0.37, 0), (2.42, 0.37, 1.6), INNER)
    points = rng.uniform(-1, 1, (3200, 3))
    faces = rng.choice(3, len(points), p=[0.1, 0.7, 0.2])
    points[np.arange(len(points)), faces] = np.where(
        faces == 2, 1, rng.choice([-1, 1], len(points))
    )
    points = points * half + (0, 0, half[2])
    points += rng.uniform(0.02, 0.12) * np.sin(points @ rng.normal(0, 2, (3, 3)))
    _leaves(mesh, rng, np.abs(points, out=points, where=[False, False, True]), 0.075)
    return mesh.build()


def _branches(mesh: MeshBuilder, rng: Rng, levels: int) -> np.ndarray:
    """Grow a trunk and limbs; return the outer limbs (N, 2, 3) as start and end."""
    spread = rng.uniform(0.4, 0.7)
    trunk = rng.uniform(2.3, 3.4)
    limbs = [(np.zeros(3), np.array([*rng.normal(0, 0.12, 2), trunk]))]
    outer = []
    for level in range(levels + 1):
        radius = 0.24 * 0.54**level
        children = []
        for start, end in limbs:
            middle = (start + end) / 2 + rng.normal(0, 0.07, 3)
            radii = radius * np.array([1, 0.85, 0.68])
            mesh.tube([start, middle, end], radii, BARK, sides=6 if level < 2 else 3)
            for _ in range(4 if level == 0 else rng.integers(2, 4)):
                heading = unit(unit(end - start) + rng.normal((0, 0, 0.15), spread, 3))
                heading[2] = abs(heading[2])
                children.append((end, end + heading * 2.6 * 0.78**level * rng.uniform(0.7, 1.2)))
        outer += limbs if level >= levels - 1 else []
        limbs = children
    return np.array(outer)


def _clump(
    mesh: MeshBuilder, rng: Rng, centre: np.ndarray, radii: np.ndarray, count: int, leaf: float
) -> None:
    """Leaves round a solid core, which stands in for the many leaves inside."""
    mesh.ellipsoid(tuple(centre), tuple(0.62 * radii), INNER, sides=6)
    offsets = unit(rng.normal(size=(count, 3))) * rng.uniform(0.6, 1.15, (count, 1))
    _leaves(mesh, rng, centre + offsets * radii, leaf)


def _leaves(mesh: MeshBuilder, rng: Rng, centres: np.ndarray, size: float) -> None:
    corners = centres[:, None] + size * unit(rng.normal(size=(len(centres), 3, 3)))
    mesh.triangles(corners, rng.choice([LEAF, LEAF, PALE_LEAF], len(centres)))


def paint(rng: Random) -> tuple[Material, ...]:
    red, green, blue = leaf = shade(rng, _LEAVES, 0.3)
    bark = shade(rng, _BARKS)
    return (
        patterned(rng, "foliage", bark),
        Material(leaf),
        Material((1.7 * red, 1.5 * green, 1.3 * blue)),
        patterned(rng, "foliage", (0.6 * red, 0.6 * green, 0.6 * blue)),
        Material((1.4 * bark[0], 1.3 * bark[1], 1.2 * bark[2])),
    )
