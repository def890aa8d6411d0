"""Instance masks: their scores against pycocotools, their readers and their models."""

import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import write

import simgap
from simgap import SimgapError

WIDTH, HEIGHT = 200, 150
FIGURES = (
    "score",
    "AP50",
    "AP75",
    "APs",
    "APm",
    "APl",
    "AR1",
    "AR10",
    "AR100",
    "ARs",
    "ARm",
    "ARl",
)


def star(rng):
    angles = np.sort(rng.uniform(0, 2 * np.pi, 9))
    radii = rng.choice([12, 35, 90]) * rng.uniform(0.7, 1, 9)
    return rng.uniform(0, (WIDTH, HEIGHT)) + (radii * [np.cos(angles), np.sin(angles)]).T


def coded(points):
    (code,) = coco_mask.frPyObjects([points.ravel().tolist()], HEIGHT, WIDTH)
    return {**code, "counts": code["counts"].decode()}


def scene(rng, with_boxes):
    """With crowds, empty images, empty masks, equal scores and a class that is never there."""
    truths, results = [], []
    for image in range(1, 16):
        for _ in range(rng.integers(5)):
            points = star(rng)
            code = coded(points)
            shared = {"image_id": image, "category_id": int(rng.integers(1, 3))}
            is_crowd = int(rng.random() < 0.2)
            truths.append(
                shared
                | {"id": len(truths) + 1, "iscrowd": is_crowd, "area": int(coco_mask.area(code))}
                | {"bbox": coco_mask.toBbox(code).tolist()}
                | {"segmentation": code if is_crowd else [points.ravel().tolist()]}
            )
            for _ in range(rng.integers(4)):
                found = coded(points + rng.normal(0, rng.choice([1, 4, 300]), 2))
                box = {"bbox": coco_mask.toBbox(found).tolist()} if with_boxes else {}
                label = {"category_id": 3} if rng.random() < 0.1 else {}
                score = round(rng.random(), 1)
                results.append(shared | box | label | {"segmentation": found, "score": score})
    images = [
        {"id": i, "file_name": f"photo{i}.jpg", "width": WIDTH, "height": HEIGHT}
        for i in range(1, 16)
    ]
    categories = [{"id": i, "name": name} for i, name in enumerate("abc", start=1)]
    return {"info": {}, "images": images, "annotations": truths, "categories": categories}, results


@pytest.mark.parametrize("seed", range(6))
def test_every_figure_is_that_of_pycocotools(seed):
    truth, results = scene(np.random.default_rng(seed), with_boxes=seed % 2)
    write(Path("truth.json"), json.dumps(truth))
    write(Path("results.json"), json.dumps(results))
    reference = COCO("truth.json")
    expected = COCOeval(reference, reference.loadRes("results.json"), "segm")
    expected.evaluate()
    expected.accumulate()
    expected.summarize()
    score = simgap.eval("truth.json", "results.json", task="instances", draws=20)
    found = [-100 if score[name] is None else score[name] for name in FIGURES]
    assert found == pytest.approx(100 * expected.stats, abs=1e-9)
    assert score.metric == "mask mAP" and score.interval


def test_no_result_scores_zero_and_boxes_alone_are_refused():
    truth, results = scene(np.random.default_rng(0), with_boxes=True)
    write(Path("truth.json"), json.dumps(truth))
    write(Path("none.json"), "[]")
    assert simgap.eval("truth.json", "none.json", task="instances").score == 0
    write(Path("results.json"), json.dumps(results))
    del results[3]["segmentation"]
    write(Path("boxes.json"), json.dumps(results))
    with pytest.raises(SimgapError, match="boxes with no mask"):
        simgap.eval("truth.json", "boxes.json", task="instances")
    next(a for a in truth["annotations"] if not a["iscrowd"])["segmentation"] = []
    write(Path("bare.json"), json.dumps(truth))
    with pytest.raises(SimgapError, match="a box and no mask"):
        simgap.eval("bare.json", "results.json", task="instances")


def test_yolo_polygons_are_masks_on_both_sides(streets):
    """Two triangles that share a box share no pixel."""
    write(Path("data/data.yaml"), "val: images\nnames: [a]")
    write(Path("data/images/x.png"), (streets / "images/000000.png").read_bytes())
    write(Path("data/labels/x.txt"), "0 0.1 0.1 0.9 0.1 0.1 0.9")
    write(Path("same/x.txt"), "0 0.1 0.1 0.9 0.1 0.1 0.9 0.8\n0 0.1\n0 0.5 0.5 0.6 0.5 0.1")
    write(Path("other/x.txt"), "0 0.9 0.9 0.9 0.1 0.1 0.9 0.8")
    scores = [
        simgap.eval("data", found, task=task).score
        for found, task in (("same", "instances"), ("other", "instances"), ("other", "detect"))
    ]
    assert scores == pytest.approx([100, 0, 100])


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "instances-dinov2-s", "random_crop": 56},
        {"model": "maskrcnn-resnet10t", "weights": "random", "width": 64, "regions": 16},
    ],
    ids=lambda settings: settings["model"],
)
def test_a_model_trains_predicts_and_exports_masks(settings, streets, weights):
    simgap.train(
        streets, "model", task="instances", steps=2, batch=2, **{"weights": weights} | settings
    )
    simgap.predict("model", f"{streets}@val", "found", confidence=0)
    found = json.loads(Path("found/predictions.json").read_text())["annotations"]
    for annotation in found:
        x, y, width, height = annotation["bbox"]
        rows, columns = coco_mask.decode(annotation["segmentation"]).nonzero()
        assert (abs(columns + 0.5 - x - width / 2) <= width / 2 + 0.1).all()
        assert (abs(rows + 0.5 - y - height / 2) <= height / 2 + 0.1).all()
    assert any(coco_mask.area(annotation["segmentation"]) for annotation in found)
    assert simgap.eval(f"{streets}@val", "found").metric == "mask mAP"
    assert simgap.eval(f"{streets}@val", "found", task="detect").metric == "mAP"
    if "regions" in settings:  # the other's boxes are chance until it has learnt; see test_masks.py
        assert "masks" in simgap.export("model", "model.onnx").notes[0]
