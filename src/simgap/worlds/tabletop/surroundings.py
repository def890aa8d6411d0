"""All that is not a part: the support, what lies flat on it, clutter, and the room behind."""

import math
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np

from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Instance, Material, Mesh, Texture, glossy
from simgap.worlds.shapes import clutter
from simgap.worlds.shapes.paints import shade
from simgap.worlds.tabletop.bodies import about_z, transform
from simgap.worlds.tabletop.finishes import (
    any_colour,
    drawn_material,
    printed_material,
    with_pattern,
)
from simgap.worlds.tabletop.stage import Stage

BACKGROUND = 0
ROOM = 8.0  # its radius, in ranges
SHEET = 4e-6  # its thickness, in ranges; sheets lie under z = 0, so that parts rest on the top one
_WOODS = ((0.45, 0.28, 0.13), (0.6, 0.45, 0.27), (0.16, 0.08, 0.04))
_PRINTED = {"carton": 0.8, "bottle": 0.5, "vessel": 0.3, "rag": 0.4, "device": 0.2}


def prop(mesh: Mesh, to_world: np.ndarray, *materials: Material) -> Instance:
    return Instance(mesh, to_world, materials, BACKGROUND)


@cache
def _square(repeats: float, shift: float = 0.0) -> Mesh:
    """From -1 to 1 along x and y, with a pattern that repeats so many times across it."""
    builder = MeshBuilder()
    builder.quad([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    mesh = builder.build()
    return replace(mesh, uv=(mesh.uv + 1) * np.float32(repeats / 2) + np.float32(shift))


@cache
def _cube() -> Mesh:
    builder = MeshBuilder()
    builder.box((-1, -1, -1), (1, 1, 1))
    return builder.build()


def block(low: np.ndarray, high: np.ndarray, material: Material) -> Instance:
    return prop(_cube(), transform(np.diag((high - low) / 2), (low + high) / 2), material)


def _surface(rng: Random) -> Material:
    pattern = rng.choice(["wood", "speckle", "speckle", "brushed", "wear", "grid", "plaster"])
    colour = shade(rng, _WOODS) if pattern == "wood" else any_colour(rng)
    return with_pattern(glossy(colour, rng.uniform(0.12, 0.7)), pattern, rng)


def _plane(stage: Stage, half: np.ndarray, height: float) -> Instance:
    """A level surface, on which one repeat of the pattern is about as wide as the view."""
    repeats = 2.0 ** round(math.log2(2 * half.max() / stage.view) + stage.rng.uniform(-1, 1.5))
    to_world = transform(np.diag([*half, 1]), (0, 0, height))
    return prop(_square(repeats), to_world, _surface(stage.rng))


def support_size(
    kind: str, view: float, largest: float, distance: float, rng: Random
) -> np.ndarray:
    """Half its length and breadth, for a `view` so wide and parts up to `largest`."""
    length = {"table": view * rng.uniform(0.6, 2)}.get(kind, ROOM * distance)
    breadth = {"table": view * rng.uniform(0.5, 1.2), "conveyor": view * rng.uniform(0.25, 0.5)}
    return np.maximum([length, breadth.get(kind, length)], 1.5 * largest)


def support(stage: Stage, kind: str, sheets: int) -> list[Instance]:
    """The table, floor or conveyor, with its sheets, and the room round it."""
    rng = stage.rng
    top = -SHEET * stage.range * (sheets + 1)
    items = [_plane(stage, stage.half, top)]
    floor = top if kind == "floor" else -stage.view * rng.uniform(0.3, 1.2)
    if kind != "floor":
        items.append(_plane(stage, np.full(2, ROOM * stage.range), floor))
    if kind == "conveyor":
        items += _rails(stage)
    items += [_sheet(stage, -SHEET * stage.range * layer) for layer in range(sheets)]
    return items + _furniture(stage, floor)


def _rails(stage: Stage) -> list[Instance]:
    length, breadth = stage.half
    width, height = (stage.view * stage.rng.uniform(0.02, 0.08) for _ in range(2))
    material = drawn_material(stage.rng)
    return [
        block(np.array([-length, y, -3 * height]), np.array([length, y + width, height]), material)
        for y in (breadth, -breadth - width)
    ]


def _sheet(stage: Stage, height: float) -> Instance:
    rng = stage.rng
    half = stage.view * 0.06 * 6 ** rng.random() * np.array([1, rng.uniform(0.5, 1)])
    half *= min(1, stage.half.min() / np.linalg.norm(half))
    room = stage.half - np.linalg.norm(half)
    place = stage.anywhere(0.1)[:2].clip(-room, room)
    material = printed_material(rng) if rng.random() < 0.75 else drawn_material(rng)
    mesh = _square(rng.choice([0.5, 1, 1]), rng.choice([0, 0.25, 0.5]))
    linear = about_z(rng.uniform(0, 360)) @ np.diag([*half, 1])
    return prop(mesh, transform(linear, (*place, height)), material)


def _clutter_item(rng: Random) -> tuple[Mesh, list[Material]]:
    """Clutter shares the parts' finishes, so that a finish alone never gives a part away."""
    kind = rng.choice([*clutter.KINDS, "carton"])
    materials = [
        printed_material(rng) if rng.random() < _PRINTED.get(kind, 0.1) else drawn_material(rng)
        for _ in range(clutter.SLOTS)
    ]
    return clutter.clutter(kind, rng.randrange(clutter.VARIANTS)), materials


def clutter_on(stage: Stage, size: float) -> list[Instance]:
    """One object of about `size`, if there is room for it."""
    rng = stage.rng
    mesh, materials = _clutter_item(rng)
    linear = about_z(rng.uniform(0, 360)) * min(size * 0.45 * 4 ** rng.random(), 0.7 * stage.view)
    pose = stage.set_down(mesh, linear, margin=0.05)
    return [] if pose is None else [prop(mesh, pose, *materials)]


def _furniture(stage: Stage, floor: float) -> list[Instance]:
    """Large things beyond the support, or far off, so that no view ends in an empty floor."""
    rng = stage.rng
    items = []
    for _ in range(30):
        place = stage.anywhere(0.1, floor)
        away = place[:2] - stage.eye[:2]
        distance = min(float(np.linalg.norm(away)), ROOM * stage.range * rng.uniform(0.4, 0.8))
        place[:2] = stage.eye[:2] + away * distance / np.linalg.norm(away)
        size = math.hypot(distance, stage.eye[2] - floor) * stage.camera.shorter_side
        size *= rng.uniform(0.15, 0.7)
        is_beside = (np.abs(place[:2]) > stage.half + size / 2).any()
        is_behind = place[:2] @ stage.eye[:2] < 0  # else it could hide every part
        is_far = distance - size / 2 > 2.5 * stage.range
        if is_far or (is_beside and (is_behind or floor + size < 0)):
            mesh, materials = _clutter_item(rng)
            lift = floor - size * float(mesh.corners[..., 2].min())
            linear = about_z(rng.uniform(0, 360)) * size
            position = np.array([*place[:2], lift])
            if stage.clears_camera(position + np.outer((-0.5, 0.5), (size, size, size))):
                items.append(prop(mesh, transform(linear, position), *materials))
    return items


def workplace(stage: Stage, photo: Texture) -> Instance:
    """A random part of the user's photo, cast from the camera onto the plane z = 0, where it
    takes the parts' shadows."""
    rng = stage.rng
    shares = np.linspace(-0.5, 1.5, 33)  # wider than the view, for a lens that distorts
    builder = MeshBuilder()
    points = np.array([[stage.seen_at(across, down) for across in shares] for down in shares])
    builder.grid(points / stage.range, smooth=False)
    mesh = builder.build()
    seen = (mesh.corners * stage.range - stage.eye) @ stage.camera.to_world[:3, :3]
    slopes = seen[..., :2] / seen[..., 2:] * (1, -1)
    camera = stage.camera
    frame = np.array([camera.width / camera.fx, camera.height / camera.fy])
    shown = frame / photo.pixels.shape[1::-1]
    shown *= rng.uniform(0.6, 1) / shown.max()
    centre = [rng.uniform(side / 2, 1 - side / 2) for side in shown]
    uv = (slopes / frame * shown + centre).astype(np.float32)
    to_world = transform(np.eye(3) * stage.range, (0, 0, 0))
    return prop(replace(mesh, uv=uv), to_world, Material((0.9, 0.9, 0.9), photo))
