"""COLLADA, as ROS, SketchUp and Blender write it."""

import io
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from simgap.core.files import read_bytes
from simgap.worlds.assets.gltf import companion
from simgap.worlds.assets.pictures import as_texture, texels
from simgap.worlds.assets.pieces import Contents, Piece, phong_alpha, tinted
from simgap.worlds.assets.polygons import triangulated
from simgap.worlds.scene import Material, glossy

TEXTURE = rb"(?s)<image\b.*?<init_from>\s*(?:<ref>\s*)?(?:file://)?([^<]+?)\s*<"


def dae_contents(path: Path) -> Contents:
    import collada

    document = collada.Collada(io.BytesIO(read_bytes(path)))
    if document.scene is None:
        raise ValueError("it has no scene")
    asset = document.assetInfo
    return Contents(_pieces(document.scene, path), asset.upaxis[0].lower(), asset.unitmeter or 1.0)


def _pieces(scene: Any, path: Path) -> Iterator[Piece]:
    material_of = cache(partial(_material, path))
    skins: list[Any] = [getattr(bound, "geometry", None) for bound in scene.objects("controller")]
    if None in skins:
        raise ValueError("it has morph targets")
    for geometry in (*scene.objects("geometry"), *skins):
        for primitive in geometry.original.primitives:
            is_surface = hasattr(primitive, "vcounts") or hasattr(primitive, "ntriangles")
            if is_surface and primitive.vertex is not None:
                bound = geometry.materialnodebysymbol.get(primitive.material)
                material = material_of(bound.target.effect) if bound else None
                yield _piece(primitive, material).moved(np.asarray(geometry.matrix))


def _piece(primitive: Any, material: Material | None) -> Piece:
    indices = primitive.index.reshape(-1, primitive.nindices)  # a row for each corner

    def at_corners(semantic: str) -> np.ndarray | None:
        for offset, _, _, _, source in primitive.sources.get(semantic, ()):
            return source.data[indices[:, offset]]
        return None

    points, normals, uv, colours = map(at_corners, ("VERTEX", "NORMAL", "TEXCOORD", "COLOR"))
    assert points is not None
    counts = getattr(primitive, "vcounts", np.full(len(points) // 3, 3))
    places, _ = triangulated(points, counts)
    piece = Piece(
        points[places].astype(float),
        None if normals is None else normals[places],
        None if uv is None or not (material and material.texture) else uv[places, :2],
        material,
    )
    return piece if colours is None else tinted(piece, colours[places, :3].mean(axis=1))


def _material(path: Path, effect: Any) -> Material:
    alpha = phong_alpha(effect.shininess if isinstance(effect.shininess, float) else 10)
    if sampler := getattr(effect.diffuse, "sampler", None):
        name = unquote(sampler.surface.image.path).removeprefix("file://")
        return glossy((1, 1, 1), alpha, as_texture(texels(companion(path, name))[::-1]))
    red, green, blue = np.clip((effect.diffuse or (0.6,) * 3)[:3], 0, 1).tolist()
    return glossy((red, green, blue), alpha)
