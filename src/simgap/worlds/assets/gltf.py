"""glTF 2.0 and GLB, with Draco compression, skins at rest, and texture transforms."""

import base64
import json
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import read_bytes
from simgap.worlds.assets.pictures import CLEAR, as_texture, texels
from simgap.worlds.assets.pieces import MAX_TRIANGLES, Piece, physical, tinted
from simgap.worlds.scene import Material, Texture

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_TRIANGLES = 4
_STRIP = 5
_FAN = 6
_DRACO = "KHR_draco_mesh_compression"
_UNREADABLE = {
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "KHR_texture_basisu",
    "EXT_mesh_gpu_instancing",
}


class Gltf:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self._embedded = b""
        if content.startswith(b"glTF"):
            (length,) = struct.unpack_from("<I", content, 12)
            content, self._embedded = content[20 : 20 + length], content[28 + length :]
        self.document = json.loads(content)
        if needed := _UNREADABLE & set(self.document.get("extensionsRequired", ())):
            raise SimgapError(f"{path}: needs {needed.pop()}; export it without that")
        self._buffer = cache(self._read_buffer)
        self._texture = cache(self._read_texture)

    def pieces(self) -> Iterator[Piece]:
        placed = self._placements()
        for index, to_world in placed.items():
            node = self.document["nodes"][index]
            for primitive in (
                self.document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ()
            ):
                if primitive.get("mode", _TRIANGLES) >= _TRIANGLES:
                    attributes, faces = self._geometry(primitive)
                    skinned = "skin" in node and "JOINTS_0" in attributes
                    matrices = (
                        self._skin(node["skin"], attributes, placed) if skinned else to_world[None]
                    )
                    yield self._piece(primitive, attributes, faces, matrices)

    def _placements(self) -> dict[int, np.ndarray]:
        """Each node of the scene, with its transform to the model's space."""
        nodes = self.document["nodes"]
        scenes = self.document.get("scenes")
        roots = (
            scenes[self.document.get("scene", 0)]["nodes"]
            if scenes
            else {*range(len(nodes))} - {c for n in nodes for c in n.get("children", ())}
        )
        placed = {}
        pending = [(root, np.eye(4)) for root in roots]
        while pending:
            index, parent = pending.pop()
            if index in placed:
                raise ValueError("a node has two parents")
            placed[index] = parent @ _local(nodes[index])
            pending += [(child, placed[index]) for child in nodes[index].get("children", ())]
        return placed

    def _skin(
        self, number: int, attributes: dict[str, np.ndarray], placed: dict[int, np.ndarray]
    ) -> np.ndarray:
        """A matrix for each vertex, from the joints as the file poses them."""
        skin = self.document["skins"][number]
        joints = np.array([placed[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ self._accessor(skin["inverseBindMatrices"]).reshape(
                -1, 4, 4
            ).transpose(0, 2, 1)
        weights = attributes["WEIGHTS_0"] / attributes["WEIGHTS_0"].sum(axis=1, keepdims=True)
        return np.einsum("vj,vjab->vab", weights, joints[attributes["JOINTS_0"].astype(int)])

    def _geometry(self, primitive: dict) -> tuple[dict[str, np.ndarray], np.ndarray]:
        if packed := primitive.get("extensions", {}).get(_DRACO):
            import DracoPy

            mesh = DracoPy.decode(bytes(self._view(packed["bufferView"])))
            return {
                name: _normalised(
                    mesh.get_attribute_by_unique_id(number)["data"],
                    self.document["accessors"][primitive["attributes"][name]],
                )
                for name, number in packed["attributes"].items()
            }, np.asarray(mesh.faces, int)
        attributes = {
            name: self._accessor(number) for name, number in primitive["attributes"].items()
        }
        order = (
            self._accessor(primitive["indices"])[:, 0].astype(int)
            if "indices" in primitive
            else np.arange(len(attributes["POSITION"]))
        )
        if (mode := primitive.get("mode", _TRIANGLES)) == _TRIANGLES:
            return attributes, order.reshape(-1, 3)
        first = order[:-2] if mode == _STRIP else np.full(len(order) - 2, order[0])
        return attributes, np.column_stack([first, order[1:-1], order[2:]])

    def _piece(
        self,
        primitive: dict,
        attributes: dict[str, np.ndarray],
        faces: np.ndarray,
        matrices: np.ndarray,
    ) -> Piece:
        points = (matrices[:, :3, :3] @ attributes["POSITION"][..., None])[..., 0] + matrices[
            :, :3, 3
        ]
        normals = attributes.get("NORMAL")
        if normals is not None:
            normals = (normals[:, None] @ np.linalg.pinv(matrices[:, :3, :3]))[:, 0][faces]
        described = (
            self.document["materials"][primitive["material"]] if "material" in primitive else None
        )
        material, reference = self._material(described) if described is not None else (None, {})
        uv = _texture_coordinates(attributes, reference)
        piece = Piece(points[faces], normals, None if uv is None else uv[faces], material)
        if "COLOR_0" not in attributes:
            return piece
        return tinted(piece, attributes["COLOR_0"][faces, :3].mean(axis=1))

    def _material(self, described: dict) -> tuple[Material, dict]:
        """The material, and its reference to a colour texture."""
        older = described.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness")
        pbr = described.get("pbrMetallicRoughness", {})
        if older:
            pbr = {
                "baseColorFactor": older.get("diffuseFactor"),
                "baseColorTexture": older.get("diffuseTexture"),
                "metallicFactor": 0,
            }
        red, green, blue, opacity = pbr.get("baseColorFactor") or (1, 1, 1, 1)
        roughness = pbr.get("roughnessFactor", 1)
        metallic = pbr.get("metallicFactor", 1)
        if packed := pbr.get("metallicRoughnessTexture"):
            roughness, metallic = (
                self._image(packed["index"])[..., 1:3].mean(axis=(0, 1))
                / 255
                * (roughness, metallic)
            )
        reference = pbr.get("baseColorTexture") or {}
        mode = described.get("alphaMode", "OPAQUE")
        cutoff = {
            "OPAQUE": None,
            "MASK": described.get("alphaCutoff", 0.5) / max(opacity, 1e-6),
        }.get(mode, CLEAR)
        texture = self._texture(reference["index"], cutoff) if reference else None
        return physical((red, green, blue), roughness, metallic, texture), reference

    def _read_texture(self, number: int, cutoff: float | None) -> Texture:
        return as_texture(self._image(number), cutoff)

    def _image(self, texture: int) -> np.ndarray:
        entry = self.document["textures"][texture]
        image = self.document["images"][
            entry.get("extensions", {}).get("EXT_texture_webp", entry)["source"]
        ]
        return texels(
            self.path,
            self._uri(image["uri"]) if "uri" in image else bytes(self._view(image["bufferView"])),
        )

    def _accessor(self, number: int) -> np.ndarray:
        accessor = self.document["accessors"][number]
        shape = (accessor["count"], _WIDTHS[accessor["type"]])
        if shape[0] > 3 * MAX_TRIANGLES:
            raise SimgapError(
                f"{self.path}: over the limit of {MAX_TRIANGLES:,} triangles; decimate it"
            )
        values = (
            self._array(accessor, shape)
            if "bufferView" in accessor
            else np.zeros(shape, _TYPES[accessor["componentType"]])
        )
        if sparse := accessor.get("sparse"):
            values = values.copy()
            rows = self._array(sparse["indices"], (sparse["count"], 1))[:, 0]
            values[rows] = self._array(
                {"componentType": accessor["componentType"], **sparse["values"]},
                (len(rows), shape[1]),
            )
        return _normalised(values, accessor)

    def _array(self, entry: dict, shape: tuple[int, int]) -> np.ndarray:
        kind = np.dtype(_TYPES[entry["componentType"]])
        stride = (
            self.document["bufferViews"][entry["bufferView"]].get("byteStride")
            or shape[1] * kind.itemsize
        )
        return np.ndarray(
            shape,
            kind,
            self._view(entry["bufferView"]),
            entry.get("byteOffset", 0),
            (stride, kind.itemsize),
        )

    def _view(self, number: int) -> memoryview:
        view = self.document["bufferViews"][number]
        return memoryview(self._buffer(view["buffer"]))[view.get("byteOffset", 0) :][
            : view["byteLength"]
        ]

    def _read_buffer(self, number: int) -> bytes:
        uri = self.document["buffers"][number].get("uri")
        return self._uri(uri) if uri else self._embedded

    def _uri(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return read_bytes(companion(self.path, unquote(uri)))


def companion(model: Path, name: str) -> Path:
    """A file that a model names. Its path may be another machine's, so its bare name counts too."""
    written = name.strip().strip('"').replace("\\", "/")
    for path in (model.parent / written, model.parent / written.rpartition("/")[2]):
        if path.is_file():
            return path
    raise SimgapError(f"{model}: its file {written} is missing; put it beside the model")


def _normalised(values: np.ndarray, accessor: dict) -> np.ndarray:
    return (
        values / np.iinfo(values.dtype).max
        if accessor.get("normalized") and values.dtype.kind != "f"
        else values
    )


def _local(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    *axis, w = node.get("rotation", (0, 0, 0, 1))
    cross = np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _texture_coordinates(attributes: dict[str, np.ndarray], reference: dict) -> np.ndarray | None:
    change = reference.get("extensions", {}).get("KHR_texture_transform", {})
    uv = attributes.get(f"TEXCOORD_{change.get('texCoord', reference.get('texCoord', 0))}")
    if uv is None or not reference:
        return None
    c = np.cos(change.get("rotation", 0))
    s = np.sin(change.get("rotation", 0))
    return (uv * np.array(change.get("scale", 1))) @ np.array([[c, -s], [s, c]]) + change.get(
        "offset", 0
    )
