"""The user's camera, from an OpenCV or ROS calibration file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self
from xml.etree import ElementTree

import numpy as np
from pydantic import Field, model_validator

from simgap.core.camera import Camera
from simgap.core.errors import SimgapError
from simgap.core.files import parse_yaml, read_text
from simgap.core.settings import Settings

_OPENCV_EXTRAS = r"(?m)^%YAML.*$|!!opencv-(nd-)?matrix|^\s*//.*$"  # which are not YAML or JSON
_LENSES = {
    **dict.fromkeys(
        ("plumbbob", "rationalpolynomial", "radtan", "brownconrady", "pinhole", "opencv", "none"),
        "pinhole",
    ),
    **dict.fromkeys(
        ("fisheye", "equidistant", "equi", "kannalabrandt", "opencvfisheye"), "fisheye"
    ),
}
_KEYS = {
    "matrix": ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics"),
    "distortion": (
        "distortioncoefficients",
        "distortioncoeffs",
        "distcoeffs",
        "distcoeff",
        "dist",
        "d",
        "distortion",
    ),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
}


class Calibration(Settings):
    """As OpenCV has it: the centre of the first pixel is at (0, 0)."""

    width: int = Field(gt=0)
    height: int = Field(gt=0)
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    model: Literal["pinhole", "fisheye"] = "pinhole"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.distortion) not in ((4,) if self.model == "fisheye" else (0, 4, 5, 8, 12, 14)):
            raise ValueError(
                "OpenCV takes 4, 5, 8, 12 or 14 distortion coefficients, and 4 for a fisheye"
            )
        return self

    def applied(self, camera: Camera) -> Camera:
        """The camera at its own pose and size, with these optics."""
        sx = camera.width / self.width
        sy = camera.height / self.height
        if abs(sx / sy - 1) > 0.01:
            raise SimgapError(
                f"the calibration is for {self.width}x{self.height}, and "
                f"{camera.width}x{camera.height} is another shape; change the size"
            )
        optics: dict[str, Any] = {
            "fx": self.fx * sx,
            "fy": self.fy * sy,
            "cx": (self.cx + 0.5) * sx,
            "cy": (self.cy + 0.5) * sy,
        }
        is_fisheye = self.model == "fisheye"
        return replace(
            camera,
            **optics,
            distortion=self.distortion if is_fisheye or any(self.distortion) else (),
            fisheye=is_fisheye,
        )


def read_calibration(path: Path) -> dict[str, Any]:
    """The fields of a `Calibration`, from YAML, JSON or XML."""
    text = read_text(path)
    try:
        stored = (
            _from_xml(text)
            if text.lstrip().startswith("<")
            else parse_yaml(re.sub(_OPENCV_EXTRAS, "", text), str(path))
        )
        named = {re.sub("[^a-z]", "", str(key).casefold()): value for key, value in stored.items()}
        found = {
            field: next((named[key] for key in keys if key in named), None)
            for field, keys in _KEYS.items()
        }
        matrix = _numbers(found["matrix"] or _from_bop(named)).reshape(3, 3)
        distortion = _numbers(found["distortion"] or [])
        width = int(found["width"])  # type: ignore[arg-type]
        height = int(found["height"])  # type: ignore[arg-type]
    except (AttributeError, TypeError, ValueError, KeyError, ElementTree.ParseError):
        raise SimgapError(
            f"{path}: not a calibration; it needs camera_matrix (or fx, fy, cx and cy), "
            "image_width and image_height, and may have distortion_coefficients"
        ) from None
    if matrix[0, 1] or matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        raise SimgapError(
            f"{path}: its camera matrix is skewed or transposed; write [[fx, 0, cx], "
            "[0, fy, cy], [0, 0, 1]]"
        )
    lens = re.sub("[^a-z]", "", str(named.get("distortionmodel") or "plumb_bob").casefold())
    if lens not in _LENSES:
        raise SimgapError(
            f"{path}: the distortion model '{named['distortionmodel']}' is not one of OpenCV's; "
            "calibrate it as plumb_bob, rational_polynomial or fisheye"
        )
    is_fisheye = _LENSES[lens] == "fisheye" or str(named.get("fisheyemodel")).casefold() in (
        "1",
        "true",
    )
    if len(distortion) == 4 and not named.keys() & {"distortionmodel", "fisheyemodel"}:
        raise SimgapError(
            f"{path}: four coefficients fit two models; add 'distortion_model: "
            "fisheye' or 'distortion_model: plumb_bob'"
        )
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    model = "fisheye" if is_fisheye else "pinhole"
    return {
        "width": width,
        "height": height,
        "fx": fx,
        "fy": fy,
        "cx": cx,
        "cy": cy,
        "distortion": distortion.tolist(),
        "model": model,
    }


def _from_bop(named: dict[str, Any]) -> list[float]:
    """BOP's camera.json has the matrix's four numbers by name."""
    return [named["fx"], 0, named["cx"], 0, named["fy"], named["cy"], 0, 0, 1]


def _numbers(value: Any) -> np.ndarray:
    return np.array(value["data"] if isinstance(value, dict) else value, float).ravel()


def _from_xml(text: str) -> dict[str, Any]:
    if "<!ENTITY" in text:
        raise ValueError
    entries = ElementTree.fromstring(text.strip())
    return {
        e.tag: e.findtext("data", "").split() if len(e) else (e.text or "").strip() for e in entries
    }
