"""The plane z = 0 as the camera sees it, and the room that is left on it."""

import math
from dataclasses import dataclass, field
from random import Random

import cv2
import numpy as np

from simgap.core.camera import Camera
from simgap.worlds.meshes import unit
from simgap.worlds.scene import Mesh
from simgap.worlds.tabletop.bodies import body_of, transform

TRIES = 12  # to find a free place for an object
HUDDLE = 0.35  # the chance that an object is set down beside an earlier one
NEAREST = 0.35  # the limits on an object's distance from the camera, as multiples of the range
FARTHEST = 2.2


@dataclass
class Stage:
    camera: Camera
    range: float  # from the camera to the origin, at which it looks
    half: np.ndarray  # the support reaches this far from the origin along x and y
    rng: Random
    _footprints: list[np.ndarray] = field(default_factory=list)  # convex outlines, in ranges
    _discs: list[tuple[float, float, float]] = field(default_factory=list)  # round them: x, y, r

    @property
    def eye(self) -> np.ndarray:
        return self.camera.to_world[:3, 3]

    @property
    def view(self) -> float:
        """The length that the frame's shorter side shows at the origin."""
        return self.range * self.camera.shorter_side

    def ray(self, across: float, down: float) -> np.ndarray:
        """The direction through a point of the frame, given as shares of its sides."""
        camera = self.camera
        x = (across * camera.width - camera.cx) / camera.fx
        y = (down * camera.height - camera.cy) / camera.fy
        return camera.to_world[:3, :3] @ unit(np.array([x, y, 1]))

    def seen_at(self, across: float, down: float, height: float = 0.0) -> np.ndarray:
        """The point at `height` that shows there; far away for a ray that never comes down."""
        ray = self.ray(across, down)
        return self.eye + ray * (self.eye[2] - height) / max(-ray[2], 0.02)

    def anywhere(self, margin: float = 0.0, height: float = 0.0) -> np.ndarray:
        """A point in view, or outside it by up to the share `margin` of the frame."""
        across, down = (self.rng.uniform(-margin, 1 + margin) for _ in range(2))
        return self.seen_at(across, down, height)

    def set_down(self, mesh: Mesh, linear: np.ndarray, margin: float = 0.0) -> np.ndarray | None:
        """The pose of a mesh, turned and scaled by `linear`, on a free place that it then takes."""
        points = body_of(mesh).hull @ linear.T
        outline = cv2.convexHull((points[:, :2] / self.range).astype(np.float32))[:, 0]
        radius = float(np.linalg.norm(outline, axis=1).max())
        for _ in range(TRIES):
            place = self._candidate(radius, np.ptp(points[:, 2]) / 2, margin)
            position = np.array([*place, -points[:, 2].min()])
            is_near = np.linalg.norm(position - self.eye) < FARTHEST * self.range
            is_supported = (np.abs(place + self.range * outline) < self.half).all()
            fits = is_near and is_supported and self.clears_camera(points + position)
            if fits and self.take(outline + place / self.range):
                return transform(linear, position)
        return None

    def clears_camera(self, points: np.ndarray) -> bool:
        """Whether the box round `points` leaves the camera room to see."""
        nearest = self.eye.clip(points.min(axis=0), points.max(axis=0))
        return bool(np.linalg.norm(nearest - self.eye) > NEAREST * self.range)

    def _candidate(self, radius: float, height: float, margin: float) -> np.ndarray:
        if not self._discs or self.rng.random() > HUDDLE:
            return self.anywhere(margin, min(height, self.eye[2] / 2))[:2]
        x, y, other = self.rng.choice(self._discs)
        angle = self.rng.uniform(0, 2 * math.pi)
        distance = (radius + other) * self.rng.uniform(0.5, 1)
        return self.range * np.array(
            [x + distance * math.cos(angle), y + distance * math.sin(angle)]
        )

    def take(self, outline: np.ndarray) -> bool:
        """Claim a convex outline (N, 2), in ranges, unless some of it is taken."""
        outline = outline.astype(np.float32)
        (x, y), radius = cv2.minEnclosingCircle(outline)
        for other, (other_x, other_y, reach) in zip(self._footprints, self._discs, strict=True):
            is_close = math.hypot(x - other_x, y - other_y) < radius + reach
            if is_close and _overlap(outline, other):
                return False
        self._footprints.append(outline)
        self._discs.append((x, y, radius))
        return True


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Two convex outlines are apart if they are so across one of their edges."""
    edges = np.vstack([np.roll(outline, 1, axis=0) - outline for outline in (first, second)])
    normals = edges[:, ::-1] * (1, -1)
    a = first @ normals.T
    b = second @ normals.T
    return not ((a.max(axis=0) < b.min(axis=0)) | (b.max(axis=0) < a.min(axis=0))).any()
