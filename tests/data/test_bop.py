import json
from pathlib import Path

import numpy as np
import pytest
from samples import photo, write

import simgap
from simgap import SimgapError
from simgap.worlds.calibration import read_calibration

HIDDEN = {"bbox_obj": [-1] * 4, "bbox_visib": [-1] * 4, "visib_fract": 0.0}


def extent(visible, whole, share=0.5):
    return {"bbox_visib": visible, "bbox_obj": whole, "visib_fract": share}


def scene(folder, objects):
    """`objects` has, by image id, pairs of an object id and its extent."""
    for image in objects:
        write(folder / f"rgb/{image:06d}.png", photo(image))
    poses = {image: [{"obj_id": number} for number, _ in own] for image, own in objects.items()}
    extents = {image: [box for _, box in own] for image, own in objects.items()}
    write(folder / "scene_gt.json", json.dumps(poses))
    write(folder / "scene_gt_info.json", json.dumps(extents))


@pytest.fixture
def bop(tmp_path):
    root = tmp_path / "set"
    write(root / "models/models_info.json", json.dumps({"2": {}, "5": {}, "11": {}}))
    faint = extent([30, 20, 2, 2], [25, 15, 9, 9], 0.05)
    first = [(5, extent([0, 4, 10, 8], [-6, 4, 26, 8])), (2, HIDDEN), (11, faint)]
    scene(root / "test_kinect/000001", {0: first, 7: []})
    scene(root / "test_kinect/000003", {0: [(2, extent([20, 10, 10, 10], [20, 10, 10, 10], 1))]})
    scene(root / "train_pbr/000001", {0: [(11, extent([1, 1, 5, 5], [1, 1, 5, 5], 1))]})
    return root


def results(*rows):
    keys = ("scene_id", "image_id", "category_id", "bbox")
    content = [dict(zip(keys, row, strict=True), score=0.9, time=0.1) for row in rows]
    return write(Path("results.json"), json.dumps(content))


def test_boxes_splits_and_classes_are_the_benchmarks(bop):
    data = simgap.load_dataset(f"{bop}@test")
    assert (data.format, data.box_classes) == ("bop", ("obj_000002", "obj_000005", "obj_000011"))
    assert [len(sample.boxes) for sample in data.samples] == [2, 0, 1]
    boxes = data.samples[0].boxes
    assert (boxes.labels.tolist(), boxes.ignore.tolist()) == ([1, 2], [False, True])
    assert boxes.xyxy[0].tolist() == [0, 4, 10, 12]
    amodal = simgap.load_dataset(f"{bop}@test", boxes="amodal").samples[0].boxes
    assert amodal.xyxy[0].tolist() == [0, 4, 20, 12]
    assert len(simgap.load_dataset(f"{bop}@train")) == 1


@pytest.mark.parametrize(("part", "images"), [("test_kinect", 3), ("test_kinect/000003", 1)])
def test_a_split_or_a_scene_can_be_named_alone(bop, part, images):
    data = simgap.load_dataset(bop / part)
    assert (len(data), len(data.box_classes)) == (images, 3)


def test_results_are_matched_by_scene_and_image(bop, cli):
    right = results((1, 0, 5, [0, 4, 10, 8]), (3, 0, 2, [20, 10, 10, 10]))
    assert cli("eval", bop, "--pred", right, "--json").json()["score"] == pytest.approx(100)
    amodal = cli("eval", bop, "--pred", right, "--boxes", "amodal", "--json").json()
    assert amodal["per_class"] == pytest.approx({"obj_000002": 100, "obj_000005": 10})
    swapped = results((3, 0, 5, [0, 4, 10, 8]), (1, 0, 2, [20, 10, 10, 10]))
    assert simgap.eval(bop, swapped).score == 0


def test_only_the_targets_are_scored(bop):
    write(bop / "test_targets_bop19.json", json.dumps([{"scene_id": 3, "im_id": 0, "obj_id": 2}]))
    score = simgap.eval(bop, results((3, 0, 2, [20, 10, 10, 10])))
    assert (score.images, round(score.score)) == (1, 100)
    assert any("2 test images are not in test_targets" in note for note in score.notes)


def test_faults_are_named(bop, cli):
    assert "kind of boxes" in cli("check", bop, "--boxes", "full").refusal()
    row = {"image_id": 0, "category_id": 2, "bbox": [1, 1, 2, 2], "score": 1}
    with pytest.raises(SimgapError, match="scene_id"):
        simgap.eval(bop, write(bop.parent / "bare.json", json.dumps([row])))
    write(bop / "train_pbr/000001/scene_gt_info.json", '{"0": []}')
    assert "other objects for image 0" in cli("check", bop).refusal()
    (bop / "train_pbr/000001/scene_gt_info.json").unlink()
    assert "calc_gt_info" in cli("check", bop).refusal()


def test_bops_camera_file(tmp_path):
    given = {"cx": 325.2, "cy": 242.0, "fx": 572.4, "fy": 573.5, "width": 640, "height": 480}
    read = read_calibration(write(tmp_path / "camera.json", json.dumps(given | {"depth_scale": 1})))
    assert read == given | {"distortion": [], "model": "pinhole"}


@pytest.mark.parametrize(("boxes", "published"), [("visible", 64.1), ("amodal", 70.3)])
def test_lmo_scores_as_pycocotools_does(shared, boxes, published):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    file = shared / "lmo_reference/yolox_x.json"
    truth = COCO(shared / f"lmo_reference/{boxes}.json")
    ids = {int(image["file_name"][-10:-4]): number for number, image in truth.imgs.items()}
    rows = [row | {"image_id": ids[row["image_id"]]} for row in json.loads(file.read_text())]
    categories = {int(entry["name"][-6:]): number for number, entry in truth.cats.items()}
    rows = [row | {"category_id": categories[row["category_id"]]} for row in rows]
    truth.dataset.setdefault("info", {})
    reference = COCOeval(truth, truth.loadRes(rows), "bbox")
    for stage in (reference.evaluate, reference.accumulate, reference.summarize):
        stage()
    score = simgap.eval(shared / "lmo", file, boxes=boxes, draws=0).score
    assert score == pytest.approx(100 * reference.stats[0], abs=1e-9)
    assert np.round(score, 1) == published
