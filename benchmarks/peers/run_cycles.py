"""Renders exported simgap scenes with Blender Cycles. It runs in Blender's own environment.

Usage: run_cycles.py SCENES JOB_JSON. The job is a folder to write, a frame count and settings.

It is written for Cycles' speed. Data persists between frames, every mesh stays instanced, and
no shader is compiled after the start: objects carry their materials' values as attributes.
"""

import json
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector


class Nodes:
    def __init__(self, tree):
        self.tree = tree
        tree.nodes.clear()

    def add(self, kind, inputs=(), **properties):
        node = self.tree.nodes.new(f"ShaderNode{kind}")
        for name, value in properties.items():
            setattr(node, name, value)
        for socket, value in dict(inputs).items():
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[socket])
            else:
                node.inputs[socket].default_value = value
        return node.outputs

    def maths(self, operation, *values):
        return self.add("Math", enumerate(values), operation=operation)[0]

    def vectors(self, operation, *values):
        outputs = self.add("VectorMath", enumerate(values), operation=operation)
        return outputs["Value" if operation == "DOT_PRODUCT" else "Vector"]

    def attribute(self, name):
        return self.add("Attribute", attribute_type="OBJECT", attribute_name=name)


def make_material(slot, textured, glossy, glowing, atlas):
    """simgap's material, with only the parts that this slot ever uses."""
    material = bpy.data.materials.new("material")
    material.cycles.emission_sampling = "NONE"
    nodes = Nodes(material.node_tree)
    paint = nodes.attribute(f"colour{slot}")
    colour = paint["Vector"]
    if textured:
        place = nodes.attribute(f"place{slot}")
        uv = nodes.vectors(
            "FRACTION", nodes.vectors("MULTIPLY", nodes.add("UVMap")[0], place["Alpha"])
        )
        uv = nodes.vectors(
            "MULTIPLY_ADD", uv, nodes.attribute(f"extent{slot}")["Vector"], place["Vector"]
        )
        texel = nodes.add("TexImage", {0: uv}, image=atlas, interpolation="Closest")[0]
        colour = nodes.vectors("MULTIPLY", colour, texel)
    shader = nodes.add("BsdfDiffuse", {"Color": colour})[0]
    if glossy:
        finish = nodes.attribute(f"finish{slot}")
        facing, rise, roughness = nodes.add("SeparateXYZ", {0: finish["Vector"]})
        away = nodes.add("LayerWeight", {"Blend": 0.5})["Facing"]
        share = nodes.maths("MULTIPLY_ADD", nodes.maths("POWER", away, 5), rise, facing)
        tint = nodes.add("MixRGB", {0: finish["Alpha"], 1: (1, 1, 1, 1), 2: colour})[0]
        mirror = nodes.add(
            "BsdfAnisotropic", {"Color": tint, "Roughness": roughness}, distribution="GGX"
        )[0]
        shader = nodes.add("MixShader", {0: share, 1: shader, 2: mirror})[0]
    if glowing:
        glow = nodes.add("Emission", {0: colour, 1: paint["Alpha"]})[0]
        shader = nodes.add("AddShader", {0: shader, 1: glow})[0]
    nodes.add("OutputMaterial", {0: shader})
    return material


def make_image(pixels):
    image = bpy.data.images.new("image", pixels.shape[1], pixels.shape[0], float_buffer=True)
    image.pixels.foreach_set(np.dstack([pixels, np.ones(pixels.shape[:2], np.float32)]).ravel())
    return image


def make_mesh(arrays, materials):
    count = len(arrays["slots"])
    mesh = bpy.data.meshes.new("mesh")
    mesh.vertices.add(3 * count)
    mesh.loops.add(3 * count)
    mesh.polygons.add(count)
    mesh.vertices.foreach_set("co", arrays["corners"].ravel())
    mesh.loops.foreach_set("vertex_index", np.arange(3 * count, dtype=np.int32))
    mesh.polygons.foreach_set("loop_start", np.arange(0, 3 * count, 3, dtype=np.int32))
    mesh.polygons.foreach_set("material_index", arrays["slots"])
    mesh.uv_layers.new().data.foreach_set("uv", arrays["uv"].ravel())
    mesh.update()
    mesh.shade_smooth()
    mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "POINT").data.foreach_set(
        "vector", arrays["normals"].ravel()
    )
    for material in materials:
        mesh.materials.append(material)
    return mesh


class Stage:
    def __init__(self, folder):
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.folder = folder
        self.scene = bpy.context.scene
        self.index = json.loads((folder / "index.json").read_text())
        self.atlas = make_image(np.load(folder / "atlas.npy"))
        self.meshes = {}
        self.materials = {}
        self.placed = []
        self.scene.camera = self.link(bpy.data.cameras.new("camera"))
        self.sun = self.link(bpy.data.lights.new("sun", "SUN"))
        self.scene.world = bpy.data.worlds.new("world")
        nodes = Nodes(self.scene.world.node_tree)
        self.sky = nodes.add("TexEnvironment")[0].node
        background = nodes.add("Background", {0: self.sky.outputs[0]})
        nodes.add("OutputWorld", {0: background[0]})
        self.set_up_rendering()

    def link(self, data):
        item = bpy.data.objects.new("object", data)
        self.scene.collection.objects.link(item)
        return item

    def set_up_rendering(self):
        render = self.scene.render
        cycles = self.scene.cycles
        render.engine = "CYCLES"
        render.use_persistent_data = True
        render.dither_intensity = 0
        render.resolution_x, render.resolution_y = self.index["size"]
        render.use_compositing = render.use_sequencer = False
        self.scene.view_settings.view_transform = "Standard"
        self.scene.view_layers[0].use_pass_object_index = True
        cycles.use_denoising = False
        cycles.pixel_filter_type = "BOX"
        cycles.max_bounces = cycles.diffuse_bounces = cycles.glossy_bounces = self.index["bounces"]
        cycles.sample_clamp_indirect = cycles.blur_glossy = 0  # both would change the answer

    def mesh(self, number, is_shared):
        if number not in self.meshes:
            kinds = [(slot, *uses) for slot, uses in enumerate(self.index["slot_uses"][number])]
            for kind in set(kinds) - self.materials.keys():
                self.materials[kind] = make_material(*kind, self.atlas)
            arrays = np.load(self.folder / f"mesh{number}.npz")
            self.meshes[number] = make_mesh(arrays, [self.materials[kind] for kind in kinds])
            if is_shared:  # a copy under the ground keeps its BVH alive between frames
                self.link(self.meshes[number]).location = (0, 0, -500)
        return self.meshes[number]

    def show(self, frame):
        described = json.loads((self.folder / f"scene{frame}.json").read_text())
        bpy.data.batch_remove(self.placed)
        self.placed = []
        for number, entry in enumerate(described["instances"], start=1):
            item = self.link(self.mesh(entry["mesh"], entry["mesh"] in self.index["shared"]))
            item.matrix_world = Matrix(entry["to_world"])
            item.pass_index = number
            for name, values in entry["attributes"].items():
                item[name] = values
            self.placed.append(item)
        camera = self.scene.camera
        camera.matrix_world = Matrix(described["camera"]) @ Matrix.Diagonal((1, -1, -1, 1))
        camera.data.angle = described["fov"]
        camera.data.clip_start = 0.01
        camera.data.clip_end = 1e4
        direction, irradiance, radius = described["sun"]
        self.sun.rotation_euler = Vector(direction).to_track_quat("Z", "Y").to_euler()
        self.sun.data.energy = max(irradiance)
        self.sun.data.angle = 2 * radius
        self.sun.data.color = [channel / (max(irradiance) or 1) for channel in irradiance]
        self.sky.image = make_image(np.load(self.folder / f"sky{frame}.npy"))

    def render(self, out, frame):
        """The picture as PNG, and the object ids in an uncompressed EXR."""
        bpy.ops.render.render()
        files = self.scene.render.image_settings
        files.media_type = "MULTI_LAYER_IMAGE"
        files.exr_codec = "NONE"
        bpy.data.images["Render Result"].save_render(str(out / f"{frame:06d}.exr"))
        files.media_type = "IMAGE"
        files.file_format = "PNG"
        files.color_mode = "RGB"
        files.color_depth = "8"
        files.compression = 10
        bpy.data.images["Render Result"].save_render(str(out / f"{frame:06d}.png"))


def use_optix():
    preferences = bpy.context.preferences.addons["cycles"].preferences
    preferences.compute_device_type = "OPTIX"
    for device in preferences.get_devices_for_type("OPTIX"):
        device.use = device.type == "OPTIX"
    if not preferences.has_active_device():  # it would fall back on the CPU without a word
        sys.exit("Cycles finds no OptiX device")


def main(folder, job):
    stage = Stage(folder)
    out = Path(job["out"])
    out.mkdir()
    stage.scene.world.cycles.sampling_method = job["settings"].pop("sky_sampling")
    if job["settings"]["device"] == "GPU":
        use_optix()
    for name, value in job["settings"].items():
        setattr(stage.scene.cycles, name, value)
    for frame in range(job["frames"]):
        stage.show(frame)
        stage.render(out, frame)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
