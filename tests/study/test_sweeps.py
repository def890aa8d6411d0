import json

import numpy as np
import pytest
from PIL import Image
from samples import squares
from scipy import stats

import simgap
from simgap.measure.analysis import Trial, analyse
from simgap.models.catalogue import PAPER
from simgap.study.config import load_study
from simgap.study.halving import expected_share

# Rüter et al., Tables 2 and 3: model, optimiser, sim, real, and the two gaps as printed.
ROWS = [
    ("fasterrcnn-resnet50", "adam", 90.7, 80.9, 9.8, 10.8),
    ("fcos-resnet50", "adam", 88.3, 78.2, 10.1, 11.4),
    ("retinanet-resnet50", "adam", 83.8, 77.2, 6.6, 7.9),
    ("ssd-resnet50", "adam", 74.1, 64.9, 9.2, 12.4),
    ("fasterrcnn-resnet101", "sgd-momentum", 90.7, 80.9, 9.8, 10.8),
    ("fasterrcnn-wideresnet50", "adam", 92.2, 80.4, 11.8, 12.8),
    ("fasterrcnn-resnet34", "adam", 91.4, 80.0, 11.4, 12.5),
    ("fasterrcnn-resnext50", "sgd-momentum", 85.6, 79.1, 6.5, 7.6),
    ("fasterrcnn-mobilenetv3", "adam", 77.9, 77.2, 0.7, 0.9),
    ("fasterrcnn-vgg19", "adam", 87.0, 72.6, 14.4, 16.6),
    ("fasterrcnn-vgg13", "sgd", 79.5, 71.7, 7.8, 9.8),
    ("fasterrcnn-vgg16", "adam", 88.5, 70.5, 18.0, 20.3),
]
TINY = {
    "frames": {"train": 10, "val": 5, "test": 5},
    "size": "64x64",
    "draws": 50,
    "train": {"steps": 20, "batch": 2, "width": 64, "weights": "random"},
    "sweep": {
        "model": ["fcos-test_resnet"],
        "optimiser": ["adam", "sgd"],
        "learning_rate": [1e-3, 1e-9],
        "seed": [0],
    },
}


def trial(model, optimiser, sim, real, name=None, **more):
    spec = PAPER[model]
    return Trial(
        name or model, spec.head, spec.backbone, spec.family, optimiser, 1e-4, sim, real, **more
    )


def test_the_papers_tables_give_its_gaps_and_ranges():
    trials = [trial(*row[:4]) for row in ROWS]
    analysis = analyse([*trials, trial("ssd-resnet50", "sgd", 29.9, 99, "lost")], converged=30)
    view = analysis.optimistic
    assert {row.name: (round(row.gap_abs, 1), round(row.gap_rel, 1)) for row in view.by_model} == {
        row[0]: row[4:] for row in ROWS
    }
    assert (len(view.by_head), len(view.by_backbone), analysis.not_converged) == (4, 9, ["lost"])
    assert (view.range_over_heads.points, view.range_over_backbones.points) == pytest.approx(
        (3.5, 17.3)
    )
    sgd = next(row for row in view.optimisers if (row.optimiser, row.figure) == ("sgd", "gap"))
    assert (sgd.models, sgd.least, sgd.most, sgd.deviation) == pytest.approx(
        (3, 6.5, 9.8, np.std([9.8, 6.5, 7.8], ddof=1))
    )
    line, expected = (
        analysis.regressions["all"],
        stats.linregress([r[2] for r in ROWS], [r[3] for r in ROWS]),
    )
    assert (line.slope, line.intercept) == pytest.approx((expected.slope, expected.intercept))
    assert line.slope_interval[0] < line.slope < line.slope_interval[1]


def test_the_best_run_is_chosen_on_validation_and_seeds_are_averaged():
    trials = [
        trial("fcos-resnet50", "adam", 80, 60, "a0", val=70, setting="a"),
        trial("fcos-resnet50", "adam", 80, 64, "a1", val=72, setting="a"),
        trial("fcos-resnet50", "sgd", 80, 75, "lucky", val=60, setting="b"),
    ]
    analysis = analyse(trials, 30)
    (honest,), (optimistic,) = analysis.by_validation.by_model, analysis.optimistic.by_model
    assert (honest.real, honest.seed_spread, optimistic.name) == (
        62,
        pytest.approx(8**0.5),
        "lucky",
    )


def test_a_range_that_is_only_noise_has_zero_in_its_interval():
    rng, hits = np.random.default_rng(0), []
    for _ in range(200):
        reals = {model: 70 + rng.normal() for model in PAPER if model.endswith("-resnet50")}
        draws = {"sim_draws": np.full(200, 80.0)}
        trials = [
            trial(m, "adam", 80, real, real_draws=rng.normal(real, 1, 200), **draws)
            for m, real in reals.items()
        ]
        hits.append(analyse(trials, 30).optimistic.range_over_heads.interval[0] == 0)
    assert 0.9 <= np.mean(hits) < 1


def test_paper_scale_is_the_papers_grid():
    study = load_study("detectors", {}, "paper")
    settings = [study.training(run) for _, run in study.expanded()]
    assert len({(s.model, s.optimiser, s.learning_rate) for s in settings}) == len(settings) == 144
    assert {s.model for s in settings} == set(PAPER)
    assert {
        (s.batch, s.epochs, s.patience, s.crop, s.image_size, s.averaging) for s in settings
    } == {(16, 200, 20, 544, 320, False)}
    assert (sum(dict(study.frames).values()), study.validate_on, study.halving) == (
        17_500,
        "real",
        None,
    )
    assert expected_share(load_study("detectors", {}).halving) <= 0.25


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def test_halving_marks_what_it_stopped_and_its_winner_equals_an_unbroken_run(cache, tmp_path):
    halving = {"rungs": [0.5], "keep": [0.25]}
    halved = simgap.run(
        "detectors", out="halved", set={**TINY, "halving": halving, "converged": 0}, cache=cache
    )
    winner, *stopped = halved.ranked()
    assert [(run.status, run.steps) for run in halved.ranked()] == [("done", 20)] + [
        ("stopped", 10)
    ] * 3
    assert winner.history[0]["val"] >= max(run.val_score for run in stopped)
    assert (halved.analysis.counted, winner.stand_in) == ([winner.name], True)
    assert "stopped at 50%" in (tmp_path / "halved/report.html").read_text()

    full = simgap.run("detectors", out="full", set={**TINY, "halving": None}, cache=cache)
    assert {run.status for run in full.runs} == {"done"}
    weights = [
        (tmp_path / name / winner.model / "model.safetensors").read_bytes()
        for name in ("halved", "full")
    ]
    assert weights[0] == weights[1]
    assert simgap.run("full/study.yaml", cache=cache, dry_run=True).to_do == []


def test_a_diverged_run_is_recorded_and_the_sweep_goes_on(cache):
    changes = {
        "sweep.optimiser": ["sgd"],
        "sweep.learning_rate": [1e-3, 1e30],
        "halving": None,
        "train.max_gradient": None,
    }
    results = simgap.run("detectors", set=TINY | changes, cache=cache)
    assert [run.status for run in results.runs] == ["done", "diverged"]
    assert results.headline().status == "done"


def test_a_dry_run_estimates_and_trains_nothing(cache, tmp_path, cli):
    settings = [
        word
        for key, value in {**TINY, "seed": 5}.items()
        for word in ("--set", f"{key}={json.dumps(value)}")
    ]
    plan = cli("run", "detectors", "--dry-run", "--cache", cache, *settings, "--json").json()
    assert [run["steps"] for run in plan["runs"]] == [20] * 4
    assert plan["seconds"] > plan["rendering_seconds"] > 0 and plan["bytes"] > 1e6
    assert "4 runs: about" in cli("run", "detectors", "--dry-run", "--cache", cache, *settings).out
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("study", "runs"), [("detectors", 144), ("fidelity", 24)])
def test_a_paper_scale_plan_times_nothing_but_the_probe(study, runs, tmp_path):
    plan = simgap.run(study, scale="paper", dry_run=True)
    assert (len(plan.runs), plan.scaled) == (runs, True)
    assert len(list(tmp_path.glob("cache/steps/timing-*/"))) == 1, "run tools/timings.py"


def test_a_sweep_on_the_users_own_datasets(cache, tmp_path, cli):
    sim, real = squares(tmp_path / "sim", 20), squares(tmp_path / "real", 20, seed=50)
    changes = {
        "sweep.optimiser": ["adam"],
        "sweep.learning_rate": [1e-3],
        "halving": None,
        "validate_on": "real",
    }
    (run,) = simgap.run("detectors", real, sim=sim, set=TINY | changes, cache=cache).runs
    assert (run.sim.images, run.real.images, run.real_images, run.stand_in) == (6, 6, 0, False)
    assert any("checkpoint was chosen with the labels of" in note for note in run.real.notes)
    assert "pass --real too" in cli("run", "detectors", "--sim", sim).refusal()


def test_refuelling_frames_form_approaches(tmp_path):
    simgap.render(
        "refuelling",
        18,
        "data",
        size="96x96",
        engine="lambert",
        depth=True,
        set={"sway": {"bearing": 0, "elevation": 0}},
    )
    dataset = simgap.load_dataset("data")
    records = [
        json.loads(line)["parameters"]
        for line in (tmp_path / "data/frames.jsonl").read_text().splitlines()
    ]
    assert [(s.clip, s.split) for s in dataset.samples] == [
        (str(i // 5), "train" if i < 15 else "test") for i in range(18)
    ]
    assert dataset.box_classes == ("drogue",) and all(
        len(sample.boxes) == 1 for sample in dataset.samples
    )
    first, last = records[0], records[4]
    assert (first["range"], last["range"]) == pytest.approx(
        (first["approach.first_range"], first["approach.last_range"])
    )
    assert first["sensor.blur"] == last["sensor.blur"] != records[5]["sensor.blur"]
    drogue = np.array(Image.open("data/instances/000004.png")) == 1
    assert np.load("data/depth/000004.npy")[drogue].min() == pytest.approx(last["range"], rel=0.15)
