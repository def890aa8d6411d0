"""Causes in points, for models so simple that the true costs are known."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from samples import squares, write

import simgap
from simgap.core.labels import Boxes, Sample
from simgap.core.results import Finding
from simgap.core.settings import nested, parse_assignments
from simgap.diagnose.advice import MOVES, Adviser
from simgap.diagnose.reweighting import balancing
from simgap.render.source import load_source
from simgap.study import diagnosing

SIDE = 64


def scenes(folder, seed, change=np.copy, outline=np.copy, count=40):
    """A bright disc on a mottled ground, and the masks of a model that looks for brightness."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        mask = cv2.circle(np.zeros((SIDE, SIDE), np.uint8), rng.integers(20, 44, 2), 14, 1, -1)
        ground = cv2.resize(rng.uniform(50, 90, (6, 6, 3)), (SIDE, SIDE))
        image = change(ground + 130.0 * mask[..., None]).clip(0, 255).astype(np.uint8)
        write(folder / f"images/{seed}x{number}y.png", image)
        write(folder / f"masks/{seed}x{number}y.png", outline(mask))
        write(folder.with_suffix(".pred") / f"{seed}x{number}y.png", bright(image))
    for place in (folder, folder.with_suffix(".pred")):
        write(place / "classes.json", ["background", "disc"])
    return folder


def bright(image):
    return (image[..., 1] > 135).astype(np.uint8)


@pytest.fixture
def gap_to(tmp_path, monkeypatch):
    """The gap from plain scenes to changed ones, with `bright` at hand as their model."""
    side = diagnosing.Side
    monkeypatch.setattr(diagnosing, "Side", lambda *fields: replace(side(*fields), predict=bright))

    def gap(**changes):
        sim, real = scenes(tmp_path / "sim", 0), scenes(tmp_path / "real", 1, **changes)
        preds = {"sim_pred": "sim.pred", "real_pred": "real.pred"}
        return simgap.gap(sim, real, out="out", draws=100, **preds)

    return gap


def test_the_harmful_change_leads_and_the_glaring_one_is_checked(gap_to):
    result = gap_to(change=lambda image: image * (0.75, 0.6, 0.45))
    first = result.findings[0]
    assert (first.cause, first.tested, result.first_step) == ("darkness", True, first.next_step)
    assert first.points == pytest.approx(result.gap_abs, rel=0.1)
    assert first.interval[0] <= first.points <= first.interval[1]
    assert [(found.cause, round(found.points)) for found in result.checked] == [("colour", 0)]
    assert result.unexplained == pytest.approx(result.gap_abs - first.points)
    page = Path("out/report.html").read_text()
    assert page.index("What to do first") < page.index("Sim on the left") < page.index("Checked")


def test_causes_that_overlap_are_not_counted_twice(gap_to):
    """Either alone loses the whole disc."""
    result = gap_to(change=lambda image: 0.5 * (image.mean() + 0.2 * (image - image.mean())))
    points = {found.cause: found.points for found in result.findings if found.tested}
    assert points.keys() == {"darkness", "contrast"}
    assert sum(points.values()) == pytest.approx(result.gap_abs, rel=0.1)


def test_like_sets_give_no_finding(gap_to):
    result = gap_to()
    assert (result.findings, result.checked, result.first_step) == ([], [], "")


def test_a_way_of_outlining_is_found(gap_to):
    result = gap_to(outline=lambda mask: cv2.dilate(mask, np.ones((5, 5))))
    assert result.findings[0].cause == "outlines"
    assert result.findings[0].points == pytest.approx(result.gap_abs, rel=0.3)


def boxed(folder, frames):
    """A dataset of boxes with no photos, from each frame's true and predicted `Boxes`."""
    samples = (Sample(f"f{n}x", boxes=true, size=(999, 999)) for n, (true, _) in enumerate(frames))
    found = [
        {"image_id": f"f{n}x", "category_id": 1, "bbox": [*box[:2], *size], "score": 0.9 - n / 1e4}
        for n, (_, own) in enumerate(frames)
        for box, size in zip(own.xyxy.tolist(), own.wh.tolist(), strict=True)
    ]
    dataset = simgap.Dataset(folder, "coco", tuple(samples), (), ("a",), {"a": 1})
    return dataset, write(folder.with_suffix(".json"), found)


def gap_between(sim, real):
    (sim, sim_pred), (real, real_pred) = boxed(Path("sim"), sim), boxed(Path("real"), real)
    return simgap.gap(sim, real, sim_pred=sim_pred, real_pred=real_pred, draws=100, clips="none")


def test_smaller_objects_cost_what_reweighting_says():
    """The model finds every large object and no small one."""

    def frames(small_share):
        sides = np.where(np.random.default_rng(0).random(300) < small_share, 20, 80)
        boxes = [Boxes.of([400 - s, 400 - s, 400 + s, 400 + s], [0]) for s in sides]
        return [(true, true[true.wh[:, 0] > 50]) for true in boxes]

    result = gap_between(frames(0.2), frames(0.6))
    assert (result.findings[0].cause, result.findings[0].tested) == ("smaller objects", True)
    assert result.findings[0].points == pytest.approx(result.gap_abs, abs=2)


def test_amodal_boxes_are_told_from_visible_ones():
    def frames(seed, is_amodal):
        for hidden in np.random.default_rng(seed).uniform(0, 70, 60):
            seen = Boxes.of([[0, 0, 100, 50], [100, 0, 200 - hidden, 50]] * 1, [0, 0])
            full = np.array([[0, 0, 100, 50], [100 - hidden, 0, 200 - hidden, 50]])
            yield Boxes.of(full, [0, 0]) if is_amodal else replace(seen, full_xyxy=full), seen

    result = gap_between(list(frames(0, False)), list(frames(1, True)))
    assert result.findings[0].cause == "amodal boxes"
    assert result.findings[0].points == pytest.approx(result.gap_abs, rel=0.3)


@given(st.integers(0, 999), st.floats(-0.8, 0.8))
def test_balancing_weights_give_the_wanted_means(seed, offset):
    values = np.random.default_rng(seed).normal(size=(300, 2))
    weights = balancing(values - (offset, 0))
    assert weights @ values == pytest.approx((offset, 0), abs=0.02)
    assert balancing(values - 5) is None


@pytest.mark.parametrize("world", ["street", "tabletop", "objects"])
def test_all_advice_can_be_pasted(world, tmp_path):
    write(tmp_path / "parts/a.stl", trimesh.creation.box((60, 30, 20)).export(file_type="stl"))
    assets = {} if world == "street" else {"assets": {"meshes": "parts"}}
    written = load_source(world, assets).written()
    pasted = 0
    for statistic in MOVES:
        for amount in (-0.3, 2.0):
            advised = Adviser(written, "photos").advised(
                Finding(cause="", text=""), {statistic: amount}
            )
            words = shlex.split(advised.next_step)
            if words[0] == "--set":
                assert parse_assignments(words[1::2]) == advised.change
                assert load_source(written, nested(advised.change)).written() != written
                pasted += 1
    assert pasted >= 14


def test_improve_judges_on_frames_that_did_not_choose(tmp_path, weights, cli):
    squares(tmp_path / "sim", count=10, seed=0)
    squares(tmp_path / "real", count=8, seed=20)
    train = {"model": "centres-dinov2-s", "weights": weights, "steps": 4, "views": 1}
    study = {"sim": "sim", "real": "real", "train": train, "train_on_real": False, "draws": 20}
    simgap.run(write(tmp_path / "study.yaml", json.dumps(study)), out="out")
    result = cli("improve", "out", "--out", "better", "--json").json()
    before, after = result["runs"]
    assert (before["real"]["images"], after["trained_on"]["real"]) == (4, 4)
    gain = result["improvement"]["gain"]["difference"]
    assert gain == pytest.approx(after["real"]["score"] - before["real"]["score"])
    assert "Following the advice gains" in Path("better/report.html").read_text()
