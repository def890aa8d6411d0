import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from samples import camvid_layout, files_of, mask_dataset, photo, write

import simgap
from simgap import SimgapError
from simgap.core.labels import STREET7
from simgap.models.backbones.vit import FrozenVit
from simgap.models.backbones.weights import find_weights
from simgap.models.catalogue import DINOV2_S
from simgap.models.heads.segmenter import Segmenter, segmentation_loss
from simgap.train import loop
from simgap.train.batches import indices_at
from simgap.train.settings import TrainSettings


def test_a_model_learns_its_training_set(model, streets):
    assert simgap.eval(f"{streets}@train", model=model, allow_seen=True).score > 45


def test_scoring_on_training_images_is_refused_under_any_name(model, streets, tmp_path, cli):
    assert (
        "trained on 14 of these images"
        in cli("eval", f"{streets}@train", "--model", model).refusal()
    )
    copy = mask_dataset(
        tmp_path / "copy", {"x": np.array(Image.open(streets / "semantic/000003.png"))}, STREET7
    )
    Image.open(streets / "images/000003.png").save(copy / "images/x.png", compress_level=9)
    simgap.predict(model, copy / "images", "pred")
    assert "--allow-seen" in cli("eval", copy, "--pred", "pred").refusal()


def test_predict_then_eval_equals_eval_of_the_model(model, streets, tmp_path, cli):
    assert cli("predict", model, streets, "--out", "pred", "--json").json()["images"] == 4
    assert json.loads((tmp_path / "pred/classes.json").read_text()) == list(STREET7)
    assert Image.open(tmp_path / "pred/000016.png").size == (112, 84)
    saved = cli("eval", streets, "--pred", "pred", "--json").json()
    assert saved == cli("eval", streets, "--model", model, "--json").json()
    assert (saved["split"], saved["metric"]) == ("test", "mIoU")


def test_gap_on_camvids_layout(model, streets, tmp_path, cli):
    real = camvid_layout(tmp_path / "camvid")
    result = cli(
        "gap", "--sim", streets, "--real", real, "--model", model, "--classes", "street7", "--json"
    ).json()
    assert result["real"]["score"] == simgap.eval(real, model=model).score
    assert result["gap_abs"] == pytest.approx(result["sim"]["score"] - result["real"]["score"])
    assert result["real"]["left_out"] == ["pole", "sign", "fence", "bicyclist"]
    assert "real photos" in (tmp_path / result["report"]).read_text()


def test_the_same_seed_trains_the_same_model_and_leaves_global_state_alone(
    streets, weights, tmp_path
):
    state = torch.get_rng_state()
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        simgap.train(f"{streets}@val", name, weights=weights, steps=5, seed=seed)
    a, b, c = (files_of(tmp_path / name) for name in "abc")
    assert a == b != c
    assert torch.equal(state, torch.get_rng_state())


def test_mixed_sizes_several_sets_validation_and_a_start(model, streets, weights, tmp_path):
    real = camvid_layout(tmp_path / "camvid")
    with pytest.raises(SimgapError, match="pass --classes"):
        simgap.train([streets, real], "out", weights=weights)
    simgap.train([streets, real], "out", val=real, init=model, classes="street7", steps=20)
    card = json.loads((tmp_path / "out/model.json").read_text())
    assert (card["images"], card["real_images"], len(card["trained_on"])) == (18, 4, 18)
    assert (
        card["history"][0]["loss"]
        < json.loads((model / "model.json").read_text())["history"][0]["loss"]
    )
    assert any("checkpoint was chosen" in note for note in simgap.eval(real, model="out").notes)


def test_a_missing_mask_is_named(weights, tmp_path, cli):
    real = camvid_layout(tmp_path / "camvid")
    (real / "trainannot/drive5_0002.png").unlink()
    line = cli("train", real, "--out", "out", "--set", f"weights={weights}").refusal()
    assert "drive5_0002.png: no mask for it; add it" in line


def test_a_new_process_finds_weights_in_the_hubs_cache(tmp_path, monkeypatch):
    write(tmp_path / "models--a--b/refs/main", "0" * 40)
    cached = write(tmp_path / f"models--a--b/snapshots/{'0' * 40}/model.safetensors", b"")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    code = "from simgap.models.backbones.weights import *; print(find_weights('a/b', False))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{cached}\n"


def test_weights_that_cannot_be_had_are_an_error(streets, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    outcome = cli("train", streets, "--out", "out")
    assert outcome.code == 2
    assert "cannot be fetched" in outcome.err.splitlines()[-1] and "set 'weights'" in outcome.err
    write(tmp_path / "w/model.safetensors", b"not weights")
    assert (
        "unusable weights" in cli("train", streets, "--out", "out", "--set", "weights=w").refusal()
    )
    assert not (tmp_path / "out").exists()


def test_a_model_of_a_newer_format_is_refused(model, streets, tmp_path, cli):
    shutil.copy(model / "model.json", tmp_path)
    write(
        tmp_path / "model.json",
        {**json.loads((model / "model.json").read_text()), "format_version": 99},
    )
    assert "format_version is 99" in cli("eval", streets, "--model", tmp_path).refusal()


def test_features_equal_stock_timms_in_float32():
    import timm

    try:
        pretrained = find_weights(TrainSettings().spec.weights)
    except SimgapError:
        pytest.skip("the Hugging Face hub cannot be reached")
    image = np.array(Image.fromarray(photo(size=(8, 6))).resize((112, 84)))
    stock = timm.create_model(
        DINOV2_S.architecture, checkpoint_path=pretrained, dynamic_img_size=True
    ).eval()
    pixels = (image / 255 - stock.pretrained_cfg["mean"]) / stock.pretrained_cfg["std"]
    with torch.no_grad():
        expected = stock.forward_features(torch.tensor(pixels).float().permute(2, 0, 1)[None])[
            0, 1:
        ]
    found = FrozenVit(pretrained).embed(image, 900).float().cpu().flatten(0, 1)[:, -384:]
    assert torch.cosine_similarity(found, expected).min() > 0.99


def test_a_batch_of_ignored_pixels_has_zero_loss():
    scores = torch.randn(2, 3, 4, 4, requires_grad=True)
    loss = segmentation_loss(scores, torch.full((2, 4, 4), 255))
    loss.backward()
    assert loss == 0 and not scores.grad.any()


def test_every_batch_is_full_and_every_epoch_whole():
    drawn = [i for step in range(9) for i in indices_at(step, 4, 9, seed=0)]
    assert [sorted(drawn[i : i + 9]) for i in range(0, 36, 9)] == [list(range(9))] * 4


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch, optimiser):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    features, targets = torch.randn(20, 2, 3, 3, 1152), torch.randint(3, (20, 2, 12, 12))

    def train(kill_at=None):
        torch.manual_seed(0)
        decoder, steps = Segmenter(DINOV2_S.channels, 3).to(memory_format=torch.channels_last), []

        def loss_at(step):
            if step == kill_at:
                raise KeyboardInterrupt
            steps.append(step)
            return decoder.loss(features[step], targets[step])

        def validate():
            return -abs(decoder.loss(features[0], targets[0]).item() - 1.5)

        progress = loop.fit(
            decoder,
            loss_at,
            20,
            TrainSettings(optimiser=optimiser),
            tmp_path / "checkpoint",
            validate,
        )
        return decoder.state_dict(), progress.history, steps

    whole, history, _ = train()
    with pytest.raises(KeyboardInterrupt):
        train(kill_at=13)
    resumed, resumed_history, steps = train()
    assert (steps, resumed_history) == (list(range(13, 20)), history)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
