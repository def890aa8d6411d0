"""The ground of a street: asphalt, painted markings, kerbs, pavements and grass."""

import math
from dataclasses import replace
from random import Random

import numpy as np

from simgap.core.labels import STREET7
from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Colour, Instance, Material, Mesh
from simgap.worlds.shapes.paints import patterned, shade
from simgap.worlds.street.layout import BEHIND, Block, Layout

ASPHALT, WHITE, YELLOW, IRON = range(4)
KERB, PAVEMENT, YARD = range(3)
CORNER_RADIUS = 3.0
FAR = 400.0
_GRASS = ((0.07, 0.13, 0.03), (0.1, 0.13, 0.04), (0.1, 0.09, 0.05))
_TINTS = ((1, 1, 1), (1, 1, 1.06), (1.08, 1, 0.92), (1.12, 0.98, 0.9))


def surfaces(layout: Layout, rng: Random) -> list[Instance]:
    road = layout.road
    grass = patterned(rng, "grass", shade(rng, _GRASS))
    beyond = MeshBuilder()
    beyond.box((road.length, -FAR, -1), (road.length + FAR, FAR, road.kerb_height))
    pieces = [
        (_road(layout, rng), _road_paints(layout, rng), "road"),
        (beyond.build(), (grass,), "ground"),
    ]
    kerb = patterned(rng, "stone", shade(rng, [(0.25, 0.24, 0.22)], 0.3))
    for block in layout.blocks:
        colour = _grey(rng, block.drawn.pavement_albedo)
        paving = _wetted(patterned(rng, block.drawn.paving, colour), road.roughness + 0.1)
        paving = grass if block.drawn.paving == "grass" else paving
        yard = paving if block.drawn.use == "terrace" else grass
        pieces.append((_block(layout, block), (kerb, paving, yard), "ground"))
    shift = np.array([rng.uniform(0, 12) for _ in "uv"], np.float32)  # or all roads start alike
    return [
        Instance(replace(mesh, uv=mesh.uv + shift), np.eye(4), paints, STREET7.index(label))
        for mesh, paints, label in pieces
    ]


def _grey(rng: Random, albedo: float) -> Colour:
    red, green, blue = shade(rng, _TINTS, 0.0)
    return albedo * red, albedo * green, albedo * blue


def _wetted(material: Material, roughness: float) -> Material:
    return material._replace(facing=0.02, grazing=max(0.05, 0.9 - 1.5 * roughness), alpha=roughness)


def _road_paints(layout: Layout, rng: Random) -> tuple[Material, ...]:
    road = layout.road
    white = layout.road.marking_albedo
    return (
        _wetted(patterned(rng, "asphalt", _grey(rng, road.albedo)), road.roughness),
        patterned(rng, "wear" if white < 0.35 else "asphalt", (white, white, 0.96 * white)),
        patterned(rng, "asphalt", (0.85 * white, 0.65 * white, 0.2 * white)),
        patterned(rng, "tiles", _grey(rng, 0.6 * road.albedo)),
    )


def _block(layout: Layout, block: Block) -> Mesh:
    """A raised slab, whose corners are rounded where it meets a side street."""
    into_corner = CORNER_RADIUS * np.array([0, 0.001, 0.03, 0.12, 0.3, 0.6, 1])
    middle = np.linspace(block.start + 4, block.end - 4, max(2, int(block.end - block.start) // 5))
    s = np.concatenate([block.start + into_corner, middle, block.end - into_corner[::-1]])
    from_start = s - block.start if block.after_junction else np.inf
    from_corner = np.minimum(from_start, block.end - s if block.drawn.side_street else np.inf + s)
    inset = np.clip(CORNER_RADIUS - from_corner, 0, CORNER_RADIUS)
    kerb = block.kerb + CORNER_RADIUS - np.sqrt(CORNER_RADIUS**2 - inset**2)
    back = np.maximum(block.frontage, kerb + 0.3)
    open_behind = block.drawn.use == "car_park"
    edge = back + 0.02 if open_behind else np.full_like(s, FAR / 2)
    t = np.column_stack([kerb, kerb + 0.02, kerb + 0.17, back, edge])
    z = np.tile(layout.road.kerb_height * np.array([0, 1, 1, 1, not open_behind]), (len(s), 1))
    z[[0, -1]] = -0.01
    slots = np.tile([KERB, KERB, PAVEMENT, KERB if open_behind else YARD], (len(s) - 1, 1))
    slots[from_corner[1:] + from_corner[:-1] < 2 * CORNER_RADIUS, 3] = PAVEMENT
    mesh = MeshBuilder()
    mesh.grid(layout.points(s[:, None], block.side * t, z), slots, smooth=False)
    return mesh.build()


class _Painter:
    """Lays strokes on the road, each a little above the last so that none share a plane."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.mesh = MeshBuilder()
        self.lift = 0.003

    def stroke(
        self, s0: float, t0: float, s1: float, t1: float, width: float, slot: int = WHITE
    ) -> None:
        length = math.hypot(s1 - s0, t1 - t0)
        ds = (t0 - t1) / length * width / 2
        dt = (s1 - s0) / length * width / 2
        steps = math.ceil(length / 4)
        spine = [(s0 + (s1 - s0) * i / steps, t0 + (t1 - t0) * i / steps) for i in range(steps + 1)]
        self.lift += 5e-6
        left = [self._point(s + ds, t + dt) for s, t in spine]
        right = [self._point(s - ds, t - dt) for s, t in spine]
        for i in range(steps):
            self.mesh.quad([right[i], right[i + 1], left[i + 1], left[i]], slot)

    def dashes(self, s0: float, s1: float, t: float, dash: float, period: float) -> None:
        for s in np.arange(s0, s1 - dash, period).tolist():
            self.stroke(s, t, s + dash, t, 0.12)

    def _point(self, s: float, t: float) -> tuple[float, float, float]:
        return s, self.layout.locate(float(s), t)[0], self.lift


def _road(layout: Layout, rng: Random) -> Mesh:
    painter = _Painter(layout)
    end = layout.road.length
    painter.mesh.quad([(-FAR, -FAR, 0), (end + 1, -FAR, 0), (end + 1, FAR, 0), (-FAR, FAR, 0)])
    dash, period = rng.choice([(2, 6), (4, 6), (3, 9), (1, 3), (6, 6)])
    if rng.random() < 0.85:
        for lane in range(1, round(layout.road.lanes)):
            t = lane * layout.road.lane_width - layout.half_width
            painter.dashes(-rng.uniform(1, 7), end - 8, t, dash, period)
    edge = rng.choice(["none", "white", "yellow", "yellow", "cycle lane"])
    for block in layout.blocks:
        _edge_lines(painter, block, edge)
    for _ in range(round(layout.road.extra_markings)):
        draw = rng.choice([_crossing, _arrow, _arrow, _hatching, _cover, _cover, _stop_line])
        draw(painter, rng, rng.uniform(4, min(50, end - 14)), rng.choice(layout.lanes())[0])
    return painter.mesh.build()


def _edge_lines(painter: _Painter, block: Block, style: str) -> None:
    start = max(block.start + 2, BEHIND / 4)
    end = block.end - 2
    lane_edge = block.side * painter.layout.half_width
    if block.drawn.side_street:
        painter.dashes(block.end - 2, block.end + block.drawn.side_street + 2, lane_edge, 0.6, 1.0)
    if start >= end:
        return
    if block.drawn.parking_width:
        painter.dashes(start, min(end, 60), lane_edge, 0.7, 1.6)
    elif style != "none":
        for inset in {"white": [0.3], "yellow": [0.25, 0.43], "cycle lane": [1.1]}[style]:
            t = lane_edge - block.side * inset
            painter.stroke(start, t, end, t, 0.09, YELLOW if style == "yellow" else WHITE)
    if block.drawn.use == "car_park":
        for s in np.arange(start, min(end, 60), 2.5).tolist():
            near, far = (block.side * (block.frontage + depth) for depth in (0.8, 5.6))
            painter.stroke(s, near, s, far, 0.1)


def _crossing(painter: _Painter, rng: Random, s: float, lane: float) -> None:
    half = painter.layout.half_width
    zebra = rng.random() < 0.5
    for t in np.arange(0.5 - half, half - 0.3, 1.0 if zebra else 0.6).tolist():
        for start, length in [(s, 3.0)] if zebra else [(s, 0.2), (s + 3, 0.2)]:
            painter.stroke(start, t, start + length, t, 0.5 if zebra else 0.2)


def _arrow(painter: _Painter, rng: Random, s: float, lane: float) -> None:
    painter.stroke(s, lane, s + 4, lane, 0.16)
    for side in (-1, 1):
        painter.stroke(s + 2.6, lane + side * 0.35, s + 4, lane, 0.18)


def _hatching(painter: _Painter, rng: Random, s: float, lane: float) -> None:
    half = rng.uniform(0.6, 1.5)
    slot = rng.choice([WHITE, YELLOW])
    for side in (-1, 1):
        painter.stroke(s, lane + side * half, s + 12, lane + side * half, 0.1, slot)
    for step in range(0, 12, 2):
        for side in (-1, 1) if slot == YELLOW else (1,):
            painter.stroke(
                s + step, lane - side * half, s + step + 2, lane + side * half, 0.12, slot
            )


def _cover(painter: _Painter, rng: Random, s: float, lane: float) -> None:
    t = lane + rng.uniform(-1, 1)
    painter.stroke(s, t, s + 0.7, t, 0.6, IRON)


def _stop_line(painter: _Painter, rng: Random, s: float, lane: float) -> None:
    half = painter.layout.road.lane_width / 2
    painter.stroke(s, lane - half, s, lane + half, rng.uniform(0.2, 0.45))
