"""What lies about on desks and workbenches. Each shape has three material slots."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from simgap.core.seeds import generator
from simgap.worlds.meshes import MeshBuilder, planar_uv, unit
from simgap.worlds.scene import Mesh
from simgap.worlds.textures.fields import Rng, noise

SLOTS = 3
VARIANTS = 24  # of each kind


def hose(mesh: MeshBuilder, path: np.ndarray, radii: np.ndarray | float, slot: int = 0) -> None:
    """A smooth tube with round ends through the points `path`, which may bend any way."""
    knots = np.linspace(0, 1, len(path))
    steps = np.concatenate([[0, 0.004, 0.015], np.linspace(0.04, 0.96, 4 * len(path))])
    steps = np.concatenate([steps, 1 - steps[2::-1]])
    curve = CubicSpline(knots, path)
    widths = np.interp(steps, knots, np.broadcast_to(radii, len(path)))
    widths *= np.sqrt(1 - (1 - np.minimum(np.minimum(steps, 1 - steps) / 0.06, 1)) ** 2) + 1e-3
    tangents = unit(curve(steps, 1))
    least_followed = np.linalg.svd(tangents)[2][-1]
    first = unit(np.cross(tangents, least_followed))
    angles = np.linspace(0, 2 * np.pi, 11)[:, None]
    rings = np.cos(angles) * first[:, None] + np.sin(angles) * np.cross(tangents, first)[:, None]
    mesh.grid(curve(steps)[:, None] + widths[:, None, None] * rings, slot)


def _turned(
    mesh: MeshBuilder, heights: np.ndarray, radii: np.ndarray, slots: np.ndarray, sides: int = 20
) -> None:
    """A profile turned about Z, with a sharp edge at each of its points."""
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    rings = [
        np.column_stack([r * np.cos(angles), r * np.sin(angles), np.full(sides + 1, z)])
        for z, r in zip(heights, radii, strict=True)
    ]
    for low, high, slot in zip(rings, rings[1:], slots, strict=False):
        mesh.grid(np.array([low, high]), slot, smooth=sides > 8)


def _carton(mesh: MeshBuilder, rng: Rng) -> None:
    half = np.exp(rng.uniform(-1.6, 0, 3))
    mesh.box(-half, half)


def _vessel(mesh: MeshBuilder, rng: Rng) -> None:
    """A cup, bowl, can or roll of tape."""
    height = np.exp(rng.uniform(-0.6, 1.2))
    foot = rng.uniform(0.6, 1)
    inner = rng.choice([0.92, 0.92, 0.6, 0.01])
    heights = np.array([0, 0, 1, 1, 0.1, 0.1]) * height
    _turned(
        mesh, heights, np.array([0, foot, 1, inner, inner * foot, 0]), np.array([0, 0, 1, 1, 1])
    )
    if rng.random() < 0.4:
        handle = np.array([(0.9, 0, 0.8), (1.5, 0, 0.75), (1.5, 0, 0.35), (0.9 * foot, 0, 0.2)])
        hose(mesh, handle * (1, 1, height), 0.1)


def _bottle(mesh: MeshBuilder, rng: Rng) -> None:
    heights = np.linspace(0, rng.uniform(2, 7), 14)
    neck = rng.uniform(0.25, 0.8)
    radii = np.interp(
        np.arange(14),
        [0, 1, 5, rng.uniform(6, 9), 11, 12, 13],
        [0, 1, rng.uniform(0.8, 1), 1, neck, neck, 0],
    )
    heights[[1, -1]] = heights[[0, -2]] + 0.02
    slots = np.repeat([0, 1, 0, 2], [3, 4, 3, 3])
    mesh.tube(
        np.outer(heights, (0, 0, 1)), np.outer(radii + 1e-3, (1, rng.uniform(0.55, 1))), slots, 20
    )


def _lump(mesh: MeshBuilder, rng: Rng) -> None:
    """Rounded bodies run together, as in toys, fruit and moulded housings."""
    for _ in range(rng.integers(1, 6)):
        slot = int(rng.choice(SLOTS, p=(0.7, 0.2, 0.1)))
        if rng.random() < 0.6:
            mesh.ellipsoid(rng.normal(0, 0.3, 3), rng.uniform(0.15, 0.6, 3), slot, sides=16)
        else:
            hose(mesh, np.cumsum(rng.normal(0, 0.3, (3, 3)), 0), rng.uniform(0.06, 0.22, 3), slot)


def _device(mesh: MeshBuilder, rng: Rng) -> None:
    """A case with keys, ribs or sockets."""
    half = np.array([1, rng.uniform(0.3, 1), rng.uniform(0.08, 0.6)])
    mesh.box(-half, half)
    rows, columns = rng.integers(1, 8, 2)
    key = 0.8 * half[:2] / (rows, columns) * rng.uniform(0.4, 0.9)
    height = rng.uniform(0.02, 0.2)
    for cell in np.ndindex(rows, columns):
        centre = (2 * (np.array(cell) + 0.5) / (rows, columns) - 1) * 0.8 * half[:2]
        slot = 1 + int(rng.random() < 0.15)
        mesh.box([*(centre - key), half[2]], [*(centre + key), half[2] + height], slot)


def _fitting(mesh: MeshBuilder, rng: Rng) -> None:
    """A stepped shaft, nut, bush or flange."""
    steps = rng.integers(1, 5)
    heights = np.repeat(np.cumsum([0, *np.exp(rng.uniform(-2, 1, steps))]), 2)
    radii = np.repeat(rng.uniform(0.3, 1, steps), 2)
    bore = rng.choice([0, 0.7]) * radii.min()
    slots = np.repeat(rng.choice(SLOTS, steps + 1, p=(0.8, 0.1, 0.1)), 2)
    sides = int(rng.choice([6, 20, 20]))
    _turned(mesh, np.array([*heights, 0]), np.array([bore, *radii, bore, bore]), slots, sides)


def _assembly(mesh: MeshBuilder, rng: Rng) -> None:
    """Plates and rods, as in brackets and tools."""
    for _ in range(rng.integers(2, 6)):
        centre = rng.uniform(-0.4, 0.4, 3) * (1, 1, 0.5)
        slot = int(rng.choice(SLOTS, p=(0.6, 0.25, 0.15)))
        if rng.random() < 0.6:
            half = np.exp(rng.uniform(-3, -0.2, 3))
            mesh.box(centre - half, centre + half, slot)
        else:
            reach = np.eye(3)[rng.integers(3)] * rng.uniform(0.2, 0.9)
            radius = rng.uniform(0.04, 0.22)
            path = centre + np.outer([-1, -0.99, -0.97, 0.97, 0.99, 1], reach)
            mesh.tube(path, [0.001, *[radius] * 4, 0.001], slot, 14)


def _cable(mesh: MeshBuilder, rng: Rng) -> None:
    headings = np.cumsum(rng.normal(rng.normal(0, 0.7), 0.6, rng.integers(3, 16)))
    path = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings), 0 * headings]), axis=0)
    path[:, 2] = rng.uniform(0, 0.25, len(path))
    hose(mesh, path, rng.uniform(0.04, 0.14))


def _rag(mesh: MeshBuilder, rng: Rng) -> None:
    """Crumpled cloth, paper or film."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 32)] * 2)
    folds = np.abs(noise(rng, 32, 2.0)) * rng.uniform(0.05, 0.25) * (2.2 - x**2 - y**2)
    drift = [0.12 * noise(rng, 32, 2.5) for _ in "xy"]
    mesh.grid(np.stack([x + drift[0], y + drift[1], folds], axis=-1))


KINDS: dict[str, Callable[[MeshBuilder, Rng], None]] = {
    "carton": _carton,
    "vessel": _vessel,
    "bottle": _bottle,
    "lump": _lump,
    "device": _device,
    "fitting": _fitting,
    "assembly": _assembly,
    "cable": _cable,
    "rag": _rag,
}
_MAY_LIE_DOWN = ("bottle", "fitting")


@cache
def clutter(kind: str, variant: int) -> Mesh:
    """As it rests, centred on its bounding box, whose diagonal is 1."""
    rng = generator("clutter", kind, variant)
    builder = MeshBuilder()
    KINDS[kind](builder, rng)
    mesh = builder.build()
    lies = kind in _MAY_LIE_DOWN and rng.random() < 0.4
    turn = Rotation.from_euler("x", 90 * lies, degrees=True).as_matrix().T.astype(np.float32)
    corners = mesh.corners @ turn
    low = corners.min(axis=(0, 1))
    high = corners.max(axis=(0, 1))
    corners = (corners - (low + high) / 2) / np.linalg.norm(high - low)
    uv = planar_uv(corners) * np.float32(rng.uniform(0.8, 1.6)) + np.float32(0.5)
    return replace(mesh, corners=corners, normals=mesh.normals @ turn, uv=uv)


@cache
def hand(variant: int) -> Mesh:
    """A hand and forearm that grip the edge of something which fills x < 0.5, and |z| < 0.5.
    The hand is about two units wide. Slot 0 is skin and slot 1 a sleeve."""
    rng = generator("hand", variant)
    mesh = MeshBuilder()
    mesh.ellipsoid((1.35, 0, 0), (0.85, 0.95, 0.5), sides=14)
    reach = rng.uniform(-1.2, 0.1)
    for across in (-0.72, -0.24, 0.24, 0.72):
        tip = reach + 0.5 * abs(across) + rng.normal(0, 0.12)
        spread = across * rng.uniform(1, 1.3)
        joints = [(1.4, across, 0.1), (0.7, across, 0.72), (tip, spread, 0.72)]
        hose(mesh, np.array(joints), np.array([0.28, 0.24, 0.2]))
    side = rng.choice([-1, 1])
    thumb = [
        (1.6, 0.5 * side, -0.1),
        (0.8, 0.7 * side, -0.72),
        (rng.uniform(-0.6, 0.1), 0.4 * side, -0.74),
    ]
    hose(mesh, np.array(thumb), np.array([0.42, 0.28, 0.22]))
    along = unit(np.array([1, *rng.normal(0, 0.3, 2)]))
    arm = np.array([1.4, 0, 0]) + np.outer([0, 1, 3, 9], along)
    hose(mesh, arm, np.array([0.55, 0.6, 0.8, 1.0]))
    hose(mesh, arm + rng.uniform(1, 5) * along, np.array([0.9, 1.0, 1.1, 1.2]), 1)
    return mesh.build()
