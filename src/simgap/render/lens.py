"""Lens distortion in OpenCV's models. It is applied to the rays, so every label shares it."""

from functools import lru_cache

import cv2
import numpy as np

from simgap.core.camera import Camera
from simgap.core.errors import SimgapError

Optics = tuple[int, int, float, float, float, float, tuple[float, ...], bool]
MAX_ERROR = 0.05  # pixels


def _optics(camera: Camera) -> Optics:
    return (
        camera.width,
        camera.height,
        camera.fx,
        camera.fy,
        camera.cx,
        camera.cy,
        camera.distortion,
        camera.fisheye,
    )


def _distorted(slopes: np.ndarray, coefficients: tuple[float, ...], fisheye: bool) -> np.ndarray:
    """Where rays (N, 2), given as x / z and y / z, land on the plane at unit focal length."""
    if fisheye:
        return cv2.fisheye.distortPoints(
            slopes[None].astype(float), np.eye(3), np.array(coefficients)
        )[0]
    points = np.column_stack([slopes, np.ones(len(slopes))])
    chunks = np.array_split(
        points, 1 + len(points) // 100_000
    )  # OpenCV also makes a large Jacobian
    return np.vstack(
        [
            cv2.projectPoints(c, np.zeros(3), np.zeros(3), np.eye(3), np.array(coefficients))[
                0
            ].reshape(-1, 2)
            for c in chunks
        ]
    )


def ray_slopes(camera: Camera) -> np.ndarray:
    """(H + 1, W + 1, 2): x / z and y / z of the ray through each corner of each pixel."""
    return _ray_slopes(_optics(camera))


@lru_cache(maxsize=2)
def _ray_slopes(optics: Optics) -> np.ndarray:
    width, height, fx, fy, cx, cy, coefficients, fisheye = optics
    wanted = (np.indices((width + 1, height + 1)).T.reshape(-1, 2) - (cx, cy)) / (fx, fy)
    slopes = wanted.copy()
    step = 1e-6
    for _ in range(30):  # Newton's method, as OpenCV's own inverse stops short at strong distortion
        landed = _distorted(slopes, coefficients, fisheye)
        if (error := np.abs(landed - wanted).max() * max(fx, fy)) < 1e-3 or not np.isfinite(error):
            break
        jacobian = np.stack(
            [
                _distorted(slopes + step * axis, coefficients, fisheye) - landed
                for axis in np.eye(2)
            ],
            axis=2,
        )
        slopes -= np.linalg.solve(
            jacobian / step + 1e-12 * np.eye(2), (landed - wanted)[..., None]
        )[..., 0]
    table = slopes.reshape(height + 1, width + 1, 2)
    if not error < MAX_ERROR or np.diff(table[..., 0], axis=1).min() <= 0:
        raise SimgapError(
            "the calibration has no ray for the image's corners, as its distortion folds over or "
            "passes 180 degrees there; calibrate with points near the corners, or crop the image"
        )
    return table.astype(np.float32)


def project(camera: Camera, points: np.ndarray) -> np.ndarray:
    """Pixel positions (N, 2) of points (N, 3) in camera axes, in front of the camera."""
    slopes = points[:, :2] / points[:, 2:]
    if camera.distortion:
        # A calibration means nothing beyond the frame, so there it is continued in proportion.
        limit = np.linalg.norm(ray_slopes(camera)[:: camera.height, :: camera.width], axis=2).max()
        beyond = np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True) / limit, 1)
        slopes = _distorted(slopes / beyond, camera.distortion, camera.fisheye) * beyond
    return slopes * (camera.fx, camera.fy) + (camera.cx, camera.cy)
