"""Buildings with recessed windows, shopfronts and roofs. Their fronts face -Y."""

from random import Random
from typing import NamedTuple

import numpy as np

from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Material, Mesh, glossy
from simgap.worlds.shapes.paints import SIGNAL_COLOURS, patterned, shade

WALL, TRIM, FRAME, GLASS, BLIND, ROOF, SHOP, DISPLAY, FASCIA, DOOR = range(10)
LAMPS = (BLIND, DISPLAY, FASCIA)
_WALLS = {
    "brick": ((0.26, 0.1, 0.06), (0.17, 0.08, 0.055), (0.36, 0.27, 0.16), (0.17, 0.14, 0.1)),
    "stone": ((0.42, 0.36, 0.26), (0.28, 0.27, 0.25), (0.16, 0.14, 0.11), (0.5, 0.47, 0.4)),
    "plaster": ((0.7, 0.69, 0.65), (0.62, 0.55, 0.4), (0.35, 0.36, 0.37), (0.55, 0.38, 0.3)),
}
_ROOFS = ((0.06, 0.065, 0.075), (0.11, 0.11, 0.11), (0.2, 0.08, 0.05), (0.1, 0.07, 0.05))


class _Style(NamedTuple):
    storey: float
    window_share: float  # of a bay's width
    sill: float
    lintel: float
    recess: float
    bars: int  # glazing bars each way
    ledges: bool
    pilasters: bool
    balconies: bool


class _Wall:
    """Draws on one outside wall, in metres along it, up it and out of it."""

    def __init__(self, mesh: MeshBuilder, start: tuple[float, float], end: tuple[float, float]):
        self.mesh = mesh
        self.start = start
        self.width = float(np.hypot(end[0] - start[0], end[1] - start[1]))
        self.along = ((end[0] - start[0]) / self.width, (end[1] - start[1]) / self.width)

    def point(self, u: float, z: float, out: float) -> tuple[float, float, float]:
        (x, y) = self.start
        (dx, dy) = self.along
        return x + u * dx + out * dy, y + u * dy - out * dx, z

    def panel(self, u0: float, u1: float, z0: float, z1: float, out: float, slot: int) -> None:
        corners = ((u0, z0), (u1, z0), (u1, z1), (u0, z1))
        self.mesh.quad([self.point(u, z, out) for u, z in corners], slot)

    def block(self, u0: float, u1: float, z0: float, z1: float, out: float, slot: int) -> None:
        self.mesh.box(self.point(u0, z0, -0.01), self.point(u1, z1, out), slot)

    def opening(
        self, cell: tuple[float, ...], hole: tuple[float, ...], depth: float, slot: int
    ) -> None:
        """Fill `cell` (u0, u1, z0, z1) with wall, but for a `hole` closed by a pane at `depth`."""
        outer, inner = (
            [(b[0], b[2]), (b[1], b[2]), (b[1], b[3]), (b[0], b[3])] for b in (cell, hole)
        )
        for i in range(4):
            edge = [self.point(*inner[i], 0), self.point(*inner[i - 1], 0)]
            self.mesh.quad([*edge, self.point(*outer[i - 1], 0), self.point(*outer[i], 0)], WALL)
            back = [self.point(*inner[i - 1], -depth), self.point(*inner[i], -depth)]
            self.mesh.quad([*edge, *back], TRIM)
        self.mesh.quad([self.point(*corner, -depth) for corner in inner], slot)


def building(rng: Random) -> Mesh:
    modern = rng.random() < 0.25
    style = _Style(
        storey=rng.uniform(2.8, 3.6),
        window_share=rng.uniform(0.7, 0.94) if modern else rng.uniform(0.32, 0.55),
        sill=rng.uniform(0.12, 0.34),
        lintel=rng.uniform(0.76, 0.9),
        recess=rng.uniform(0.08, 0.28),
        bars=rng.choice([0, 1, 1, 2]),
        ledges=rng.random() < 0.5,
        pilasters=rng.random() < 0.25,
        balconies=rng.random() < 0.12,
    )
    storeys = rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7])
    x = rng.uniform(3, 7) * rng.choice([1, 1, 1.9])
    y = rng.uniform(4, 6.5)
    plan = [(-x, -y), (x, -y), (x, y), (-x, y)]
    mesh = MeshBuilder()
    shops = rng.random() < 0.55
    bay = rng.uniform(2.1, 3.4)
    for side in range(4):
        wall = _Wall(mesh, plan[side], plan[(side + 1) % 4])
        if side == 2 or (side and rng.random() < 0.3):
            wall.panel(0, wall.width, 0, storeys * style.storey, 0, WALL)
        else:
            _facade(wall, rng, style, storeys, max(1, round(wall.width / bay)), shops, side == 0)
    roof = _flat_roof if modern or rng.random() < 0.2 else _pitched_roof
    roof(mesh, rng, x, y, storeys * style.storey)
    return mesh.build()


def _facade(
    wall: _Wall, rng: Random, style: _Style, storeys: int, bays: int, shops: bool, front: bool
) -> None:
    bay = wall.width / bays
    door = rng.randrange(bays)
    for storey in range(storeys):
        z = storey * style.storey
        for index in range(bays):
            cell = (index * bay, (index + 1) * bay, z, z + style.storey)
            if storey == 0 and shops and front:
                _shop_window(wall, cell, is_door=index == door)
            elif storey == 0 and index == door:
                wall.opening(
                    cell, (cell[0] + bay / 2 - 0.5, cell[0] + bay / 2 + 0.5, 0.1, 2.3), 0.2, DOOR
                )
            else:
                _window(wall, rng, style, cell)
        if style.ledges and storey:
            wall.block(-0.05, wall.width + 0.05, z - 0.1, z + 0.08, 0.085 + 0.01 * front, TRIM)
    for index in range(bays + 1 if style.pilasters else 0):
        wall.block(
            index * bay - 0.19, index * bay + 0.19, 0, storeys * style.storey - 0.03, 0.23, WALL
        )
    if shops and front:
        _shop_signs(wall, rng, style.storey)
    if rng.random() < 0.6:  # a drainpipe
        wall.block(0.25, 0.35, 0, storeys * style.storey - 0.06, 0.13, ROOF)


def _window(wall: _Wall, rng: Random, style: _Style, cell: tuple[float, ...]) -> None:
    margin = (cell[1] - cell[0]) * (1 - style.window_share) / 2
    u0 = cell[0] + margin
    u1 = cell[1] - margin
    z0 = cell[2] + style.sill * style.storey
    z1 = cell[2] + style.lintel * style.storey
    wall.opening(cell, (u0, u1, z0, z1), style.recess, BLIND if rng.random() < 0.2 else GLASS)
    for u in np.linspace(u0 + 0.035, u1 - 0.035, style.bars + 2):
        wall.panel(u - 0.035, u + 0.035, z0, z1, 0.03 - style.recess, FRAME)
    for z in np.linspace(z0 + 0.035, z1 - 0.035, style.bars + 2):
        wall.panel(u0, u1, z - 0.035, z + 0.035, 0.04 - style.recess, FRAME)
    if style.window_share < 0.6:
        wall.block(u0 - 0.1, u1 + 0.1, z0 - 0.12, z0 - 0.005, 0.07, TRIM)
        wall.panel(u0 - 0.1, u1 + 0.1, z1, z1 + 0.2, 0.015, TRIM)
    if style.balconies and cell[2] > 0:
        wall.block(u0 - 0.02, u1 + 0.02, cell[2] + 0.1, cell[2] + 1.05, 0.7, FRAME)


def _shop_window(wall: _Wall, cell: tuple[float, ...], is_door: bool) -> None:
    u0 = cell[0] + 0.16
    u1 = cell[1] - 0.16
    top = cell[3] - 0.75
    wall.opening(cell, (u0, u1, 0.05 if is_door else 0.5, top), 0.7 if is_door else 0.12, DISPLAY)
    wall.block(cell[0], u0 + 0.01, 0, top, 0.06, SHOP)
    wall.block(u1 - 0.01, cell[1], 0, top, 0.05, SHOP)
    if not is_door:
        wall.panel(u0, u1, 0, 0.5, 0.02, SHOP)


def _shop_signs(wall: _Wall, rng: Random, storey: float) -> None:
    wall.block(0.04, wall.width - 0.04, storey - 0.76, storey - 0.13, 0.26, SHOP)
    wall.panel(0.2 * wall.width, 0.8 * wall.width, storey - 0.7, storey - 0.19, 0.27, FASCIA)
    if rng.random() < 0.5:  # a hanging sign
        u = rng.uniform(0.5, wall.width - 0.5)
        wall.block(u, u + 0.08, storey + 0.2, storey + 1.0, 0.85, FASCIA)
    if rng.random() < 0.2:  # an awning
        ends = ((0.3, -0.78, 0.1), (wall.width - 0.3, -0.78, 0.1))
        edge = [wall.point(u, storey + z, out) for u, z, out in ends]
        lip = [wall.point(u, storey + z - 0.25, 0.95) for u, z, _ in reversed(ends)]
        wall.mesh.quad([*edge, *lip], DOOR)


def _flat_roof(mesh: MeshBuilder, rng: Random, x: float, y: float, eaves: float) -> None:
    lip = rng.uniform(0.03, 0.35)
    top = eaves + rng.uniform(0.3, 0.9)
    mesh.box((-x - 0.02, -y - lip, eaves), (x + 0.02, y + lip, top), rng.choice([TRIM, WALL, ROOF]))
    if rng.random() < 0.5:
        mesh.box((-x / 2, -y / 2, top - 0.1), (rng.uniform(0, x / 2), y / 2, top + 1.8), WALL)


def _pitched_roof(mesh: MeshBuilder, rng: Random, x: float, y: float, eaves: float) -> None:
    gable_to_street = x < 5 and rng.random() < 0.45
    long, wide = (y, x) if gable_to_street else (x, y)
    ridge = eaves + wide * rng.uniform(0.45, 0.9)
    hip = rng.choice([0, 0, 0.6 * min(long, wide)])

    def point(a: float, b: float, z: float) -> tuple[float, float, float]:
        return (b, a, z) if gable_to_street else (a, b, z)

    for side in (-1, 1):
        foot = [point(end * long, side * (wide + 0.25), eaves) for end in (-1, 1)]
        mesh.quad([*foot, point(long - hip, 0, ridge), point(hip - long, 0, ridge)], ROOF)
        peak = point(side * (long - hip), 0, ridge)
        foot = [point(side * long, end * (wide + 0.25), eaves) for end in (-1, 1)]
        mesh.quad([*foot, peak, peak], ROOF if hip else WALL)
    mesh.box((-x - 0.03, -y - 0.28, eaves - 0.16), (x + 0.03, y + 0.28, eaves + 0.01), TRIM)
    for _ in range(rng.randrange(4)):
        cx = rng.uniform(0.5 - x, x - 0.5)
        cy = rng.uniform(-y, y) / 2
        top = ridge + rng.uniform(0.5, 1.3)
        mesh.box((cx - 0.3, cy - 0.55, eaves), (cx + 0.3, cy + 0.55, top), WALL)
        for pot in (-0.3, 0.1):
            mesh.box((cx - 0.1, cy + pot, top - 0.1), (cx + 0.1, cy + pot + 0.2, top + 0.45), ROOF)
    if not gable_to_street and not hip and rng.random() < 0.45:
        for cx in np.arange(1.6 - x, x - 1.2, 3.0):  # dormers
            mesh.box((cx - 0.65, 0.5 - y, eaves), (cx + 0.65, -0.4 * y, eaves + 1.7), FRAME)
            mesh.box((cx - 0.5, 0.48 - y, eaves + 0.6), (cx + 0.5, 0.6 - y, eaves + 1.5), GLASS)
            mesh.box((cx - 0.8, 0.35 - y, eaves + 1.69), (cx + 0.8, -0.2 * y, eaves + 1.82), ROOF)


def garden_wall(rng: Random) -> Mesh:
    mesh = MeshBuilder()
    height = rng.uniform(1.0, 2.2)
    mesh.box((-2.3, -0.15, 0), (2.5, 0.15, height), WALL)
    mesh.box((-2.32, -0.2, height - 0.01), (2.51, 0.2, height + 0.08), TRIM)
    mesh.box((-2.5, -0.23, 0), (-2.1, 0.23, height + 0.25), WALL)
    return mesh.build()


def paint(rng: Random) -> tuple[Material, ...]:
    pattern = rng.choice(["brick", "brick", "stone", "plaster"])
    wall = patterned(rng, pattern, shade(rng, _WALLS[pattern], 0.25))
    trim = patterned(rng, "plaster", shade(rng, _WALLS["plaster"][:3] + _WALLS["stone"]))
    shop = shade(rng, [*SIGNAL_COLOURS, (0.7, 0.7, 0.68), (0.03, 0.03, 0.03)], 0.35)
    display = patterned(rng, "display", shade(rng, [(0.06, 0.055, 0.05)], 0.6), 0.05)
    return (
        wall,
        rng.choice([trim, trim, wall]),
        Material(shade(rng, [(0.75, 0.75, 0.72)] * 3 + [(0.04, 0.04, 0.04), (0.2, 0.2, 0.2)])),
        patterned(rng, "display", (0.018, 0.02, 0.022), 0.05)._replace(
            facing=rng.uniform(0.05, 0.2)
        ),
        glossy(shade(rng, [(0.3, 0.29, 0.26)], 0.4), 0.05),
        patterned(rng, "tiles", shade(rng, _ROOFS)),
        glossy(shop, 0.25),
        display._replace(facing=0.08, glow=rng.choice([0.0, 0.1, 0.3])),
        patterned(rng, "lettering", rng.choice([shop, shade(rng, SIGNAL_COLOURS)])),
        glossy(shade(rng, SIGNAL_COLOURS, 0.4), 0.2),
    )
