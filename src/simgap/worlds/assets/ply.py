"""PLY meshes: coloured by vertex or by face, or textured as MeshLab and BOP write them."""

import io
import re
from pathlib import Path

import numpy as np

from simgap.core.files import read_bytes
from simgap.worlds.assets.gltf import companion
from simgap.worlds.assets.pictures import LINEAR, as_texture, texels
from simgap.worlds.assets.pieces import Piece, painted
from simgap.worlds.meshes import creased_normals
from simgap.worlds.scene import glossy

ROUGHNESS = 0.3  # the format has no word for it


def ply_piece(path: Path) -> Piece:
    import trimesh

    content = read_bytes(path)
    header = content[: content.find(b"end_header")].decode(errors="replace")
    pictures = re.findall(r"(?im)^comment\s+TextureFile\s+(.+?)\s*$", header)
    if len(pictures) > 1:
        raise ValueError("it has several textures, which OBJ and glTF can hold")
    # Texture coordinates by face split vertices, and their normals and colours then fit no more.
    splits = bool(pictures) and "texcoord" in header
    fields = trimesh.exchange.ply.load_ply(
        io.BytesIO(content), fix_texture=splits, skip_materials=True
    )
    faces = trimesh.geometry.triangulate_quads(fields.get("faces", [])).reshape(-1, 3)
    corners = np.asarray(fields["vertices"], float)[faces]
    has_normals = "vertex_normals" in fields and not splits
    normals = fields["vertex_normals"][faces] if has_normals else creased_normals(corners)
    piece = Piece(corners, normals, None, None)
    white = glossy((1, 1, 1), ROUGHNESS)
    if pictures:
        if "visual" not in fields:
            raise ValueError(f"it names the texture {pictures[0]}, but has no coordinates in it")
        texture = as_texture(texels(companion(path, pictures[0]))[::-1])
        return piece._replace(
            uv=fields["visual"].uv[faces], material=white._replace(texture=texture)
        )
    if fields.get("vertex_colors") is not None:
        levels = (
            trimesh.visual.to_rgba(fields["vertex_colors"])[faces].mean(axis=1).astype(np.uint8)
        )
    elif fields.get("face_colors") is not None:
        levels = trimesh.visual.to_rgba(fields["face_colors"])
    else:
        return piece
    return painted(piece, LINEAR[levels[:, :3]], white)
