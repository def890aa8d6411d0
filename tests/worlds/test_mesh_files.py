import numpy as np
import pytest
from samples import write

from simgap import SimgapError
from simgap.worlds.assets import Assets
from simgap.worlds.assets.mesh_files import load_model
from simgap.worlds.assets.pictures import texels
from simgap.worlds.calibration import read_calibration

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n"
OUTSIDE = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INSIDE = "f 2 3 1\nf 4 2 1\nf 3 4 1\nf 4 3 2\n"


def area(model):
    a, b, c = model.mesh.corners.transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


@pytest.mark.parametrize("start", range(6))
def test_a_concave_polygon_keeps_its_area_from_any_corner(tmp_path, start):
    points = "v 0 0 0\nv 2 0 0\nv 2 0 1\nv 1 0 1\nv 1 0 2\nv 0 0 2\n"
    face = " ".join(str((start + n) % 6 - 6) for n in range(6))
    model = load_model(write(tmp_path / "a.obj", f"{points}f {face}\n{TETRAHEDRON}"))
    assert area(model) == pytest.approx(3)


def test_of_doubled_faces_the_outer_ones_stay(tmp_path):
    write(tmp_path / "a.mtl", "newmtl in\nKd 1 0 0\nnewmtl out\nKd 0 1 0\n")
    points = "v 1 1 1\nv 1 -1 -1\nv -1 -1 1\nv -1 1 -1\n"
    content = f"mtllib a.mtl\n{points}usemtl in\n{INSIDE}usemtl out\n{OUTSIDE}"
    model = load_model(write(tmp_path / "a.obj", content))
    assert [model.materials[slot].colour for slot in model.mesh.slots] == [(0, 1, 0)] * 4


def test_a_large_texture_keeps_its_colour_under_no_alpha(tmp_path):
    picture = np.full((4, 2048, 4), (255, 0, 0, 0), np.uint8)
    assert texels(write(tmp_path / "a.png", picture))[0, 0].tolist() == [255, 0, 0, 0]


def test_collision_hulls_are_left_out(tmp_path, capsys):
    links = "".join(
        f'<{tag}><geometry><mesh filename="package://box/{tag}/a.obj"/></geometry></{tag}>'
        for tag in ("visual", "collision")
    )
    write(tmp_path / "m/box/box.urdf", f"<robot><link>{links}</link></robot>")
    for tag in ("visual", "collision"):
        write(tmp_path / f"m/box/{tag}/a.obj", TETRAHEDRON + OUTSIDE)
    (model,) = Assets(meshes=str(tmp_path / "m")).models()["box"]
    assert len(model.mesh.corners) == 4 and "collision hulls" in capsys.readouterr().err


def test_a_class_that_cannot_be_read_is_not_dropped(tmp_path):
    write(tmp_path / "m/a.obj", TETRAHEDRON + OUTSIDE)
    write(tmp_path / "m/a.blend", "source")
    assert list(Assets(meshes=str(tmp_path / "m")).models()) == ["a"]
    write(tmp_path / "m/b.fbx", "another part")
    with pytest.raises(SimgapError, match=r"b\.fbx"):
        Assets(meshes=str(tmp_path / "m")).models()


def test_the_version_follows_every_file_that_a_mesh_names(tmp_path):
    mesh = write(tmp_path / "m/a.obj", f"mtllib a.mtl\n{TETRAHEDRON}{OUTSIDE}")
    write(tmp_path / "m/a.mtl", "newmtl a\nmap_Kd -s 1 1 1 ../skin.png\n")
    versions = set()
    for level in (0, 9):
        write(tmp_path / "skin.png", np.full((2, 2, 3), level, np.uint8))
        versions.add(Assets(meshes=str(mesh)).version)
    assert len(versions) == 2


def test_a_lens_is_read_by_its_name_or_refused(tmp_path):
    def lens(name):
        given = "image_width: 4\nimage_height: 3\nK: [5, 0, 2, 0, 5, 1, 0, 0, 1]\nD: [1, 2, 3, 4]\n"
        return read_calibration(write(tmp_path / "c.yaml", f"{given}distortion_model: {name}"))

    assert [lens(name)["model"] for name in ("Kannala_Brandt", "radtan")] == ["fisheye", "pinhole"]
    with pytest.raises(SimgapError, match="double_sphere"):
        lens("double_sphere")
