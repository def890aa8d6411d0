"""How parts come to be where they are: set down, tipped out, or held up."""

from collections.abc import Sequence

import numpy as np

from simgap.worlds.scene import Instance, glossy
from simgap.worlds.shapes.clutter import hand
from simgap.worlds.shapes.paints import shade
from simgap.worlds.tabletop.bodies import about_z, any_rotation, body_of, transform
from simgap.worlds.tabletop.finishes import drawn_material
from simgap.worlds.tabletop.stage import Stage
from simgap.worlds.tabletop.surroundings import block, prop

HANDS = 16  # variants
MOST_HELD = 4
_SKINS = ((0.62, 0.4, 0.3), (0.5, 0.3, 0.2), (0.3, 0.16, 0.09), (0.12, 0.06, 0.035))
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def scattered(part: Instance, stage: Stage, upright: float) -> list[Instance]:
    """The part at rest on a free place, if there is one."""
    rotation = body_of(part.mesh).resting(stage.rng.random() < upright, stage.rng)
    pose = stage.set_down(part.mesh, rotation)
    return [] if pose is None else [part._replace(to_world=pose)]


def piled(parts: Sequence[Instance], stage: Stage, in_bin: bool) -> list[Instance]:
    """The parts dropped on each other round the origin."""
    from simgap.worlds.tabletop.piles import settled  # MuJoCo is slow to load

    rng = stage.rng
    bodies = [body_of(part.mesh) for part in parts]
    sizes = np.array([body.diagonal for body in bodies])
    side = np.sqrt((sizes**2).sum()) * rng.uniform(0.25, 0.4)
    half = np.maximum(side * np.array([1, rng.uniform(0.65, 1)]), 0.6 * sizes.max())
    poses = settled(bodies, half, rng, keeps_walls=in_bin)
    items = [part._replace(to_world=pose) for part, pose in zip(parts, poses, strict=True)]
    points = np.vstack(
        [body.hull @ pose[:3, :3].T + pose[:3, 3] for body, pose in zip(bodies, poses, strict=True)]
    )
    wall = 0.04 * half.min()
    reach = half + wall if in_bin else np.abs(points[:, :2]).max(axis=0)
    stage.take(_SQUARE * reach / stage.range)
    stage.half = np.maximum(stage.half, reach)
    if not in_bin:
        return items
    return items + _bin(stage, half, wall, points[:, 2].max() * rng.uniform(0.8, 1.1))


def _bin(stage: Stage, half: np.ndarray, wall: float, height: float) -> list[Instance]:
    material = drawn_material(stage.rng)
    x, y = half
    sides = [
        ((-x - wall, -y - wall, 0), (-x, y + wall, height)),
        ((x, -y - wall, 0), (x + wall, y + wall, height)),
        ((-x, -y - wall, 0), (x, -y, height)),
        ((-x, y, 0), (x, y + wall, height)),
        ((-x, -y, -wall), (x, y, wall / 200)),
    ]
    return [block(np.array(low), np.array(high), material) for low, high in sides]


def held(parts: Sequence[Instance], stage: Stage) -> list[Instance]:
    """As many of the parts as fit in the air before the camera, each in a hand."""
    rng = stage.rng
    items: list[Instance] = []
    taken: list[tuple[np.ndarray, float]] = []
    for part in parts[:MOST_HELD]:
        radius = body_of(part.mesh).diagonal / 2
        ray = stage.ray(rng.uniform(0.15, 0.85), rng.uniform(0.15, 0.85))
        above_support = (stage.eye[2] - 1.5 * radius) / max(-ray[2], 0.02)
        distance = min(stage.range * rng.uniform(0.55, 0.9), above_support)
        centre = stage.eye + ray * distance
        is_free = all(np.linalg.norm(centre - other) > radius + reach for other, reach in taken)
        if is_free and distance > 2 * radius:
            taken.append((centre, radius))
            stage.take((centre[:2] + radius * _SQUARE) / stage.range)
            items += _in_hand(part._replace(to_world=transform(any_rotation(rng), centre)), stage)
    return items


def _in_hand(part: Instance, stage: Stage) -> list[Instance]:
    """The hand closes across the part's thinnest axis, from any side."""
    rng = stage.rng
    body = body_of(part.mesh)
    thinnest = int(np.ptp(body.hull, axis=0).argmin())
    grip = np.roll(np.eye(3), 2 - thinnest, axis=1) @ about_z(90 * rng.randrange(4))
    grip = grip * rng.choice([(1, 1, 1), (1, -1, -1)])
    length, _, thickness = np.ptp(body.hull @ grip, axis=0)
    size = body.diagonal * rng.uniform(0.14, 0.3)
    linear = grip @ np.diag([size, size, np.clip(thickness, 0.6 * size, 2.5 * size)])
    pose = part.to_world @ transform(linear, grip[:, 0] * (length - size) / 2)
    is_gloved = rng.random() < 0.2
    skin = drawn_material(rng) if is_gloved else glossy(shade(rng, _SKINS), 0.5)
    return [part, prop(hand(rng.randrange(HANDS)), pose, skin, drawn_material(rng))]
