import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from samples import files_of, write

import simgap
from simgap import SimgapError
from simgap.render.source import load_source
from simgap.worlds.meshes import creased_normals, face_normals
from simgap.worlds.tabletop.finishes import parse_finish

SIZE = (80, 60)
# Parts as unions of boxes (centre, sides) in millimetres, so distances to them have a closed form.
BLOCKS = {
    "brick": [((0, 0, 0), (60, 30, 20))],
    "channel": [((0, 0, -12), (80, 40, 6)), ((0, 17, 0), (80, 6, 30)), ((0, -17, 0), (80, 6, 30))],
    "post": [((0, 0, 0), (20, 20, 70))],
}


def solid(name):
    boxes = (trimesh.creation.box(sides).apply_translation(at) for at, sides in BLOCKS[name])
    return trimesh.util.concatenate(boxes)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for name in BLOCKS:
        solid(name).export(folder / f"{name}.stl")
    return folder


def world(meshes, **changes):
    assets = {"meshes": str(meshes), **changes.pop("assets", {})}
    return load_source("tabletop", {"assets": assets, **changes}).world


def things(scene):
    return [item for item in scene.instances if item.thing]


def skin(item):
    """Points all over a part, in millimetres."""
    mesh = solid(list(BLOCKS)[item.label - 1]).subdivide_to_size(3, max_iter=8)
    return mesh.vertices @ item.to_world[:3, :3].T + 1000 * item.to_world[:3, 3]


def distance(points, item):
    """From the part; negative inside it."""
    local = (points - 1000 * item.to_world[:3, 3]) @ item.to_world[:3, :3]
    beyond = [
        np.abs(local - at) - np.divide(s, 2) for at, s in BLOCKS[list(BLOCKS)[item.label - 1]]
    ]
    return np.min([np.linalg.norm(b.clip(0), axis=1) + b.max(axis=1).clip(max=0) for b in beyond])


@pytest.mark.parametrize("arrangement", ["scattered", "pile", "bin"])
def test_no_part_floats_or_passes_through_another(parts, arrangement):
    made = world(parts, parts={"arrangement": arrangement, "count": 10})
    stacked = 0
    for frame in range(3):
        items = things(made.sample(1, frame, SIZE))
        for item in items:
            points = skin(item)
            gaps = [distance(points, other) for other in items if other is not item]
            assert min([*gaps, points[:, 2].min()]) > -1
            assert min([*gaps, points[:, 2].min()]) < 2.5
            stacked += points[:, 2].min() > 5
    assert stacked == 0 if arrangement == "scattered" else arrangement == "pile" or stacked


def test_scattered_parts_keep_their_size_and_rest_on_a_face(parts):
    made = world(parts, parts={"arrangement": "scattered", "upright": 0})
    items = [item for frame in range(6) for item in things(made.sample(0, frame, SIZE))]
    for item in items:
        rotation = item.to_world[:3, :3]
        assert rotation @ rotation.T == pytest.approx(np.eye(3), abs=1e-6)
        assert np.abs(rotation[2]).max() == pytest.approx(1, abs=1e-3)
    assert len({int(np.abs(item.to_world[2, :3]).argmax()) for item in items}) == 3


def test_upright_parts_stand_as_modelled(parts):
    made = world(parts, parts={"arrangement": "scattered", "upright": 1})
    assert [item.to_world[2, 2] for item in things(made.sample(0, 2, SIZE))] == pytest.approx(
        [1] * len(things(made.sample(0, 2, SIZE))), abs=1e-3
    )


def test_the_camera_is_where_the_user_says(parts):
    made = world(parts, camera={"range": 0.8, "elevation": 30}, parts={"count": 1})
    for frame in range(8):
        scene = made.sample(0, frame, SIZE)
        eye = scene.camera.to_world[:3, 3]
        assert (np.linalg.norm(eye), eye[2]) == pytest.approx((0.8, 0.4))
        assert len(things(scene)) <= 1


def test_frames_repeat_from_their_seed(parts, tmp_path):
    changes = {
        "assets.meshes": str(parts),
        "parts.arrangement": {"choice": ["bin", "held", "pile"]},
    }
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        simgap.render("tabletop", 4, name, size=SIZE, spp=1, seed=seed, set=changes)
    assert files_of(tmp_path / "a") == files_of(tmp_path / "b") != files_of(tmp_path / "c")


def test_a_flat_sheet_and_a_ball_can_be_piled(tmp_path):
    (tmp_path / "odd").mkdir()
    trimesh.Trimesh([(0, 0, 0), (50, 0, 0), (0, 40, 0)], [(0, 1, 2)]).export("odd/sheet.stl")
    trimesh.creation.icosphere(2, 20).export("odd/ball.stl")
    for arrangement in ("scattered", "bin"):
        made = world(tmp_path / "odd", parts={"arrangement": arrangement, "count": 4})
        items = things(made.sample(0, 0, SIZE))
        assert items and all(0 <= item.to_world[2, 3] + 1e-3 < 0.1 for item in items)


@pytest.mark.parametrize(
    ("words", "is_metal", "strongest"),
    [("Matte BLUE plastic", False, 2), ("brass, polished", True, 0), ("#10a020 anodised", True, 1)],
)
def test_a_finish_in_words_reaches_its_part_alone(parts, words, is_metal, strongest):
    made = world(parts, finishes={"Brick": words, "all": "red rubber"})
    for item in (item for frame in range(4) for item in things(made.sample(0, frame, SIZE))):
        (material,) = item.materials
        expected = (is_metal, strongest) if item.label == 1 else (False, 0)
        assert (material.metal == 1, np.argmax(material.colour)) == expected


def test_painted_metal_is_paint():
    assert parse_finish("green painted steel") == parse_finish("green paint")


@pytest.mark.parametrize(
    ("finish", "message"),
    [
        ("brick=blck plastic", "black"),
        ("brik=steel", "brick"),
        ("brick=red blue", "one colour"),
        ("steel", "all=steel"),
    ],
)
def test_a_mistaken_finish_is_named(parts, cli, finish, message):
    arguments = ("--meshes", parts, "--finish", finish, "-n", 1, "--out", "data")
    assert message in cli("render", "tabletop", *arguments).refusal()


@pytest.mark.parametrize("suffix", ["stl", "ply", "obj"])
@pytest.mark.parametrize(("scale", "units"), [(1, "mm"), (0.001, "m")])
def test_units_follow_from_the_size(tmp_path, capsys, suffix, scale, units):
    solid("brick").apply_scale(scale).export(f"brick.{suffix}")
    (model,) = world(tmp_path / f"brick.{suffix}").priors.models()["brick"]
    assert sorted(model.size) == pytest.approx([0.02, 0.03, 0.06])
    assert f"taken as {units}," in capsys.readouterr().err


def test_a_tiny_part_takes_the_units_of_its_fellows(tmp_path):
    for name, scale in (("a", 1), ("b", 1), ("washer", 1 / 30), ("in-metres", 0.001)):
        write(
            tmp_path / f"set/{name}.stl", solid("brick").apply_scale(scale).export(file_type="stl")
        )
    models = world(tmp_path / "set").priors.models()
    sizes = {name: max(model.size) for name, (model,) in models.items()}
    assert sizes == pytest.approx({"a": 0.06, "b": 0.06, "washer": 0.002, "in-metres": 0.06})


def test_a_size_that_makes_no_sense_is_refused(parts):
    with pytest.raises(SimgapError, match="60 m long"):
        world(parts, assets={"units": "m"})


def test_bop_models_are_millimetres_in_every_world(tmp_path):
    write(tmp_path / "models/models_info.json", "{}")
    solid("brick").export("models/obj_000001.ply")
    objects = load_source("objects", {"assets": {"meshes": str(tmp_path / "models")}})
    assert objects.priors.models()["obj_000001"][0].size == pytest.approx((0.06, 0.03, 0.02))


def test_a_photo_of_the_workplace_fills_the_view(parts, tmp_path):
    write(tmp_path / "empty/a.png", np.full((30, 40, 3), (10, 200, 10), np.uint8))
    changes = {
        "assets": {"meshes": str(parts), "backgrounds": "empty", "share": 1},
        "surroundings.clutter": 0,
        "parts.count": 0,
        "sensor.white_balance": 0,
    }
    simgap.render("tabletop", 3, "data", size=SIZE, spp=2, set=changes)
    for file in (tmp_path / "data/images").iterdir():
        assert (np.asarray(Image.open(file)).argmax(axis=2) == 1).mean() > 0.99
    assert not json.loads((tmp_path / "data/annotations.json").read_text())["annotations"]


def test_a_faceted_cylinder_is_shaded_round_with_flat_ends():
    corners = trimesh.creation.cylinder(1, 2, sections=24).triangles
    normals = creased_normals(corners)
    is_end = np.abs(face_normals(corners)[:, 2]) > 0.5
    assert np.abs(normals[is_end][..., 2]) == pytest.approx(1)
    assert normals[~is_end][..., :2] == pytest.approx(corners[~is_end][..., :2], abs=0.05)
