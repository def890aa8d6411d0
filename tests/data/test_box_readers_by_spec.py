"""Each tool's own rules, with the values that its source gives."""

from pathlib import Path

import numpy as np
import pytest
from samples import coco, photo, write

import simgap
from simgap import SimgapError
from simgap.data.masks.reading import read_mask

ROW = "0 .25 .3 .5 .4\n"


def objects(data, index=0):
    boxes = data.samples[index].boxes
    names = (*data.box_classes, "any")
    rows = zip(boxes.labels, boxes.xyxy.round(4).tolist(), boxes.ignore, strict=True)
    return [(names[label], *box, *["ignore"] * int(ignore)) for label, box, ignore in rows]


def square(x0, y0, x1, y1):
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def said(data):
    return " ".join(data.notes)


def labelme(path, shapes, **more):
    write(Path(path), {"shapes": shapes, "imageWidth": 40, "imageHeight": 30, **more})


def test_labelme_paints_in_order_with_holes_and_ignored_pixels():
    drawn = [
        ("nut", (2, 2, 4, 4), 2),
        ("mat", (0, 0, 20, 20), 1),
        ("_background_", (5, 5, 9, 9), 0),
        ("__ignore__", (18, 18, 30, 25), 255),
    ]
    labelme("d/a.json", [{"label": name, "points": square(*box)} for name, box, _ in drawn])
    expected = np.zeros((30, 40))
    for _, (x0, y0, x1, y1), value in drawn:
        expected[y0:y1, x0:x1] = value
    data = simgap.load_dataset("d")
    assert (data.mask_classes, data.box_classes) == (("background", "mat", "nut"), ("mat", "nut"))
    assert np.array_equal(read_mask(data.samples[0].mask), expected)


def test_labelme_follows_image_path_unless_it_holds_a_copy():
    for name in ("images/val/x", "a", "b"):
        write(Path(f"d/{name}.jpg"), photo())
    labelme("d/json/1.json", [], imagePath="..\\images\\val\\x.jpg")
    labelme("d/a.json", [], imagePath="b.jpg", imageData="AAAA")
    data = simgap.load_dataset("d")
    assert {s.image.name: s.split for s in data.samples} == {"a.jpg": None, "x.jpg": "val"}
    assert "1 photos with no JSON file" in said(data)


def cvat(*images):
    listed = "".join(
        f'<image {head} width="40" height="30">{body}</image>' for head, body in images
    )
    content = f"<annotations><version>1.1</version>{listed}</annotations>"
    return simgap.load_dataset(write(Path("d/annotations.xml"), content))


def test_cvats_groups_layers_and_crowds():
    shapes = """
        <polygon label="rag" points="0,0;4,0;4,4;0,4" group_id="1"/>
        <mask label="rag" rle="0, 6" left="20" top="7" width="3" height="2" group_id="1"/>
        <box label="rag" xtl="0" ytl="0" xbr="23" ybr="9" group_id="1"/>
        <polygon label="mat" points="2,0;12,0;12,10;2,10" z_order="1">
            <attribute name="is_crowd">True</attribute></polygon>"""
    data = cvat(('name="a.jpg"', shapes))
    assert objects(data) == [("rag", 0, 0, 23, 9), ("mat", 2, 0, 12, 10, "ignore")]
    assert np.bincount(read_mask(data.samples[0].mask).ravel()).tolist() == [1086, 100, 8 + 6]


def test_two_subsets_of_a_cvat_project_may_use_one_name():
    photos = [write(Path(f"d/images/{subset}/1.jpg"), photo()) for subset in ("Test", "Train")]
    data = cvat(*((f'name="1.jpg" subset="{file.parent.name}"', "") for file in photos))
    assert [(s.split, s.image) for s in data.samples] == [("test", photos[0]), ("train", photos[1])]


def region(number, kind, **value):
    size = {"original_width": 40, "original_height": 30}
    return {"id": number, "type": kind, "to_name": "image", **size, "value": value}


def label_studio(*tasks):
    content = [{"annotations": [{"result": result}], "data": data} for data, result in tasks]
    return simgap.load_dataset(write(Path("d/export.json"), content))


def test_label_studios_regions_and_folders():
    box = {"x": 0, "y": "10", "width": 50, "height": 40}
    results = [
        region("a", "rectangle", **box),
        region("a", "labels", **box, labels=["car"]),
        region("a", "labels", **box, labels=["red"]),
        region("b", "rectangle", **box),
        region("c", "polygonlabels", points=square(50, 50, 100, 100), polygonlabels=["bus"]),
    ]
    photos = [write(Path(f"d/{split}/1.jpg"), photo()) for split in ("train", "val")]
    data = label_studio(
        ({"small": "s.jpg", "image": "/data/local-files/?d=set/train/1.jpg"}, results),
        ({"image": "/data/local-files/?d=set%5Cval%5C1.jpg"}, []),
    )
    assert [(s.split, s.image) for s in data.samples] == [("train", photos[0]), ("val", photos[1])]
    assert objects(data) == [("car", 0, 3, 20, 15), ("bus", 20, 15, 40, 30)]
    assert np.array_equal(read_mask(data.samples[1].mask), np.zeros((30, 40)))
    assert "1 regions with no label" in said(data) and "1 further labels" in said(data)
    with pytest.raises(SimgapError, match="several photos"):
        label_studio(({"left": "l.jpg", "right": "r.jpg"}, results))


def test_bdds_corners_are_inclusive_and_its_distractors_ignored():
    box = {"box2d": {"x1": 0, "y1": 3, "x2": 19, "y2": 14}}
    labels = [
        {"category": "car", **box},
        {"category": "trailer", **box},
        {"category": "bus", "attributes": {"ignored": True}, **box},
        {"category": "lane"},
    ]
    write(Path("d/labels/val/b1c6.json"), [{"name": "a.jpg", "labels": labels}])
    data = simgap.load_dataset("bdd-boxes:d@val")
    assert objects(data) == [
        ("car", 0, 3, 20, 15),
        ("truck", 0, 3, 20, 15, "ignore"),
        ("bus", 0, 3, 20, 15, "ignore"),
    ]
    assert "1 labels have no box" in said(data)


def test_vocs_lists_of_paths_other_xml_and_rotated_boxes():
    box = "<robndbox><cx>20</cx><cy>15</cy><w>16</w><h>4</h><angle>1.570796</angle></robndbox>"
    for name in "abc":
        content = f"<annotation><object><name>pen</name>{box}</object></annotation>"
        write(Path(f"d/Annotations/{name}.xml"), content)
    write(Path("d/Annotations/camera.xml"), "<opencv_storage/>")
    write(Path("d/ImageSets/Main/train.txt"), "C:\\set\\JPEGImages\\a.jpg\ngone")
    write(Path("d/ImageSets/Main/val.txt"), "b")
    write(Path("d/ImageSets/Main/test.txt"), "b")
    data = simgap.load_dataset("d")
    assert {s.name: s.split for s in data.samples} == {"a": "train", "b": "val", "c": None}
    assert objects(data) == [("pen", 18, 7, 22, 23)]
    for words in ("gone", "camera.xml", "none of its lists: c", "val and test", "3 boxes are rot"):
        assert words in said(data)


def test_kittis_lists_beside_training_and_a_name_with_a_space():
    for name in "ab":
        write(Path(f"d/training/label_2/{name}.txt"), "Car 0 0 0 1 3 20 15 1 1 1 0 0 0 0")
    write(Path("d/ImageSets/train.txt"), "a")
    write(Path("d/ImageSets/val.txt"), "b")
    assert [s.split for s in simgap.load_dataset("d/training").samples] == ["train", "val"]
    write(Path("d/training/label_2/a.txt"), "Fire truck 0 0 0 1 3 20 15 1 1 1 0 0 0 0")
    with pytest.raises(SimgapError, match="line 1"):
        simgap.load_dataset("d")


def test_cocos_ignore_flag_is_named():
    content = coco(
        {1: "a.jpg"}, {1: "car"}, [(1, 1, [0, 3, 20, 12], {"ignore": 1, "iscrowd": 0.0})]
    )
    data = simgap.load_dataset(write(Path("a.json"), content))
    assert objects(data) == [("car", 0, 3, 20, 15)] and "marked 'ignore'" in said(data)


def test_darknets_data_file_names_the_lists_and_the_classes():
    for name in "ab":
        write(Path(f"d/obj/{name}.jpg"), photo())
        write(Path(f"d/obj/{name}.txt"), ROW * 2)
        write(Path(f"d/2007_{name}_test.txt"), f"/darknet/data/obj/{name}.jpg")
    write(Path("d/coco.names"), "person")
    write(Path("d/my.names"), "car")
    config = "train = data/2007_a_test.txt\r\nvalid=data\\2007_b_test.txt\r\nnames = data/my.names"
    data = simgap.load_dataset(write(Path("d/my.data"), config))
    assert [s.split for s in data.samples] == ["train", "val"]
    assert objects(data) == [("car", 0, 3, 20, 15)] and "2 rows repeat" in said(data)


def test_a_yaml_file_with_nc_and_no_names_still_declares_the_splits():
    for folder in ("one", "two"):
        write(Path(f"d/{folder}/labels/a.txt"), ROW)
    write(Path("d/data.yaml"), "nc: 1\nval: elsewhere/two/images")
    data = simgap.load_dataset("d", names=["car"])
    assert {s.name: s.split for s in data.samples} == {"two/a": "val"}
    assert "elsewhere/two/images is not there" in said(data)


@pytest.mark.parametrize(
    ("declared", "true", "found", "words"),
    [
        ("kpt_shape: [2, 3]", ".1 .1 2 .6 .6 2", ".1 .1 .9 .6 .6 .9", "keypoints, confidence"),
        ("", "", ".1 .1 .9 .6 .6 .9 .8", "seem to be boxes with keypoints"),
    ],
)
def test_keypoints_are_neither_a_confidence_nor_a_polygon(declared, true, found, words):
    write(Path("d/data.yaml"), f"val: images\nnames: [tool]\n{declared}")
    for name in "abc":
        write(Path(f"d/labels/{name}.txt"), f"0 .6 .6 .2 .2 {true}")
        write(Path(f"p/{name}.txt"), f"0 .6 .6 .2 .2 {found}")
    with pytest.raises(SimgapError, match=words):
        simgap.eval("d", "p")


def test_predicted_polygons_give_the_box_round_them():
    for name in "abc":
        write(Path(f"d/labels/{name}.txt"), ROW)
        write(Path(f"p/{name}.txt"), "0 0 .1 .5 .1 .5 .5 0 .5 .9")
    assert round(simgap.eval("yolo:d", "p", names=["car"]).score) == 100
