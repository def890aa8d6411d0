import copy
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import coco, write

import simgap
from simgap.core.labels import Boxes
from simgap.measure.ap import tally_boxes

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


def reference(truth, results):
    dataset = COCO()
    dataset.dataset = {"info": {}, **copy.deepcopy(truth)}
    dataset.createIndex()
    evaluation = COCOeval(dataset, dataset.loadRes(copy.deepcopy(results)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def assert_equals_reference(score, evaluation):
    found = [-1 if score[name] is None else score[name] / 100 for name in FIGURES]
    assert found == pytest.approx(evaluation.stats.tolist(), abs=1e-11)
    per_class = evaluation.eval["precision"][:, :, :, 0, 2].mean(axis=(0, 1))
    names = [evaluation.cocoGt.cats[i]["name"] for i in evaluation.params.catIds]
    expected = {name: 100 * ap for name, ap in zip(names, per_class, strict=True) if ap >= 0}
    assert score.per_class == pytest.approx(expected, abs=1e-9)


def test_equals_pycocotools_on_cocos_sample(shared):
    folder = shared / "formats/coco_eval"
    files = [folder / f"instances_val2014_{name}.json" for name in ("100", "fakebbox100_results")]
    score = simgap.eval(*files)
    assert round(score.score, 1) == 50.5
    assert_equals_reference(score, reference(*(json.loads(file.read_text()) for file in files)))


def random_problem(rng):
    """Boxes on a coarse grid and few scores, so that overlaps and scores tie often."""
    step = rng.choice([16, 32, 3.7])

    def entry():
        bbox = (
            step * np.append(rng.integers(0, 3, 2), rng.integers(0, 5, 2) + (rng.random() < 0.9))
        ).tolist()
        return {
            "image_id": int(rng.choice(ids)),
            "category_id": int(rng.choice([0, 3, 7])),
            "bbox": bbox,
        }

    ids = rng.permutation(50)[: rng.integers(1, 7)]
    truth = coco({int(i): f"{rng.random()}.jpg" for i in ids}, {7: "a", 0: "b", 3: "c", 9: "d"}, [])
    for number in range(1, rng.integers(2, 30)):
        item, crowd = entry(), int(number > 1 and rng.random() < 0.2)
        area = item["bbox"][2] * item["bbox"][3] * rng.choice([1, 0.5])
        truth["annotations"].append({**item, "id": number, "iscrowd": crowd, "area": area})
    results = [
        {**entry(), "score": rng.integers(1, 6) / 5} for _ in range(rng.choice([1, 30, 700]))
    ]
    return truth, results


@given(seed=st.integers(0, 10**6))
def test_equals_pycocotools_with_ties_crowds_and_empty_images(seed, tmp_path_factory):
    truth, results = random_problem(np.random.default_rng(seed))
    folder = tmp_path_factory.mktemp("problem")
    score = simgap.eval(
        write(folder / "truth.json", truth), write(folder / "results.json", results), draws=0
    )
    assert_equals_reference(score, reference(truth, results))


@given(st.integers(0, 10**6))
def test_weighting_an_image_equals_repeating_it(seed):
    rng = np.random.default_rng(seed)

    def boxes(count, scored):
        corner = rng.integers(0, 3, (count, 2))
        xyxy = np.hstack([corner, corner + rng.integers(4, 7, (count, 2))])
        ignore = not scored and rng.random(count) < 0.15
        return Boxes.of(
            xyxy, rng.integers(0, 2, count), ignore, rng.random(count) if scored else None
        )

    truths, found = (
        [boxes(rng.integers(0, 9), scored) for _ in range(6)] for scored in (False, True)
    )
    weights = rng.integers(0, 4, 6).astype(np.uint8) + np.eye(6, dtype=np.uint8)[0]
    repeated = ([side[i] for i in np.repeat(np.arange(6), weights)] for side in (truths, found))
    expected = tally_boxes(*repeated, 2).weighted(np.ones((weights.sum(), 1), np.uint8))
    weighted = tally_boxes(truths, found, 2).weighted(weights[:, None])
    np.testing.assert_allclose(weighted[0], expected[0], atol=1e-9)
    for name, values in expected[1].items():
        np.testing.assert_allclose(weighted[1][name], values, atol=1e-9)


@pytest.fixture
def truth(tmp_path):
    boxes = [
        (1, 1, [0, 0, 10, 10]),
        (1, 1, [20, 0, 10, 10]),
        (2, 1, [0, 0, 10, 10]),
        (2, 1, [15, 10, 20, 20], {"iscrowd": 1}),
    ]
    return write(
        tmp_path / "truth.json", coco({1: "a.jpg", 2: "b.jpg"}, {1: "car", 2: "boat"}, boxes)
    )


def results(folder, *rows):
    keys = ("image_id", "bbox", "score")
    return write(
        folder / f"results{len(rows)}.json",
        [{"category_id": 1, **dict(zip(keys, row, strict=True))} for row in rows],
    )


def test_no_predictions_score_zero_and_an_unused_class_is_listed(truth, tmp_path, cli):
    score = cli("eval", truth, "--pred", results(tmp_path), "--json").json()
    assert (score["metric"], score["score"], score["AP50"], score["interval"][0]) == (
        "mAP",
        0,
        0,
        0,
    )
    assert (score["per_class"], score["absent"], score["precision"]) == ({"car": 0}, ["boat"], None)


def test_counts_at_a_confidence(truth, tmp_path):
    right, wrong, in_crowd = [0, 0, 10, 10], [0, 18, 10, 10], [20, 15, 5, 5]
    pred = results(
        tmp_path,
        (1, right, 0.9),
        (1, right, 0.8),
        (1, wrong, 0.7),
        (2, in_crowd, 0.9),
        (2, right, 0.3),
    )
    for confidence, expected in (
        (0.5, [100 / 3, 100 / 3, 1]),
        (0.3, [50, 200 / 3, 1]),
        (0.85, [100, 100 / 3, 0]),
    ):
        score = simgap.eval(truth, pred, confidence=confidence)
        assert [score.precision, score.recall, score.false_positives_per_image] == pytest.approx(
            expected
        )


def test_the_limit_on_detections_can_be_set_and_says_when_it_bites(tmp_path):
    boxes = [(1, 1, [10 * i, 0, 8, 8], {"score": 0.9}) for i in range(200)]
    both = write(tmp_path / "both.json", coco({1: "a.jpg"}, {1: "bolt"}, boxes))
    limited, raised = simgap.eval(both, both), simgap.eval(both, both, max_detections=300)
    assert (limited.AR100, raised.AR300, raised.score) == (50, 100, 100)
    assert "--max-detections" not in " ".join(raised.notes)
    assert "--max-detections" in " ".join(limited.notes)


def test_two_detectors_are_compared_on_the_same_resamples(tmp_path, cli):
    box, images = [0, 0, 10, 10], {i: f"{i}.jpg" for i in range(40)}
    truth = write(tmp_path / "truth.json", coco(images, {1: "car"}, [(i, 1, box) for i in images]))
    more, fewer = (results(tmp_path, *((i, box, 0.5) for i in images if i % 4 < n)) for n in (3, 2))
    against = cli("eval", truth, "--pred", more, "--against", fewer, "--json").json()["against"]
    assert (against["difference"], against["verdict"]) == (pytest.approx(100 * 25 / 101), "better")
