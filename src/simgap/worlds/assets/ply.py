"""PLY meshes: coloured by vertex or by face, or textured as MeshLab and BOP write them."""

import io
import re
from pathlib import Path

import numpy as np

from simgap.core.files import read_bytes
from simgap.worlds.assets.gltf import companion
from simgap.worlds.assets.pictures import LINEAR, as_texture, texels
from simgap.worlds.assets.pieces import WHITE, Piece, painted
from simgap.worlds.assets.polygons import triangulated
from simgap.worlds.meshes import creased_normals

TEXTURE = rb"(?im)^comment\s+TextureFile\s+(.+?)\s*$"


def ply_piece(path: Path) -> Piece:
    import trimesh

    content = read_bytes(path)
    header = content[: content.find(b"end_header")]
    pictures = [name.decode(errors="replace") for name in re.findall(TEXTURE, header)]
    if len(pictures) > 1:
        raise ValueError("it has several textures, which OBJ and glTF can hold")
    # Texture coordinates by face split vertices, and their normals and colours then fit no more.
    splits = bool(pictures) and b"texcoord" in header
    fields = trimesh.exchange.ply.load_ply(
        io.BytesIO(content), fix_texture=splits, skip_materials=True
    )
    points = np.asarray(fields["vertices"], float)
    faces, polygons = _triangles(points, fields.get("faces", np.zeros((0, 3), int)))
    corners = points[faces]
    has_normals = "vertex_normals" in fields and not splits
    normals = fields["vertex_normals"][faces] if has_normals else creased_normals(corners)
    piece = Piece(corners, normals, None, None)
    if pictures:
        if "visual" not in fields:
            raise ValueError(f"it names the texture {pictures[0]}, but has no coordinates in it")
        texture = as_texture(texels(companion(path, pictures[0]))[::-1])
        return piece._replace(
            uv=fields["visual"].uv[faces], material=WHITE._replace(texture=texture)
        )
    if fields.get("vertex_colors") is not None:
        levels = (
            trimesh.visual.to_rgba(fields["vertex_colors"])[faces].mean(axis=1).astype(np.uint8)
        )
    elif fields.get("face_colors") is not None:
        levels = trimesh.visual.to_rgba(fields["face_colors"])[polygons]
    else:
        return piece
    return painted(piece, LINEAR[levels[:, :3]], WHITE)


def _triangles(points: np.ndarray, polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertex indices (F, 3), and the polygon that each triangle is of."""
    order = np.concatenate(polygons) if polygons.dtype == object else polygons.ravel()
    places, owners = triangulated(points[order], np.fromiter(map(len, polygons), int))
    return order[places], owners
