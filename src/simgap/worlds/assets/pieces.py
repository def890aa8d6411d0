"""Triangles with one material, as the mesh readers give them."""

from typing import NamedTuple

import numpy as np

from simgap.worlds.scene import Material, Texture, glossy

MAX_TRIANGLES = 5_000_000  # in one model
_PALETTE_WIDTH = 1024


class Piece(NamedTuple):
    corners: np.ndarray  # (F, 3, 3) in the file's own axes and units
    normals: np.ndarray | None  # (F, 3, 3)
    uv: np.ndarray | None  # (F, 3, 2)
    material: Material | None  # None is bare


def tinted(piece: Piece, colours: np.ndarray) -> Piece:
    """The piece with its own colour multiplied by one (F, 3) for each triangle. A material has one
    texture, so whichever of the two varies less gives only its mean."""
    material = piece.material or glossy((1, 1, 1), 0.3)
    factor = np.ones(3)
    texture = material.texture
    if texture and texture.pixels.std(axis=(0, 1)).sum() >= colours.std(axis=0).sum():
        red, green, blue = (colours.mean(axis=0) * material.colour).tolist()
        return piece._replace(material=material._replace(colour=(red, green, blue)))
    if texture:
        factor = texture.pixels.mean(axis=(0, 1))
    return painted(piece, colours * factor, material)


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
