"""The cost of each kind of detection error, against tidecv."""

import sys
from unittest.mock import MagicMock

import numpy as np
import pytest

from simgap.core.labels import Boxes
from simgap.measure.box_errors import error_points

CLASSES = 3


@pytest.fixture
def tidecv(monkeypatch):
    for name in ("seaborn", "pandas", "appdirs"):  # only its plots and downloads need these
        monkeypatch.setitem(sys.modules, name, MagicMock())
    return pytest.importorskip("tidecv")


def frame(rng):
    count = rng.integers(6)
    corners = rng.uniform(0, 60, (count, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(15, 40, (count, 2))])
    true = Boxes.of(xyxy, rng.integers(CLASSES, size=count), rng.random(count) < 0.15)
    near = true[rng.integers(count, size=rng.integers(3 * count + 1))] if count else true
    spread = rng.choice([1, 4, 25], (len(near), 1))
    labels = np.where(rng.random(len(near)) < 0.25, rng.integers(CLASSES), near.labels)
    moved = near.xyxy + np.tile(rng.normal(0, spread, (len(near), 2)), 2)
    return true, Boxes.of(moved, labels, scores=rng.random(len(near)))


@pytest.mark.parametrize("seed", range(3))
def test_costs_are_those_of_tidecv(tidecv, seed):
    rng = np.random.default_rng(seed)
    truths, found = zip(*(frame(rng) for _ in range(40)), strict=True)
    sides = tidecv.Data("true"), tidecv.Data("found")
    for image, (true, own) in enumerate(zip(truths, found, strict=True)):
        sides[0].add_image(image, "")
        for box, size, label, ignore in zip(
            true.xyxy, true.wh, true.labels, true.ignore, strict=True
        ):
            add = sides[0].add_ignore_region if ignore else sides[0].add_ground_truth
            add(image, label, [*box[:2], *size])
        for box, size, label, score in zip(own.xyxy, own.wh, own.labels, own.scores, strict=True):
            sides[1].add_detection(image, label, score, [*box[:2], *size])
    runs = (tidecv.TIDE().evaluate(*sides, pos_threshold=t / 100) for t in range(50, 100, 5))
    expected = np.array([list(run.fix_main_errors().values()) for run in runs])
    costs = np.array(list(error_points(truths, found, CLASSES, None).values()))
    assert costs[:, 0] == pytest.approx(expected[0], abs=1e-9)
    assert costs[:, 1] == pytest.approx(expected.mean(axis=0), abs=1e-9)
    assert expected[0].all()


def test_a_crowded_image_that_is_all_found_has_no_error():
    true = Boxes.of(np.add.outer(20.0 * np.arange(160), (0, 0, 10, 10)), np.arange(160) % 2)
    found = Boxes.of(true.xyxy, true.labels, scores=np.linspace(1, 0.5, 160))
    assert set(error_points([true], [found], 2, None).values()) == {(0, 0)}
