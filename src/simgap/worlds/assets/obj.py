"""Wavefront OBJ and its MTL files.

trimesh counts negative indices from the end of the file, and fans concave polygons, so faces are
made plain triangles here before it reads them.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.files import read_bytes
from simgap.worlds.assets.gltf import companion
from simgap.worlds.assets.pictures import CLEAR, LINEAR, as_texture, texels
from simgap.worlds.assets.pieces import WHITE, Piece, painted, phong_alpha
from simgap.worlds.assets.polygons import ring_triangles
from simgap.worlds.scene import Material, glossy

LIBRARY = rb"(?m)^\W*mtllib\s+(.+?)\s*$"
MAP_OPTIONS = r"(?:-\w+(?:\s+(?:[-+.\d]+|on|off))+\s+)*"  # before a texture's name
_UNUSUAL_FACE = re.compile(rb"(?m)^[ \t]*f[ \t][^\n]*-|^[ \t]*f([ \t]+\S+){4}")


def obj_pieces(path: Path) -> Iterator[Piece]:
    """trimesh passes over a missing texture, so materials are read here."""
    import trimesh

    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    materials = _mtl_materials(path, content)
    names = "".join(f"newmtl {name}\n" for name in materials).encode()
    content = b"mtllib names\n" + re.sub(rb"(?m)^\s*mtllib.*$", b"", content)
    if _UNUSUAL_FACE.search(content):
        content = b"\n".join(_with_plain_faces(content))
    scene = trimesh.load_scene(io.BytesIO(content), "obj", resolver={"names": names}, process=False)
    mesh: Any
    for mesh in (geometry for geometry in scene.geometry.values() if hasattr(geometry, "faces")):
        faces = np.asarray(mesh.faces)
        uv = getattr(mesh.visual, "uv", None)
        # Only those in the file: asking for them would smooth every edge.
        normals = mesh._cache["vertex_normals"]
        piece = Piece(
            np.asarray(mesh.vertices)[faces],
            None if normals is None else normals[faces],
            None if uv is None else uv[faces],
            materials.get(getattr(getattr(mesh.visual, "material", None), "name", "")),
        )
        if mesh.visual.kind in ("vertex", "face"):
            piece = painted(piece, LINEAR[mesh.visual.face_colors[:, :3]], WHITE)
        yield piece


def _with_plain_faces(content: bytes) -> Iterator[bytes]:
    """Its lines, with each face as triangles whose indices count from the start of the file."""
    points = []
    counts = Counter[bytes]()
    for line in re.sub(rb"\\\r?\n", b" ", content).splitlines():
        kind, *words = line.partition(b"#")[0].split() or [b""]
        counts[kind] += 1
        if kind == b"v":
            points.append([float(word) for word in words[:3]])
        if kind != b"f":
            yield line
            continue
        corners = [_absolute(word, counts) if b"-" in word else word for word in words]
        if len(corners) == 3:
            yield b" ".join([b"f", *corners])
        elif len(corners) > 3:
            ring = [points[int(corner.partition(b"/")[0]) - 1] for corner in corners]
            for triangle in ring_triangles(ring).tolist():
                yield b" ".join([b"f", *(corners[place] for place in triangle)])


def _absolute(corner: bytes, counts: Counter[bytes]) -> bytes:
    """A negative index counts back from the latest line of its kind."""
    return b"/".join(
        b"%d" % (counts[kind] + 1 + int(index)) if index.startswith(b"-") else index
        for index, kind in zip(corner.split(b"/"), (b"v", b"vt", b"vn"), strict=False)
    )


def _mtl_materials(path: Path, content: bytes) -> dict[str, Material]:
    described: dict[str, dict[str, str]] = {}
    for name in re.findall(LIBRARY, content):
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
        name = re.sub(f"^{MAP_OPTIONS}", "", values[key])
        return texels(companion(Path(values["library"]), name))[::-1].copy()

    alpha = phong_alpha(float(values.get("ns", 10)))
    if "map_kd" not in values:
        red, green, blue = np.resize(np.array(values.get("kd", "0.6").split(), float), 3).clip(0, 1)
        return glossy((red, green, blue), alpha)
    rgba = picture("map_kd")
    if "map_d" in values and (cutout := picture("map_d")).shape == rgba.shape:
        rgba[..., 3] = cutout[..., 3] if cutout[..., 3].min() < 255 else cutout[..., 0]
    return glossy((1, 1, 1), alpha, as_texture(rgba, CLEAR if "map_d" in values else None))
