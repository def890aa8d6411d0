"""An object's labels in three dimensions: its pose, its box and its keypoints."""

from collections.abc import Callable
from itertools import product
from typing import Any

import msgspec
import numpy as np

from simgap.core.camera import Camera
from simgap.core.poses import ABSENT, HIDDEN, VISIBLE, Pose
from simgap.render.lens import project
from simgap.worlds.scene import Instance, MeshFile

NEAR = 0.001  # metres; what is nearer than this has no projection
ON_SURFACE = 0.01  # of an object's diagonal; a keypoint no deeper than this behind a surface shows
_BUILT_IN = MeshFile(None, np.eye(4), {})
# From directions (N, 3) in the world's axes to the distance of the first surface along each.
Sight = Callable[[np.ndarray], np.ndarray]


def spatial_labels(item: Instance, camera: Camera, sight: Sight) -> dict[str, Any]:
    file = item.mesh.file or _BUILT_IN
    to_camera = np.linalg.inv(camera.to_world) @ item.to_world
    in_file = np.sort(_moved(item.mesh.bounds, np.linalg.inv(file.to_mesh)), axis=0)
    corners = _moved(np.array(list(product(*in_file.T))), to_camera @ file.to_mesh)
    pixels = project(camera, np.maximum(corners, (-np.inf, -np.inf, NEAR))).round(2).tolist()
    labels = {
        "pose": msgspec.to_builtins(_pose(to_camera, file)),
        "box_3d": corners.round(6).tolist(),
        "box_3d_pixels": [
            p if z >= NEAR else None for p, z in zip(pixels, corners[:, 2], strict=True)
        ],
    }
    if file.keypoints:
        points = _moved(np.array(list(file.keypoints.values())), to_camera @ file.to_mesh)
        depth = ON_SURFACE * float(np.linalg.norm(corners[-1] - corners[0]))
        found = _keypoints(points, depth, camera, sight)
        labels["keypoints"] = dict(zip(file.keypoints, found, strict=True))
    return labels


def _moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _pose(to_camera: np.ndarray, file: MeshFile) -> Pose:
    unit = float(np.linalg.norm(file.to_mesh[:3, 0]))
    matrix = (to_camera @ file.to_mesh)[:3] / unit
    stretch = np.linalg.norm(matrix[:, :3], axis=0)
    is_rigid = np.abs(stretch - 1).max() < 1e-5
    return Pose(
        (matrix[:, :3] / stretch).round(9).tolist(),
        matrix[:, 3].round(9).tolist(),
        unit,
        file.name,
        None if is_rigid else stretch.round(9).tolist(),
    )


def _keypoints(points: np.ndarray, depth: float, camera: Camera, sight: Sight) -> list[list[float]]:
    """COCO's x, y and state, for points in camera axes that show up to `depth` into a surface."""
    pixels = project(camera, np.maximum(points, (-np.inf, -np.inf, NEAR)))
    in_frame = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    distances = np.linalg.norm(points, axis=1).clip(NEAR)
    shows = sight(points @ camera.to_world[:3, :3].T / distances[:, None]) > distances - depth
    return [
        [round(x, 2), round(y, 2), VISIBLE if is_seen else HIDDEN] if is_there else [0, 0, ABSENT]
        for (x, y), is_seen, is_there in zip(
            pixels.tolist(), shows, in_frame & (points[:, 2] >= NEAR), strict=True
        )
    ]
