import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from samples import BARE_STREET, photo, video, write

import simgap
from simgap import SimgapError
from simgap.core.files import read_yaml
from simgap.core.priors import Draws, priors_in
from simgap.core.settings import nested
from simgap.diagnose.fitting import Batch, fit_positions
from simgap.diagnose.selection import most_covering
from simgap.diagnose.tunable_params import TunableParams
from simgap.render.source import load_source
from simgap.train import loop


def params_of(world):
    source = load_source(world)
    return TunableParams(priors_in(source.priors) | priors_in(source.sensor, "sensor."))


@pytest.mark.parametrize("world", ["street", "refuelling"])
@pytest.mark.parametrize("reach", [0.5, 3, 60])
def test_any_move_of_the_parameters_gives_a_valid_world(world, reach):
    params = params_of(world)
    turned = params.moved_to(np.random.default_rng(0).normal(0, reach, len(params.params)))
    source = load_source(world, nested({key: prior.written() for key, prior in turned.items()}))
    assert source.world.sample(0, 0, (32, 24)).instances
    assert params.moved_to(np.zeros(len(params.params))) == {}


def test_draws_of_a_turned_prior_stand_where_it_was_turned():
    params = params_of("street")
    keys = ("camera.height", "road.albedo", "camera.pitch", "road.traffic_side", "blocks.setback")
    wanted = np.array([0.5 * (param.key in keys) for param in params.params])
    turned = params.moved_to(wanted)
    names = {key: key.replace("blocks.", "blocks.left0.") for key in keys}
    frames = [
        {names[key]: Draws(0, i).one(key, prior) for key, prior in turned.items()}
        for i in range(3000)
    ]
    assert params.positions(frames).mean(axis=0)[wanted > 0] == pytest.approx(0.5, abs=0.06)


def test_hidden_turns_are_found_through_a_noisy_mixture_and_the_rest_stay():
    rng = np.random.default_rng(0)
    mixture = (
        rng.normal(size=(8, 40)) * (np.arange(8) < 7)[:, None]
    )  # the last parameter does not show

    def frames(centre, count):
        positions = centre + rng.normal(size=(count, 8))
        return (positions @ mixture + rng.normal(0, 5, (count, 40))) / 40, positions

    hidden = np.array([2, 0, -1.5, 0, 0, 1, 0, 3])
    found = fit_positions(
        [Batch(*frames(0, 1500), np.arange(1500))], frames(hidden, 600)[0], [None] * 600
    )
    assert found[:7] == pytest.approx(hidden[:7], abs=0.3)
    assert np.flatnonzero(found).tolist() == [0, 2, 5]


def test_a_hidden_sensor_is_recovered_into_an_ordinary_world_file(tmp_path, cli):
    hidden = {"sensor.exposure": {"normal": [-1.5, 0.55]}, "sensor.blur": {"uniform": [1.2, 1.75]}}
    simgap.render("street", 80, "hidden", size="96x72", spp=2, seed=9, set=hidden | BARE_STREET)
    options = ("--sensor-only", "--frames", 300, "--spp", 2, "--json")
    options += tuple(f"--set={key}={json.dumps(value)}" for key, value in BARE_STREET.items())
    result = cli("tune", "street", "--real", "hidden/images", "--out", "mine.yaml", *options).json()
    sensor = read_yaml(tmp_path / "mine.yaml")["sensor"]
    assert sensor["exposure"]["normal"][0] == pytest.approx(-1.5, abs=0.3 * 1.35)
    assert np.mean(sensor["blur"]["uniform"]) == pytest.approx(1.475, abs=0.3 * 0.9)
    assert [changed["name"] for changed in result["parameters"]] == list(hidden)
    assert result["distances"]["sensor"][-1] < result["distances"]["sensor"][0] / 2
    assert len(list((tmp_path / "cache/steps").glob("trace-*.lock"))) == 6  # traced once
    assert simgap.render("mine.yaml", 1, "again", size="32x24").images == 1
    assert "sensor.blur" in (tmp_path / result["report"]).read_text()
    assert (
        "already exists"
        in cli("tune", "street", "--real", "hidden", "--out", "mine.yaml").refusal()
    )


def test_a_video_is_a_clip_sampled_each_second(tmp_path):
    video(tmp_path / "pool/long one.MP4", 120)
    write(tmp_path / "pool/still.png", photo())
    short = video(tmp_path / "pool/short.mp4", 16)
    samples = simgap.load_dataset("pool").samples
    assert [s.clip for s in samples] == ["long one"] * 12 + ["short"] * 8 + ["still"]
    colours = np.array([np.array(Image.open(s.image))[9, 9] for s in samples[:12]])
    assert colours == pytest.approx(np.array([(250, 128, n) for n in range(0, 120, 10)]), abs=7)
    assert len(simgap.load_dataset(short)) == 8


@pytest.mark.parametrize(
    "content", [b"", bytes(range(256)) * 9, b"ffconcat version 1.0\nfile a.mp4\n"]
)
def test_what_is_no_video_is_named(tmp_path, content):
    video(tmp_path / "a.mp4", 10)
    with pytest.raises(SimgapError, match=r"bad\.mp4: unreadable video"):
        simgap.load_dataset(write(tmp_path / "bad.mp4", content))


@given(st.integers(0, 999))
def test_the_lazy_choice_is_the_plain_greedy_one(seed):
    counts = np.random.default_rng(seed).exponential(3, (12, 6)).astype(np.float32)
    shares = counts / counts.sum(axis=1, keepdims=True)
    likeness = np.sqrt(shares[:, None] * shares).sum(axis=2)
    chosen = most_covering(counts, 5)
    for place, frame in enumerate(chosen):
        worth = [likeness[[*chosen[:place], i]].max(axis=0).sum() for i in range(12)]
        assert worth[frame] == pytest.approx(max(worth), abs=1e-5)


def test_copies_of_one_frame_are_not_chosen_twice(weights, tmp_path):
    for name, seed in (("a1", 0), ("a2", 0), ("a3", 0), ("b", 1), ("c", 2)):
        write(tmp_path / f"pool/{name}.png", photo(seed, (56, 42)))
    assert sorted(name[0] for name in simgap.select("pool", 3, "out", weights=weights).frames) == [
        "a",
        "b",
        "c",
    ]


def test_selected_frames_come_with_the_models_masks_as_polygons(model, streets, tmp_path, cli):
    frames = cli("select", streets, "-n", 3, "--model", model, "--out", "out", "--json").json()[
        "frames"
    ]
    coco = COCO("out/annotations/instances_default.json")
    assert [image["source"] for image in coco.imgs.values()] == frames
    simgap.predict(model, tmp_path / "out/images" / coco.imgs[1]["file_name"], "pred")
    painted = np.zeros((84, 112))
    for item in coco.imgToAnns[1]:
        painted[coco.annToMask(item) > 0] = item["category_id"] - 1
    assert (painted == np.array(Image.open(next((tmp_path / "pred").glob("*.png"))))).mean() > 0.85
    tasks = json.loads((tmp_path / "out/label-studio/tasks.json").read_text())
    points = tasks[0]["predictions"][0]["result"][0]["value"]["points"]
    assert np.ravel(np.multiply(points, (1.12, 0.84))) == pytest.approx(
        coco.imgToAnns[1][0]["segmentation"][0]
    )
    assert "has 14 images" in cli("select", streets, "-n", 15, "--out", "more").refusal()


@pytest.mark.parametrize(
    "name", ["dinov2-s", "centres-dinov2-s", "deeplab-test_resnet", "fcos-test_resnet"]
)
def test_self_training_resumes_exactly_and_reads_no_label(
    name, streets, weights, tmp_path, monkeypatch
):
    options = {"weights": weights} if "dinov2" in name else {"weights": "random", "width": 64}
    options |= {"model": name, "steps": 6, "batch": 2, "trust": 0.02, "views": 2}

    def train(out, unlabelled):
        simgap.train(f"{streets}@val", out, unlabelled=unlabelled, **options)
        return (tmp_path / out / "model.safetensors").read_bytes()

    for sample in simgap.load_dataset(f"{streets}@test").samples:
        write(tmp_path / "bare" / sample.image.name, sample.image.read_bytes())
    whole = train("whole", f"{streets}@test")
    assert whole != train("plain", None)
    descend = loop._train_step

    def interrupt(state, *arguments):
        if state.progress.step == 4:
            raise KeyboardInterrupt
        descend(state, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "_train_step", interrupt)
        train("resumed", "bare")
    assert train("resumed", "bare") == whole
    with pytest.raises(SimgapError, match="trained on 4"):
        simgap.eval(streets, model="whole")
