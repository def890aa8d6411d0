import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from samples import camvid_layout, mask_dataset, photo, write

import simgap
from simgap import SimgapError
from simgap.data.masks.reading import read_truth

INDICES = np.uint8([[0, 1, 1, 2]])
COLOURS = np.uint8([[9, 9, 9], [200, 0, 0], [0, 0, 200]])
NAMES = ["road", "car", "traffic sign"]
PIXELS = {"road": 1, "car": 2, "traffic sign": 1}


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


def names_in(data, **options):
    dataset = simgap.load_dataset(data, **options)
    names = dict(enumerate(dataset.mask_classes))
    return {s.stem: [names.get(value) for value in read_truth(s).ravel()] for s in dataset.samples}


@pytest.mark.parametrize(
    ("mask", "table"),
    [
        (INDICES, NAMES),
        (with_palette(INDICES, COLOURS), NAMES),
        (np.dstack([INDICES] * 3), NAMES),
        (INDICES.astype(np.uint16) * 300, {"0": "road", "300": "car", "600": "traffic sign"}),
        (COLOURS[INDICES], dict(zip(NAMES, COLOURS.tolist(), strict=True))),
        (
            np.dstack([COLOURS[INDICES], INDICES * 0 + 255]),
            dict(zip(NAMES, COLOURS.tolist(), strict=True)),
        ),
        (with_palette(2 - INDICES, COLOURS[::-1]), dict(zip(NAMES, COLOURS.tolist(), strict=True))),
    ],
    ids=[
        "index",
        "palette",
        "grey as RGB",
        "16-bit",
        "colour",
        "RGBA",
        "colour saved with a palette",
    ],
)
def test_every_kind_of_mask_keeps_its_classes(tmp_path, mask, table):
    write(mask_dataset(tmp_path / "data", {"a": mask}, None) / "classes.json", table)
    assert simgap.check("data").pixels == PIXELS


@pytest.mark.parametrize(
    ("name", "text", "in_colour"),
    [
        ("classes.txt", "\ufeffroad\r\n\r\ncar \r\ntraffic sign", False),
        ("classes.txt", "2 traffic sign\n0 road\n1\tcar\n", False),
        ("classes.csv", "\ufeffID;Name\r\n0;road\r\n1;car\r\n;\r\n2;traffic sign\r\n", False),
        ("classes.csv", 'name,id\n"traffic sign",2\nroad,0\ncar,1\n', False),
        ("classes.yaml", "names: {0: road, 1: car, 2: traffic sign}", False),
        ("class_dict.csv", "name,r,g,b\nroad, 9, 9, 9\ncar,200,0,0\ntraffic sign,0,0,200", True),
        (
            "labelmap.txt",
            "# label:color_rgb:parts\nroad:9,9,9::\ncar:200,0,0::\ntraffic sign:0,0,200::",
            True,
        ),
        ("label_colors.txt", "9 9 9 road\n200 0 0 car\n0 0 200 traffic sign", True),
    ],
)
def test_class_tables_as_people_keep_them(tmp_path, name, text, in_colour):
    write(
        mask_dataset(tmp_path / "data", {"a": COLOURS[INDICES] if in_colour else INDICES}, None)
        / name,
        text,
    )
    assert simgap.check("data").pixels == PIXELS


def test_masks_with_no_table_are_never_guessed(tmp_path, cli):
    mask_dataset(tmp_path / "data", {"a": np.uint8([[7, 11, 13]])}, None)
    assert "pass --names" in cli("check", "data").refusal()
    assert (
        names_in("data", names="cityscapes-ids")
        == names_in("gta5:data")
        == {"a": ["road", "building", "fence"]}
    )
    assert names_in("bdd:data") == {"a": ["traffic sign", "person", "car"]}


def test_cityscapes_in_street7_and_its_withheld_test_labels(tmp_path):
    ids = np.uint8([[26, 27, 28, 24, 11, 21, 7, 8, 22, 23, 6, 25]])
    write(tmp_path / "data/gtFine/val/ulm/ulm_0_1_gtFine_labelIds.png", ids)
    write(tmp_path / "data/gtFine/test/bonn/bonn_0_1_gtFine_labelIds.png", ids * 0 + 3)
    write(
        tmp_path / "pred/ulm_0_1_leftImg8bit.png", np.uint8([[0, 0, 0, 1, 2, 3, 4, 5, 5, 6, 0, 0]])
    )
    score = simgap.eval("data", "pred", classes="street7", pred_names="street7")
    assert (score.score, score.split, len(score.per_class)) == (100, "val", 7)


def test_synthias_16_bit_labels(tmp_path):
    write(tmp_path / "data/RGB/0.png", photo(size=(3, 1)))
    (tmp_path / "data/GT/LABELS").mkdir(parents=True)
    cv2.imwrite("data/GT/LABELS/0.png", np.uint16([[[0, 900, 19], [0, 0, 3], [0, 0, 0]]]))
    assert names_in("data") == {"0": ["bus", "road", None]}


@pytest.mark.parametrize("target", ["cityscapes", "voc"])
def test_mask_writers_round_trip(tmp_path, streets, target):
    for name, source in (("a", streets), ("b", camvid_layout(tmp_path / "camvid"))):
        simgap.convert(source, target, name)
        assert simgap.check(name).format == target
        for split in ("train", "test"):
            assert names_in(f"{name}@{split}") == names_in(f"{source}@{split}")


def test_the_cityscapes_writer_uses_its_ids(tmp_path):
    simgap.convert(
        mask_dataset(tmp_path / "data", {"a": INDICES}, ["road", "vehicle", "robot"]),
        "cityscapes",
        "out",
    )
    assert np.array(
        Image.open(next(tmp_path.glob("out/gtFine/*/*/a_gtFine_labelIds.png")))
    ).tolist() == [[7, 26, 26, 35]]


def oversized_png():
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 12_000, 12_000, 8, 0, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("masks/a.png", np.zeros((2, 2), np.uint8), "2x2, but"),
        ("masks/a.png", np.full((30, 40), 9, np.uint8), "holds 9"),
        ("masks/a.png", photo(), "a colour mask"),
        ("masks/a.png", b"not a picture", "unreadable image"),
        ("masks/a.png", oversized_png(), "over the limit"),
    ],
    ids=["size", "value", "colour", "garbage", "oversized"],
)
def test_a_bad_mask_is_named_by_check_and_refused_by_eval(tmp_path, cli, file, content, words):
    good = np.zeros((30, 40), np.uint8)
    write(mask_dataset(tmp_path / "data", {"a": good}) / file, content)
    mask_dataset(tmp_path / "pred", {"a": good})
    for line in (
        simgap.check("data").warnings[0],
        cli("eval", "data", "--pred", "pred/masks", "--pred-names", "road,car").refusal(),
    ):
        assert file in line and words in line


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_truncated_photo_is_named(tmp_path, model, suffix):
    file = write(tmp_path / f"photos/a.{suffix}", photo(size=(200, 200)))
    file.write_bytes(file.read_bytes()[:5000])
    assert f"a.{suffix}: unreadable image" in simgap.check("photos").warnings[0]
    with pytest.raises(SimgapError, match=f"a.{suffix}: unreadable"):
        simgap.predict(model, "photos", "out")


def test_check_draws_a_contact_sheet(streets, tmp_path, cli):
    outcome = cli("check", streets)
    assert "Read as simgap: 20 images" in outcome.out and "112x84 20" in outcome.out
    assert Image.open(tmp_path / "runs/check/contact_sheet.jpg").size == (1920, 1440)


@pytest.mark.parametrize(
    ("name", "text", "classes"),
    [
        ("classes.txt", "1 euro\n2 euro\n50 cent", ("1 euro", "2 euro", "50 cent")),
        ("classes.csv", "class_name\nroad\ncar", ("road", "car")),
        ("classes.csv", "red\ngreen", ("red", "green")),
        ("_classes.csv", "Pixel Value, Class\n0.0, road\n1.0, car", ("road", "car")),
    ],
)
def test_masks_beside_their_photos_and_awkward_tables(tmp_path, name, text, classes):
    write(tmp_path / "data/train/a.jpg", photo(size=(2, 1)))
    write(tmp_path / "data/train/a_mask.png", np.uint8([[0, 1]]))
    write(tmp_path / "data/train" / name, text)
    assert names_in("data@train") == {"a": list(classes[:2])}
