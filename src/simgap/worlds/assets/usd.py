"""USD: the meshes that a stage shows, with their preview surfaces or display colours."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError
from simgap.worlds.assets.pictures import as_texture, texels
from simgap.worlds.assets.pieces import WHITE, Contents, Piece, painted, physical
from simgap.worlds.assets.polygons import triangulated
from simgap.worlds.meshes import creased_normals
from simgap.worlds.scene import Material

SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
_UNRENDERED = ("guide", "proxy")  # purposes
# Each input's name in UsdPreviewSurface, then in Omniverse's OmniPBR.
_COLOUR = ("diffuseColor", "diffuse_texture", "diffuse_color_constant")
_ROUGHNESS = ("roughness", "reflection_roughness_constant")
_METALLIC = ("metallic", "metallic_constant")


def usd_contents(path: Path) -> Contents:
    from pxr import Usd, UsdGeom

    stage = Usd.Stage.Open(str(path))
    for error in stage.GetCompositionErrors():
        raise SimgapError(f"{path}: {' '.join(str(error).split())}; put that file where it says")
    up = UsdGeom.GetStageUpAxis(stage).lower()
    return Contents(_pieces(stage, path), up, UsdGeom.GetStageMetersPerUnit(stage))


def usd_files(path: Path) -> list[Path]:
    """The other layers and the textures that it draws on."""
    from pxr import UsdUtils

    layers, assets, _ = UsdUtils.ComputeAllDependencies(str(path))
    named = (Path(name).resolve() for name in (*(layer.realPath for layer in layers), *assets))
    return [file for file in named if file.is_file() and file != path.resolve()]


def _pieces(stage: Any, path: Path) -> Iterator[Piece]:
    from pxr import Usd, UsdGeom

    time = Usd.TimeCode.EarliestTime()
    transforms = UsdGeom.XformCache(time)
    material_of = cache(partial(_material, path))
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        shape = UsdGeom.Imageable(prim)
        if not (prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.PointInstancer)):
            continue
        # Collision shapes are guides, or invisible.
        if shape.ComputeVisibility(time) == "invisible" or shape.ComputePurpose() in _UNRENDERED:
            continue
        if not prim.IsA(UsdGeom.Mesh):
            raise SimgapError(
                f"{path}: {prim.GetPath()} is a {prim.GetTypeName()}; export it with meshes alone"
            )
        matrix = np.array(transforms.GetLocalToWorldTransform(prim)).T
        for piece in _mesh_pieces(UsdGeom.Mesh(prim), time, material_of):
            yield piece.moved(matrix)


def _mesh_pieces(mesh: Any, time: Any, material_of: Any) -> Iterator[Piece]:
    """One for each of its materials."""
    from pxr import UsdGeom, UsdShade

    order = np.array(mesh.GetFaceVertexIndicesAttr().Get(time) or (), int)
    if not len(order):
        return
    counts = np.array(mesh.GetFaceVertexCountsAttr().Get(time))
    points = np.array(mesh.GetPointsAttr().Get(time), float)[order]
    places, faces = triangulated(points, counts)
    by_interpolation = {
        "constant": np.zeros_like(places),
        "uniform": np.repeat(faces[:, None], 3, axis=1),
        **dict.fromkeys(("vertex", "varying"), order[places]),
        "faceVarying": places,
    }
    primvars = UsdGeom.PrimvarsAPI(mesh)

    def primvar(name: str) -> np.ndarray | None:
        found = primvars.FindPrimvarWithInheritance(name)
        values = found.ComputeFlattened(time) if found else None
        return np.array(values)[by_interpolation[found.GetInterpolation()]] if values else None

    normals = primvar("normals")
    if normals is None and (stored := mesh.GetNormalsAttr().Get(time)):
        normals = np.array(stored)[by_interpolation[mesh.GetNormalsInterpolation()]]
    if normals is None:
        normals = creased_normals(points[places])
    colours = primvar("displayColor")

    subsets = UsdShade.MaterialBindingAPI(mesh).GetMaterialBindSubsets()
    owners = np.zeros(len(counts), int)
    for number, subset in enumerate(subsets, 1):
        owners[np.array(subset.GetIndicesAttr().Get(time) or (), int)] = number
    for number in np.unique(owners[faces]):
        own = owners[faces] == number
        binding = UsdShade.MaterialBindingAPI([mesh, *subsets][number].GetPrim())
        bound = binding.ComputeBoundMaterial()[0]
        material, uv_name = material_of(bound.GetPrim()) if bound else (None, "")
        uv = primvar(uv_name) if uv_name else None
        piece = Piece(points[places[own]], normals[own], None if uv is None else uv[own], material)
        if material is None and colours is not None:
            piece = painted(piece, colours[own].mean(axis=1), WHITE)
        yield piece


def _material(path: Path, prim: Any) -> tuple[Material | None, str]:
    """The material if it gives a colour, and the primvar that its texture is looked up by."""
    from pxr import Ar, Sdf, UsdShade

    material = UsdShade.Material(prim)
    shader = material.ComputeSurfaceSource()[0] or material.ComputeSurfaceSource("mdl")[0]
    colour = _input(shader, _COLOUR) if shader else None
    if colour is None:
        return None, ""
    roughness, metallic = (
        value if isinstance(value := _input(shader, names), float) else default
        for names, default in ((_ROUGHNESS, 0.5), (_METALLIC, 0.0))
    )
    if not isinstance(colour, UsdShade.Shader | Sdf.AssetPath):
        return physical(tuple(colour), roughness, metallic, None), ""
    is_node = isinstance(colour, UsdShade.Shader)
    file = _input(colour, ("file",)) if is_node else colour
    if not file:  # a node that is no texture, such as one that reads the display colour
        return None, ""
    if not file.resolvedPath:
        raise SimgapError(f"{path}: its file {file.path} is missing; put it where it says")
    # The resolver also reads from inside a USDZ archive.
    content = Ar.GetResolver().OpenAsset(Ar.ResolvedPath(file.resolvedPath)).GetBuffer()
    texture = as_texture(texels(path, bytes(content))[::-1])
    reader = _input(colour, ("st",)) if is_node else None
    uv_name = _input(reader, ("varname",)) if isinstance(reader, UsdShade.Shader) else None
    return physical((1, 1, 1), roughness, metallic, texture), uv_name or "st"


def _input(shader: Any, names: tuple[str, ...]) -> Any:
    """The value of the first of these inputs that has one, or the shader that feeds it."""
    from pxr import UsdShade

    for entry in filter(None, map(shader.GetInput, names)):
        for attribute in entry.GetValueProducingAttributes():
            if UsdShade.Output.IsOutput(attribute):
                return UsdShade.Shader(attribute.GetPrim())
            if (value := attribute.Get()) is not None and getattr(value, "path", True):
                return value
    return None
