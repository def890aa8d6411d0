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
        "distcoefs",
        "coeffs",
        "dist",
        "d",
        "distortion",
    ),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
}

_TERMS = {
    "pinhole": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "fisheye": ("k1", "k2", "k3", "k4"),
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
        named = {_plain(key): value for key, value in stored.items()}
        found = {
            field: next((named[key] for key in keys if key in named), None)
            for field, keys in _KEYS.items()
        }
        matrix = _numbers(found["matrix"] or _from_bop(named)).reshape(3, 3)
        model = _model(named, path)
        distortion = _numbers(found["distortion"] or _named_terms(named, model, path))
        width = int(found["width"])  # type: ignore[arg-type]
        height = int(found["height"])  # type: ignore[arg-type]
    except AttributeError, TypeError, ValueError, KeyError, ElementTree.ParseError:
        raise SimgapError(
            f"{path}: not a calibration; it needs camera_matrix (or fx, fy, cx and cy), "
            "image_width and image_height, and may have distortion_coefficients"
        ) from None
    if matrix[0, 1] or matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        raise SimgapError(
            f"{path}: its camera matrix is skewed or transposed; write [[fx, 0, cx], "
            "[0, fy, cy], [0, 0, 1]]"
        )
    if len(distortion) == 4 and not model:
        raise SimgapError(
            f"{path}: four coefficients fit two models; add 'distortion_model: "
            "fisheye' or 'distortion_model: plumb_bob'"
        )
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    return {
        "width": width,
        "height": height,
        "fx": fx,
        "fy": fy,
        "cx": cx,
        "cy": cy,
        "distortion": distortion.tolist(),
        "model": model or "pinhole",
    }


def _plain(word: object) -> str:
    return re.sub("[^a-z0-9]", "", str(word).casefold())


def _model(named: dict[str, Any], path: Path) -> str | None:
    """The lens model, if the file states one."""
    lens = named.get("distortionmodel") or named.get("cameramodel")
    if lens and _plain(lens) not in _LENSES:
        raise SimgapError(
            f"{path}: the distortion model '{lens}' is not one of OpenCV's; calibrate it as "
            "plumb_bob, rational_polynomial or fisheye, and name that in distortion_model"
        )
    if _plain(named.get("fisheyemodel")) in ("1", "true"):
        return "fisheye"
    # A fisheye's projection is called "pinhole" too, in Kalibr's camera_model.
    if named.get("distortionmodel") or (lens and _plain(lens) != "pinhole"):
        return _LENSES[_plain(lens)]
    return "pinhole" if "fisheyemodel" in named else None


def _named_terms(named: dict[str, Any], model: str | None, path: Path) -> list[float]:
    """The coefficients of a file that has no list of them, in OpenCV's order."""
    known = (*_KEYS["distortion"], "distortionmodel")
    if unknown := [k for k in named if re.search("distort|coef", k) and k not in known]:
        raise SimgapError(f"{path}: '{unknown[0]}' is not read; name it distortion_coefficients")
    given = named.keys() & _TERMS["pinhole"]
    if not model and "k4" in given and not given & {"p1", "p2"}:
        model = "fisheye"  # four of them, so the caller asks which model it is
    return [named.get(term, 0) for term in _TERMS[model or "pinhole"]] if given else []


def _from_bop(named: dict[str, Any]) -> list[float]:
    """BOP's camera.json has the matrix's four numbers by name."""
    return [named["fx"], 0, named["cx"], 0, named["fy"], named["cy"], 0, 0, 1]


def _numbers(value: Any) -> np.ndarray:
    values = value["data"] if isinstance(value, dict) else value
    return np.asarray_chkfinite(values, float).ravel()


def _from_xml(text: str) -> dict[str, Any]:
    if "<!ENTITY" in text:
        raise ValueError
    entries = ElementTree.fromstring(text.strip())
    return {
        e.tag: e.findtext("data", "").split() if len(e) else (e.text or "").strip() for e in entries
    }
