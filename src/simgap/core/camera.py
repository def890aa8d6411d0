"""A camera. The world is in metres with Z up."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Camera:
    """Camera axes are OpenCV's: x right, y down, z forward. Pixel (0, 0) covers [0, 1) x [0, 1)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    to_world: np.ndarray  # (4, 4)
    distortion: tuple[float, ...] = ()  # OpenCV's coefficients
    fisheye: bool = False

    @staticmethod
    def posed(
        size: tuple[int, int],
        fov: float,
        position: tuple[float, float, float],
        yaw: float = 0.0,
        pitch: float = 0.0,
        roll: float = 0.0,
    ) -> Camera:
        """Angles are degrees, `fov` horizontal. At zero it looks along +X; yaw turns it left
        and pitch up."""
        yaw, pitch, roll = map(math.radians, (yaw, pitch, roll))
        forward = np.array(
            [math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)]
        )
        level = np.array([math.sin(yaw), -math.cos(yaw), 0.0])
        right = math.cos(roll) * level + math.sin(roll) * np.cross(forward, level)
        to_world = np.eye(4)
        to_world[:3] = np.column_stack([right, np.cross(forward, right), forward, position])
        width, height = size
        focal = width / 2 / math.tan(math.radians(fov) / 2)
        return Camera(width, height, focal, focal, width / 2, height / 2, to_world)

    @property
    def shorter_side(self) -> float:
        """Of the frame, at unit distance."""
        return min(self.width / self.fx, self.height / self.fy)

    def record(self) -> dict[str, Any]:
        return {**vars(self), "to_world": self.to_world.tolist()}
