"""Cars, vans, buses and lorries. They face +X."""

from random import Random
from typing import NamedTuple

import numpy as np

from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Material, Mesh, glossy, metal
from simgap.worlds.shapes.paints import DARK, SIGNAL_COLOURS, patterned, shade

PAINT, GLASS, TRIM, RIM, HEADLAMP, TAIL_LAMP, PLATE, BUMPER, PANEL = range(9)
LAMPS = (HEADLAMP, TAIL_LAMP)
_PAINTS = (
    *[(0.4, 0.41, 0.43), (0.75, 0.75, 0.74), (0.015, 0.015, 0.018), (0.09, 0.1, 0.11)] * 2,
    (0.36, 0.02, 0.02),
    (0.12, 0.012, 0.02),
    (0.015, 0.03, 0.14),
    (0.05, 0.13, 0.34),
    (0.015, 0.08, 0.05),
    (0.42, 0.33, 0.15),
)


class _Body(NamedTuple):
    length: float
    breadth: float
    height: float
    belt: float  # the height where the windows start
    wheel: float  # radius
    cabin: tuple[float, float, float, float]  # rear foot, rear top, front top, front foot; -1 to 1


def car(rng: Random) -> Mesh:
    length, height, cabin = rng.choice(
        [
            (3.8, 1.45, (-0.96, -0.7, 0.1, 0.55)),  # hatchback
            (4.1, 1.45, (-0.95, -0.6, 0.1, 0.52)),
            (4.6, 1.42, (-0.74, -0.42, 0.1, 0.48)),  # saloon
            (4.6, 1.48, (-0.97, -0.8, 0.1, 0.46)),  # estate
            (4.5, 1.75, (-0.97, -0.86, 0.16, 0.46)),  # off-roader
            (4.3, 1.65, (-0.97, -0.82, 0.2, 0.68)),  # people carrier
        ]
    )
    a, b, c, d = (end + rng.uniform(0, 0.05) for end in cabin)
    belt = height * rng.uniform(0.6, 0.66)
    body = _Body(length, rng.uniform(1.65, 1.85), height, belt, 0.19 + 0.08 * height, (a, b, c, d))
    return _vehicle(rng, body, windows=rng.choice([2, 2, 3])).build()


def van(rng: Random) -> Mesh:
    cabin = (-0.99, -0.96, rng.uniform(0.4, 0.5), 0.74)
    body = _Body(rng.uniform(4.7, 5.6), 1.95, rng.uniform(1.9, 2.5), 1.2, 0.35, cabin)
    return _vehicle(rng, body, windows=3, glazed_from=rng.choice([0.35, 0.35, -1])).build()


def bus(rng: Random) -> Mesh:
    decks = rng.choice([1, 1, 2])
    body = _Body(11, 2.5, 1.8 + 1.3 * decks, 1.35, 0.5, (-0.995, -0.98, 0.96, 0.995))
    return _vehicle(rng, body, windows=7, decks=decks).build()


def lorry(rng: Random) -> Mesh:
    body = _Body(rng.uniform(6.5, 9), 2.35, 2.6, 1.5, 0.48, (0.52, 0.53, 0.91, 0.98))
    mesh = _vehicle(rng, body, windows=1)
    top = rng.uniform(2.9, 3.6)
    mesh.box((-body.length / 2 - 0.03, -1.23, 1.12), (0.25 * body.length, 1.23, top), PANEL)
    return mesh.build()


def _vehicle(
    rng: Random, body: _Body, windows: int, glazed_from: float = -1, decks: int = 1
) -> MeshBuilder:
    mesh = MeshBuilder()
    _lower_body(mesh, rng, body)
    _cabin(mesh, body, windows, glazed_from, decks)
    for side in (-1, 1):
        for axle in (-0.6, 0.63):
            _wheel(mesh, axle * body.length / 2, side * body.breadth / 2, body.wheel)
        mirror = (body.cabin[3] * body.length / 2 - 0.3, side * (body.breadth / 2 + 0.04))
        mesh.ellipsoid((*mirror, body.belt + 0.05), (0.06, 0.11, 0.07), BUMPER, sides=6)
    return mesh


def _lower_body(mesh: MeshBuilder, rng: Random, body: _Body) -> None:
    floor = 0.62 * body.wheel
    bonnet = body.cabin[3]
    droop = rng.uniform(0.1, 0.24)
    rounding = rng.uniform(0.12, 0.28)
    lamp_from = rng.choice([0.4, 0.62])
    lamp_low = rng.choice([0.1, 0.4])
    rear_plate = rng.choice([-0.3, 0.25])

    def warp(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, ...]:
        nose = np.clip((x - bonnet) / (1 - bonnet), 0, 1) ** 2 * min(1, 3 * (1 - bonnet))
        top = body.belt - droop * nose - 0.04 * y**4
        reach = body.length / 2 - rounding * y**4 - 0.1 * np.maximum(z, 0) ** 3 - 0.04 * z**4
        width = body.breadth / 2 * (1 - 0.07 * x**6 - 0.06 * z**4)
        return x * reach, y * width, floor + (top - floor) * (z + 1) / 2

    def slots(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        front = x > 0.94
        rear = x < -0.94
        out = np.abs(y)
        ends = np.abs(x) == 1
        lamps = (z > lamp_low) & (z < 0.75) & (out > lamp_from)
        rules = [
            (z < -0.75, TRIM),
            (front & lamps, HEADLAMP),
            (rear & lamps, TAIL_LAMP),
            (ends & (out < 0.3) & (np.abs(z - np.where(front, -0.3, rear_plate)) < 0.1), PLATE),
            (ends & front & (out < 0.4) & (z > 0.1) & (z < 0.75), TRIM),
            (ends & front & (out < 0.62) & (z < -0.45), TRIM),
            ((np.abs(x) > 0.8) & (z < -0.1), BUMPER),
            ((out == 1) & (np.abs(z + 0.03) < 0.1), BUMPER),
            ((out == 1) & (np.abs(x + 0.095) < 0.01), TRIM),
        ]
        return np.select([where for where, _ in rules], [slot for _, slot in rules], PAINT)

    along = [-1, -0.94, -0.8, -0.5, -0.1, -0.09, 0.3, 0.5, 0.65, 0.8, 0.94, 1]
    across = [-1, -0.92, -0.8, -0.62, -0.4, -0.3, 0, 0.3, 0.4, 0.62, 0.8, 0.92, 1]
    mesh.warped_cube(
        [along, across, [-1, -0.75, -0.45, -0.15, 0.1, 0.4, 0.75, 0.9, 1]], warp, slots
    )


def _cabin(mesh: MeshBuilder, body: _Body, windows: int, glazed_from: float, decks: int) -> None:
    rear_foot, rear_top, front_top, front_foot = (end * body.length / 2 for end in body.cabin)
    base = body.belt - 0.07
    lean = 0.2 if body.height < 1.85 else 0.06
    pillars = np.linspace(-0.86, 0.93, windows + 1)
    pillar = 0.09 / (front_foot - rear_foot)
    rows = [(-0.75, 0.75)] if decks == 1 else [(-0.9, -0.2), (0.2, 0.8)]

    def warp(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, ...]:
        up = (z + 1) / 2
        rear = rear_foot + (rear_top - rear_foot) * up**1.2 + 0.14 * y**2
        front = front_foot + (front_top - front_foot) * up**1.2 - 0.18 * y**2
        roof = body.height - 0.07 * y**4 - 0.06 * x**4
        width = body.breadth / 2 * (0.93 - lean * up**1.5)
        return rear + (front - rear) * (x + 1) / 2, y * width, base + (roof - base) * up

    def slots(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        level = np.any([(z > low) & (z < high) for low, high in rows], axis=0) & (x >= glazed_from)
        screens = level & (np.abs(x) == 1) & (np.abs(y) < 0.86)
        side = level & (np.abs(y) == 1) & (x > pillars[0]) & (x < pillars[-1])
        post = np.abs(x[..., None] - pillars).min(axis=-1) < pillar
        return np.select([screens, side & post, side], [GLASS, TRIM, GLASS], PAINT)

    along = np.unique(np.clip([-1, 1, *(pillars - pillar), *(pillars + pillar)], -1, 1))
    across = [-1, -0.86, -0.5, 0, 0.5, 0.86, 1]
    mesh.warped_cube([along, across, sorted({-1, 0, 1, *np.ravel(rows)})], warp, slots)


def _wheel(mesh: MeshBuilder, x: float, y: float, radius: float) -> None:
    outward = np.sign(y)
    profile = [(-0.26, 0.01), (-0.25, 1), (0.0, 1), (0.02, 0.9), (0.015, 0.64), (0.03, 0.01)]
    path = [(x, y + outward * depth, radius) for depth, _ in profile]
    mesh.tube(path, [radius * r for _, r in profile], [TRIM, TRIM, TRIM, TRIM, RIM], sides=14)
    arch = np.linspace(-0.3, np.pi + 0.3, 10)[:, None]
    rings = np.array([0.5, 1.2]) * radius
    points = [x + rings * np.cos(arch), y + outward * 0.004, radius + rings * np.sin(arch)]
    mesh.grid(np.stack(np.broadcast_arrays(*points), axis=-1), TRIM, smooth=False)


def paint(rng: Random) -> tuple[Material, ...]:
    colour = shade(rng, _PAINTS)
    body = glossy(colour, rng.uniform(0.06, 0.14))
    if rng.random() < 0.4:
        body = Material(colour, None, 0.45, 1.0, rng.uniform(0.15, 0.3), metal=1.0)
    tail = glossy((0.35, 0.008, 0.008), 0.08)._replace(glow=rng.choice([0, 0, 0, 1.2]))
    livery = shade(rng, [*SIGNAL_COLOURS, *[(0.7, 0.7, 0.7)] * 8])
    return (
        body,
        patterned(rng, "display", shade(rng, [(0.015, 0.02, 0.022)], 0.5), 0.05)._replace(
            facing=0.09
        ),
        DARK,
        metal(shade(rng, [(0.55, 0.55, 0.56), (0.5, 0.5, 0.5), (0.1, 0.1, 0.1)]), 0.35),
        glossy((0.55, 0.56, 0.58), 0.1)._replace(glow=rng.choice([0, 0, 0, 1.5])),
        tail,
        patterned(rng, "cloth", shade(rng, [(0.6, 0.6, 0.58), (0.6, 0.47, 0.05)])),
        rng.choice([body, body, glossy((0.03, 0.03, 0.033), 0.3)]),
        patterned(rng, rng.choice(["plaster", "plaster", "lettering"]), livery, 0.2),
    )
