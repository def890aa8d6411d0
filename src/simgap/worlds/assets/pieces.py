"""Triangles with one material, as the mesh readers give them."""

from typing import NamedTuple

import numpy as np

from simgap.worlds.scene import Material, Texture

MAX_TRIANGLES = 5_000_000  # in one model
_PALETTE_WIDTH = 1024


class Piece(NamedTuple):
    corners: np.ndarray  # (F, 3, 3) in the file's own axes and units
    normals: np.ndarray | None  # (F, 3, 3)
    uv: np.ndarray | None  # (F, 3, 2)
    material: Material | None  # None is bare


def painted(piece: Piece, colours: np.ndarray, material: Material) -> Piece:
    """The piece with a linear colour (F, 3) for each triangle, held as a texel each."""
    width = min(len(colours), _PALETTE_WIDTH)
    height = -(-len(colours) // width)
    index = np.arange(len(colours))
    palette = np.resize(colours.astype(np.float32), (height, width, 3))
    centres = (np.column_stack([index % width, index // width]) + 0.5) / (width, height)
    return piece._replace(
        uv=np.repeat(centres[:, None], 3, axis=1),
        material=material._replace(texture=Texture(palette)),
    )
