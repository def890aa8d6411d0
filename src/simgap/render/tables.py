"""A scene as flat device arrays. No scene value is a literal, so the kernel never recompiles."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import drjit as dr
import mitsuba as mi
import numpy as np

from simgap.render.lens import ray_slopes
from simgap.render.lights import Lights, lights_of
from simgap.worlds.meshes import face_normals
from simgap.worlds.scene import Material, Mesh, Scene, Texture

TRIANGLE_WORDS = 16  # face normal 3, packed corner normals 3, corner UVs 6, slot 1, padding 3
INSTANCE_WORDS = 12  # normal matrix 9, first triangle, first material, position in the scene
MATERIAL_WORDS = 12  # colour 3, facing, grazing, alpha, metal, glow, texel, width, height, 1 / span
POOL_WORDS = 1 << 25
HOLE = 1 << 30  # a texel's flag
ALIGNMENT = 64  # bytes
_WHITE = Texture(np.ones((1, 1, 3), np.float32))


def on_device(values: np.ndarray) -> Any:
    """A flat float32 or uint32 device array. On the CPU, Dr.Jit uses NumPy's memory in place and
    compiles another kernel for each alignment that it meets, so it is always given the same."""
    raw = np.empty(values.nbytes + 2 * ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    aligned = raw[start : start + values.nbytes].view(values.dtype)
    aligned.reshape(values.shape)[...] = values
    return (mi.Float if values.dtype == np.float32 else mi.UInt32)(aligned)


class Pool:
    """A device array that holds the words of many meshes or textures, each uploaded once.

    When it is full it starts afresh, which also drops those that belonged to past scenes.
    """

    def __init__(self, encode: Callable[[Any], np.ndarray]) -> None:
        self._encode = encode
        self._starts: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._filled = 0
        self.words = dr.empty(mi.UInt32, POOL_WORDS)

    def offsets(self, objects: list[Any]) -> dict[Any, int]:
        """Where each of a scene's objects starts in `words`."""
        new = {item: self._encode(item).ravel() for item in objects if item not in self._starts}
        if self._filled + sum(map(len, new.values())) > len(self.words):
            new = {item: self._encode(item).ravel() for item in objects}
            needed = sum(map(len, new.values()))
            self.words = dr.empty(mi.UInt32, max(POOL_WORDS, 3 * needed))
            self._starts = WeakKeyDictionary()
            self._filled = 0
        if new:
            words = on_device(np.concatenate(list(new.values())))
            index = dr.arange(mi.UInt32, len(words)) + dr.opaque(mi.UInt32, self._filled)
            dr.scatter(self.words, words, index)
            dr.eval(self.words)
        for item, encoded in new.items():
            self._starts[item] = self._filled
            self._filled += len(encoded)
        return {item: self._starts[item] for item in objects}


def _pack(values: np.ndarray) -> np.ndarray:
    """Three whole numbers from 0 to 1023 in one word."""
    whole = np.rint(values).astype(np.uint32)
    return whole[..., 0] | whole[..., 1] << 10 | whole[..., 2] << 20


def _encode_mesh(mesh: Mesh) -> np.ndarray:
    rows = np.zeros((len(mesh.corners), TRIANGLE_WORDS), np.uint32)
    rows[:, :3] = face_normals(mesh.corners).astype(np.float32).view(np.uint32)
    rows[:, 3:6] = _pack(mesh.normals * 511 + 511)
    rows[:, 6:12] = mesh.uv.reshape(-1, 6).astype(np.float32).view(np.uint32)
    rows[:, 12] = mesh.slots
    return rows


def _encode_texture(texture: Texture) -> np.ndarray:
    words = _pack(np.sqrt(texture.pixels.clip(0, 1)) * 1023)  # the root keeps dark tones fine
    return words if texture.holes is None else words | texture.holes * np.uint32(HOLE)


def _shape_group(mesh: Mesh) -> Any:
    count = len(mesh.corners)
    faces = mi.TensorXu(on_device(np.arange(3 * count, dtype=np.uint32)), (count, 3))
    positions = mi.TensorXf(on_device(mesh.corners.astype(np.float32)), (3 * count, 3))
    shape = mi.Mesh("mesh", faces, positions, face_normals=True)
    return mi.load_dict({"type": "shapegroup", "mesh": shape}, parallel=False)


@dataclass(frozen=True)
class Tables:
    accelerator: Any  # Mitsuba's scene, used for ray queries alone
    instances: Any  # rows by Mitsuba's id of the instance
    triangles: Any
    materials: Any
    texels: Any
    sky: Any
    suns: Any
    # These two change the kernel, which then compiles once more.
    ray_slopes: Any  # None for a pinhole
    has_holes: bool
    constants: dict[str, Any]


class Uploader:
    """Turns scenes into tables, and keeps what they share."""

    def __init__(self) -> None:
        self._triangles = Pool(_encode_mesh)
        self._texels = Pool(_encode_texture)
        self._groups: WeakKeyDictionary[Mesh, Any] = WeakKeyDictionary()

    def upload(self, scene: Scene) -> Tables:
        meshes = list(dict.fromkeys(item.mesh for item in scene.instances))
        materials = list(chain.from_iterable(item.materials for item in scene.instances))
        accelerator, ids = self._accelerator(scene, meshes)
        instances = _instance_rows(scene, self._triangles.offsets(meshes), ids)
        material_rows = self._material_rows(materials)
        lights = lights_of(scene.light)
        camera = scene.camera
        return Tables(
            accelerator,
            on_device(instances),
            self._triangles.words,
            on_device(material_rows),
            self._texels.words,
            on_device(lights.sky),
            on_device(lights.suns),
            on_device(ray_slopes(camera)) if camera.distortion else None,
            any(m.texture is not None and m.texture.holes is not None for m in materials),
            _constants(scene, lights),
        )

    def _accelerator(self, scene: Scene, meshes: list[Mesh]) -> tuple[Any, np.ndarray]:
        for mesh in meshes:
            if mesh not in self._groups:
                self._groups[mesh] = _shape_group(mesh)
        parts: dict[str, Any] = {f"g{i}": self._groups[mesh] for i, mesh in enumerate(meshes)}
        for i, item in enumerate(scene.instances):
            to_world = mi.ScalarTransform4f(item.to_world)
            parts[f"{i}"] = {
                "type": "instance",
                "of": self._groups[item.mesh],
                "to_world": to_world,
            }
        accelerator = mi.load_dict({"type": "scene", **parts}, parallel=False, optimize=False)
        ids = np.empty(len(scene.instances), np.int64)
        for index in range(len(ids)):  # a hit counts instances from 1
            ids[int(accelerator.instance(index).id())] = index + 1
        return accelerator, ids

    def _material_rows(self, materials: list[Material]) -> np.ndarray:
        materials = materials or [Material((0, 0, 0))]
        textures = [material.texture or _WHITE for material in materials]
        first_texel = self._texels.offsets(list(dict.fromkeys(textures)))
        values = [
            (*material.colour, *material[2:], 0, *texture.pixels.shape[1::-1], 1 / texture.span)
            for material, texture in zip(materials, textures, strict=True)
        ]
        rows = np.array(values, np.float32).view(np.uint32)
        rows[:, 8] = [first_texel[texture] for texture in textures]
        return rows


def _instance_rows(scene: Scene, first_word: dict[Mesh, int], ids: np.ndarray) -> np.ndarray:
    rows = np.zeros((ids.max(initial=0) + 1, INSTANCE_WORDS), np.uint32)
    linear = np.array([item.to_world[:3, :3] for item in scene.instances]).reshape(-1, 3, 3)
    normal_matrices = np.linalg.inv(linear).transpose(0, 2, 1).astype(np.float32)
    counts = [len(item.materials) for item in scene.instances]
    rows[ids, :9] = normal_matrices.reshape(-1, 9).view(np.uint32)
    rows[ids, 9] = [first_word[item.mesh] // TRIANGLE_WORDS for item in scene.instances]
    rows[ids, 10] = np.cumsum(counts) - counts
    rows[ids, 11] = np.arange(len(ids))
    return rows


def _constants(scene: Scene, lights: Lights) -> dict[str, Any]:
    """Camera and light, as values that the kernel reads at run time."""
    camera = scene.camera
    light = scene.light
    vectors: dict[str, Any] = dict(
        zip(("right", "down", "forward", "eye"), camera.to_world[:3].T, strict=True)
    )
    vectors |= {
        "focal": (camera.fx, camera.fy, 0),
        "centre": (camera.cx, camera.cy, 0),
        "sun_direction": lights.sun_direction,
        "sun_irradiance": lights.sun_irradiance,
        "haze_colour": light.haze_colour,
        "ambient": lights.ambient,
    }
    scalars = {
        "suns": len(lights.suns),
        "width": camera.width,
        "height": camera.height,
        "haze": light.haze,
        "sky_rows": light.sky.shape[0],
        "sky_columns": light.sky.shape[1],
    }
    return {
        **{name: mi.Vector3f([opaque(x) for x in value]) for name, value in vectors.items()},
        **{name: opaque(value) for name, value in scalars.items()},
    }


def opaque(value: float) -> Any:
    return dr.opaque(mi.Float, float(value))
