"""A CAD file as a model in metres, with Z up and its front along +X."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.files import read_bytes
from simgap.worlds.assets import usd
from simgap.worlds.assets.dae import dae_contents
from simgap.worlds.assets.gltf import Gltf
from simgap.worlds.assets.obj import obj_pieces
from simgap.worlds.assets.pieces import MAX_TRIANGLES, Contents, Piece
from simgap.worlds.assets.ply import ply_piece
from simgap.worlds.assets.threemf import threemf_contents
from simgap.worlds.assets.units import METRES
from simgap.worlds.assets.urdf import urdf_contents
from simgap.worlds.meshes import creased_normals, face_normals, planar_uv, unit
from simgap.worlds.scene import Material, Mesh

MAX_BYTES = 1_000_000_000
_FROM_UP = {"x": [1, 2, 0], "y": [2, 0, 1], "z": [0, 1, 2]}  # the file's axes, as x, y and z
_PACKAGES = {"pxr": "usd-core"}  # by module, where their names differ
UNITLESS = {".obj": "m", ".ply": "m", ".stl": "mm"}  # with the units that they are usually in


@dataclass(frozen=True, eq=False)
class CadModel:
    path: Path
    mesh: Mesh  # centred on its bounding box
    materials: tuple[Material | None, ...]  # None where the file gives none
    size: tuple[float, float, float]
    from_file: np.ndarray  # (4, 4) from the file's own coordinates to the mesh's

    def scaled(self, factor: float) -> CadModel:
        length, breadth, height = (factor * side for side in self.size)
        mesh = replace(self.mesh, corners=self.mesh.corners * np.float32(factor))
        from_file = np.diag([factor, factor, factor, 1]) @ self.from_file
        return replace(self, mesh=mesh, size=(length, breadth, height), from_file=from_file)


def load_model(path: Path, units: str | None = None, up: str | None = None) -> CadModel:
    """`units` applies to formats that state none, and `up` to all."""
    with reading(path):
        contents = _contents(path)
        pieces = _within_limit(contents.pieces, path)
    scale = contents.metres or METRES[units or UNITLESS[path.suffix.casefold()]]
    return _assembled(path, pieces, scale, _FROM_UP[up or contents.up])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a parser raises inside the block becomes an error that names the file."""
    if path.stat().st_size > MAX_BYTES:
        raise SimgapError(f"{path}: over the limit of {MAX_BYTES:,} bytes; decimate it")
    try:
        yield
    except ImportError as error:
        package = _PACKAGES.get(error.name or "", error.name)
        raise SimgapError(
            f"{path}: reading it needs {package}; run 'pip install {package}'"
        ) from None
    except SimgapError:
        raise
    except Exception as error:  # the parsers fail on a damaged file in too many ways to list
        raise SimgapError(
            f"{path}: a broken mesh ({first_line(error)[:100]}); export it again"
        ) from None


def _contents(path: Path) -> Contents:
    if not (read := READERS.get(path.suffix.casefold())):
        raise SimgapError(f"{path}: no reader for that format; convert it to GLB, OBJ or STL")
    return read(path)


def _within_limit(pieces: Iterable[Piece], path: Path) -> list[Piece]:
    kept = []
    count = 0
    for piece in pieces:
        if (count := count + len(piece.corners)) > MAX_TRIANGLES:
            raise SimgapError(f"{path}: over the limit of {MAX_TRIANGLES:,} triangles; decimate it")
        kept.append(piece)
    if not count or not all(np.isfinite(piece.corners).all() for piece in kept):
        raise ValueError("it has no triangles, or some are not finite")
    return kept


def _assembled(path: Path, pieces: list[Piece], scale: float, axes: list[int]) -> CadModel:
    corners = np.concatenate([piece.corners for piece in pieces])[..., axes] * scale
    low = corners.min(axis=(0, 1))
    high = corners.max(axis=(0, 1))
    corners = (corners - (low + high) / 2).astype(np.float32)
    if not (reach := float((high - low).max())):
        raise SimgapError(f"{path}: a broken mesh (it has no extent); export it again")
    normals = np.repeat(face_normals(corners / reach)[:, None], 3, axis=1)
    uv = planar_uv(corners / reach)
    slots = np.repeat(np.arange(len(pieces)), [len(piece.corners) for piece in pieces])
    ends = np.cumsum([len(piece.corners) for piece in pieces])
    for piece, end in zip(pieces, ends, strict=True):
        own = slice(end - len(piece.corners), end)
        if piece.normals is not None:
            normals[own] = unit(np.nan_to_num(piece.normals[..., axes]))
        if piece.uv is not None:
            uv[own] = np.nan_to_num(piece.uv)
    kept = _outer_faces(corners) if len(pieces) > 1 else slice(None)
    length, breadth, height = (high - low).tolist()
    from_file = np.eye(4)
    from_file[:3] = np.column_stack([np.eye(3)[axes] * scale, -(low + high) / 2])
    return CadModel(
        path,
        Mesh(corners[kept], normals[kept], uv[kept], slots[kept].astype(np.int32)),
        tuple(p.material for p in pieces),
        (length, breadth, height),
        from_file,
    )


def _tessellated(path: Path) -> bytes:
    import cascadio

    with TemporaryDirectory() as folder:
        out = Path(folder, "part.glb")
        cascadio.step_to_glb(
            str(path), str(out), tol_linear=0.005, tol_angular=0.25, tol_relative=True
        )
        if not out.exists():
            raise ValueError("OpenCASCADE cannot read it")
        return out.read_bytes()


def _stl_piece(path: Path) -> Piece:
    import trimesh

    mesh = trimesh.load_mesh(io.BytesIO(read_bytes(path)), "stl", process=False)
    corners = np.asarray(mesh.triangles)
    return Piece(corners, creased_normals(corners), None, None)


def _outer_faces(corners: np.ndarray) -> np.ndarray:
    """Which triangles to keep. SketchUp writes each face twice, with a material for each side;
    both sides of a triangle show here, so only the one that faces away from the middle stays."""
    normals = face_normals(corners)
    outwards = (normals * corners[:, 0]).sum(axis=1)
    order = np.argsort(-outwards, kind="stable")
    vertices = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    return np.sort(order[np.unique(np.sort(vertices, axis=1)[order], axis=0, return_index=True)[1]])


READERS: dict[str, Callable[[Path], Contents]] = {
    **dict.fromkeys(
        (".gltf", ".glb"), lambda path: Contents(Gltf(path, read_bytes(path)).pieces(), "y", 1.0)
    ),
    **dict.fromkeys(
        (".step", ".stp"), lambda path: Contents(Gltf(path, _tessellated(path)).pieces(), "z", 1.0)
    ),
    ".obj": lambda path: Contents(obj_pieces(path), "y", None),
    ".ply": lambda path: Contents([ply_piece(path)], "z", None),
    ".stl": lambda path: Contents([_stl_piece(path)], "z", None),
    ".dae": dae_contents,
    ".3mf": threemf_contents,
    **dict.fromkeys(usd.SUFFIXES, usd.usd_contents),
    ".urdf": lambda path: urdf_contents(path, _contents),
}
