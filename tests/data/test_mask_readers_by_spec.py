"""Masks, photos and calibrations, laid out as the tools' own sources write them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import mask_dataset, photo, write

import simgap
from simgap import SimgapError
from simgap.core.images import image_size, read_image
from simgap.data.classes.tables import read_table
from simgap.data.masks.reading import read_truth
from simgap.worlds.calibration import read_calibration

BOX = [(name, "<i4") for name in ("semanticId", "x_min", "y_min", "x_max", "y_max")]
ROAD, CAR = (128, 64, 128), (0, 0, 142)


def pixels(data, **options):
    dataset = simgap.load_dataset(data, **options)
    names = dict(enumerate(dataset.mask_classes))
    return [[names.get(v) for v in read_truth(s).ravel()] for s in dataset.samples if s.mask]


def notes(data):
    return " ".join(simgap.load_dataset(data).notes)


def replicator_frame(prefix, number, kind="bounding_box_2d_tight"):
    """`prefix` has {} for the annotator, where that has a folder."""
    write(Path(f"d/{prefix.format('rgb')}rgb_{number}.jpeg"), photo())
    boxes = f"d/{prefix.format(kind)}{kind}"
    write(Path(f"{boxes}_labels_{number}.json"), {"3": {"class": "pallet"}})
    np.save(f"{boxes}_{number}.npy", np.array([(3, 2, 4, 11, 8)], BOX))


@pytest.mark.parametrize(
    ("prefixes", "numbers", "clips"),
    [
        ([""], ["0000", "0001"], [None, None]),
        ([""], ["1_0000", "1_0001", "2_0000"], ["1", "1", "2"]),
        ([""], ["1_4_0000", "1_4_0001"], ["1_4", "1_4"]),
        (["Cam/{}/", "Cam_01/{}/"], ["0000", "0001"], ["0000", "0001"] * 2),
        (["{}/Cam_", "{}/Cam_01_"], ["0000", "0001"], ["0000", "0001"] * 2),
    ],
    ids=["flat", "timed", "two timers", "a folder a camera", "common folders"],
)
def test_replicators_layouts(prefixes, numbers, clips):
    for prefix in prefixes:
        for number in numbers:
            replicator_frame(prefix, number)
    np.save("d/pointcloud_rgb_0000.npy", np.zeros((5, 4)))
    data = simgap.load_dataset("d").require_images()
    assert [sample.clip for sample in data.samples] == clips
    assert [s.boxes.xyxy.tolist() for s in data.samples] == [[[2, 4, 12, 9]]] * len(clips)
    assert data.box_classes == ("pallet",)
    assert "pointcloud_rgb_0000.npy" in data.notes[0]


def test_replicators_splits_and_loose_boxes():
    replicator_frame("train/", "0000")
    replicator_frame("val/run/Cam/{}/", "0000", "bounding_box_2d_loose")
    assert simgap.load_dataset("d").splits() == ["train", "val"]
    assert "1 frames have only loose boxes" in notes("d")


def test_a_stray_colour_takes_the_class_that_other_frames_give_it():
    table = {"(9, 255, 25, 255)": {"class": "box"}, "(25, 9, 211, 255)": {"class": "note"}}
    for frame, entries in enumerate((table, dict([*table.items()][:1]))):
        mask = np.uint8([[(9, 255, 25, 255), (25, 9, 211, 255)]])
        write(Path(f"d/semantic_segmentation_000{frame}.png"), mask)
        write(Path(f"d/semantic_segmentation_labels_000{frame}.json"), entries)
    assert pixels("d") == [["box", "note"]] * 2
    write(Path("d/semantic_segmentation_0001.png"), np.uint8([[(1, 2, 3, 255)]]))
    with pytest.raises(SimgapError, match=r"\(1, 2, 3\).*that frame's JSON"):
        pixels("d")


def test_solos_declared_labels_and_its_other_labelers():
    kind = {"@type": "type.unity.com/unity.solo.BoundingBox2DAnnotation"}
    spec = [{"label_id": 7, "label_name": "crate"}, {"label_id": 2, "label_name": "cube"}]
    write(Path("d/annotation_definitions.json"), {"annotationDefinitions": [kind | {"spec": spec}]})
    values = [{"labelName": "crate", "origin": [1, 2], "dimension": [9, 9]}]
    annotations = [kind | {"id": "boxes", "values": values}, kind | {"id": "more boxes"}]
    capture = {"filename": "a.png", "dimension": [40, 30], "annotations": annotations}
    write(Path("d/sequence.0/step.0.frame.json"), {"captures": [capture]})
    assert simgap.load_dataset("d").category_ids == {"crate": 7, "cube": 2}
    assert "1 other labelers: more boxes" in notes("d")


def test_bops_types_of_one_split_are_not_mixed_unsaid():
    for folder in ("train_pbr", "train_real", "test_kinect"):
        write(Path(f"d/{folder}/000001/scene_camera.json"), {})
        write(Path(f"d/{folder}/000001/rgb/000000.png"), photo())
    write(Path("d/val/000002/scene_gt_cam1.json"), {})
    assert "train_real are all read as train" in notes("d") and "000002" in notes("d")
    write(Path("d/test_primesense/000001/scene_camera.json"), {})
    with pytest.raises(SimgapError, match="test_primesense: each is a test split"):
        simgap.load_dataset("d")


def test_a_full_cityscapes_download():
    for frame in range(12):  # only the last has labels
        ids = np.uint8([[7, 26, 8, 11] if frame == 11 else [3] * 4])
        write(Path(f"d/gtFine/test/ulm/ulm_0_{frame:02}_gtFine_labelIds.png"), ids)
    write(Path("d/gtFine/cityscapes_panoptic_test/ulm_0_11_gtFine_panoptic.png"), photo())
    write(Path("d/gtCoarse/train_extra/bonn/bonn_0_1_gtCoarse_labelIds.png"), ids)
    write(Path("d/leftImg8bit/train_extra/bonn/bonn_0_1_leftImg8bit.png"), photo())
    data = simgap.load_dataset("d")
    assert (data.splits(), len(data.labelled("mask"))) == (["test", "train_extra"], 12)
    assert pixels("d")[-1] == ["road", "car", "sidewalk", "building"]
    assert "without 2 label images" in notes("d")


def test_cityscapes_train_ids_follow_the_folders_own_table():
    write(Path("d/gtFine/val/ulm/ulm_0_1_gtFine_labelTrainIds.png"), np.uint8([[0, 1, 2]]))
    write(Path("d/classes.txt"), "void\nweed\ncrop")
    assert pixels("d") == [[None, "weed", "crop"]]


def test_camvid_in_colour():
    write(Path("d/val/0016E5_07959.png"), photo(size=(2, 1)))
    write(Path("d/val_labels/0016E5_07959_L.png"), np.uint8([[ROAD, (0, 0, 0)]]))
    write(Path("d/class_dict.csv"), "name,r,g,b\nRoad,128, 64, 128\nVoid,0, 0, 0")
    assert pixels("d@val") == [["Road", None]]


def test_the_cameras_of_a_synthia_sequence_are_one_clip():
    for name in ("Stereo_Left/Omni_B/0", "Stereo_Left/Omni_B/1", "Stereo_Right/Omni_F/0"):
        write(Path(f"d/RGB/{name}.png"), photo(size=(2, 1)))
        write(Path(f"d/GT/COLOR/{name}.png"), np.uint8([[ROAD, (0, 172, 0)]]))
    assert {sample.clip for sample in simgap.load_dataset("d").samples} == {"d"}
    assert pixels("d")[0] == ["road", "lane marking"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "name,r,g,b,id\nroad,128,64,128,1\ncar,0,0,142,2"),
        ("a.csv", "id;b;g;r;label\n1,0;128;64;128;road\n2,0;142;0;0;car"),
        ("a.csv", "colour,id,name,remark\n#804080,1,road,paved\n#00008E,2,car,not vans"),
        ("a.csv", 'class,count,value,rgb\nroad,90,1,"(128, 64, 128)"\ncar,7,2,"(0, 0, 142)"'),
        ("a.csv", "sep=;\nnote;name;r;g;b;id\n;road;128;64;128;1\nold;car;0;0;142;2"),
        ("a.txt", "1 road (128, 64, 128)\n2 car (0, 0, 142)"),
    ],
)
def test_a_tables_columns_are_what_their_headings_say(name, text):
    assert read_table(write(Path(name), text)).rows == ((1, "road", 0x804080), (2, "car", 0x8E))


@pytest.mark.parametrize("text", ["-1 void\n0 road\n1 car", "__ignore__\nroad\ncar"])
def test_a_table_that_starts_at_minus_one(text):
    mask_dataset(Path("d"), {"a": np.uint8([[0, 1]])}, None)
    assert pixels("d", names=write(Path("labels.txt"), text)) == [["road", "car"]]


def test_one_odd_line_does_not_renumber_a_table():
    with pytest.raises(SimgapError, match="line 1: not like the other classes"):
        read_table(write(Path("a.txt"), "My legend\n0 road\n1 car"))


@pytest.mark.parametrize(
    ("palette", "expected"),
    [
        ([CAR, ROAD, *[(255, 255, 255)] * 254], ["car", "road"]),
        ([(0, 0, 0), CAR], [None, "car"]),
        ([(i, i, i) for i in range(256)], ["road", "car"]),
        ([ROAD, CAR, *[(0, 0, 0)] * 254], ["road", "car"]),
    ],
)
def test_palettes_as_editors_fill_them(palette, expected):
    mask = Image.fromarray(np.uint8([[0, 1]]))
    mask.putpalette(np.ravel(palette).tolist())
    mask_dataset(Path("d"), {"a": mask}, None)
    write(Path("d/classes.txt"), "128 64 128 road\n0 0 142 car\n0 0 0 void")
    assert pixels("d") == [expected]


def test_masks_of_0_and_255():
    binary = np.uint8([[0, 255]])
    mask_dataset(Path("d"), {"a": np.uint8([[0, 1]]), "b": binary, "c": binary}, None)
    with pytest.raises(SimgapError, match="2 masks hold only 0 and 255"):
        pixels("d", names="background,crack,rust")
    table = write(Path("a.txt"), "0 background\n1 crack\n255 void")
    assert pixels("d", names=table)[1] == ["background", None]
    mask_dataset(Path("e"), {"a": np.dstack([binary] * 3)}, None)
    table = write(Path("b.txt"), "0 0 0 background\n255 255 255 crack")
    assert pixels("e", names=table) == [["background", "crack"]]


def test_mask_folders_that_are_ambiguous():
    mask_dataset(Path("alpha"), {"a": np.uint8([[(0, 0, 0, 0), (0, 0, 0, 255)]])})
    with pytest.raises(SimgapError, match="only its transparency varies"):
        pixels("alpha")
    mask = np.uint8([[0, 1]])
    write(mask_dataset(Path("twins"), {"a": mask}) / "masks/a_pred.png", mask)
    with pytest.raises(SimgapError, match="masks of one photo"):
        pixels("twins")
    mask_dataset(Path("d/train"), {"a": mask}, ["road", "car"])
    write(Path("d/test/images/a.png"), photo())
    assert "d/test" in notes("d")
    mask_dataset(Path("d/val"), {"a": mask}, ["car", "road"])
    with pytest.raises(SimgapError, match="not the other splits'"):
        pixels("d")


def test_a_rare_class_that_two_numberings_read_apart():
    masks = {f"{i:02}": np.uint8([[0, 2 * (i == 1)]]) for i in range(17)}
    write(mask_dataset(Path("d"), masks, None) / "classes.txt", "0 soil\n2 weed\n3 crop")
    with pytest.raises(SimgapError, match="--pred-names"):
        simgap.eval("d", "d/masks", draws=0)


def test_photos_and_masks_are_turned_alike():
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise
    mask = np.uint8([[0, 1, 1], [0, 0, 0]])
    mask_dataset(Path("d"), {"a": mask})
    for file in ("d/masks/a.png", "d/images/a.png", "a.tif"):
        Image.fromarray(mask).save(file, exif=exif)
    Image.fromarray(mask).save("a.jpg", xmp=b'<rdf:Description tiff:Orientation="6"/>')
    assert pixels("d") == [["road", "road", "road", "car", "road", "car"]]
    for file in map(Path, ("a.tif", "a.jpg")):
        assert image_size(file) == read_image(file).shape[1::-1] == (2, 3)


def test_pictures_of_other_types_are_counted():
    write(Path("d/a.png"), photo())
    for name in ("x/b.jxl", "y/b.jxl", "c.gif"):
        write(Path("d", name), b"")
    assert "without 3 files" in notes("d")


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"k1": 0.1, "k2": 0.2, "k3": 0.3, "p1": 0.01}, [0.1, 0.2, 0.01, 0, 0.3, 0, 0, 0]),
        ({"k1": 0.1, "k4": 0.4, "camera_model": "OPENCV_FISHEYE"}, [0.1, 0, 0, 0.4]),
        ({"dist_coefs": [[1, 2, 3, 4, 5]]}, [1, 2, 3, 4, 5]),
        ({"k1": 0.1, "k4": 0.4}, "fit two models"),
        ({"D": [1, 2, 3, 4], "camera_model": "pinhole"}, "fit two models"),
        ({"radial_distortion": [0.1, 0.2]}, "is not read"),
    ],
)
def test_no_distortion_coefficient_is_dropped(more, expected):
    pinhole = {"fx": 500, "fy": 500, "cx": 320, "cy": 240, "width": 640, "height": 480}
    file = write(Path("camera.json"), pinhole | more)
    if isinstance(expected, list):
        assert read_calibration(file)["distortion"] == expected
    else:
        with pytest.raises(SimgapError, match=expected):
            read_calibration(file)


def test_a_stereo_pair_is_not_read_as_its_second_camera():
    matrix = [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    file = write(Path("pair.json"), {"K1": matrix, "K2": matrix, "width": 640, "height": 480})
    with pytest.raises(SimgapError, match="it needs camera_matrix"):
        read_calibration(file)
