"""3MF: what its build places, with the colours of its materials and colour groups."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.progress import say
from simgap.worlds.assets.pictures import LINEAR
from simgap.worlds.assets.pieces import WHITE, Contents, Piece, painted
from simgap.worlds.meshes import creased_normals

_METRES = (1e-6, 1e-3, 1e-2, 0.0254, 0.3048, 1.0)  # in the order of lib3mf's ModelUnit


def threemf_contents(path: Path) -> Contents:
    import lib3mf

    model = lib3mf.get_wrapper().CreateModel()
    model.QueryReader("3mf").ReadFromFile(str(path))
    if model.GetTexture2Ds().Count():
        say(f"{path}: its textures are not used; export it as GLB to keep them")
    return Contents(_pieces(model), "z", _METRES[model.GetUnit()])


def _pieces(model: Any) -> Iterator[Piece]:
    palette = _palette(model)
    pending = [
        (item.GetObjectResource(), _matrix(item.GetObjectTransform()))
        for item in _each(model.GetBuildItems(), "GetCurrent")
    ]
    while pending:
        resource, matrix = pending.pop()
        number = resource.GetResourceID()
        if resource.IsMeshObject():
            for piece in _mesh_pieces(model.GetMeshObjectByID(number), palette):
                yield piece.moved(matrix)
            continue
        group = model.GetComponentsObjectByID(number)
        for part in map(group.GetComponent, range(group.GetComponentCount())):
            pending.append((part.GetObjectResource(), matrix @ _matrix(part.GetTransform())))


def _mesh_pieces(mesh: Any, palette: dict[tuple[int, int], np.ndarray]) -> Iterator[Piece]:
    """Its bare triangles, and its coloured ones."""
    points = np.frombuffer(b"".join(map(bytes, mesh.GetVertices())), np.float32).reshape(-1, 3)
    faces = np.frombuffer(b"".join(map(bytes, mesh.GetTriangleIndices())), np.uint32)
    corners = points[faces.reshape(-1, 3)].astype(float)
    normals = creased_normals(corners)
    numbers = np.frombuffer(b"".join(map(bytes, mesh.GetAllTriangleProperties())), np.uint32)
    rows = numbers.reshape(-1, 4)  # a group, and an entry in it for each corner
    group, entry, has_default = mesh.GetObjectLevelProperty()
    if has_default:
        rows = np.where(rows[:, :1] == 0, (group, entry, entry, entry), rows)
    kinds, kind_of = np.unique(rows, axis=0, return_inverse=True)
    bare = np.full(3, np.nan)
    by_kind = [[palette.get((row[0], entry), bare) for entry in row[1:]] for row in kinds.tolist()]
    colours = np.mean(by_kind, axis=1)[kind_of.ravel()]
    is_bare = np.isnan(colours[:, 0])
    if is_bare.any():
        yield Piece(corners[is_bare], normals[is_bare], None, None)
    if not is_bare.all():
        piece = Piece(corners[~is_bare], normals[~is_bare], None, None)
        yield painted(piece, colours[~is_bare], WHITE)


def _palette(model: Any) -> dict[tuple[int, int], np.ndarray]:
    """Linear colours, by group and entry."""
    materials = _each(model.GetBaseMaterialGroups(), "GetCurrentBaseMaterialGroup")
    groups = [(group, group.GetDisplayColor) for group in materials]
    groups += [(g, g.GetColor) for g in _each(model.GetColorGroups(), "GetCurrentColorGroup")]
    return {
        (group.GetResourceID(), entry): LINEAR[[*bytes(colour_of(entry))[:3]]]
        for group, colour_of in groups
        for entry in group.GetAllPropertyIDs()
    }


def _each(iterator: Any, getter: str) -> Iterator[Any]:
    while iterator.MoveNext():
        yield getattr(iterator, getter)()


def _matrix(transform: Any) -> np.ndarray:
    """3MF's (4, 3) acts on row vectors."""
    return np.vstack([np.array([row[:] for row in transform.Fields]).T, (0, 0, 0, 1)])
