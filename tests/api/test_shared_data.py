"""Other tools' real files, with the counts that their sources give."""

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import simgap
from simgap.data.masks.reading import read_truth

KITTI = {
    "Car": 289,
    "Van": 34,
    "Truck": 13,
    "Tram": 12,
    "Pedestrian": 46,
    "Person_sitting": 5,
    "Cyclist": 17,
    "Misc": 6,
    "DontCare": 226,
}
TOY = "formats/toy_layouts/"
SPELLINGS = ("pascalvoc_format", "coco_format_v1", "coco_format_v2", "yolo_format")


@pytest.mark.parametrize(
    ("folder", "layout", "images", "objects"),
    [
        ("camvid", "camvid", 701, {}),
        ("bdd_seg", "bdd", 24, {}),
        ("kitti_object", "kitti", 96, KITTI),
        ("bdd_det", "yolo", 50, {"car": 512, "person": 76}),
        ("aircraft_in_flight", "coco", 177, {}),
        ("formats/coco_eval", "coco", 100, {}),
        ("formats/coco128_yolo", "yolo", 36, {}),
        ("formats/blenderproc", "coco", 4, {}),
        ("formats/unity_solo", "solo", 2, {"Crate": 4, "Character": 2}),
        ("formats/replicator", "replicator", 6, {"apple": 6, "table": 6}),
        ("formats/gta5", "gta5", 3, {}),
        ("formats/synthia_as_kitti", "kitti", 5, {}),
        *(
            (f"{TOY}cityscapes_dataset/{name}", "cityscapes", 4, {})
            for name in ("dataset", "train_dataset")
        ),
        *(
            (f"{TOY}synthia_dataset/{name}", "synthia", 2, {})
            for name in ("al", "rand", "sf", "rand_custom_labelmap", "rand_meta_file")
        ),
        (f"{TOY}voc_dataset", "voc", 1, {"cat": 1, "person": 1}),
        *(
            (f"{TOY}yolo_dataset/{name}", "yolo", n, {"label_2": n, "label_4": n})
            for name, n in (("strict", 1), ("labels", 2), ("annotations", 1))
        ),
    ],
)
def test_every_dataset_reads(shared, folder, layout, images, objects):
    result = simgap.check(shared / folder)
    assert (result.format, result.images) == (layout, images)
    assert objects.items() <= result.objects.items()
    assert result.objects or result.pixels
    assert not [
        warning
        for warning in result.warnings
        if "does not name" in warning or "unreadable" in warning
    ]


def test_splits_clips_and_leaks(shared):
    camvid = simgap.check(shared / "camvid")
    assert camvid.splits == {"train": 367, "val": 101, "test": 233}
    leaks = " ".join(warning for warning in camvid.warnings if "is in both" in warning)
    assert "0001TP" in leaks and "0016E5" in leaks and "Seq05VD" not in leaks
    assert simgap.check(shared / "aircraft_in_flight").clips == 59
    assert len(simgap.load_dataset(shared / "formats/coco128_yolo").box_classes) == 80


@pytest.mark.parametrize(
    ("folder", "masks", "groups"),
    [
        ("bdd_seg", "colormaps/*/*", [(13, 14, 15), (11,), (2,), (8,), (0,), (1, 9), (10,)]),
        ("formats/gta5", "labels/*", [(26, 27, 28), (24,), (11,), (21,), (7,), (8, 22), (23,)]),
        ("camvid", "*annot/*", [(8,), (9,), (1,), (5,), (3,), (4,), (0,)]),
    ],
)
def test_street7_counts_the_right_values(shared, folder, masks, groups):
    counts = sum(np.array(Image.open(file).histogram()) for file in (shared / folder).glob(masks))
    found = simgap.check(shared / folder, classes="street7").pixels
    assert list(found.values()) == [counts[list(group)].sum() for group in groups]


def test_street7_on_kitti(shared):
    result = simgap.check(shared / "kitti_object", classes="street7")
    assert result.objects == {"vehicle": 336, "pedestrian": 46, "DontCare": 266}


def test_four_spellings_give_the_same_boxes(shared):
    def boxes(spelling):
        dataset = simgap.load_dataset(shared / "formats/voc100/gts" / spelling)
        return sorted(
            (sample.stem, dataset.box_classes[label], *box.round(2))
            for sample in dataset.samples
            for label, box in zip(sample.boxes.labels, sample.boxes.xyxy, strict=True)
        )

    first, *others = map(boxes, SPELLINGS)
    assert len(first) == 273
    assert simgap.check(shared / "formats/voc100/gts/pascalvoc_format").ignore_regions == 38
    for other in others:
        assert [row[:2] for row in other] == [row[:2] for row in first]
        assert np.array([row[2:] for row in other]) == pytest.approx(
            np.array([row[2:] for row in first]), abs=0.01
        )


def test_predictions_with_ids_of_their_own_match_by_name(shared):
    folder = shared / "formats/voc100"
    scores = [
        simgap.eval(folder / "gts" / name, folder / "dets/coco_format", draws=0).AP50
        for name in SPELLINGS[1:]
    ]
    assert scores == pytest.approx([61.0] * 3, abs=0.1)


@pytest.mark.parametrize(
    "file", ["coco_eval/instances_val2014_100.json", "blenderproc/coco_data/coco_annotations.json"]
)
def test_outlines_paint_what_pycocotools_paints(shared, file):
    reference, dataset = (
        COCO(shared / "formats" / file),
        simgap.load_dataset(shared / "formats" / file),
    )
    differing = objects = 0
    for sample in (s for s in dataset.samples if s.mask):
        expected = np.zeros(sample.size[::-1], np.uint8)
        for item in sorted(reference.imgToAnns[sample.source_id], key=lambda item: -item["area"]):
            expected[reference.annToMask(item) > 0] = dataset.mask_classes.index(
                reference.cats[item["category_id"]]["name"]
            )
        differing, objects = (
            differing + (read_truth(sample) != expected).sum(),
            objects + (expected > 0).sum(),
        )
    assert differing / objects < 0.005


def test_a_folder_of_several_datasets_says_what_to_pass(shared, cli):
    assert "gts/pascalvoc_format" in cli("check", shared / "formats/voc100").refusal()
