"""Triangles with one material, as the mesh readers give them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simgap.worlds.scene import Colour, Material, Texture, glossy

MAX_TRIANGLES = 5_000_000  # in one model
WHITE = glossy((1, 1, 1), 0.3)  # for a format that gives colours alone
_PALETTE_WIDTH = 1024


class Piece(NamedTuple):
    corners: np.ndarray  # (F, 3, 3) in the file's own axes and units
    normals: np.ndarray | None  # (F, 3, 3)
    uv: np.ndarray | None  # (F, 3, 2)
    material: Material | None  # None is bare

    def moved(self, matrix: np.ndarray) -> Piece:
        """By an affine transform (4, 4)."""
        linear = matrix[:3, :3]
        normals = None if self.normals is None else self.normals @ np.linalg.pinv(linear)
        return self._replace(corners=self.corners @ linear.T + matrix[:3, 3], normals=normals)


class Contents(NamedTuple):
    """Of a mesh file."""

    pieces: Iterable[Piece]
    up: str  # "x", "y" or "z"
    metres: float | None  # in one of its units; None where the format states none


def phong_alpha(exponent: float) -> float:
    """The GGX width whose highlight is about as wide."""
    return float(np.clip((2 / (max(exponent, 0) + 2)) ** 0.5, 0.05, 1))


def physical(
    colour: Colour, roughness: float, metallic: float, texture: Texture | None
) -> Material:
    """A material from the metallic-roughness model of glTF and USD."""
    plain = glossy(colour, roughness**2, texture)
    facing, grazing = (share + (1 - share) * metallic for share in (plain.facing, plain.grazing))
    return plain._replace(facing=facing, grazing=grazing, metal=metallic)


def tinted(piece: Piece, colours: np.ndarray) -> Piece:
    """The piece with its own colour multiplied by one (F, 3) for each triangle. A material has one
    texture, so whichever of the two varies less gives only its mean."""
    material = piece.material or WHITE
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
