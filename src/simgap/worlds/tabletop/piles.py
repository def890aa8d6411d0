"""Parts dropped on each other, by MuJoCo's rigid-body physics."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from simgap.worlds.tabletop.bodies import Body, any_rotation, transform

SIZE = 0.3  # metres; parts are simulated at about this size, for which the constants below hold
TIME_STEP = 0.003
STEPS_BETWEEN_CHECKS = 50
CHECKS = 30
AT_REST = 0.01  # of its own size, the most that a settled part moves between two checks
HULL_CORNERS = 40


def settled(
    bodies: Sequence[Body], half: np.ndarray, rng: Random, keeps_walls: bool
) -> list[np.ndarray]:
    """Where each body comes to rest, (4, 4), when dropped on the plane z = 0 between walls at
    x and y = ±`half`. Unless it `keeps_walls`, they then go, and the pile settles again."""
    scale = SIZE / float(np.median([body.diagonal for body in bodies]))
    spec = mujoco.MjSpec()
    spec.option.timestep = TIME_STEP
    spec.option.viscosity = 0.3  # thick air, in which round parts stop rolling
    spec.default.geom.solref = [2 * TIME_STEP, 1]
    spec.default.geom.solimp[:2] = 0.98, 0.995
    spec.default.geom.friction[0] = 0.6
    _add_walls(spec, scale * half)
    for kind, body in enumerate(kinds := list(dict.fromkeys(bodies))):
        _add_pieces(spec, kind, body, scale)
    for body, start in zip(bodies, _starts(bodies, half, rng), strict=True):
        _add_body(spec, kinds.index(body), body, start, scale)
    model = spec.compile()
    state = mujoco.MjData(model)
    _come_to_rest(model, state)
    if not keeps_walls:
        model.geom_contype[1:5] = model.geom_conaffinity[1:5] = 0
        _come_to_rest(model, state)
    return [
        transform(Rotation.from_quat(pose[3:], scalar_first=True).as_matrix(), pose[:3] / scale)
        for pose in state.qpos.reshape(-1, 7)
    ]


def _come_to_rest(model: Any, state: Any) -> None:
    for _ in range(CHECKS):
        before = state.qpos.copy()
        mujoco.mj_step(model, state, STEPS_BETWEEN_CHECKS)
        moved = np.abs(state.qpos - before).reshape(-1, 7) / ([SIZE] * 3 + [1] * 4)
        if moved.max() < AT_REST:
            return


def _starts(bodies: Sequence[Body], half: np.ndarray, rng: Random) -> list[np.ndarray]:
    """Poses in the air, each as low as it can be with its bounding box clear of the others."""
    poses = []
    taken = [(np.array([-np.inf] * 3), np.array([np.inf, np.inf, 0]))]
    for body in bodies:
        rotation = any_rotation(rng)
        points = body.hull @ rotation.T
        low = points.min(axis=0)
        high = points.max(axis=0)
        place = np.array([*map(rng.uniform, -half - low[:2], half - high[:2], strict=True)])
        under = max(
            top[2]
            for bottom, top in taken
            if (low[:2] + place < top[:2]).all() and (high[:2] + place > bottom[:2]).all()
        )
        position = np.array([*place, under - low[2] + 0.02 * body.diagonal])
        taken.append((low + position, high + position))
        poses.append(transform(rotation, position))
    return poses


def _add_walls(spec: Any, half: np.ndarray) -> None:
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for outward in np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]):
        wall = spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=outward * (*half, 0)
        )
        mujoco.mju_quatZ2Vec(wall.quat, -outward.astype(float))


def _add_pieces(spec: Any, kind: int, body: Body, scale: float) -> None:
    # A flat piece has no volume, and MuJoCo would refuse it.
    thickness = 0.002 * body.diagonal * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])
    for number, piece in enumerate(body.convex_pieces):
        corners = scale * (piece[:, None] + thickness).reshape(-1, 3)
        spec.add_mesh(name=f"{kind}-{number}", uservert=corners.ravel(), maxhullvert=HULL_CORNERS)


def _add_body(spec: Any, kind: int, body: Body, start: np.ndarray, scale: float) -> None:
    size = scale * body.diagonal
    mass = math.sqrt(size / SIZE)  # contacts between very unlike masses are soft
    free = spec.worldbody.add_body(
        pos=scale * start[:3, 3],
        quat=Rotation.from_matrix(start[:3, :3]).as_quat(scalar_first=True),
        mass=mass,
        ipos=scale * body.centre_of_mass,
        inertia=[mass * size**2 / 16] * 3,
        explicitinertial=True,
    )
    free.add_freejoint()
    for number in range(len(body.convex_pieces)):
        free.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"{kind}-{number}")
