import json
from pathlib import Path

import pytest
import trimesh
from PIL import Image
from samples import photo, squares, write

import simgap
from simgap.study import running
from simgap.study.config import load_study


@pytest.fixture
def quick(tmp_path, weights):
    """The arguments of a study that takes seconds."""
    write(tmp_path / "parts/box.stl", trimesh.creation.box((60, 30, 20)).export(file_type="stl"))
    changes = {
        "frames": {"train": 3, "test": 2},
        "size": "56x42",
        "train": {"steps": 2, "batch": 2, "random_crop": 42, "weights": weights},
        "tuning.weights": weights,
        "draws": 20,
    }
    return {"meshes": "parts", "set": changes}


def test_every_labelled_photo_is_scored_and_drawn(quick, tmp_path):
    real = squares(tmp_path / "photos", count=6, size=(70, 60))
    (run,) = simgap.run("objects", real, "out", **quick).runs
    assert (run.real.images, run.trained_on) == (6, {"sim": 3})
    assert len(list(Path("out/predictions/drawn").iterdir())) == 6
    assert simgap.eval(real, "out/predictions").score == run.real.score
    assert simgap.eval(real, model="out/models/detector").score == run.real.score
    assert simgap.run("out/study.yaml", dry_run=True).to_do == []


def test_unlabelled_photos_get_predictions_and_a_comparison(quick, tmp_path):
    for number in range(4):
        write(tmp_path / f"photos/{number}.jpg", photo(number, (70, 60)))
    results = simgap.run("objects", "photos", "out", **quick)
    assert results.runs[0].stand_in and any("no labels" in note for note in results.notes)
    assert Image.open("out/predictions/drawn/3.jpg").size == (70, 60)
    assert len(json.loads(Path("out/predictions/predictions.json").read_text())["images"]) == 4
    assert Path("out/comparison/report.html").is_file()


def test_the_preview_comes_first_and_a_stopped_run_can_be_changed(quick, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(running, "_render", stop)
    previews = []
    for finish in ("red plastic", "brass"):
        quick["set"]["world.finishes.box"] = finish
        with pytest.raises(KeyboardInterrupt):
            simgap.run("objects", out="out", **quick)
        previews.append(Path("out/preview.jpg").read_bytes())
    assert previews[0] != previews[1]


def test_the_floating_world_is_one_setting_away(quick):
    study = load_study("objects", {"world.assets.meshes": "parts", "world": "objects"})
    assert study.written()["world"]["pose"]["range"] == 0


def test_frames_take_the_shape_of_the_users_camera(quick, tmp_path):
    camera = {"fx": 900, "fy": 900, "cx": 640, "cy": 360, "width": 1280, "height": 720}
    changes = {"world.assets.meshes": "parts"}
    changes |= {
        "size": "360x360",
        "world.calibration": str(write(tmp_path / "c.json", json.dumps(camera))),
    }
    assert load_study("objects", changes).frame_size() == (480, 270)
