"""Building triangle meshes from quads, boxes, tubes and smooth grids."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from simgap.worlds.scene import Mesh

_QUAD_TRIANGLES = [[0, 1, 2], [0, 2, 3]]
# Corner i of a box is at its high end on the axes whose bit (x: 1, y: 2, z: 4) is set.
_BOX_FACES = ((0, 1, 5, 4), (3, 2, 6, 7), (2, 0, 4, 6), (1, 3, 7, 5), (4, 5, 7, 6), (0, 2, 3, 1))

CREASE = np.radians(32)

Point = Sequence[float] | np.ndarray


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def face_normals(corners: np.ndarray) -> np.ndarray:
    return unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def creased_normals(corners: np.ndarray) -> np.ndarray:
    """Shading normals (F, 3, 3) that are smooth across every edge but those of `CREASE` or more."""
    import trimesh

    _, vertices = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    faces = vertices.reshape(-1, 3)
    flat = face_normals(corners)
    neighbours = trimesh.graph.face_adjacency(faces)
    is_smooth = (flat[neighbours[:, 0]] * flat[neighbours[:, 1]]).sum(axis=1) > np.cos(CREASE)
    patches = trimesh.graph.connected_component_labels(neighbours[is_smooth], len(faces))
    _, shared = np.unique(patches[:, None] * np.int64(faces.size) + faces, return_inverse=True)
    # By area, so that a wide flat face stays flat up to the fillet at its edge.
    weighted = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    sums = np.zeros((faces.size, 3))
    np.add.at(sums, shared.reshape(faces.shape), weighted[:, None])
    smooth = unit(sums)[shared.reshape(faces.shape)]
    is_near = (smooth * flat[:, None]).sum(axis=2, keepdims=True) > np.cos(CREASE)
    return np.where(is_near, smooth, flat[:, None])


class MeshBuilder:
    """Collects pieces, each with a material slot."""

    def __init__(self) -> None:
        self._quads: list[Sequence[Point]] = []
        self._quad_slots: list[int] = []
        self._pieces: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def quad(self, corners: Sequence[Point], slot: int = 0) -> None:
        """Four corners in order; repeat the last for a triangle."""
        self._quads.append(corners)
        self._quad_slots.append(slot)

    def box(self, low: Point, high: Point, slot: int = 0) -> None:
        corners = [
            (x, y, z)
            for z in (low[2], high[2])
            for y in (low[1], high[1])
            for x in (low[0], high[0])
        ]
        for face in _BOX_FACES:
            self.quad([corners[i] for i in face], slot)

    def triangles(
        self, corners: np.ndarray, slots: ArrayLike = 0, normals: np.ndarray | None = None
    ) -> None:
        """Triangles (F, 3, 3); flat unless `normals` are given."""
        if normals is None:
            normals = np.repeat(face_normals(corners)[:, None], 3, axis=1)
        self._pieces.append((corners, normals, np.broadcast_to(slots, len(corners))))

    def grid(self, points: np.ndarray, slots: ArrayLike = 0, smooth: bool = True) -> None:
        """A surface through points (U, V, 3), with one slot or one for each of its cells."""
        normals = None
        if smooth:
            normals = _split_cells(unit(np.cross(*np.gradient(points, axis=(0, 1)))))
        cells = np.broadcast_to(slots, (points.shape[0] - 1, points.shape[1] - 1))
        self.triangles(_split_cells(points), np.repeat(cells.ravel(), 2), normals)

    def tube(self, path: ArrayLike, radii: ArrayLike, slots: ArrayLike = 0, sides: int = 8) -> None:
        """Rings around `path` (N, 3). `radii` is one number, (N,), or (N, 2) for ellipses;
        `slots` is one number or one for each stretch."""
        centres = np.asarray(path, float)
        widths = np.asarray(radii, float)
        widths = np.broadcast_to(widths[:, None] if widths.ndim == 1 else widths, (len(centres), 2))
        axis = unit(centres[-1] - centres[0])
        first = unit(np.cross((0, 1, 0) if abs(axis[1]) < 0.9 else (0, 0, 1), axis))
        angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
        rings = widths[:, None, :1] * np.cos(angles) * first
        rings = rings + widths[:, None, 1:] * np.sin(angles) * np.cross(axis, first)
        self.grid(centres[:, None] + rings, np.reshape(slots, (-1, 1)))

    def ellipsoid(self, centre: Point, radii: Point, slot: int = 0, sides: int = 8) -> None:
        angles = np.linspace(0.02, np.pi - 0.02, sides * 3 // 4 + 1)
        path = np.add(centre, np.outer(-np.cos(angles), (0, 0, radii[2])))
        self.tube(path, np.outer(np.sin(angles), radii[:2]), slot, sides)

    def warped_cube(
        self,
        cuts: Sequence[ArrayLike],
        warp: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]],
        slots: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    ) -> None:
        """The surface of [-1, 1]^3, cut at `cuts` along each axis and moved by `warp`.
        `slots` is asked at the centre of each cell, before the warp."""
        for axis in range(3):
            for end in (-1.0, 1.0):
                axes = [[end] if other == axis else cuts[other] for other in range(3)]
                face = np.stack(np.meshgrid(*axes, indexing="ij")).squeeze(axis + 1)
                centres = (face[:, :-1, :-1] + face[:, 1:, 1:]) / 2
                self.grid(np.stack(warp(*face), axis=-1), slots(*centres))

    def build(self) -> Mesh:
        if self._quads:
            corners = np.array(self._quads, float)[:, _QUAD_TRIANGLES].reshape(-1, 3, 3)
            self.triangles(corners, np.repeat(self._quad_slots, 2))
            self._quads = []
            self._quad_slots = []
        corners, normals, slots = (np.concatenate(part) for part in zip(*self._pieces, strict=True))
        sides = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        solid = np.linalg.norm(sides, axis=1) > 1e-9
        corners = corners[solid].astype(np.float32)
        normals = normals[solid].astype(np.float32)
        return Mesh(corners, normals, planar_uv(corners), slots[solid].astype(np.int32))


def _split_cells(points: np.ndarray) -> np.ndarray:
    quads = np.stack([points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]], axis=2)
    return quads[:, :, _QUAD_TRIANGLES].reshape(-1, 3, 3)


def planar_uv(corners: np.ndarray) -> np.ndarray:
    """Metres on the axis plane that each triangle faces most; on walls, v points up."""
    facing = np.abs(face_normals(corners)).argmax(axis=1)
    axes = np.array([[1, 2], [0, 2], [0, 1]])[facing]
    return np.take_along_axis(corners, axes[:, None, :], axis=2)
