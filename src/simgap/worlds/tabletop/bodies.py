"""A mesh as a rigid body: its hull, the ways in which it can rest, and its convex pieces."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from simgap.core.seeds import generator
from simgap.worlds.meshes import unit
from simgap.worlds.scene import Mesh

SURFACE_POINTS = 6000
DIRECTIONS = 300  # in which the hull's corners are sought; a scan's own hull has thousands
SPLITS = 4  # a part is halved this many times at most, so it has up to 16 convex pieces
NEARLY_CONVEX = 0.9  # pieces that keep more of their hull's volume than this are not worth having
MAX_LEAN = np.cos(np.radians(12))  # of a stable pose that still counts as upright


def _hull(points: np.ndarray) -> ConvexHull:
    return ConvexHull(points, qhull_options="QJ")  # joggled, so that a flat sheet has one too


@dataclass(frozen=True, eq=False)
class Body:
    corners: np.ndarray  # (F, 3, 3), as the mesh has them

    @cached_property
    def hull(self) -> np.ndarray:
        """(N, 3) the corners of its convex hull."""
        points = np.unique(self.corners.reshape(-1, 3), axis=0).astype(float)
        return points[_hull(np.tile(points, (2, 1))).vertices % len(points)]

    @cached_property
    def diagonal(self) -> float:
        return float(np.linalg.norm(np.ptp(self.hull, axis=0)))

    @cached_property
    def surface(self) -> np.ndarray:
        """(N, 3) points spread evenly over it."""
        rng = generator("surface")
        a, b, c = self.corners.astype(float).transpose(1, 0, 2)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        faces = rng.choice(len(areas), SURFACE_POINTS, p=areas / areas.sum())
        return np.einsum("nk,nkd->nd", rng.dirichlet((1, 1, 1), len(faces)), self.corners[faces])

    @cached_property
    def centre_of_mass(self) -> np.ndarray:
        """That of its skin, which needs no watertight mesh."""
        return self.surface.mean(axis=0)

    @cached_property
    def stable_poses(self) -> tuple[np.ndarray, np.ndarray]:
        """Rotations (N, 3, 3) in which it rests on a plane, and how often a drop ends in each."""
        import trimesh

        directions = unit(generator("directions").normal(size=(DIRECTIONS, 3)))
        outermost = np.unique((self.hull @ directions.T).argmax(axis=0))
        # Its own size, and a little thickness, keep the library's tolerances meaningful.
        points = (self.hull[outermost] - self.centre_of_mass) / self.diagonal
        padded = np.vstack([points, 1e-3 * np.eye(3), -1e-3 * np.eye(3)])
        poses, chances = trimesh.poses.compute_stable_poses(
            trimesh.convex.convex_hull(padded), center_mass=np.zeros(3)
        )
        return poses[:, :3, :3], chances

    def resting(self, upright: bool, rng: Random) -> np.ndarray:
        """A stable pose, turned at random. `upright` picks the one as modelled, if there is one."""
        poses, chances = self.stable_poses
        standing = poses[:, 2, 2].argmax()
        if upright and poses[standing, 2, 2] > MAX_LEAN:
            return about_z(rng.uniform(0, 360)) @ poses[standing]
        # The root favours rare poses: people set parts down in ways that a drop seldom gives.
        return about_z(rng.uniform(0, 360)) @ rng.choices(list(poses), np.sqrt(chances).tolist())[0]

    @cached_property
    def convex_pieces(self) -> list[np.ndarray]:
        """The corners of convex solids that together cover it, as physics needs them."""
        corners = np.unique(self.corners.reshape(-1, 3), axis=0)
        some_corners = corners[:: 1 + len(corners) // SURFACE_POINTS]
        return _split(np.vstack([self.surface, self.hull, some_corners]), SPLITS)[0]


def _split(points: np.ndarray, splits: int) -> tuple[list[np.ndarray], float]:
    """Pieces, and their volume. Each cut is the one that leaves the least volume in two hulls."""
    whole = _hull(points)
    cuts = [
        points[:, axis] < points[:, axis].min() + share * np.ptp(points[:, axis])
        for axis in range(3 if splits else 0)
        for share in (0.5, 0.25, 0.75)
    ]
    cuts = [cut for cut in cuts if 20 <= cut.sum() <= len(points) - 20]
    if cuts:
        best = min(cuts, key=lambda cut: _hull(points[cut]).volume + _hull(points[~cut]).volume)
        below, volume_below = _split(points[best], splits - 1)
        above, volume_above = _split(points[~best], splits - 1)
        if volume_below + volume_above < NEARLY_CONVEX * whole.volume:
            return below + above, volume_below + volume_above
    return [points[whole.vertices]], whole.volume


_BODIES: WeakKeyDictionary[Mesh, Body] = WeakKeyDictionary()


def body_of(mesh: Mesh) -> Body:
    if mesh not in _BODIES:
        _BODIES[mesh] = Body(mesh.corners)
    return _BODIES[mesh]


def about_z(degrees: float) -> np.ndarray:
    return Rotation.from_euler("z", degrees, degrees=True).as_matrix()


def any_rotation(rng: Random) -> np.ndarray:
    return Rotation.from_quat([rng.gauss(0, 1) for _ in range(4)]).as_matrix()


def transform(linear: np.ndarray, position: np.ndarray | tuple[float, ...]) -> np.ndarray:
    to_world = np.eye(4)
    to_world[:3, :3] = linear
    to_world[:3, 3] = position
    return to_world
