"""Poses, amodal masks and keypoints, checked by projecting the user's own files; and exports."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from samples import step_box, write, write_3mf

import simgap
from simgap import SimgapError

SIZE = (160, 120)
# An L with no symmetry, far from its file's origin; in millimetres.
PART = trimesh.util.concatenate(
    trimesh.creation.box(bounds=np.add(bounds, (200, -90, 40)))
    for bounds in ([(0, 0, 0), (80, 20, 30)], [(0, 20, 0), (25, 55, 12)])
)
CORNERS = {"heel": (200, -90, 40), "toe": (280, -70, 70)}
# Each file's unit, in millimetres.
FILES = {"a.stl": 1, "b.obj": 1000, "c.ply": 1, "d.glb": 1000, "e.dae": 1000}


def render(folder, files, frames=4, world="objects", **changes):
    for name, unit in files.items():
        (folder / "parts").mkdir(exist_ok=True)
        PART.copy().apply_scale(1 / unit).export(folder / "parts" / name)
    changes |= {"assets.meshes": str(folder / "parts")}
    simgap.render(
        world, frames, folder / "data", engine="lambert", size=SIZE, depth=True, set=changes
    )
    return folder / "data"


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    keypoints = {
        name[0]: {k: np.divide(p, unit).tolist() for k, p in CORNERS.items()}
        for name, unit in FILES.items()
    }
    folder = tmp_path_factory.mktemp("poses")
    return render(folder, FILES, 6, "tabletop", **{"assets.keypoints": keypoints})


def read(path):
    return json.loads(Path(path).read_text())


def bop_objects(folder):
    """A plain reader, from the BOP format's description."""
    for scene in sorted(Path(folder).glob("*/0*")):
        cameras, infos = read(scene / "scene_camera.json"), read(scene / "scene_gt_info.json")
        for image, truths in read(scene / "scene_gt.json").items():
            for number, truth in enumerate(truths):
                name = f"{int(image):06d}_{number:06d}.png"
                masks = {
                    k: np.array(Image.open(scene / k / name)) > 0 for k in ("mask", "mask_visib")
                }
                depth = np.array(Image.open(scene / "depth" / f"{int(image):06d}.png"))
                yield truth | cameras[image] | infos[image][number] | masks | {"depth": depth}


def silhouette(triangles, item):
    """The pixels whose centres the posed triangles cover, and the least and greatest depth."""
    points = triangles @ np.reshape(item["cam_R_m2c"], (3, 3)).T + item["cam_t_m2c"]
    pixels = points @ np.reshape(item["cam_K"], (3, 3)).T
    a = pixels[..., :2] / pixels[..., 2:]
    along = np.roll(a, 1, axis=1) - a
    to = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1)[:, :, None, None] - a
    sides = along[..., 0] * to[..., 1] - along[..., 1] * to[..., 0]
    inside = ((sides > 0).all(axis=3) | (sides < 0).all(axis=3)).any(axis=2)
    return inside, points[..., 2].min(), points[..., 2].max()


def test_each_file_lands_on_its_amodal_mask(rendered):
    simgap.convert(rendered, "bop", "bop")
    objects = list(bop_objects("bop"))
    for item in objects:
        inside, near, far = silhouette(PART.triangles, item)
        assert (inside != item["mask"]).sum() <= 1
        depth = item["depth"][item["mask_visib"]] * item["depth_scale"]
        assert near - 1 < depth.min() <= depth.max() < far + 1
        assert item["visib_fract"] == item["mask_visib"].sum() / item["mask"].sum()
        assert item["bbox_visib"] == list(cv2.boundingRect(item["mask_visib"].view(np.uint8)))
    assert {item["obj_id"] for item in objects} == set(range(1, 6))
    assert min(item["visib_fract"] for item in objects) < 0.9
    for number, info in read("bop/models/models_info.json").items():
        model = trimesh.load(f"bop/models/obj_{int(number):06d}.ply")
        assert model.bounds == pytest.approx(PART.bounds, abs=1e-3)
        assert info["diameter"] == pytest.approx(np.linalg.norm([80, 55, 30]), abs=1e-3)


@pytest.mark.parametrize(("units", "unit", "up"), [("in", 25.4, "y"), ("cm", 10, "z")])
def test_stated_units_and_axes_keep_the_files_frame(tmp_path, units, unit, up):
    data = render(tmp_path, {"a.stl": unit}, 1, **{"assets.units": units, "assets.up": up})
    simgap.convert(data, "bop", "bop")
    wrong = [(silhouette(PART.triangles, i)[0] != i["mask"]).sum() for i in bop_objects("bop")]
    assert max(wrong) <= 1


def as_3mf(folder):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in PART.vertices / 25.4)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in PART.faces)
    content = f"""<resources><object id="1"><mesh><vertices>{vertices}</vertices>
<triangles>{faces}</triangles></mesh></object></resources><build><item objectid="1"/></build>"""
    write_3mf(folder / "a.3mf", "inch", content)
    return PART


def as_usd(folder):
    stage = f"""#usda 1.0
(metersPerUnit = 0.01; upAxis = "Y")
def Mesh "a" {{
    point3f[] points = {[tuple(point) for point in (PART.vertices / 10).tolist()]}
    int[] faceVertexCounts = {[3] * len(PART.faces)}
    int[] faceVertexIndices = {PART.faces.ravel().tolist()}
}}"""
    write(folder / "a.usda", stage)
    return PART


def as_urdf(folder):
    PART.export(folder / "link.stl")
    robot = """<robot name="a"><link name="a"><visual><origin xyz="0 0.1 0"/><geometry>
<mesh filename="link.stl" scale="0.001 0.001 0.001"/></geometry></visual></link></robot>"""
    write(folder / "a.urdf", robot)
    return PART.copy().apply_translation((0, 100, 0))


def as_step(folder):
    step_box(folder / "a.step", (80, 40, 20))
    return trimesh.creation.box(bounds=[(0, 0, 0), (80, 40, 20)])


@pytest.mark.parametrize("saved", [as_3mf, as_usd, as_urdf, as_step])
def test_formats_that_declare_a_unit_keep_the_files_frame(tmp_path, saved):
    (tmp_path / "parts").mkdir()
    part = saved(tmp_path / "parts")
    simgap.convert(render(tmp_path, {}, 1), "bop", "bop")
    wrong = [(silhouette(part.triangles, i)[0] != i["mask"]).sum() for i in bop_objects("bop")]
    assert max(wrong) <= 1


def test_a_bop_export_reads_back_with_its_masks(rendered):
    simgap.convert(rendered, "bop", "bop")
    results = [
        {"scene_id": 0, "image_id": 0, "category_id": a["category_id"] - 1, "score": 1}
        | {"segmentation": a["segmentation"]}
        for a in read(rendered / "annotations.json")["annotations"]
        if a["image_id"] == 5
    ]
    write(Path("results.json"), json.dumps(results))
    assert simgap.eval("bop", "results.json", task="instances").score == pytest.approx(100)


def test_moved_meshes_are_asked_for_and_changed_ones_refused(tmp_path):
    data = render(tmp_path, {"a.stl": 1}, 1)
    shutil.move(tmp_path / "parts", "moved")
    with pytest.raises(SimgapError, match="pass --meshes"):
        simgap.convert(data, "bop", "bop")
    assert simgap.convert(data, "bop", "bop", meshes="moved").images == 1
    PART.copy().apply_scale(2).export("moved/a.stl")
    with pytest.raises(SimgapError, match="as it was rendered"):
        simgap.convert(data, "bop", "again", meshes="moved")


def test_keypoints_and_boxes_pass_through_the_lens(tmp_path):
    distortion = [-0.25, 0.06, 0.001, 0.002, 0]
    matrix = np.array([[150, 0, 82], [0, 155, 58], [0, 0, 1.0]])
    lens = {"image_width": 160, "image_height": 120, "distortion_coefficients": distortion}
    write(tmp_path / "lens.json", json.dumps(lens | {"camera_matrix": matrix.tolist()}))
    changes = {"calibration": "lens.json", "assets.keypoints": {"a": CORNERS}}
    data = render(tmp_path, {"a.stl": 1}, 6, **changes)
    states = set()
    for item in read(data / "annotations.json")["annotations"]:
        pose = item["pose"]
        points = (
            np.array([*CORNERS.values()]) @ np.transpose(pose["rotation"]) + pose["translation"]
        )
        projected = cv2.projectPoints(
            points, np.zeros(3), np.zeros(3), matrix, np.array(distortion)
        )
        depth = np.load(data / "depth" / f"{item['image_id']:06d}.npy")
        found = np.reshape(item["keypoints"], (2, 3))
        for (x, y, state), pixel, point in zip(
            found, projected[0][:, 0] + 0.5, points, strict=True
        ):
            states.add(state)
            assert not state or (x, y) == pytest.approx(pixel, abs=0.02)
            # Nothing nearer covers a point that shows, and something does cover a hidden one.
            around = 1000 * depth[max(0, int(y) - 1) : int(y) + 2, max(0, int(x) - 1) : int(x) + 2]
            assert state != 2 or around.max() > point[2] - 10
            assert state != 1 or around.min() < point[2]
        assert item["box_3d"][0] == pytest.approx(points[0] * pose["unit"], abs=1e-5)
        assert not found[0, 2] or item["box_3d_pixels"][0] == pytest.approx(found[0, :2], abs=0.02)
    assert states >= {1, 2}
    with pytest.raises(SimgapError, match="no lens distortion"):
        simgap.convert(data, "bop", "bop")


def test_a_keypoint_in_other_units_is_refused(tmp_path):
    with pytest.raises(SimgapError, match="'heel' lies far"):
        render(tmp_path, {"b.obj": 1000}, **{"assets.keypoints": {"b": CORNERS}})


def test_yolo_exports_hold_the_masks_boxes_and_keypoints(rendered):
    for layout in ("segment", "obb", "pose"):
        simgap.convert(rendered, f"yolo-{layout}", layout)
    rows = [
        [
            np.array(line.split()[1:], float)
            for line in Path(f"{layout}/labels/train/000000.txt").read_text().splitlines()
        ]
        for layout in ("segment", "obb", "pose")
    ]
    objects = [a for a in read(rendered / "annotations.json")["annotations"] if not a["image_id"]]
    for item, polygon, corners, pose in zip(objects, *rows, strict=True):
        ring = (polygon.reshape(-1, 2) * SIZE).ravel().tolist()
        mask = coco_mask.frPyObjects([ring], *SIZE[::-1])
        assert coco_mask.iou(mask, [item["segmentation"]], [0]) > 0.9
        inside = np.clip(item["oriented_box"], 0, SIZE)
        assert corners.reshape(4, 2) * SIZE == pytest.approx(inside, abs=0.01)
        assert (pose[4:].reshape(2, 3) * (*SIZE, 1)).ravel() == pytest.approx(item["keypoints"])
    assert yaml.safe_load(Path("pose/data.yaml").read_text())["kpt_shape"] == [2, 3]
