import gc
import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from samples import BARE_STREET, box, files_of, scene, write

import simgap
from simgap.core.labels import STREET7
from simgap.render.pipeline import trace_frames
from simgap.render.sensor import Sensor, srgb
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source

PLAIN = dict.fromkeys(Sensor.model_fields, 0) | {"saturation": 1, "jpeg_quality": 100}


def develop(radiance, **changes):
    sensor = Sensor.with_changes(PLAIN | changes, "test")
    return sensor.develop(np.broadcast_to(radiance, (64, 64, 3)), 0, 0)[0].astype(float)


def test_the_dataset_is_whole_and_its_labels_agree(streets):
    manifest = yaml.safe_load((streets / "dataset.yaml").read_text())
    assert manifest["classes"] == list(STREET7)
    assert manifest["splits"] == {"train": [0, 14], "val": [14, 16], "test": [16, 20]}
    coco = COCO(streets / "annotations.json")
    assert len(coco.anns) > 50
    for item in coco.anns.values():
        ids, classes = (
            np.array(Image.open(streets / k / f"{item['image_id']:06d}.png"))
            for k in ("instances", "semantic")
        )
        rows, columns = np.nonzero(ids == item["instance_id"])
        assert item["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        assert {STREET7[k] for k in classes[rows, columns]} == {
            coco.cats[item["category_id"]]["name"]
        }
        assert (ids.dtype, item["area"]) == (np.uint16, len(rows))
    assert Image.open(streets / "preview.jpg").width > 1000


def test_depth_and_the_recorded_camera_put_the_road_on_the_ground(streets):
    for line in (streets / "frames.jsonl").read_text().splitlines():
        record = json.loads(line)
        name, camera = f"{record['frame']:06d}", record["camera"]
        rows, columns = np.nonzero(np.array(Image.open(streets / "semantic" / f"{name}.png")) == 4)
        z = np.load(streets / "depth" / f"{name}.npy")[rows, columns]
        x, y = (
            (columns + 0.5 - camera["cx"]) / camera["fx"],
            (rows + 0.5 - camera["cy"]) / camera["fy"],
        )
        heights = np.dot(camera["to_world"][2], [x * z, y * z, z, np.ones_like(z)])
        assert np.abs(heights).max() < 0.01
        assert np.load(streets / "normals" / f"{name}.npy")[rows, columns, 2].min() > 0.99
        assert camera["to_world"][2][3] == record["parameters"]["camera.height"]


def test_the_same_seed_gives_the_same_files_with_any_worker_count(tmp_path):
    for name, frames, seed, workers in (("one", 22, 0, 1), ("two", 22, 0, 2), ("other", 2, 1, 1)):
        options = {"size": "64x48", "spp": 2, "set": BARE_STREET}
        simgap.render("street", frames, name, seed=seed, workers=workers, **options)
    one, two, other = (files_of(tmp_path / name) for name in ("one", "two", "other"))
    assert one == two
    assert all(one[file] != other[file] for file in other if file.parent.name == "images")


def test_a_frame_does_not_depend_on_how_many_there_are(streets, tmp_path, cli):
    cli(
        "render",
        "street",
        "-n",
        2,
        "--out",
        "few",
        "--engine",
        "lambert",
        "--size",
        "112x84",
        "--json",
    ).json()
    assert (tmp_path / "few/images/000001.png").read_bytes() == (
        streets / "images/000001.png"
    ).read_bytes()


def test_the_world_in_a_dataset_renders_it_again(streets, tmp_path):
    world = yaml.safe_load((streets / "dataset.yaml").read_text())["world"]
    write(tmp_path / "world.yaml", yaml.safe_dump(world, sort_keys=False))
    simgap.render("world.yaml", 2, "again", engine="lambert", size=(112, 84))
    assert (tmp_path / "again/images/000001.png").read_bytes() == (
        streets / "images/000001.png"
    ).read_bytes()


def test_a_users_own_world():
    class Crates:
        classes, things = ("crate", *"abcdefgh", "sky"), ("crate",)

        def sample(self, seed, frame, size):
            return scene([box((4 + frame, -1, 0), (5 + frame, 1, 2), thing=True)], size=size)

    simgap.render(Crates(), 3, "crates", size="32x24")
    assert simgap.check("crates").objects == {"crate": 3}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stret"], "did you mean 'street'"),
        (["gone.yaml"], "gone.yaml: no such file"),
        (
            ["street", "--set", "road.lane_widht=3"],
            "unknown key 'lane_widht'; did you mean 'lane_width'",
        ),
        (["street", "--set", "sensor.blurr=3"], "did you mean 'blur'"),
        (
            ["street", "--set", "road.lanes={normal: [2, 5]}"],
            "road.lanes: can draw values outside 1 to 8",
        ),
        (["street", "--set", "camera.height=1,5"], "'1,5' is not a number"),
        (["street", "--set", "camera=3"], "camera"),
        (["street", "--size", "big"], "write WIDTHxHEIGHT"),
        (["street", "--size", "99999x10"], "from 8 to 8192"),
        (["street", "--engine", "cycles"], "'pathtrace'"),
    ],
)
def test_mistakes_get_one_line(cli, tmp_path, arguments, words):
    assert words in cli("render", *arguments, "-n", 1, "--out", "out").refusal()
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(cli, tmp_path):
    kept = write(tmp_path / "out" / "notes.txt", "mine")
    assert "already exists" in cli("render", "street", "-n", 1, "--out", "out").refusal()
    assert list(kept.parent.iterdir()) == [kept]


def test_a_plain_sensor_is_srgb_and_exposure_is_in_stops():
    ramp = np.linspace(0, 1, 64, dtype=np.float32)[:, None]
    assert np.abs(develop(ramp) - 255 * srgb(ramp)).max() <= 0.55
    assert develop(0.18)[0, 0, 0] == 118
    assert np.array_equal(develop(ramp / 4, exposure=2), develop(ramp))
    assert np.abs(develop(0.01, metering=1) - develop(5.0, metering=1)).max() <= 1


def test_sensor_noise_has_its_stated_variance():
    slope = 255 * (srgb(0.301) - srgb(0.299)) / 0.002
    noisy = develop(0.3, shot_noise=0.001, read_noise=0.01)
    assert noisy.std() == pytest.approx(slope * np.sqrt(0.3 * 0.001 + 0.01**2), rel=0.03)


def test_lens_effects_have_their_stated_sizes():
    edge = np.float32(np.arange(64) >= 32)[:, None] * 0.8
    for changes, variance in (({"blur": 2}, 4), ({"motion_blur": 7}, 4)):
        linear = np.interp(
            develop(edge, **changes)[32, :, 1] / 255,
            srgb(np.linspace(0, 1, 999)),
            np.linspace(0, 1, 999),
        )
        assert np.average((np.arange(63) - 31) ** 2, weights=np.diff(linear)) == pytest.approx(
            variance, rel=0.06
        )
    dimmed = develop(0.5, vignetting=0.4)
    assert [dimmed[0, 0, 0], dimmed[32, 32, 0]] == pytest.approx(
        255 * srgb(np.array([0.3, 0.5])), abs=0.6
    )


def test_a_long_run_keeps_nothing_of_past_frames():
    def alive():
        gc.collect()
        return sum(
            type(item).__name__ in ("Mesh", "Scene", "Frame", "Texture")
            for item in gc.get_objects()
        )

    frames = trace_frames(
        load_source("refuelling", {"clip_length": 999}).world,
        TraceSettings(size=(16, 16), spp=1),
        range(90),
    )
    counts = [alive() for index, _ in enumerate(frames) if index in (20, 80)]
    assert counts[1] <= counts[0] + 6
