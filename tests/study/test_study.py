import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import camvid_layout, files_of, mask_dataset, step_box, write

import simgap
from simgap.core.files import write_yaml
from simgap.pipeline.steps import Runner, Stage, Step
from simgap.study.config import BUILT_IN, load_study


@pytest.fixture(scope="module")
def tiny(weights):
    return {
        "frames": {"train": 4, "test": 3},
        "size": "56x42",
        "train.steps": 6,
        "train.weights": weights,
        "draws": 50,
    }


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def arguments(settings):
    return [
        word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


def steps_to_do(study, settings, cache, real=None):
    return simgap.run(study, real, set=settings, cache=cache, dry_run=True).to_do


def test_without_real_data_nothing_is_called_real(tiny, cache, tmp_path, cli):
    outcome = cli("run", "quickstart", "--cache", cache, *arguments(tiny))
    folder = tmp_path / "runs/quickstart"
    runs = json.loads((folder / "results.json").read_text())["runs"]
    assert [(run["name"], run["stand_in"], run["gap_oracle"]) for run in runs] == [
        ("lambert", True, None),
        ("pathtrace", True, None),
    ]
    page = re.sub(
        "<style>.*?</style>|<[^>]*>", " ", (folder / "report.html").read_text(), flags=re.S
    )
    for text in (outcome.out, page):
        assert "simulated stand-in" in text
        assert [
            line
            for line in text.splitlines()
            if re.search(r"\breal\b", line, re.I) and "--real camvid" not in line
        ] == []
        assert "--real camvid" in text


def test_a_study_on_photos_and_its_reuse(tiny, cache, tmp_path, cli):
    real = camvid_layout(tmp_path / "camvid")
    command = (
        "run",
        "quickstart",
        "--real",
        real,
        "--cache",
        cache,
        "--out",
        "out",
        "--json",
        *arguments(tiny),
    )
    runs = {run["name"]: run for run in cli(*command).json()["runs"]}
    assert {name: run["real_images"] for name, run in runs.items()} == {
        "lambert": 0,
        "pathtrace": 0,
        "real": 4,
    }
    pathtrace = runs["pathtrace"]
    assert pathtrace["gap_oracle"] == pytest.approx(
        runs["real"]["real"]["score"] - pathtrace["real"]["score"]
    )
    assert (pathtrace["stand_in"], pathtrace["real_sets"]) == (False, [pathtrace["real"]])
    alone = simgap.eval(
        real, model=tmp_path / "out" / pathtrace["model"], classes="street7", draws=50
    )
    assert (alone.score, list(alone.interval)) == (
        pathtrace["real"]["score"],
        pathtrace["real"]["interval"],
    )
    rows = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert {row["name"]: float(row["real"]) for row in rows} == {
        n: r["real"]["score"] for n, r in runs.items()
    }

    before = files_of(tmp_path / "out")
    write(tmp_path / "out/my notes.txt", "mine")
    assert "0 steps ran" in cli(*command).err
    assert (tmp_path / "out/my notes.txt").read_text() == "mine"
    assert before.items() <= files_of(tmp_path / "out").items()
    assert steps_to_do("out/study.yaml", {}, cache) == []
    assert "other settings" in cli(*command, "--set", "seed=1").refusal()

    write(real / "testannot/drive4_0000.png", np.zeros((42, 56), np.uint8))
    assert all("real test set" in step for step in steps_to_do("quickstart", tiny, cache, real))
    assert steps_to_do("quickstart", tiny, cache, real)


def test_a_new_sensor_is_applied_without_tracing_again(tiny, cache):
    simgap.run("quickstart", set=tiny, cache=cache)
    to_do = steps_to_do("quickstart", {**tiny, "runs.lambert.world.sensor.blur": 3}, cache)
    assert to_do[:2] == ["lambert: applying the sensor", "lambert: training"]
    assert all(step.startswith("lambert") for step in to_do)


def test_a_study_renders_what_render_does(tiny, cache, tmp_path):
    results = simgap.run("quickstart", set=tiny, cache=cache)
    simgap.render("street", 7, "direct", engine="lambert", size="56x42")
    for kind in ("images", "semantic"):
        assert files_of(tmp_path / "direct" / kind) == files_of(
            tmp_path / results.runs[0].sim.data / kind
        )


def test_a_study_file_splits_an_unsplit_dataset_by_clip(tiny, cache, tmp_path):
    masks = {
        f"{clip}_{i}": np.full((28, 28), i % 2, np.uint8) for clip in "abcdefghij" for i in range(2)
    }
    mask_dataset(tmp_path / "project/photos", masks)
    study = write(
        tmp_path / "project/mine.yaml",
        "real: photos\nclasses: street7\nruns:\n  quick: {engine: lambert}\n",
    )
    quick, real = simgap.run(study, set=tiny, cache=cache).runs
    assert (real.real_images, quick.real.images) == (12, 6)
    assert any("10 clips were split" in note for note in quick.real.notes)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["quikstart"], "did you mean 'quickstart'"),
        (["quickstart", "--real", "nowhere"], "nowhere: no such file or folder; check the path"),
        (["quickstart", "--set", "frame.train=3"], "unknown key 'frame'; did you mean 'frames'"),
        (["quickstart", "--set", "train.step=3"], "did you mean 'steps'"),
        (["quickstart", "--set", "world.road.lane=3"], "did you mean 'lanes'"),
        (["quickstart", "--set", "runs={../up: {}}"], "cannot name a folder"),
        (["quickstart", "--set", "seed"], "key=value"),
    ],
)
def test_mistakes_get_one_line(cli, words, expected):
    assert expected in cli("run", *words).refusal()


def test_a_failed_step_is_not_published_and_only_some_keep_their_work(tmp_path):
    def work(folder):
        attempts = len(list(folder.iterdir()))
        (folder / str(attempts)).touch()
        if not attempts:
            raise RuntimeError

    runner = Runner(tmp_path)
    afresh, resuming = (
        Step(Stage(f"s{resumes}", 1, resumes=resumes), "", 0, work) for resumes in (False, True)
    )
    for step in (afresh, resuming, afresh):
        with pytest.raises(simgap.SimgapError, match="RuntimeError"):
            Runner(tmp_path).complete([step])
        assert not runner.is_done(step)
    runner.complete([resuming])
    assert sorted(file.name for file in runner.folder(resuming).glob("?")) == ["0", "1"]


def test_studies_that_share_a_cache_do_a_step_once(tmp_path):
    calls = []
    step = Step(Stage("s", 1), "", 0, calls.append)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Runner(tmp_path).complete([step]), range(4)))
    assert len(calls) == 1


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_study_writes_itself_out_and_reads_back(name, tmp_path):
    changes = (
        {"world.assets.meshes": str(step_box(tmp_path / "parts/a.step").parent)}
        if name == "objects"
        else {}
    )
    study = load_study(name, changes)
    write_yaml(tmp_path / "study.yaml", study.written())
    assert load_study(tmp_path / "study.yaml", {}).written() == study.written()
