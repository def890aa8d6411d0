"""The library of procedural shapes, and fitting one to a point's marks."""

import math
from collections.abc import Callable
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from simgap.core.seeds import derive_seed
from simgap.worlds.assets.mesh_files import CadModel
from simgap.worlds.process import Marked
from simgap.worlds.scene import Material, Mesh
from simgap.worlds.shapes import buildings, furniture, people, plants, vehicles

NEAREST_SHARE = 6  # a mark takes any of the sixth of a kind's shapes that are nearest its size


class Kind(NamedTuple):
    make: Callable[[Random], Mesh]
    paint: Callable[[Random], tuple[Material, ...]]
    variants: int
    label: str | None  # None is ignored in training and scoring
    footprint: float = 1.0  # less than 1 lets a crown hang over its neighbours
    keeps_proportions: bool = False  # sized by height alone: a stride is not a stretched stance
    lamps: tuple[int, ...] = ()  # the slots that light up after dark


KINDS = {
    "car": Kind(vehicles.car, vehicles.paint, 30, "vehicle", lamps=vehicles.LAMPS),
    "van": Kind(vehicles.van, vehicles.paint, 6, "vehicle", lamps=vehicles.LAMPS),
    "bus": Kind(vehicles.bus, vehicles.paint, 4, "vehicle", lamps=vehicles.LAMPS),
    "lorry": Kind(vehicles.lorry, vehicles.paint, 4, "vehicle", lamps=vehicles.LAMPS),
    "person": Kind(people.person, people.paint, 32, "pedestrian", keeps_proportions=True),
    "building": Kind(buildings.building, buildings.paint, 72, "building", lamps=buildings.LAMPS),
    "wall": Kind(buildings.garden_wall, buildings.paint, 3, "building"),
    "leafy_tree": Kind(plants.leafy_tree, plants.paint, 6, "vegetation", 0.15),
    "bare_tree": Kind(plants.bare_tree, plants.paint, 6, "vegetation", 0.15),
    "conifer": Kind(plants.conifer, plants.paint, 3, "vegetation", 0.3),
    "bush": Kind(plants.bush, plants.paint, 4, "vegetation", 0.5),
    "hedge": Kind(plants.hedge, plants.paint, 3, "vegetation"),
    "lamp_post": Kind(furniture.lamp_post, furniture.paint, 4, None, keeps_proportions=True),
    "sign": Kind(furniture.sign, furniture.paint, 10, None, keeps_proportions=True),
    "bollard": Kind(furniture.bollard, furniture.paint, 5, None, keeps_proportions=True),
    "railing": Kind(furniture.railing, furniture.paint, 4, None),
}


class _Shape(NamedTuple):
    mesh: Mesh
    size: tuple[float, float, float]
    foot: tuple[float, float, float]  # the point of the mesh that stands on the marked position


@cache
def _shapes(kind: str) -> list[_Shape]:
    shapes = []
    for variant in range(KINDS[kind].variants):
        mesh = KINDS[kind].make(Random(derive_seed("shape", kind, variant)))
        low = mesh.corners.min(axis=(0, 1)).tolist()
        high = mesh.corners.max(axis=(0, 1)).tolist()
        on_stem = KINDS[kind].footprint < 1 or KINDS[kind].keeps_proportions
        x, y = (0.0, 0.0) if on_stem else ((low[0] + high[0]) / 2, (low[1] + high[1]) / 2)
        size = (high[0] - low[0], high[1] - low[1], high[2] - max(low[2], 0))
        shapes.append(_Shape(mesh, size, (x, y, max(low[2], 0))))
    return shapes


def fit(item: Marked, rng: Random) -> tuple[Mesh, np.ndarray]:
    """A shape of the item's kind, and the transform that gives it the item's size and place."""
    shapes = _shapes(item.kind)
    kind = KINDS[item.kind]
    wanted = (item.length, item.breadth, item.height)
    if not kind.keeps_proportions:
        shapes = sorted(shapes, key=lambda shape: _distortion(shape.size, wanted))
        shapes = shapes[: max(3, len(shapes) // NEAREST_SHARE)]
    return _placed(item, rng.choice(shapes))


def fit_model(item: Marked, model: CadModel) -> tuple[Mesh, np.ndarray]:
    """The same for a user's model, whose front is along +X."""
    (length, breadth, height) = model.size
    label = KINDS[item.kind].label
    # A building's front faces -Y, and a vehicle is longer than it is broad, whatever its file says.
    if item.kind == "building" or (label == "vehicle" and breadth > length):
        item = item._replace(
            heading=item.heading - math.pi / 2, length=item.breadth, breadth=item.length
        )
    return _placed(item, _Shape(model.mesh, model.size, (0, 0, -height / 2)))


def _placed(item: Marked, shape: _Shape) -> tuple[Mesh, np.ndarray]:
    (mesh, size, foot) = shape
    wanted = (item.length, item.breadth, item.height)
    sx, sy, sz = (target / (side or target) for target, side in zip(wanted, size, strict=True))
    if KINDS[item.kind].keeps_proportions:
        sx = sy = sz
    c = math.cos(item.heading)
    s = math.sin(item.heading)
    to_world = np.array(
        [
            [c * sx, -s * sy, 0, item.x - c * sx * foot[0] + s * sy * foot[1]],
            [s * sx, c * sy, 0, item.y - s * sx * foot[0] - c * sy * foot[1]],
            [0, 0, sz, item.base - sz * foot[2]],
            [0, 0, 0, 1],
        ]
    )
    return mesh, to_world


def _distortion(size: tuple[float, ...], wanted: tuple[float, ...]) -> float:
    return abs(math.log(size[0] / wanted[0])) + abs(math.log(size[2] / wanted[2]))
