"""A CAD file as a model in metres, with Z up and its front along +X."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.files import read_bytes
from simgap.worlds.assets.gltf import Gltf, companion
from simgap.worlds.assets.pictures import LINEAR, as_texture, texels
from simgap.worlds.assets.pieces import MAX_TRIANGLES, Piece, painted
from simgap.worlds.assets.ply import ply_piece
from simgap.worlds.assets.units import METRES
from simgap.worlds.meshes import creased_normals, face_normals, planar_uv, unit
from simgap.worlds.scene import Material, Mesh, glossy

MAX_BYTES = 1_000_000_000
# Each format's up axis, and its units; glTF and STEP state theirs.
CONVENTIONS = {
    **dict.fromkeys((".gltf", ".glb", ".obj"), ("y", "m")),
    **dict.fromkeys((".ply", ".step", ".stp"), ("z", "m")),
    ".stl": ("z", "mm"),
}
UNITLESS = (".obj", ".ply", ".stl")


@dataclass(frozen=True, eq=False)
class CadModel:
    path: Path
    mesh: Mesh  # centred on its bounding box
    materials: tuple[Material | None, ...]  # None where the file gives none
    size: tuple[float, float, float]

    def scaled(self, factor: float) -> "CadModel":
        length, breadth, height = (factor * side for side in self.size)
        mesh = replace(self.mesh, corners=self.mesh.corners * np.float32(factor))
        return replace(self, mesh=mesh, size=(length, breadth, height))


def load_model(path: Path, units: str | None = None, up: str | None = None) -> CadModel:
    """`units` applies to formats that state none, and `up` to all."""
    suffix = path.suffix.casefold()
    if path.stat().st_size > MAX_BYTES:
        raise SimgapError(f"{path}: over the limit of {MAX_BYTES:,} bytes; decimate it")
    try:
        pieces = _within_limit(_pieces(path, suffix), path)
    except ImportError as error:
        raise SimgapError(
            f"{path}: reading it needs {error.name}; run 'pip install {error.name}'"
        ) from None
    except SimgapError:
        raise
    except Exception as error:  # the parsers fail on a damaged file in too many ways to list
        raise SimgapError(
            f"{path}: a broken mesh ({first_line(error)[:100]}); export it again"
        ) from None
    own_up, own_units = CONVENTIONS[suffix]
    scale = METRES[units if units and suffix in UNITLESS else own_units]
    return _assembled(path, pieces, scale, [2, 0, 1] if (up or own_up) == "y" else [0, 1, 2])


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
    length, breadth, height = (high - low).tolist()
    return CadModel(
        path,
        Mesh(corners, normals, uv, slots.astype(np.int32)),
        tuple(p.material for p in pieces),
        (length, breadth, height),
    )


def _pieces(path: Path, suffix: str) -> Iterator[Piece]:
    if suffix in (".gltf", ".glb"):
        return Gltf(path, read_bytes(path)).pieces()
    if suffix in (".step", ".stp"):
        return Gltf(path, _tessellated(path)).pieces()
    if suffix == ".ply":
        return iter([ply_piece(path)])
    return _through_trimesh(path, suffix)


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


def _through_trimesh(path: Path, suffix: str) -> Iterator[Piece]:
    """trimesh reads the geometry. It passes over a missing texture, so materials are read here."""
    import trimesh

    content = read_bytes(path)
    materials = _mtl_materials(path, content) if suffix == ".obj" else {}
    names = "".join(f"newmtl {name}\n" for name in materials).encode()
    if suffix == ".obj":
        content = b"mtllib names\n" + re.sub(
            rb"(?m)^\s*mtllib.*$", b"", content.removeprefix(b"\xef\xbb\xbf")
        )
    scene = trimesh.load_scene(
        io.BytesIO(content), suffix[1:], resolver={"names": names}, process=False
    )
    mesh: Any
    for mesh in (geometry for geometry in scene.geometry.values() if hasattr(geometry, "faces")):
        faces = np.asarray(mesh.faces)
        uv = getattr(mesh.visual, "uv", None)
        # Only those in the file: asking for them would smooth every edge.
        normals = mesh._cache["vertex_normals"]
        material = materials.get(getattr(getattr(mesh.visual, "material", None), "name", ""))
        corners = np.asarray(mesh.vertices)[faces]
        if normals is not None:
            normals = normals[faces]
        elif suffix != ".obj":  # an OBJ with no normals means flat faces; STL has no way to say
            normals = creased_normals(corners)
        piece = Piece(corners, normals, None if uv is None else uv[faces], material)
        has_colours = mesh.visual.kind in ("vertex", "face") and suffix != ".stl"
        yield (
            painted(piece, LINEAR[mesh.visual.face_colors[:, :3]], glossy((1, 1, 1), 0.3))
            if has_colours
            else piece
        )


def _mtl_materials(path: Path, content: bytes) -> dict[str, Material]:
    described: dict[str, dict[str, str]] = {}
    for name in re.findall(rb"(?m)^(?:\xef\xbb\xbf)?\s*mtllib\s+(.+?)\s*$", content):
        library = companion(path, name.decode(errors="replace"))
        current = {}
        for line in read_bytes(library).decode("utf-8-sig", "replace").splitlines():
            key, value = [*line.split(maxsplit=1), "", ""][:2]
            if key.casefold() == "newmtl":
                current = described.setdefault(value.strip(), {"library": str(library)})
            current[key.casefold()] = value.strip()
    return {name: _mtl_material(values) for name, values in described.items()}


def _mtl_material(values: dict[str, str]) -> Material:
    def picture(key: str) -> np.ndarray:
        name = re.sub(r"^(-\w+(\s+([-+.\d]+|on|off))+\s+)*", "", values[key])  # less its options
        return texels(companion(Path(values["library"]), name))[::-1].copy()

    alpha = float(np.clip((2 / (float(values.get("ns", 10)) + 2)) ** 0.5, 0.05, 1))
    if "map_kd" not in values:
        red, green, blue = np.resize(np.array(values.get("kd", "0.6").split(), float), 3).clip(0, 1)
        return glossy((red, green, blue), alpha)
    rgba = picture("map_kd")
    if "map_d" in values and (cutout := picture("map_d")).shape == rgba.shape:
        rgba[..., 3] = cutout[..., 3] if cutout[..., 3].min() < 255 else cutout[..., 0]
    return glossy((1, 1, 1), alpha, as_texture(rgba, 0.5 if "map_d" in values else None))
