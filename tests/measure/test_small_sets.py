"""Scores of small sets against those of the populations that they come from."""

from dataclasses import replace

import numpy as np
import pytest
from populations import detections, segmentations, trial

from simgap.core.labels import Boxes
from simgap.diagnose.explanation import explained_gap
from simgap.measure.ap import tally_boxes
from simgap.measure.estimates import estimate, overall, paired_difference
from simgap.measure.matching import FALSE, TRUE, precision_sums

BOX = [(0, 0, 50, 50)]


@pytest.mark.parametrize(
    ("make", "classes", "clip_length"),
    [(detections, 8, 1), (detections, 12, 5), (segmentations, 20, 5)],
)
def test_intervals_cover_and_like_sets_get_no_finding(make, classes, clip_length):
    rng = np.random.default_rng(3)
    rows = []
    for _ in range(4):
        population = make(rng, classes, clip_length, 3000)
        truth = overall(population.tally())
        rows += [trial(population, truth, rng, 40, 150, draws=100) for _ in range(15)]
    mean = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
    assert min(mean["score covered"], mean["gap covered"]) >= 0.9
    assert mean["any finding"] <= 0.05
    if make is detections:
        assert abs(mean["bias left"]) < mean["bias"] / 2


def test_two_equally_good_models_are_seldom_told_apart():
    rng = np.random.default_rng(0)
    population = detections(rng, 20, images=2000)
    verdicts = []
    for _ in range(60):
        truths, found = zip(
            *(population.frames[i] for i in population.draw(rng, 25)[0]), strict=True
        )
        tallies = [
            tally_boxes(truths, [boxes[rng.random(len(boxes)) < 0.7] for boxes in found], 20)
            for _ in "ab"
        ]
        pair = estimate(tallies, population.classes, [None] * 25, 100)
        verdicts.append(paired_difference(("a", "b"), *pair).verdict)
    assert verdicts.count("cannot tell") >= 54


def test_precision_leaves_out_a_detections_own_unit():
    outcomes = np.uint8([[TRUE], [FALSE], [TRUE], [TRUE]])
    plain, unbiased = precision_sums(outcomes, np.array([0, 1, 0, 2]), np.array([0.9]))[:, 0]
    assert plain == pytest.approx(1 + 2 / 3 + 3 / 4)
    assert unbiased == pytest.approx(0.9 + 0 + 2 / 3)


def test_a_class_in_one_image_or_with_no_miss_still_has_doubt():
    labels = [0] * 59 + [1]
    truths = [Boxes.of(BOX, [label]) for label in labels]
    found = [Boxes.of(BOX, [label], scores=[0.9]) for label in labels]
    score = estimate([tally_boxes(truths, found, 2)], ("nut", "bolt"), [None] * 60, 4000)[0].score
    # The rule of three: 0.05 ** (1 / n) is the least rate at which n hits in a row are likely.
    assert score.per_class_intervals["nut"] == pytest.approx((100 * 0.05 ** (1 / 59), 100), abs=0.6)
    assert score.per_class_intervals["bolt"] == pytest.approx((5, 100), abs=2)
    assert score.interval[0] < score.score == 100


def test_a_common_class_that_one_side_lacks_is_a_finding():
    rng = np.random.default_rng(0)
    population = detections(rng, 3, images=400)
    frames = [(true[true.labels > 0], found) for true, found in population.frames]
    lacking = replace(population, frames=[pair for pair in frames if len(pair[0])])
    sim = population.evidence(rng, 60, "sim", 100)
    gap = explained_gap(sim, lacking.evidence(rng, 60, "real", 100), False, None)
    assert "classes differ" in [finding.cause for finding in gap.findings]
