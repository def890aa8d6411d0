"""Writes simgap's scenes as the arrays that `peers/run_cycles.py` reads."""

import json
import math
from collections import Counter

import numpy as np

from simgap.worlds.meshes import face_normals

ATLAS_WIDTH = 3072


def export(scenes, bounces, folder):
    folder.mkdir()
    instances = [item for scene in scenes for item in scene.instances]
    meshes = {mesh: number for number, mesh in enumerate(dict.fromkeys(i.mesh for i in instances))}
    textures = dict.fromkeys(m.texture for item in instances for m in item.materials if m.texture)
    atlas, places = _atlas(textures)
    np.save(folder / "atlas.npy", atlas)
    for mesh, number in meshes.items():
        # Cycles wants shading normals on the side that the winding gives.
        side = np.sign(np.einsum("fcx,fx->fc", mesh.normals, face_normals(mesh.corners)))
        arrays = {name: getattr(mesh, name) for name in ("corners", "uv", "slots")}
        np.savez(folder / f"mesh{number}.npz", normals=mesh.normals * side[..., None], **arrays)
    for frame, scene in enumerate(scenes):
        (folder / f"scene{frame}.json").write_text(json.dumps(_described(scene, meshes, places)))
        sky = scene.light.sky[::-1, ::-1]
        np.save(folder / f"sky{frame}.npy", np.roll(sky, sky.shape[1] // 2, axis=1))
    frames_of = Counter(mesh for scene in scenes for mesh in {i.mesh for i in scene.instances})
    index = {
        "size": [scenes[0].camera.width, scenes[0].camera.height],
        "bounces": bounces,
        "shared": [meshes[mesh] for mesh, frames in frames_of.items() if frames > 1],
        "slot_uses": [_slot_uses([i for i in instances if i.mesh is mesh]) for mesh in meshes],
    }
    (folder / "index.json").write_text(json.dumps(index))


def _slot_uses(instances):
    """For each slot of a mesh: whether it is ever textured, glossy or glowing."""
    return [
        [
            any(getattr(material, part) for material in slot)
            for part in ("texture", "grazing", "glow")
        ]
        for slot in zip(*(item.materials for item in instances), strict=True)
    ]


def _atlas(textures):
    """All textures on shelves in one image, after a white texel, and where each one lies."""
    corners = {None: (0, 0, 1, 1)}
    x = 1
    y = 0
    shelf = 1
    for texture in sorted(textures, key=lambda texture: -len(texture.pixels)):
        height, width, _ = texture.pixels.shape
        if x + width > ATLAS_WIDTH:
            x = 0
            y = y + shelf
            shelf = 0
        corners[texture] = (x, y, width, height)
        x = x + width
        shelf = max(shelf, height)
    atlas = np.ones((y + shelf, ATLAS_WIDTH, 3), np.float32)
    for texture in textures:
        x, y, width, height = corners[texture]
        atlas[y : y + height, x : x + width] = texture.pixels
    scale = np.tile(atlas.shape[1::-1], 2)
    return atlas, {texture: (corner / scale).tolist() for texture, corner in corners.items()}


def _attributes(materials, places):
    values = {}
    for slot, material in enumerate(materials):
        x, y, width, height = places[material.texture]
        rise = material.grazing - material.facing
        roughness = math.sqrt(material.alpha)
        values[f"colour{slot}"] = [*material.colour, material.glow]
        values[f"finish{slot}"] = [material.facing, rise, roughness, material.metal]
        values[f"place{slot}"] = [x, y, 0, 1 / material.texture.span if material.texture else 0]
        values[f"extent{slot}"] = [width, height, 0]
    return {name: [float(number) for number in numbers] for name, numbers in values.items()}


def _described(scene, meshes, places):
    camera = scene.camera
    light = scene.light
    return {
        "camera": camera.to_world.tolist(),
        "fov": 2 * math.atan(camera.width / 2 / camera.fx),
        "sun": [light.sun_direction, light.sun_irradiance, light.sun_radius],
        "instances": [
            {
                "mesh": meshes[item.mesh],
                "to_world": item.to_world.tolist(),
                "attributes": _attributes(item.materials, places),
            }
            for item in scene.instances
        ],
    }
