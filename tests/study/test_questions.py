"""Studies that ask about fidelity, labels, one setting, or a ladder of remedies."""

import filecmp
import itertools
from pathlib import Path

import numpy as np
import pytest
from samples import IN_BARE_STREET, camvid_layout, files_of, mask_dataset, write

import simgap
from simgap import SimgapError
from simgap.core.results import Score
from simgap.measure.draws import interval
from simgap.measure.estimates import Estimate
from simgap.measure.label_worth import labels_needed, worth
from simgap.measure.seeds import Seeded
from simgap.study.config import load_study
from simgap.train.batches import Batches
from simgap.train.card import ModelCard
from simgap.train.settings import TrainSettings


@pytest.fixture(scope="module")
def tiny(weights):
    return {
        **IN_BARE_STREET,
        "frames": {"train": 4, "test": 3},
        "size": "56x42",
        "draws": 50,
        "train": {"steps": 4, "weights": weights},
        "tuning": {"rounds": 1, "frames": 40, "weights": weights},
    }


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return camvid_layout(tmp_path_factory.mktemp("photos") / "camvid", (10, 4, 6))


def seeded(name, scores, noise=0.0):
    draws = np.random.default_rng(0).normal(0, noise, 2000)
    records = (Score(metric="mIoU", score=score, interval=None, per_class={}) for score in scores)
    return Seeded(name, {seed: Estimate(s, s.score + draws, {}) for seed, s in enumerate(records)})


def test_the_luck_of_seeds_gives_students_interval():
    assert interval(seeded("a", [49, 50, 51, 48, 52]).draws) == pytest.approx(
        (48.04, 51.96), abs=0.2
    )
    paired = seeded("a", [41, 51.1, 60.9], noise=5).less(seeded("b", [40, 50, 60], noise=5))
    assert (paired.verdict, paired.interval) == ("better", pytest.approx((0.75, 1.25), abs=0.04))


def test_what_sim_data_is_worth_is_read_off_the_curve_or_left_open():
    assert labels_needed(np.array([4, 16]), np.array([60, 70]), 65) == pytest.approx(8)
    curve = {4: seeded("4", [60]), 16: seeded("16", [70])}
    assert worth(seeded("s", [65], 0.5), curve) == "about 8 real frames (7 to 9)"
    assert worth(seeded("s", [80], 0.5), curve) == "over 16 real frames"
    assert "cannot tell" in worth(seeded("s", [65], 20), curve)


def test_a_weighted_mix_gives_each_set_its_share():
    import torch

    class Constant(list):
        def example(self, index, rng):
            return torch.full((1, 1, 1), self[index]), torch.zeros(1, 1)

    sets = [Constant([0] * 100), Constant([1] * 3)]
    for mix, share in (([1, 3], 0.75), (None, 3 / 103)):
        batches = Batches(sets, TrainSettings(mix=mix))
        assert np.mean([batches(step)[0].float().mean() for step in range(300)]) == pytest.approx(
            share, abs=0.01
        )


def test_fidelity_renders_one_progression_and_names_the_cheapest(tiny, cache, photos, tmp_path):
    left_out = {
        f"runs.{name}": None for name in ("pathtrace100", "pathtrace130", "raytrace", "two-sim")
    }
    changes = {**tiny, **left_out, "models.cnn": None, "models.frozen.steps": 4}
    other = camvid_layout(tmp_path / "other", (3, 1, 2), (60, 44))
    results = simgap.run("fidelity", [photos, other], set=changes, cache=cache)
    runs, (view,) = {run.name: run for run in results.runs}, results.fidelity.views
    assert runs["two-real"].trained_on == {"real": 10, "real2": 3}
    assert runs["some-real"].real_images == 1
    assert [score.images for score in runs["lambert"].real_sets] == [6, 2]
    costs = {cost.group: cost for cost in view.costs}
    assert costs["no-sensor"].seconds == costs["pathtrace40"].seconds  # they share their shards
    assert all(
        c.behind_best.verdict == "worse"
        for c in view.costs
        if c.seconds < costs[view.cheapest].seconds
    )
    road = [runs[name].real.per_class["road"] for name in ("pathtrace40", "pathtrace70")]
    assert {v.name: v.value for v in view.class_spread}["road"] == pytest.approx(
        np.std(road, ddof=1)
    )
    assert view.real_trained == "real-only" and len(results.fidelity.gabor["lambert"]) == 6


def test_labels_are_compared_at_equal_compute_on_the_same_frames(tiny, cache, photos, tmp_path):
    changes = {**tiny, "budgets": [2, "50%", 99], "sweep.seed": [0, 1], "folds": None}
    results = simgap.run("labels", photos, "out", set=changes, cache=cache)
    assert [(b.frames, len(b.groups)) for b in results.labels.budgets] == [(2, 3), (5, 3), (10, 1)]
    assert any("missing that many" in note for note in results.notes)
    seen = {
        run.name: set(ModelCard.read(tmp_path / "out" / run.model).trained_on)
        for run in results.runs
    }
    assert seen["alone_2_seed0"] < seen["alone_50pc_seed0"] < seen["mixed_50pc_seed0"]
    assert seen["alone_2_seed0"] != seen["alone_2_seed1"]
    assert seen["fine-tuned_2_seed0"] == seen["mixed_2_seed0"]
    assert {run.steps for run in results.runs if "fine" in run.name} == {2}  # after 2 on sim
    first = results.labels.budgets[0]
    assert first.chosen == max(
        first.groups, key=lambda method: results.group(first.groups[method]).val_score
    )
    alone = [run.real.score for run in results.runs if run.name.startswith("alone_2")]
    assert first.gains[0].difference == pytest.approx(
        results.group("mixed_2").score - np.mean(alone)
    )


def test_a_small_real_set_is_cross_validated_by_clip(tiny, cache, tmp_path):
    masks = {
        f"{clip}_{i}": np.full((28, 28), i % 2, np.uint8) for clip in "abcdefgh" for i in range(2)
    }
    changes = {
        **tiny,
        "budgets": [],
        "sweep.seed": [0],
        "runs": dict.fromkeys(("mixed", "fine-tuned", "all-real")),
    }
    sim, alone = simgap.run(
        "labels", mask_dataset(tmp_path / "few", masks), set=changes, cache=cache
    ).runs
    # Scoring refuses a frame that its model trained on, so each had a model of its own fold.
    assert (alone.real_images, alone.real.images, sim.real.images) == (12, 16, 16)


def test_one_setting_is_varied_over_the_same_scenes(tiny, cache, photos, tmp_path):
    changes = {**tiny, "sweep": {"seed": [0, 1], "sensor.blur": [0.5, 3]}}
    results = simgap.run("streets", photos, set=changes, cache=cache)
    (effect,), (sharp, soft) = results.effects, results.groups
    assert (effect.parameter, effect.before, effect.after) == ("sensor.blur", "0.5", "3")
    assert effect.difference == pytest.approx(soft.score - sharp.score)
    first, second = (files_of(tmp_path / run.sim.data / "semantic") for run in results.runs[:2])
    assert first == second
    assert simgap.run("runs/streets/study.yaml", cache=cache).effects == results.effects


def test_the_ladder_recommends_only_what_validated(tiny, cache, photos):
    changes = {**tiny, "sweep.seed": [0], "runs.few-labels.real_frames": 3}
    results = simgap.run("adapt", photos, set=changes, cache=cache)
    ladder = results.ladder
    assert ladder.recommended == [r.group for r in ladder.rungs[1:] if r.val_gain.interval[0] > 0]
    plain, refined = (Path(results.folder, "models", name) for name in ("self-training", "crf"))
    assert filecmp.cmp(plain / "model.safetensors", refined / "model.safetensors", shallow=False)
    assert [bool(ModelCard.read(folder).crf) for folder in (plain, refined)] == [False, True]
    assert {run.name: run.real_images for run in results.runs if run.real_images} == {
        "few-labels": 3,
        "all-real": 10,
    }


def test_with_no_labels_the_ladder_says_so(tiny, cache, photos):
    changes = {**tiny, "sweep.seed": [0]}
    results = simgap.run("adapt", photos / "train", set=changes, cache=cache)
    assert "no validation labels" in results.ladder.advice and not results.ladder.recommended
    assert all(run.stand_in for run in results.runs) and not any(
        r.gain for r in results.ladder.rungs
    )


def test_test_images_are_refused_for_tuning_even_if_saved_anew(tiny, cache, photos, tmp_path):
    from PIL import Image

    Image.open(next((photos / "test").iterdir())).save(
        write(tmp_path / "pool/a.jpg", b""), quality=98
    )
    for unlabelled in (f"{photos}@test", f"{photos}@all", tmp_path / "pool"):
        with pytest.raises(SimgapError, match="of the test images"):
            simgap.run("adapt", photos, unlabelled=unlabelled, set=tiny, cache=cache)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"runs.mixed.mix": ["sim", "rael"]}, "did you mean 'real'"),
        ({"budgets": ["0%"]}, "a share such as 10%"),
        ({"runs.sim.real_frames": 4}, "add real to its mix"),
        ({"sweep": {"sensor.blurr": [1, 2]}}, "did you mean 'blur'"),
        ({"runs.sim.highlights": True}, "a setting of lambert"),
    ],
)
def test_mistakes_in_a_study_are_named(changes, expected):
    with pytest.raises(SimgapError, match=expected):
        simgap.run("labels", set=changes, dry_run=True)


def test_the_papers_fidelity_study():
    study = load_study("fidelity", {}, "paper")
    runs = dict(study.expanded())
    assert [runs[f"pathtrace{n}_cnn"].spp for n in range(10, 131, 30)] == [10, 40, 70, 100, 130]
    assert (study.frames.train, study.training(runs["lambert_cnn"]).model) == (
        5000,
        "deeplab-vgg16",
    )


def test_mix_weights_go_with_their_names_in_any_order(tiny, cache, photos):
    runs = {"runs": {"pathtrace": {"mix": {"real": 3, "sim": 1}}}, "sweep.seed": [0]}
    (run,) = simgap.run("streets", photos, set=tiny | runs, cache=cache).runs
    assert dict(zip(run.trained_on, run.settings["mix"], strict=True)) == {"real": 3, "sim": 1}


def test_a_study_with_its_own_control_gets_no_second(tiny, cache, photos):
    runs = {"runs": {"lambert": None, "photos": {"mix": ["real"]}}}
    results = simgap.run("quickstart", photos, set=tiny | runs, cache=cache)
    assert [run.name for run in results.runs] == ["pathtrace", "photos"] and results.comparisons


def test_a_dry_run_takes_further_datasets_and_counts_pre_training(tiny, cache, photos, streets):
    runs = {"more": {"mix": ["sim", "more"]}, "tuned": {"mix": ["real"], "pretrain": 0.5}}
    changes = {**tiny, "datasets": {"more": str(streets)}, "runs": runs, "sweep.seed": [0]}
    plan = simgap.run("streets", photos, set=changes, cache=cache, dry_run=True)
    assert [run.steps for run in plan.runs] == [4, 4, 4]


def test_a_fold_that_diverges_marks_its_run(tiny, photos, monkeypatch):
    from simgap.train import loop

    descend, steps = loop._train_step, itertools.count()

    def spoil_the_second_fold(state, loss, *rest):
        descend(state, loss * (np.nan if next(steps) == 5 else 1), *rest)

    monkeypatch.setattr(loop, "_train_step", spoil_the_second_fold)
    changes = {**tiny, "folds": 2, "runs.pathtrace.mix": ["sim", "real"], "sweep.seed": [0]}
    assert [run.status for run in simgap.run("streets", photos, set=changes).runs] == ["diverged"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"train.mix": [1, 2]}, "train.mix"), ({"datasets.realistic": "renders"}, "is taken")],
)
def test_settings_that_would_be_misread_are_refused(changes, cause):
    with pytest.raises(simgap.SimgapError, match=cause):
        load_study("streets", changes)
