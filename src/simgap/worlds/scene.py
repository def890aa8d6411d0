"""A scene as plain arrays: what a world hands to a renderer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from simgap.core.camera import Camera
from simgap.core.labels import IGNORE, Classes

Colour = tuple[float, float, float]  # linear RGB


class MeshFile(NamedTuple):
    """How a mesh stands to the user's file that it was read from."""

    name: str | None  # within the folder of meshes
    to_mesh: np.ndarray  # (4, 4) from the file's own coordinates
    keypoints: dict[str, tuple[float, float, float]]  # in those coordinates


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles with attributes at their corners. Both sides of a triangle reflect."""

    corners: np.ndarray  # (F, 3, 3) float32 metres
    normals: np.ndarray  # (F, 3, 3) float32 shading normals
    uv: np.ndarray  # (F, 3, 2) float32; metres along the surface for procedural shapes
    slots: np.ndarray  # (F,) index into an instance's materials
    file: MeshFile | None = None

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, 3) the least and the greatest corner."""
        return np.array([self.corners.min(axis=(0, 1)), self.corners.max(axis=(0, 1))], float)


@dataclass(frozen=True, eq=False)
class Texture:
    pixels: np.ndarray  # (H, W, 3) float32 in [0, 1]; row 0 is at v = 0; it repeats
    span: float = 1.0  # the UV distance that one repeat covers
    holes: np.ndarray | None = None  # (H, W) where all rays pass through
    pattern: str = ""  # a procedural one's name


class Material(NamedTuple):
    """A diffuse lobe and a GGX lobe. The GGX lobe's share rises from `facing` to `grazing`
    with Schlick's curve; both at zero is a diffuse surface."""

    colour: Colour
    texture: Texture | None = None  # multiplies the colour
    facing: float = 0.0
    grazing: float = 0.0
    alpha: float = 0.3  # GGX width
    metal: float = 0.0  # how much the colour tints the GGX lobe too
    glow: float = 0.0  # emitted radiance, as a multiple of the colour


def glossy(colour: Colour, alpha: float, texture: Texture | None = None) -> Material:
    """A dielectric such as paint or glass; a rough one gains less at grazing angles."""
    return Material(colour, texture, 0.04, max(0.04, 1 - 2.5 * alpha), alpha)


def metal(colour: Colour, alpha: float) -> Material:
    return Material(colour, None, 1.0, 1.0, alpha, metal=1.0)


class Instance(NamedTuple):
    mesh: Mesh
    to_world: np.ndarray  # (4, 4)
    materials: tuple[Material, ...]  # one for each of the mesh's slots
    label: int = IGNORE  # class index
    thing: bool = False  # a countable object, which gets an id and a box


@dataclass(frozen=True, eq=False)
class Light:
    sky: np.ndarray  # (H, W, 3) radiance; row 0 is the zenith, and azimuth runs from +X to +Y
    sun_direction: Colour = (0.0, 0.0, 1.0)  # unit vector towards the sun
    sun_irradiance: Colour = (0.0, 0.0, 0.0)  # on a surface that faces it
    sun_radius: float = 0.0  # radians; softens shadows
    haze: float = 0.0  # extinction per metre, between the camera and what it sees
    haze_colour: Colour = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Scene:
    instances: tuple[Instance, ...]
    camera: Camera
    light: Light
    sky_label: int = IGNORE
    parameters: dict[str, Any] = field(default_factory=dict)  # the values drawn for this frame
    # By class index: gaps narrower than this share of the image's width take that class's label.
    filled: dict[int, float] = field(default_factory=dict)
    full_boxes: bool = False  # a box also takes in the hidden parts of its object, within the frame
    min_visible: float = 0.0  # an object of which less shows gets no box


class World(Protocol):
    """Anything with classes that can make scene `frame` from a seed, and from nothing else.

    If its frames come in clips, it also has `clip_length`.
    """

    @property
    def classes(self) -> Classes: ...

    @property
    def things(self) -> Classes:
        """The classes whose objects get ids and boxes."""

    def sample(self, seed: int, frame: int, size: tuple[int, int]) -> Scene: ...
