import math
from itertools import combinations
from random import Random

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simgap.core.priors import Draws, parse_prior
from simgap.render.source import load_source
from simgap.worlds.catalogue import PRESETS
from simgap.worlds.process import Ground, Marked, overlap, populate
from simgap.worlds.shapes import KINDS, fit


def shared_area(a, b):
    def outline(item):
        sides = (item.length * item.footprint, item.breadth * item.footprint)
        return cv2.boxPoints(((item.x - a.x, item.y - a.y), sides, math.degrees(item.heading)))

    return cv2.intersectConvexConvex(outline(a), outline(b))[0]


def objects_of(world, frames):
    for frame in range(frames):
        layout, _, placed = world.arrange(Draws(0, frame), (64, 48))
        yield layout, placed


@pytest.mark.parametrize(
    ("written", "reference"),
    [
        ({"uniform": [2, 5]}, stats.uniform(2, 3)),
        ({"loguniform": [0.1, 10]}, stats.loguniform(0.1, 10)),
        ({"normal": [1.6, 0.1]}, stats.truncnorm(-3, 3, 1.6, 0.1)),
    ],
)
def test_draws_follow_their_prior(written, reference):
    prior = parse_prior(written, float)
    assert (
        stats.kstest([Draws(0, i).one("x", prior) for i in range(2000)], reference.cdf).pvalue
        > 0.01
    )
    assert prior.written() == written


def test_a_choice_follows_its_weights():
    prior = parse_prior({"choice": {"a": 1, "never": 0, "b": 3}}, str)
    drawn = [Draws(0, i).one("x", prior) for i in range(2000)]
    assert stats.binomtest(drawn.count("a"), 2000, 0.25).pvalue > 0.01
    assert "never" not in drawn


def test_changing_one_prior_leaves_the_other_draws_alone():
    worlds = [
        load_source("street", changes).world for changes in ({}, {"light": {"cloud_cover": 1}})
    ]
    before, after = (world.sample(3, 7, (64, 48)) for world in worlds)
    assert {k for k, v in before.parameters.items() if after.parameters[k] != v} == {
        "light.cloud_cover"
    }
    assert [i.to_world.tolist() for i in before.instances] == [
        i.to_world.tolist() for i in after.instances
    ]


@given(st.integers(0, 10**6))
def test_overlap_equals_polygon_intersection(seed):
    rng = Random(seed)
    a, b = (
        Marked(
            "car", *(rng.uniform(0, 6) for _ in range(3)), rng.uniform(1, 5), rng.uniform(1, 3), 1
        )
        for _ in "ab"
    )
    area = shared_area(a, b)
    assert overlap(a, b) == overlap(b, a) == (area > 0) or 0 < area < 1e-4


def test_hard_rods_have_their_exact_count_distribution():
    """Rods of length 1 with centres on [0, 4]: P(n) goes as z^n (4 - (n - 1))^n / n!."""

    def propose(rng):
        return Marked("rod", rng.uniform(0, 4), 0.0, 0.0, 1.0, 1.0, 1.0)

    counts = [len(populate(Ground(), propose, 4.0, 0, Random(seed))) for seed in range(3000)]
    weights = np.array([(5 - n) ** n / math.factorial(n) for n in range(5)])
    assert (
        stats.chisquare(np.bincount(counts, minlength=5), 3000 * weights / weights.sum()).pvalue
        > 0.001
    )


def test_the_alignment_potential_aligns_neighbours():
    def propose(rng):
        return Marked(
            "car", rng.uniform(0, 4), rng.uniform(0, 4), rng.uniform(0, math.pi), 0.01, 0.01, 1
        )

    def disorder(strength):
        groups = (populate(Ground(), propose, 5.0, strength, Random(seed)) for seed in range(200))
        return np.mean(
            [
                math.sin(a.heading - b.heading) ** 2
                for group in groups
                for a, b in combinations(group, 2)
            ]
        )

    assert disorder(0) == pytest.approx(0.5, abs=0.03)
    assert disorder(10) < 0.1


@pytest.mark.parametrize("name", [name for name in PRESETS if name.startswith("street")])
def test_no_two_footprints_overlap(name):
    for _, placed in objects_of(load_source(name).world, 5):
        items = [item for group in placed.values() for item in group]
        assert len(items) > 30
        near = (p for p in combinations(items, 2) if math.dist(p[0][1:3], p[1][1:3]) < 30)
        assert max(shared_area(a, b) for a, b in near) < 1e-3


def test_marks_follow_their_priors_given_their_place():
    world = load_source("street", {"road": {"curvature": 0}}).world
    heights, headings = [], []
    for layout, placed in objects_of(world, 60):
        heights += [person.height for person in placed["walkers"]]
        assert all(
            abs(person.y) > layout.half_width and person.base > 0 for person in placed["walkers"]
        )
        for car in placed["traffic"]:
            centre, forward = min(layout.lanes(), key=lambda lane: abs(lane[0] - car.y))
            assert abs(car.y - centre) <= 0.3
            headings.append(math.degrees(car.heading) - (0 if forward else 180))
    assert stats.kstest(heights, stats.truncnorm(-3, 3, 1.7, 0.09).cdf).pvalue > 0.01
    assert stats.kstest(headings, stats.truncnorm(-3, 3, 0, 2).cdf).pvalue > 0.01


def test_the_papers_prior_is_uniform_in_class_and_heading():
    # Sparse, so that exclusion does not favour the small classes.
    world = load_source("street-uniform", {"populations": {"everything": {"density": 2}}}).world
    items = [item for _, placed in objects_of(world, 300) for item in placed["everything"]]
    assert (
        stats.chisquare(np.unique([item.kind for item in items], return_counts=True)[1]).pvalue
        > 0.001
    )
    assert stats.kstest([item.heading / math.tau % 1 for item in items], "uniform").pvalue > 0.001
    for kind, mean in (("person", 1.6), ("car", 1.7)):
        assert np.mean([item.height for item in items if item.kind == kind]) == pytest.approx(
            mean, abs=0.03
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_shape_takes_the_size_and_place_of_its_mark(kind):
    mesh, to_world = fit(Marked(kind, 10, -4, math.pi / 2, 5, 2, 3, base=0.1), Random(0))
    points = mesh.corners.reshape(-1, 3) @ to_world[:3, :3].T + to_world[:3, 3]
    assert points[:, 2].max() == pytest.approx(3.1, abs=1e-4)
    assert mesh.slots.max() < len(KINDS[kind].paint(Random(0)))
    if not KINDS[kind].keeps_proportions:
        assert np.ptp(points[:, :2], axis=0) == pytest.approx((2, 5), abs=1e-4)
