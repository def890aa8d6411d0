import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from samples import coco, photo, write

import simgap
from simgap import SimgapError
from simgap.data.masks.outlines import region
from simgap.data.masks.reading import read_truth

KITTI_LINE = "{} 0 0 0 {} 1 1 1 0 0 0 0\n"
XML = """<annotation><size><width>40</width><height>30</height></size><object><name>car</name>
<difficult>0</difficult><bndbox><xmin>0</xmin><ymin>3</ymin><xmax>20</xmax><ymax>15</ymax></bndbox>
</object></annotation>
"""
CAR = {"a": [("car", 0, 3, 20, 15)]}
LABELS = {
    "coco": {
        "annotations.json": json.dumps(
            coco({5: "a.jpg"}, {2: "car"}, [(5, 2, [0, 3, 20, 12])]), indent=1
        )
    },
    "yolo": {"data.yaml": "names:\n  0: bus\n  1: car\n", "labels/a.txt": "1 0.25 0.3 0.5 0.4\n"},
    "darknet": {"obj.names": "bus\ncar\n", "images/a.txt": "1 0.25 0.3 0.5 0.4\n"},
    "voc": {"Annotations/a.xml": XML},
    "kitti": {"labels/a.txt": KITTI_LINE.format("car", "0.0 3.0 20.0 15.0")},
}
RESAVED = {
    "as it is": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


def make(folder, layout, encode=str.encode):
    write(folder / "images/a.jpg", photo())
    for name, text in LABELS[layout].items():
        write(folder / name, encode(text))
    return folder


def boxes_in(data, **options):
    dataset = simgap.load_dataset(data, **options)
    names = (*dataset.box_classes, "any")
    return {
        s.stem: [
            (names[k], *np.round(box, 4), *["ignore"] * int(i))
            for k, box, i in zip(s.boxes.labels, s.boxes.xyxy, s.boxes.ignore, strict=True)
        ]
        for s in dataset.samples
    }


@pytest.mark.parametrize("resaved", RESAVED)
@pytest.mark.parametrize("layout", LABELS)
def test_files_as_editors_save_them(tmp_path, layout, resaved):
    folder = make(tmp_path / "data", layout, RESAVED[resaved])
    write(folder / "images/._a.jpg", b"a Mac's litter")
    assert boxes_in(folder) == CAR


@pytest.mark.parametrize("layout", ["coco", "yolo", "darknet", "kitti"])
def test_utf16_is_named(tmp_path, layout):
    with pytest.raises(SimgapError, match="save it as UTF-8"):
        boxes_in(make(tmp_path / "data", layout, lambda text: text.encode("utf-16")))


@pytest.mark.parametrize(
    "line",
    [
        "1\t0.25\t0.3\t0.5\t0.4",
        "1,0.25,0.3,0.5,0.4",
        "1;0,25;0,3;0,5;0,4",
        "1.0 0,25 0,3 0,5 0,4",
        "1 0 0.1 0.5 0.1 0.5 0.5",
    ],
)
def test_yolo_lines_from_spreadsheets_and_polygons(tmp_path, line):
    folder = make(tmp_path / "data", "yolo")
    write(folder / "labels/a.txt", line)
    assert boxes_in(folder) == CAR


def test_letter_case_of_folders_and_extensions(tmp_path):
    write(tmp_path / "data/Images/a.JPG", Image.fromarray(photo()))
    write(tmp_path / "data/Labels/a.TXT", "0 0.25 0.3 0.5 0.4")
    write(tmp_path / "data/Classes.txt", "car")
    assert boxes_in("data") == CAR


@pytest.mark.parametrize("ids", [(0, 1), (1, 2), (90, 7)])
def test_category_ids_match_by_name_and_are_restored_on_export(tmp_path, ids):
    boxes = [(3, ids[0], [0, 0, 9, 9]), (3, ids[1], [20, 9, 9, 9])]
    truth = write(
        tmp_path / "truth.json",
        coco({3: "a.jpg"}, dict(zip(ids, ("car", "Traffic light"), strict=True)), boxes),
    )
    found = [(1, 1, [0, 0, 9, 9], {"score": 1}), (1, 0, [20, 9, 9, 9], {"score": 1})]
    pred = write(
        tmp_path / "pred.json",
        coco({1: "C:\\photos\\a.png"}, {0: "traffic_light", 1: "CAR"}, found),
    )
    assert simgap.eval(truth, pred).score == 100
    simgap.convert(truth, "coco", "out")
    exported = COCO("out/annotations.json")
    assert [
        (a["image_id"], a["category_id"], a["area"], a["iscrowd"]) for a in exported.anns.values()
    ] == [(3, i, 81, 0) for i in ids]
    assert exported.dataset["info"]


@pytest.mark.parametrize("target", ["coco", "yolo", "voc"])
@pytest.mark.parametrize("layout", LABELS)
def test_every_writer_round_trips(tmp_path, layout, target):
    simgap.convert(make(tmp_path / "data", layout), target, "out")
    assert (simgap.check("out").format, boxes_in("out")) == (target, CAR)
    assert (
        simgap.load_dataset("out").samples[0].image.read_bytes()
        == (tmp_path / "data/images/a.jpg").read_bytes()
    )


@pytest.mark.parametrize("target", ["coco", "yolo", "voc"])
def test_splits_and_boxes_of_a_render_survive_conversion(streets, target):
    simgap.convert(streets, target, "out")
    for split in ("train", "val", "test"):
        assert boxes_in(f"out@{split}") == boxes_in(f"{streets}@{split}")


def test_vocs_xmin_of_zero_is_written_back(tmp_path):
    simgap.convert(simgap.convert(make(tmp_path / "data", "voc"), "coco", "between"), "voc", "out")
    assert "<xmin>0</xmin>" in (tmp_path / "out/Annotations/a.xml").read_text()


def test_kittis_regions_excuse_any_class_in_street7_and_after_export(tmp_path):
    objects = [
        ("Van", "0 0 9 9"),
        ("Pedestrian", "10 0 14 9"),
        ("DontCare", "20 0 40 12"),
        ("Cyclist", "0 15 20 30"),
    ]
    folder = make(tmp_path / "data", "kitti")
    write(folder / "labels/a.txt", "".join(KITTI_LINE.format(*item) for item in objects))
    found = [
        (1, 1, [0, 0, 9, 9], 0.5),
        (1, 2, [10, 0, 4, 9], 0.5),
        (1, 1, [22, 2, 5, 5], 0.9),
        (1, 2, [2, 16, 5, 9], 0.9),
        (1, 3, [30, 20, 5, 5], 0.9),
    ]
    pred = write(
        tmp_path / "p.json",
        coco(
            {1: "a.jpg"},
            {1: "car", 2: "person", 3: "dog"},
            [(*f[:3], {"score": f[3]}) for f in found],
        ),
    )
    score = simgap.eval(folder, pred, classes="street7")
    assert (score.per_class, score.left_out) == ({"vehicle": 100, "pedestrian": 100}, ["Cyclist"])
    assert any("predictions of dog were left out" in note for note in score.notes)
    simgap.convert(folder, "coco", "out", classes="street7")
    assert simgap.eval("out", pred, classes="street7").score == 100
    assert (
        "2 ignore regions were left out"
        in simgap.convert(folder, "yolo", "yolo", classes="street7").notes[0]
    )


def test_missing_yolo_labels(tmp_path, cli):
    folder = make(tmp_path / "data", "yolo")
    write(folder / "images/b.jpg", photo(1))
    assert boxes_in(folder) == {**CAR, "b": []}
    assert "1 images have no label file" in simgap.check(folder).warnings[0]
    (folder / "labels/a.txt").unlink()
    assert "no image has a YOLO label file" in cli("check", folder).refusal()


def test_yolo_splits_as_roboflow_writes_them(tmp_path):
    for part in ("train", "valid"):
        write(tmp_path / f"data/{part}/images/a.jpg", photo(len(part)))
        write(tmp_path / f"data/{part}/labels/a.txt", "0 0.25 0.3 0.5 0.4")
    write(tmp_path / "data/data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [car]")
    assert simgap.check("data").splits == {"train": 1, "val": 1}


def test_a_photo_turned_by_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for layout in ("yolo", "coco"):
        Image.fromarray(photo(size=(30, 40))).save(
            make(tmp_path / layout, layout) / "images/a.jpg", exif=exif
        )
        assert boxes_in(layout) == CAR
        assert not [warning for warning in simgap.check(layout).warnings if "a.jpg" in warning]
    Image.fromarray(photo()).save(tmp_path / "coco/images/a.jpg", exif=exif)
    assert "a.jpg: 30x40 once its EXIF rotation is applied" in simgap.check("coco").warnings[0]


@pytest.mark.parametrize(
    ("layout", "file", "old", "new", "words"),
    [
        ("coco", "annotations.json", "20", "NaN", "NaN"),
        ("coco", "annotations.json", "20", '"nan"', "has the box"),
        ("coco", "annotations.json", "20", "-20", "has the box"),
        ("coco", "annotations.json", '"categories": [', '"categories": [[', "not COCO"),
        ("coco", "annotations.json", "\n}", "", "cut short"),
        (
            "coco",
            "annotations.json",
            '"category_id": 2',
            '"category_id": 4',
            "category ids that it does not list: 4",
        ),
        ("yolo", "labels/a.txt", "0.3", "nan", "line 1"),
        ("yolo", "labels/a.txt", "0.5", "20", "outside 0 to 1"),
        ("yolo", "labels/a.txt", "1 ", "7 ", "class 7 has no name"),
        ("voc", "Annotations/a.xml", ">20<", ">NaN<", "finite"),
        ("voc", "Annotations/a.xml", "</object>", "", "malformed XML"),
        (
            "voc",
            "Annotations/a.xml",
            "<annotation>",
            '<!DOCTYPE a [<!ENTITY b "c">]><annotation>',
            "entities",
        ),
        ("kitti", "labels/a.txt", "20.0", "inf", "line 1"),
    ],
)
def test_a_bad_label_names_its_file(tmp_path, cli, layout, file, old, new, words):
    folder = make(tmp_path / "data", layout)
    write(folder / file, LABELS[layout][file].replace(old, new))
    line = cli("check", folder).refusal()
    assert file in line and words in line


def test_an_ambiguous_folder_says_what_to_pass(tmp_path, cli):
    folder = make(make(tmp_path / "data", "coco"), "voc")
    assert f"voc:{folder}" in cli("check", folder).refusal()
    assert boxes_in(f"voc:{folder}") == boxes_in(folder / "annotations.json") == CAR
    (make(tmp_path / "bare", "yolo") / "data.yaml").unlink()
    assert "pass --names" in cli("check", "bare").refusal()
    assert boxes_in("bare", names="bus,car") == CAR


def test_convert_copies_nothing_but_pictures_and_stays_in_its_folder(tmp_path):
    write(tmp_path / "a/photo.jpg", photo())
    write(tmp_path / "a/secret.txt", "secret")
    labels = write(tmp_path / "a/b/c.json", coco({1: "../photo.jpg"}, {1: "car"}, []))
    simgap.convert(labels, "yolo", "out")
    assert [file.name for file in (tmp_path / "out/images").iterdir()] == ["photo.jpg"]
    write(labels, coco({1: "../secret.txt"}, {1: "car"}, []))
    with pytest.raises(SimgapError, match="unreadable image"):
        simgap.convert(labels, "coco", "other")


@given(st.integers(0, 10**6))
def test_run_length_codes_equal_pycocotools(seed):
    rng = np.random.default_rng(seed)
    mask = np.asfortranarray(rng.random(rng.integers(1, 60, 2)) < rng.random() ** 3, np.uint8)
    code = rle.encode(mask)
    assert np.array_equal(
        region({**code, "counts": code["counts"].decode()}, mask.shape[::-1], ""), mask
    )


def test_a_polygon_gives_a_box_and_a_mask(tmp_path):
    content = coco(
        {1: "a.jpg"}, {1: "car"}, [(1, 1, [], {"segmentation": [[0, 3, 20, 3, 20, 15, 0, 15]]})]
    )
    labels = write(tmp_path / "labels.json", content)
    assert boxes_in(labels) == CAR
    mask = read_truth(simgap.load_dataset(labels).samples[0])
    assert mask.sum() == mask[3:15, :20].sum() == 240


def test_replicators_boxes_semantic_and_instance_masks(tmp_path):
    folder, ids = tmp_path / "data", np.zeros((30, 40), np.uint16)
    ids[3:15, :20] = 300
    write(folder / "rgb_0000.png", photo())
    write(folder / "instance_segmentation_0000.png", ids)
    write(
        folder / "instance_segmentation_semantics_mapping_0000.json",
        {"0": {"class": "BACKGROUND"}, "300": {"class": "car"}},
    )
    pixels = {"background": 960, "car": 240}
    assert (boxes_in(folder), simgap.check(folder).pixels) == ({"rgb_0000": CAR["a"]}, pixels)

    write(
        folder / "semantic_segmentation_0000.png",
        np.uint8([[0, 0, 0, 0], [25, 255, 9, 255]])[(ids == 0).astype(int)],
    )
    write(
        folder / "semantic_segmentation_labels_0000.json",
        {"(0, 0, 0, 0)": {"class": "UNLABELLED"}, "(25, 255, 9, 255)": {"class": "floor"}},
    )
    fields = [(name, "<i4") for name in ("semanticId", "x_min", "y_min", "x_max", "y_max")]
    np.save(
        folder / "bounding_box_2d_tight_0000.npy",
        np.array([(4, 0, 3, 19, 14), (4, 99, 99, -99, -99)], fields),
    )
    write(folder / "bounding_box_2d_tight_labels_0000.json", {"4": {"class": "car"}})
    assert (boxes_in(folder), simgap.check(folder).pixels) == (
        {"rgb_0000": CAR["a"]},
        {"background": 240, "floor": 960},
    )

    np.save(folder / "bounding_box_2d_tight_0000.npy", np.array([{}]))  # it would need unpickling
    with pytest.raises(SimgapError, match="unreadable array"):
        simgap.load_dataset(folder)


def test_a_yolo_project_as_it_is_really_kept(tmp_path):
    for name in ("day/test1", "day/b", "night/c"):
        write(tmp_path / f"data/images/{name}.jpg", photo(len(name)))
        write(tmp_path / f"data/labels/{name}.txt", "0 0.25 0.3 0.5 0.4 0.2 0.2 2")
    write(tmp_path / "data/labels_old/night/c.txt", "0 0.5 0.5 0.1 0.1")
    write(tmp_path / "data/runs/detect/labels/c.txt", "0 0.5 0.5 0.1 0.1 0.9")
    write(tmp_path / "data/train2017.txt", "./images/day/test1.jpg\n./images/day/b.jpg")
    config = (
        "train: train2017.txt\nval: [/home/me/set/images/night{}]\nkpt_shape: [1, 3]\nnames: [no]"
    )
    write(tmp_path / "data/data.yaml", config.format(""))
    assert boxes_in("data@val") == {"c": [("no", 0, 3, 20, 15)]}
    assert simgap.check("data").splits == {"train": 2, "val": 1}
    write(tmp_path / "data/data.yaml", config.format(", images/day"))
    assert "2 images are listed in both train and val" in simgap.check("data").warnings[0]


def test_image_sets_of_kitti_and_voc(tmp_path):
    for name in "abc":
        write(tmp_path / f"kitti/training/label_2/{name}.txt", LABELS["kitti"]["labels/a.txt"])
        write(tmp_path / f"voc/Annotations/{name}.xml", XML)
    for file, names in {"train": "a\nb", "val": "c", "test": "a\nb\nc"}.items():
        write(tmp_path / f"kitti/ImageSets/{file}.txt", names)
    for file, names in {"trainval": "a\nb", "test": "b\nc"}.items():
        write(tmp_path / f"voc/ImageSets/Main/{file}.txt", names)
    kitti, voc = simgap.check("kitti"), simgap.check("voc")
    assert (kitti.splits, voc.splits) == ({"train": 2, "val": 1}, {"train": 2, "test": 1})
    assert "both train and test" in voc.warnings[0]


def test_bdds_json(tmp_path):
    labels = [
        {"category": "car", "box2d": {"x1": 0, "y1": 3, "x2": 19, "y2": 14}},
        {"category": "lane"},
    ]
    file = write(
        tmp_path / "data/labels/det_20/det_val.json", [{"name": "a.jpg", "labels": labels}]
    )
    picture = write(tmp_path / "data/images/100k/val/a.jpg", photo())
    assert boxes_in("data@val") == boxes_in(file) == CAR
    assert simgap.load_dataset(file).samples[0].image == picture
