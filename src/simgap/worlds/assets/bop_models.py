"""The user's meshes as BOP's models: PLY files in millimetres, each in its own file's frame."""

from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.files import write_json
from simgap.worlds.assets.mesh_files import CadModel
from simgap.worlds.assets.pictures import LINEAR
from simgap.worlds.assets.units import BOP_INFO, METRES

BARE = 0.4  # the grey of a surface with no material
HULL_BLOCK = 500  # of a hull's points, against all the others


def write_bop_models(models: dict[int, CadModel], folder: Path) -> None:
    """`models` are by object id."""
    folder.mkdir()
    info = {n: _write(model, folder / f"obj_{n:06d}.ply") for n, model in models.items()}
    write_json(folder / BOP_INFO, info, indent=1)


def _write(model: CadModel, path: Path) -> dict[str, Any]:
    """Returns its entry in models_info.json."""
    import trimesh

    linear, offset = model.from_file[:3, :3], model.from_file[:3, 3]
    to_file_axes = linear / np.linalg.norm(linear[:, 0])
    corners = (model.mesh.corners.reshape(-1, 3) - offset) @ to_file_axes / METRES["mm"]
    points, faces = np.unique(corners.astype(np.float32), axis=0, return_inverse=True)
    colours = np.zeros((len(points), 3))
    np.add.at(colours, faces.ravel(), _corner_colours(model).reshape(-1, 3))
    levels = np.searchsorted(LINEAR, colours / np.bincount(faces.ravel())[:, None]).clip(0, 255)
    mesh = trimesh.Trimesh(points, faces.reshape(-1, 3), vertex_colors=levels, process=False)
    path.write_bytes(trimesh.exchange.ply.export_ply(mesh, vertex_normal=True))
    low, size = points.min(axis=0).tolist(), np.ptp(points, axis=0).tolist()
    return {
        "diameter": _diameter(points),
        **{f"min_{axis}": value for axis, value in zip("xyz", low, strict=True)},
        **{f"size_{axis}": value for axis, value in zip("xyz", size, strict=True)},
        "file": model.mesh.file and model.mesh.file.name,
    }


def _corner_colours(model: CadModel) -> np.ndarray:
    """(F, 3, 3) linear."""
    colours = np.full(model.mesh.corners.shape, BARE)
    for slot, material in enumerate(model.materials):
        own = model.mesh.slots == slot
        if material:
            colours[own] = material.colour
        if material and material.texture:
            pixels = material.texture.pixels
            at = np.floor(model.mesh.uv[own] / material.texture.span * pixels.shape[1::-1])
            x, y = np.moveaxis(at.astype(int) % pixels.shape[1::-1], 2, 0)
            colours[own] *= pixels[y, x]
    return colours


def _diameter(points: np.ndarray) -> float:
    from scipy.spatial import ConvexHull
    from scipy.spatial.distance import cdist

    hull = points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 4 else points
    blocks = range(0, len(hull), HULL_BLOCK)
    return max(
        float(cdist(hull[first : first + HULL_BLOCK], hull[first:]).max()) for first in blocks
    )
