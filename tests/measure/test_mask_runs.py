"""Masks as runs, against pycocotools."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco

from simgap import SimgapError
from simgap.core import runs
from simgap.core.silhouettes import Silhouette, outline_turns
from simgap.data.masks.outlines import one_polygon, region

seeded = settings(max_examples=60, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


def blobs(rng, height, width):
    cells = rng.random((rng.integers(1, 6), rng.integers(1, 6))) < rng.random()
    return np.kron(cells, np.ones((height, width), bool))[::5, ::5][:height, :width]


@seeded
@given(seeds)
def test_polygons_cover_the_pixels_that_pycocotools_gives_them(seed):
    rng = np.random.default_rng(seed)
    for digits in (0, 1, 5):
        rings = [
            rng.uniform(-15, 55, 2 * rng.integers(3, 9)).round(digits).tolist()
            for _ in range(rng.integers(1, 4))
        ]
        expected = coco.decode(coco.merge(coco.frPyObjects(rings, 31, 40)))
        assert (region(rings, (40, 31), "") == expected).all()


@seeded
@given(seeds)
def test_codes_are_those_of_pycocotools(seed):
    rng = np.random.default_rng(seed)
    inside = blobs(rng, 300, 50)
    size = inside.shape[::-1]
    expected = coco.encode(np.asfortranarray(inside, np.uint8))
    outline = Silhouette.of(inside).outline(size)
    assert json.loads(outline) == {**expected, "counts": expected["counts"].decode()}
    assert (Silhouette.decoded(outline, size, "").drawn(size) == inside).all()
    turns = outline_turns(outline, size, "")
    x, y, width, height = coco.toBbox(expected)
    assert runs.bounds(turns, size[1]) == (x, y, x + width, y + height)
    other = rng.random(inside.shape) < 0.5
    assert runs.shared_area(turns, runs.of_pixels(other, 0, 0, size[1])) == (inside & other).sum()


@seeded
@given(seeds)
def test_one_polygon_keeps_a_masks_pieces_and_holes(seed):
    inside = np.kron(np.random.default_rng(seed).random((6, 7)) < 0.6, np.ones((3, 4), bool))
    size = inside.shape[::-1]
    polygon = one_polygon(Silhouette.of(inside), size)
    assert (region([polygon.ravel().tolist()], size, "") != inside).mean() < 0.01


def test_a_mask_moves_as_its_picture_does():
    inside = np.random.default_rng(0).random((6, 8)) < 0.5
    mirrored = Silhouette.of(inside).moved((-1, 1), (10, 1)).drawn((10, 7))
    assert (mirrored[1:, 2:] == inside[:, ::-1]).all() and mirrored.sum() == inside.sum()


def test_the_oriented_box_of_a_turned_bar():
    y, x = np.mgrid[:100, :100] + 0.5 - 50
    along, across = 0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x
    corners = Silhouette.of((abs(along) < 40) & (abs(across) < 10)).oriented_box((100, 100))
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    assert sorted(sides) == pytest.approx([20, 20, 80, 80], abs=1.5)
    assert corners.mean(axis=0) == pytest.approx([50, 50], abs=0.1)


@pytest.mark.parametrize(
    "outline",
    [
        {"size": [4, 4], "counts": [3, 2]},
        {"size": [4, 4], "counts": [20, -4]},
        {"size": [2, 8], "counts": [16]},
        {"size": [4, 4], "counts": "o" * 50},
        [[0, 0, 1]],
        [[0, 0, 1e300, 0, 1, 1]],
        "text",
    ],
)
def test_a_broken_outline_names_its_file(outline):
    with pytest.raises(SimgapError, match=r"a\.json: a broken segmentation"):
        region(outline, (4, 4), "a.json")
