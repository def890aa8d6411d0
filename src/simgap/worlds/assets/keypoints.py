"""The points that a user names on their meshes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, unknown_name
from simgap.worlds.assets.mesh_files import CadModel
from simgap.worlds.scene import MeshFile

Keypoints = dict[str, tuple[float, float, float]]
REACH = 1.0  # of a model's longest side; a keypoint farther from its box is a mistake


def by_file(given: dict[str, Keypoints], classes: dict[str, list[Path]]) -> dict[Path, Keypoints]:
    """A key is a class, or the name of one of its files."""
    keys = {file: (name, file.stem, file.name) for name, files in classes.items() for file in files}
    known = dict.fromkeys(key for own in keys.values() for key in own)
    for key in given:
        if key.casefold() not in map(str.casefold, known):
            raise SimgapError(f"assets.keypoints: {unknown_name('part', key, known)}")
    points = {key.casefold(): own for key, own in given.items()}
    return {
        file: {name: at for key in own for name, at in points.get(key.casefold(), {}).items()}
        for file, own in keys.items()
    }


def with_file(model: CadModel, folder: Path, keypoints: Keypoints) -> CadModel:
    """With a mesh that knows its file, so that labels can speak in that file's terms."""
    for name, point in keypoints.items():
        outside = np.abs(model.from_file @ (*point, 1))[:3] - np.divide(model.size, 2)
        if outside.max() > REACH * max(model.size):
            raise SimgapError(
                f"{model.path}: the keypoint '{name}' lies far from it; give it in that file's "
                "own coordinates and units"
            )
    relative = model.path.name if folder.is_file() else model.path.relative_to(folder).as_posix()
    file = MeshFile(relative, model.from_file, keypoints)
    return replace(model, mesh=replace(model.mesh, file=file))
