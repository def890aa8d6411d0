import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from samples import squares

import simgap
from simgap.core.images import read_image
from simgap.data.masks.reading import read_mask
from simgap.models import device
from simgap.models.backbones.tuned_cnn import _folded
from simgap.train import distillation

SMALL = {"weights": "random", "batch": 2, "steps": 2}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Other streets, which stand for a user's photos."""
    folder = tmp_path_factory.mktemp("photos") / "data"
    simgap.render("street", 5, folder, engine="lambert", size="112x84", seed=5)
    return folder


@pytest.fixture(scope="module")
def distilled(tmp_path_factory, model, photos):
    out = tmp_path_factory.mktemp("student") / "small"
    settings = {"model": "light-test_resnet", "weights": "random", "steps": 60, "batch": 4}
    return simgap.distil(model, out, unlabelled=photos / "images", real=photos, n=2, **settings)


def test_both_scores_are_those_of_eval(distilled, model, photos):
    teacher = simgap.eval(photos, model=model).score
    student = simgap.eval(photos, model=distilled.out).score
    assert distilled.teacher.score.score == pytest.approx(teacher)
    assert distilled.student.score.score == pytest.approx(student)
    assert distilled.change.difference == pytest.approx(student - teacher)
    assert student > 15  # one class everywhere scores under 7


def test_it_trains_on_renders_fresh_renders_and_unscored_photos(distilled):
    assert distilled.images == 14 + 2 + 4
    assert any("1 images" in note and "they are scored" in note for note in distilled.notes)


def test_the_exported_file_is_the_student(distilled, photos):
    file = photos / "images" / "000000.png"
    simgap.predict(distilled.out, file, "found")
    (mask,) = onnxruntime.InferenceSession(distilled.onnx).run(None, {"image": read_image(file)})
    assert (mask == np.asarray(Image.open("found/000000.png"))).mean() > 0.97  # with bfloat16
    assert distilled.student.bytes < distilled.teacher.bytes / 10


def test_nothing_but_the_model_is_left(distilled, tmp_path):
    kept = {path.name for path in shutil.copytree(distilled.out, tmp_path / "copy").iterdir()}
    assert kept == {"model.json", "model.safetensors", "model.onnx"}


def test_a_student_is_not_scored_on_what_only_its_teacher_saw(model, streets, photos):
    other = {"renders": photos, "n": 0, "model": "light-test_resnet"}
    simgap.distil(model, "small", **other, **SMALL)
    with pytest.raises(simgap.SimgapError, match="trained on 14 of these"):
        simgap.eval(f"{streets}@train", model="small")


def test_pseudo_labels_are_the_teachers_own(model, photos, tmp_path):
    images = simgap.load_dataset(photos / "images")
    labelled = distillation._labelled_by(model, images, 0, tmp_path)
    simgap.predict(model, images, "found")
    for sample in labelled.samples:
        plain = np.asarray(Image.open(f"found/{sample.stem}.png"))
        assert (read_mask(sample.mask) == plain).mean() > 0.7  # the CRF moves edges


def test_a_detector_is_distilled_by_the_command(cli, tmp_path):
    first, second, third = (squares(tmp_path / str(seed), seed=10 * seed) for seed in range(3))
    small = {"weights": "random", "batch": 2, "steps": 2, "random_crop": 64}
    simgap.train(first, "teacher", model="masks-test_resnet", **small)
    changes = [part for key, value in small.items() for part in ("--set", f"{key}={value}")]
    made = cli("distil", "teacher", "--out", "small", "--unlabelled", second, "--real", third,
               "--set", "trust=0", *changes)  # fmt: skip
    assert made.code == 0, made.err
    assert "ms a frame" in made.out
    card = json.loads((tmp_path / "small/model.json").read_text())
    assert card["settings"]["model"] == "masks-mobilenetv3_large_100"
    assert (card["real_images"], card["unlabelled_images"]) == (4, 4)


def test_mistakes_are_refused_before_any_work(cli, model, photos, tmp_path):
    def refusal(*more, teacher=model):
        return cli("distil", teacher, "--out", "small", *more).refusal()

    assert "all its images are scored" in refusal(
        "--unlabelled", f"{photos}@test", "--real", photos
    )
    assert "for the task segment" in refusal("--model", "masks-dinov2-s")
    moved = shutil.copytree(model, tmp_path / "moved")
    card = json.loads((moved / "model.json").read_text())
    (moved / "model.json").write_text(json.dumps(card | {"data": ["gone@train"]}))
    assert "--renders" in refusal(teacher=moved)
    assert not (tmp_path / "small").exists()


@pytest.mark.parametrize("side", [2, 4])
def test_folding_keeps_each_patchs_own_cells(side):
    features = torch.randn(2, 8, 12, 3)
    plain = F.pixel_unshuffle(features.permute(0, 3, 1, 2), side).permute(0, 2, 3, 1)
    assert torch.equal(_folded(features, side).sort().values, plain.sort().values)


@pytest.mark.parametrize("name", ["masks-test_resnet", "light-test_resnet"])
def test_a_model_trained_in_bfloat16_is_exported_in_float32(name, photos, monkeypatch):
    monkeypatch.setattr(device, "compute_dtype", lambda: torch.bfloat16)
    simgap.train(photos, "model", model=name, random_crop=64, **SMALL)
    made = simgap.export("model", "a.onnx", size="64x48")
    assert "checked against ONNX Runtime" in made.notes
