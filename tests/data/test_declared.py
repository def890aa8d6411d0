"""What a file declares is the truth; of two readings, the evidence decides or it is refused."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from samples import coco, photo, write

import simgap
from simgap import SimgapError
from simgap.core.images import read_image
from simgap.data.masks.reading import read_mask

ROWS = "0 .25 .5 .25 .4\n1 .75 .5 .25 .4\n"
BOXES = ([5, 9, 10, 12], [25, 9, 10, 12])


def yolo_split(folder, names, split=""):
    for name in names:
        write(Path(folder, "images", split, f"{name}.jpg"), photo(ord(name[-1])))
        write(Path(folder, "labels", split, f"{name}.txt"), ROWS)


@pytest.mark.parametrize(
    "config",
    [
        "path: real\ntrain: images/train\nval: images/val",
        "path: /home/else/datasets/real\ntrain: images/train\nval: [images/val]",
        "train: {here}/datasets/real/images/train\nval: ../project/datasets/real/images/val",
        "path: datasets\\real\ntrain: train.txt\nval: images/val\ntest: images/test",
    ],
)
def test_a_yaml_file_gives_only_what_it_names(tmp_path, config):
    for side in ("sim", "real"):
        yolo_split(f"project/datasets/{side}", [f"{side}a", f"{side}b"], "train")
        yolo_split(f"project/datasets/{side}", [f"{side}c"], "val")
    write(
        tmp_path / "project/datasets/real/train.txt",
        "./images/train/reala.jpg\r\n/x/images/train/realb.jpg",
    )
    file = write(
        tmp_path / "project/real.yaml", config.format(here=tmp_path / "project") + "\nnames: [a, b]"
    )
    data = simgap.load_dataset(file)
    assert {s.stem: s.split for s in data.samples} == {
        "reala": "train",
        "realb": "train",
        "realc": "val",
    }
    assert len(data.notes) == config.count("test:")


@pytest.fixture
def nuts(tmp_path):
    yolo_split("nuts", "abcdef")
    return write(tmp_path / "nuts/data.yaml", "val: images\nnames: [nut, bolt, washer]")


def results(first_id, boxes=BOXES):
    rows = [
        {"image_id": name, "category_id": first_id + k, "bbox": box, "score": 0.9 - ord(name) / 999}
        for name in "abcdef"
        for k, box in enumerate(boxes)
    ]
    return write(Path("results.json"), rows)


@pytest.mark.parametrize("first_id", [0, 1])
def test_the_objects_tell_where_category_ids_start(nuts, first_id):
    for names in (None, nuts):
        score = simgap.eval(nuts, results(first_id), pred_names=names)
        assert (round(score.score), "from 1" in " ".join(score.notes)) == (100, bool(first_id))


def test_with_no_evidence_both_numberings_are_named(nuts):
    astray = results(1, [[0, 0, 3, 3]] * 2)
    with pytest.raises(SimgapError, match=r"from 0.*from 1.*--pred-names"):
        simgap.eval(nuts, astray)
    assert simgap.eval(nuts, astray, pred_names=write(Path("ids.txt"), "1 nut\n2 bolt")).score == 0


def test_centred_boxes_are_refused(nuts):
    with pytest.raises(SimgapError, match="a centre and a size"):
        simgap.eval(nuts, results(0, [[10, 15, 10, 12], [30, 15, 10, 12]]))


@pytest.mark.parametrize("by_file", [False, True])
def test_the_objects_tell_ids_from_file_numbers(tmp_path, by_file):
    box = {number: [6 * number, 2, 5, 20] for number in range(1, 6)}
    content = coco({6 - n: f"{n}.jpg" for n in box}, {1: "a"}, [(6 - n, 1, box[n]) for n in box])
    rows = [
        {"image_id": n if by_file else 6 - n, "category_id": 1, "bbox": box[n], "score": 1 / n}
        for n in box
    ]
    score = simgap.eval(write(tmp_path / "t.json", content), write(tmp_path / "p.json", rows))
    assert round(score.score) == 100


def test_keypoints_are_not_a_polygon(tmp_path):
    write(tmp_path / "d/data.yaml", "val: images\nkpt_shape: [2, 3]\nnames: [tool]")
    write(tmp_path / "d/labels/a.txt", "0 .6 .6 .2 .2 .1 .1 2 .65 .65 2")
    write(tmp_path / "p/a.txt", "0 .6 .6 .2 .2 .1 .1 .98 .65 .65 .97 .9")
    assert round(simgap.eval("d", "p").score) == 100


def test_class_names_are_not_clips(tmp_path):
    yolo_split("d", [f"{name}_{n}" for name in ("rust", "dent") for n in range(3)])
    assert {s.clip for s in simgap.load_dataset("d", "rust,dent").samples} == {None}
    assert {s.clip for s in simgap.load_dataset("d", "a,b").samples} == {"rust", "dent"}


@pytest.mark.parametrize(("file", "heading"), [("a.csv", "Class-Name"), ("a.txt", "class")])
def test_a_heading_is_no_class(tmp_path, file, heading):
    yolo_split("d", "a")
    names = write(tmp_path / file, f"{heading}\nnut\nbolt")
    assert simgap.load_dataset("d", names).box_classes == ("nut", "bolt")
    with pytest.raises(SimgapError, match="heading or the first class"):
        simgap.load_dataset("d", write(tmp_path / "b.csv", "Teil\nnut\nbolt"))


def test_two_valued_masks_with_one_name_are_refused(tmp_path):
    write(tmp_path / "d/masks/a.png", np.eye(8, dtype=np.uint8) * 255)
    with pytest.raises(SimgapError, match="'0 background' and '255 crack'"):
        simgap.load_dataset("d", ["crack"])


def test_class_numbers_in_the_red_channel(tmp_path):
    write(tmp_path / "d/masks/a.png", np.array([[(1, 0, 0), (2, 0, 0)]], np.uint8))
    assert read_mask(simgap.load_dataset("d", "a,b,c").samples[0].mask).tolist() == [[1, 2]]


@pytest.mark.parametrize("gain", [4, 16, 256, 1 / 255])
@pytest.mark.parametrize("colour", [False, True])
def test_deep_photos_read_as_their_8_bit_twins(gain, colour):
    levels = np.arange(256).reshape(16, 16)
    if gain < 1:
        Image.fromarray((levels * gain).astype(np.float32)).save(file := "a.tif")
    else:
        cv2.imwrite(
            file := "a.png", np.dstack([levels * gain] * (3 if colour else 1)).astype(np.uint16)
        )
    assert np.array_equal(read_image(Path(file))[..., 1], levels)


def test_phones_photos_are_read():
    import pillow_heif

    picture = Image.new("RGB", (64, 48), (200, 30, 30))
    Path("d").mkdir()
    pillow_heif.from_pillow(picture).save("d/a.HEIC")
    picture.save("d/b.avif")
    for sample in (samples := simgap.load_dataset("d").samples):
        assert read_image(sample.image)[9, 9].tolist() == pytest.approx([200, 30, 30], abs=6)
    assert len(samples) == 2


def test_masks_and_our_own_pictures_are_not_photos(tmp_path):
    for name in (
        "RGB/1.png",
        "RGB/2.png",
        "Segmentation_Images/1.png",
        "RGB/2_depth.png",
        "labels_on_jars/3.png",
    ):
        write(tmp_path / "d" / name, photo())
    simgap.check("images:d", "d/runs/check")
    data = simgap.load_dataset("images:d")
    assert {s.name for s in data.samples} == {"labels_on_jars/3", "RGB/1", "RGB/2"}
    assert len(data.notes) == 2


def test_pruning_leaves_what_simgap_did_not_make(tmp_path):
    hashed = "507f1f77bcf86cd799439011"
    names = (
        f"videos/{hashed}/a.mp4",
        f"features/{hashed}/a.npy",
        f"steps/a-{hashed}/a",
        "users/a.lock",
    )
    mine = [write(tmp_path / "project" / name, "mine") for name in names]
    simgap.cache("project", prune=True, verify=True)
    assert sorted(p for p in (tmp_path / "project").rglob("*") if p.is_file()) == sorted(mine)


def test_converting_keeps_polygons_or_says_what_is_lost(tmp_path):
    write(tmp_path / "d/images/a.jpg", photo())
    write(tmp_path / "d/labels/a.txt", "0 .1 .1 .5 .1 .5 .5")
    simgap.convert("d", "coco", "coco", names="a,")
    mask = read_mask(simgap.load_dataset("coco").samples[0].mask)
    assert mask.sum() == pytest.approx(16 * 12 / 2, abs=6)
    assert "masks were left out" in " ".join(simgap.convert("d", "voc", "voc", names="a,").notes)
