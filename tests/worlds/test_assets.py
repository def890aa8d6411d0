import base64
import io
import json

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image
from samples import GREY, box, photo, scene, step_box, write

import simgap
from simgap import SimgapError
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source
from simgap.render.tracer import Tracer
from simgap.worlds.assets.mesh_files import READERS, load_model
from simgap.worlds.assets.pictures import hdr_sky
from simgap.worlds.scene import Instance, Light, Material, Scene, Texture

# A panel 2 wide and 1 high that faces +Z, with Y up. Its picture is red at the top left.
POINTS = np.float32([(-1, 0, 0), (1, 0, 0), (1, 1, 0), (-1, 1, 0)])
PICTURE = np.uint8([[(255, 0, 0, 255), (0, 255, 0, 255)], [(0, 0, 255, 255), (9, 9, 9, 0)]])
OBJ = (
    "mtllib a.mtl\nv -1 0 0\nv 1 0 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 "
    "1\nusemtl m\nf 1/1 2/2 3/3 4/4\n"
)


@pytest.fixture(scope="module")
def tracer():
    return Tracer()


def gltf(path, nodes=({"mesh": 0},), reference=(), points=POINTS, image=None):
    def uri(content):
        return "data:application/octet-stream;base64," + base64.b64encode(content).decode()

    png, order = io.BytesIO(), [0, 1, 2, 0, 2, 3]
    Image.fromarray(PICTURE).save(png, "PNG")
    rows = np.hstack([points, np.float32([(0, 1), (1, 1), (1, 0), (0, 0)])])[order]
    common = {"bufferView": 0, "componentType": 5126, "count": 6}
    pbr = {"baseColorTexture": {"index": 0, **dict(reference)}, "metallicFactor": 0}
    document = {
        "nodes": list(nodes),
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}]}
        ],
        "materials": [{"pbrMetallicRoughness": pbr, "alphaMode": "MASK"}],
        "accessors": [{**common, "type": "VEC3"}, {**common, "type": "VEC2", "byteOffset": 12}],
        "bufferViews": [{"buffer": 0, "byteLength": rows.nbytes, "byteStride": 20}],
        "buffers": [{"uri": uri(rows.tobytes())}],
        "textures": [{"source": 0}],
        "images": [{"uri": image or uri(png.getvalue())}],
    }
    return write(path, document)


def obj(folder):
    write(
        folder / "a.mtl", "\ufeffnewmtl m\r\nmap_Kd -s 1 1 1 C:\\art\\a b.png\r\nmap_d a b.png\r\n"
    )
    write(folder / "a b.png", PICTURE)
    return write(folder / "a.obj", OBJ)


def quarters(tracer, model):
    """From the front: the strongest channel in each quarter, or None where the sky shows."""
    view = scene([])
    camera = type(view.camera).posed((40, 20), 90, (1, 0, 0), yaw=180)
    item = Instance(model.mesh, np.eye(4), model.materials, 0)
    frame = tracer.trace(Scene((item,), camera, view.light, 9), TraceSettings(engine="lambert"))
    return [
        [
            None if frame.labels.semantic[y, x] else int(frame.radiance[y, x].argmax())
            for x in (10, 30)
        ]
        for y in (5, 15)
    ]


def test_one_mesh_as_gltf_and_as_obj_has_one_pose(tracer, tmp_path):
    # Stored lying down and at twice the size, with nodes that undo both.
    nodes = [
        {"children": [1], "scale": [0.5] * 3},
        {"mesh": 0, "rotation": [0.5**0.5, 0, 0, 0.5**0.5]},
    ]
    turned = gltf(
        tmp_path / "turned.gltf", nodes, points=2 * POINTS[:, [0, 2, 1]] * np.float32([1, 1, -1])
    )
    for file in (gltf(tmp_path / "a.gltf"), turned, obj(tmp_path)):
        model = load_model(file)
        assert model.size == pytest.approx((0, 2, 1), abs=1e-6)
        assert quarters(tracer, model) == [[0, 1], [2, None]]


def test_a_texture_transform(tracer, tmp_path):
    shifted = gltf(
        tmp_path / "a.gltf",
        reference={"extensions": {"KHR_texture_transform": {"offset": [0.5, 0]}}},
    )
    assert quarters(tracer, load_model(shifted)) == [[1, 0], [None, 2]]


def test_millimetre_parts_are_shown_in_metres_and_empty_frames_flagged(tmp_path, cli):
    step_box(tmp_path / "parts/block.step")
    trimesh.creation.box((10, 20, 30)).export(tmp_path / "parts/Pin.STL", "stl")
    command = ("render", "objects", "--meshes", "parts", "-n", 6, "--size", "64x48", "--spp", 1)
    outcome = cli(*command, "--out", "near")
    assert (
        "block.step is 0.08 x 0.04 x 0.02 m" in outcome.err
        and "Pin.STL is 0.01 x 0.02 x 0.03 m" in outcome.err
    )
    assert set(simgap.check("near").objects) == {"Pin", "block"} and "no object" not in outcome.out
    assert (
        "6 of 6 frames show no object"
        in cli(*command, "--out", "far", "--set", "pose.range=900").out
    )
    assert load_model(tmp_path / "parts/Pin.STL", units="in", up="y").size == pytest.approx(
        (0.762, 0.254, 0.508)
    )


def test_a_plys_vertex_colours(tracer, tmp_path):
    trimesh.Trimesh(POINTS, [(0, 1, 2), (0, 2, 3)], vertex_colors=[(0, 200, 0)] * 4).export(
        tmp_path / "a.ply"
    )
    assert quarters(tracer, load_model(tmp_path / "a.ply", up="y")) == [[1, 1], [1, 1]]


def test_gltf_vertex_colours_multiply_the_texture(tracer, tmp_path):
    """The points serve as colours too, and their mean has green alone."""
    document = json.loads(gltf(tmp_path / "a.gltf").read_text())
    document["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"] = 0
    (material,) = load_model(write(tmp_path / "a.gltf", document)).materials
    assert material.colour == pytest.approx((0, 0.5, 0)) and material.texture.pixels.shape[:2] == (
        2,
        2,
    )


def test_a_broken_mesh_or_a_missing_texture_names_its_file(tmp_path):
    textured = obj(tmp_path)
    (tmp_path / "a b.png").unlink()
    for file, words in (
        (textured, "a b.png is missing"),
        (gltf(tmp_path / "b.gltf", image="gone.png"), "b.gltf: its file gone.png is missing"),
        (gltf(tmp_path / "c.gltf", [{"mesh": 0, "children": [0]}]), "c.gltf: a broken mesh"),
        (gltf(tmp_path / "d.gltf", points=POINTS * np.float32("nan")), "d.gltf: a broken mesh"),
        *(
            (write(tmp_path / f"e{suffix}", "garbage"), f"e{suffix}: (a broken mesh|malformed XML)")
            for suffix in READERS
        ),
    ):
        with pytest.raises(SimgapError, match=words):
            load_model(file)


def test_every_shared_model_has_materials_and_twins_agree(shared):
    files = [file for file in (shared / "assets").rglob("*") if file.suffix in READERS]
    models = {file.relative_to(shared / "assets").as_posix(): load_model(file) for file in files}
    assert len(models) == 47
    assert all(all(model.materials) and 0.3 < max(model.size) < 40 for model in models.values())
    for name in ("building_A_withoutBase", "streetlight"):
        assert models[f"kaykit_city/obj/{name}.obj"].size == pytest.approx(
            models[f"kaykit_city/gltf/{name}.gltf"].size, rel=1e-4
        )
    assert np.argmax(models["cesium_man/CesiumMan.glb"].size) == 2


def test_holes_pass_colour_shadow_depth_and_ids_alike(tracer):
    stripes = Texture(np.zeros((1, 2, 3), np.float32), span=0.5, holes=np.array([[True, False]]))
    leaves = box((-50, -50, 1), (50, 50, 1.01), Material((1, 1, 1), stripes), label=1, thing=True)
    floor, light = (
        box((-50, -50, -1), (50, 50, 0), GREY),
        {"sky": 0, "pitch": -90, "sun_irradiance": (np.pi,) * 3},
    )
    for engine in ("raytrace", "pathtrace"):
        below = tracer.trace(
            scene([floor, leaves], position=(0, 0, 0.9), size=(32, 200), **light),
            TraceSettings(engine=engine),
        )
        assert below.radiance.mean() == pytest.approx(0.25, abs=0.01)
    above = tracer.trace(
        scene([floor, leaves], position=(0, 0, 2), size=(64, 200), **light),
        TraceSettings(engine="lambert"),
    )
    through = above.labels.semantic == 0
    assert through.mean() == pytest.approx(0.5, abs=0.05)
    assert np.array_equal(through, above.labels.instances == 0) and np.array_equal(
        through, above.labels.depth > 1.5
    )
    assert np.mean(through == (above.radiance[..., 0] > 0.25)) > 0.97


def test_a_panoramas_sun_is_found_with_few_samples_and_none_of_it_is_lost(tracer):
    sky = np.full((64, 128, 3), 0.5, np.float32)
    sky[16, 40], sky[20:22, 90:93] = (9000, 6000, 3000), 300
    theta = (np.arange(64) + 0.5) * np.pi / 64
    irradiance = np.maximum(np.cos(theta) * np.sin(theta), 0) @ sky.sum(axis=1) * (np.pi / 64) ** 2
    floor = scene([box((-500, -500, -1), (500, 500, 0), GREY)], pitch=-60)
    lit = Scene(floor.instances, floor.camera, Light(sky))
    # Lambert merges all suns into one, which is only about right for two of different colours.
    for engine, error in (("lambert", 0.1), ("pathtrace", 0.02)):
        radiance = tracer.trace(lit, TraceSettings(engine=engine, spp=16)).radiance
        assert radiance.mean(axis=(0, 1)) == pytest.approx(0.5 * irradiance / np.pi, rel=error)
        assert radiance[..., 1].std() < 0.05 * radiance[..., 1].mean()


def test_a_panorama_is_not_mirrored(tracer, tmp_path):
    panorama = np.ones((32, 64, 3), np.float32)
    panorama[:, :4], panorama[:, -4:] = (1, 1, 3), (3, 1, 1)  # red right of the seam, blue left
    cv2.imwrite("sky.hdr", panorama)
    view = Scene((), scene([]).camera, Light(hdr_sky(tmp_path / "sky.hdr", "")))
    assert tracer.trace(view, TraceSettings()).radiance[12, [10, 22]].argmax(axis=1).tolist() == [
        2,
        0,
    ]


def test_a_street_with_the_users_cars_textures_and_skies(tmp_path):
    (tmp_path / "own/meshes/car").mkdir(parents=True)
    trimesh.creation.box((20, 50, 10)).export(tmp_path / "own/meshes/car/a.stl")
    write(tmp_path / "own/textures/asphalt/a.png", np.full((4, 4, 3), (255, 0, 0), np.uint8))
    cv2.imwrite("own/sky.hdr", np.full((4, 8, 3), 2, np.float32))
    file = write(
        tmp_path / "own/world.yaml",
        "assets: {meshes: meshes, textures: textures, skies: sky.hdr, share: 1}",
    )
    source = load_source(file)
    street = source.world.sample(0, 0, (64, 48))
    cars = [item for item in street.instances if len(item.mesh.slots) == 12 and item.thing]
    assert cars and street.light.sky.shape == (4, 8, 3)
    assert street.instances[0].materials[0].texture.pixels[0, 0].tolist() == [1, 0, 0]
    for car in cars:
        assert np.linalg.norm(car.to_world[:3, :3], axis=0) * (0.02, 0.05, 0.01) == pytest.approx(
            (2, 4.25, 1.52), rel=0.25
        )

    before = source.priors.assets.version
    write(tmp_path / "own/textures/asphalt/a.png", photo())
    assert load_source(file).priors.assets.version != before
    (tmp_path / "own/meshes/car").rename(tmp_path / "own/meshes/cars")
    with pytest.raises(SimgapError, match="did you mean 'car'"):
        load_source(file)


def test_parts_over_the_users_backgrounds(tmp_path):
    step_box(tmp_path / "parts/block.step")
    write(
        tmp_path / "photos/a.png", np.uint8([[(0, 0, 255)] * 40] * 15 + [[(0, 255, 0)] * 40] * 15)
    )
    changes = {
        "assets": {"meshes": "parts", "backgrounds": "photos", "share": 1},
        "surroundings.distractors": 0,
    }
    simgap.render("objects", 3, "data", size="64x48", spp=2, set=changes)
    for frame in range(3):
        picture, mask = (
            np.array(Image.open(f"data/{kind}/{frame:06d}.png")) for kind in ("images", "semantic")
        )
        strongest = np.where(mask == 0, picture.argmax(axis=2), -1)
        assert (strongest[:8] == 2).sum() > 0.9 * (mask[:8] == 0).sum()
        assert (strongest[-8:] == 1).sum() > 0.9 * (mask[-8:] == 0).sum()


@pytest.mark.parametrize("by_face", [False, True])
def test_a_ply_file_shows_the_texture_that_it_names(tmp_path, by_face):
    write(tmp_path / "skin.png", np.array([[(255, 0, 0)], [(0, 0, 255)]], np.uint8))
    on_vertex = "" if by_face else "property float texture_u\nproperty float texture_v\n"
    on_face = "property list uchar float texcoord\n" if by_face else ""
    rows = [f"{point} {'' if by_face else '0.5 0.9'}" for point in ("0 0 0", "1 0 0", "0 1 0")]
    face = "3 0 1 2" + (" 6" + " 0.5 0.9" * 3 if by_face else "")
    content = (
        "ply\nformat ascii 1.0\ncomment TextureFile skin.png\nelement vertex 3\nproperty float x\n"
        f"property float y\nproperty float z\n{on_vertex}element face 2\n"
        f"property list uchar int vertex_indices\n{on_face}end_header\n"
    ) + "\n".join([*rows, face, face, ""])
    model = load_model(write(tmp_path / "part.ply", content))
    pixels = model.materials[0].texture.pixels
    assert pixels[int(2 * model.mesh.uv[0, 0, 1]), 0].tolist() == [1, 0, 0]  # v = 1 is the top
    (tmp_path / "skin.png").unlink()
    with pytest.raises(SimgapError, match=r"skin\.png is missing"):
        load_model(tmp_path / "part.ply")


def test_from_meshes_to_a_detector_in_one_study(tmp_path, weights, cli):
    step_box(tmp_path / "parts/block.step")
    tiny = {
        "frames": {"train": 4, "test": 3},
        "size": "56x42",
        "train": {"steps": 3, "batch": 2, "random_crop": 42, "weights": weights},
    }
    settings = [
        word for key, value in tiny.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]
    (run,) = cli("run", "objects", "--meshes", "parts", *settings, "--json").json()["runs"]
    assert (list(run["sim"]["per_class"]), run["stand_in"]) == (["block"], True)
    assert simgap.run("runs/objects/study.yaml", dry_run=True).to_do == []
    step_box(tmp_path / "parts/block.step", (10, 10, 90))
    assert "tracing" in simgap.run("runs/objects/study.yaml", dry_run=True).to_do[0]
    assert "--meshes" in cli("run", "objects").refusal()


def test_denoising_lowers_the_error_and_leaves_the_labels(tracer):
    street = load_source("street").world.sample(0, 0, (96, 72))
    reference, raw, denoised = (
        tracer.trace(street, TraceSettings(spp=spp, denoise=denoise), spp)
        for spp, denoise in ((256, False), (4, False), (4, True))
    )
    errors = [
        np.mean((np.sqrt(f.radiance.clip(0, 1)) - np.sqrt(reference.radiance.clip(0, 1))) ** 2)
        for f in (raw, denoised)
    ]
    assert errors[1] < 0.7 * errors[0]
    assert np.array_equal(raw.labels.semantic, denoised.labels.semantic)
