"""One scene, as each tool exports it: a box, a box turned by a right angle, and a triangle."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from samples import coco, photo, write

import simgap
from simgap import SimgapError
from simgap.data.masks.reading import read_mask

EXPECTED = {"cup": [4, 3, 12, 9], "pen": [18, 7, 22, 23], "rag": [24, 12, 36, 24]}
TRIANGLE = [(24, 12), (36, 12), (24, 24)]


def cvat(folder):
    image = (
        '<image id="0" name="a.jpg" width="40" height="30">'
        '<box label="cup" xtl="4" ytl="3" xbr="12" ybr="9"/><tag label="day"/>'
        '<box label="pen" xtl="12" ytl="13" xbr="28" ybr="17" rotation="90"/>'
        '<polygon label="rag" points="24,12;36,12;24,24"/></image>'
    )
    write(
        folder / "annotations.xml", f"<annotations>\r\n <version>1.1</version>{image}</annotations>"
    )


def label_studio(folder):
    values = [
        {"x": 10, "y": 10, "width": 20, "height": 20, "rectanglelabels": ["cup"]},
        {"x": 55, "y": 700 / 30, "width": 40, "height": 40 / 3, "rotation": 90, "labels": ["pen"]},
        {"points": [(x * 2.5, y / 0.3) for x, y in TRIANGLE], "polygonlabels": ["rag"]},
    ]
    result = [
        {"type": "x", "original_width": 40, "original_height": 30, "value": v} for v in values
    ]
    annotations = [{"id": 1, "result": result[:1]}, {"id": 2, "result": result}]
    tasks = [
        {"annotations": annotations, "data": {"image": "/data/upload/3/0f8a6c1e-a.jpg"}},
        {"annotations": [{"result": [], "was_cancelled": True}], "data": {"image": "b.jpg"}},
    ]
    write(folder / "project-3.json", "\ufeff" + json.dumps(tasks))


def labelme(folder, *more):
    shapes = [
        {"label": "cup", "shape_type": "rectangle", "points": [(12, 9), (4, 3)]},
        {
            "label": "pen",
            "shape_type": "rotation",
            "points": [(22, 7), (22, 23), (18, 23), (18, 7)],
        },
        {"label": "rag", "points": TRIANGLE, "group_id": 1},
        {"label": "tip", "shape_type": "point", "points": [(1, 1)]},
        *more,
    ]
    write(folder / "images/a.json", {"shapes": shapes, "imageWidth": 40, "imageHeight": 30})


def boxes_of(data, index=0):
    boxes = data.samples[index].boxes
    names = [data.box_classes[label] for label in boxes.labels]
    return dict(zip(names, boxes.xyxy.round(6).tolist(), strict=True))


@pytest.mark.parametrize("export", [cvat, label_studio, labelme])
def test_each_tools_export_gives_the_same_scene(tmp_path, export):
    write(tmp_path / "data/images/a.jpg", photo())
    export(tmp_path / "data")
    data = simgap.load_dataset("data")
    (sample,) = data.samples
    assert (data.format, sample.image.name) == (export.__name__.replace("_", "-"), "a.jpg")
    assert boxes_of(data) == EXPECTED
    assert (read_mask(sample.mask) == data.mask_classes.index("rag")).sum() == pytest.approx(
        72, abs=6
    )
    assert "left out" in " ".join(data.notes) and "1 boxes are rotated" in " ".join(data.notes)


def test_cvats_brush_masks_run_row_by_row(tmp_path):
    mask = '<mask label="rag" rle="1, 3, 2" left="5" top="7" width="3" height="2"/>'
    image = f'<image name="a.jpg" width="40" height="30">{mask}</image>'
    file = write(tmp_path / "a.xml", f"<annotations><version>1.1</version>{image}</annotations>")
    marked = np.argwhere(read_mask(simgap.load_dataset(file).samples[0].mask))
    assert marked.tolist() == [[7, 6], [7, 7], [8, 5]]


def test_cvats_tracks_become_frames(tmp_path):
    size = "<original_size><width>40</width><height>30</height></original_size>"
    meta = f"<meta><task><start_frame>0</start_frame><stop_frame>2</stop_frame>{size}</task></meta>"
    boxes = "".join(
        f'<box frame="{n}" outside="{n - 1}" xtl="4" ytl="3" xbr="12" ybr="9"/>' for n in (1, 2)
    )
    content = (
        f'<annotations><version>1.1</version>{meta}<track label="cup">{boxes}</track></annotations>'
    )
    data = simgap.load_dataset(write(tmp_path / "a.xml", content))
    assert [boxes_of(data, n) for n in range(3)] == [{}, {"cup": EXPECTED["cup"]}, {}]


def test_labelmes_groups_and_masks(tmp_path):
    patch = io.BytesIO()
    Image.new("L", (3, 2), 255).save(patch, "PNG")
    labelme(
        tmp_path / "data",
        {"label": "rag", "points": [(30, 25), (39, 25), (39, 29)], "group_id": 1},
        {"label": "nut", "shape_type": "mask", "points": [(1, 20), (3, 21)]}
        | {"mask": base64.b64encode(patch.getvalue()).decode()},
    )
    found = boxes_of(simgap.load_dataset("data"))
    assert (found["rag"], found["nut"]) == ([24, 12, 39, 29], [1, 20, 4, 22])


def test_cvats_coco_has_angles_and_false_crowds(tmp_path):
    content = coco(
        {1: "a.jpg"}, {1: "pen", 2: "cup"}, [(1, 1, [12, 13, 16, 4]), (1, 2, [4, 3, 8, 6])]
    )
    content["annotations"][0]["attributes"] = {"occluded": False, "rotation": 90.0}
    content["annotations"][1] |= {"attributes": {"occluded": False}, "iscrowd": 1}
    content["categories"].append({"id": 2, "name": "cup.001"})
    data = simgap.load_dataset(write(tmp_path / "a.json", content))
    assert boxes_of(data) == {name: EXPECTED[name] for name in ("pen", "cup")}
    assert not data.samples[0].boxes.ignore.any() and len(data.notes) == 3


@pytest.mark.parametrize(
    ("content", "tool"),
    [({"version": "0.0.1", "captures": []}, "Unity"), ({"0": [{"bbox_visib": [1] * 4}]}, "BOP")],
)
def test_another_tools_file_is_named(tmp_path, content, tool):
    with pytest.raises(SimgapError, match=tool):
        simgap.load_dataset(write(tmp_path / "a.json", content))
