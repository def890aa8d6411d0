import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydensecrf.densecrf import DenseCRF2D
from safetensors.torch import save_file

import simgap
from simgap.models.catalogue import model_spec
from simgap.models.heads.deeplab import DeepLab
from simgap.train.card import ModelCard
from simgap.train.loop import _rate_factor
from simgap.train.settings import TrainSettings


def patches(rng, classes, height, width):
    """Blocks of colour with noise, and class probabilities that are only roughly right."""
    blocks = rng.integers(classes, size=(4, 5))
    truth = np.array(
        Image.fromarray(np.uint8(blocks)).resize((width, height), Image.Resampling.NEAREST)
    )
    image = rng.integers(20, 236, (classes, 3))[truth] + rng.normal(0, 4, (height, width, 3))
    odds = np.exp(
        (truth == np.arange(classes)[:, None, None]) + rng.normal(0, 1, (classes, height, width))
    )
    return np.uint8(image.clip(0, 255)), np.float32(odds / odds.sum(axis=0)), truth


@settings(max_examples=15)
@given(
    st.integers(0, 99),
    st.sampled_from([2, 7, 8, 19]),
    st.sampled_from([4.0, 16.0, 80.0]),
    st.sampled_from([1.0, 3.0]),
)
def test_it_agrees_with_pydensecrf(seed, classes, reach, smooth):
    image, probabilities, _ = patches(np.random.default_rng(seed), classes, 60, 84)
    stock = DenseCRF2D(84, 60, classes)
    stock.setUnaryEnergy(-np.log(probabilities.reshape(classes, -1)))
    stock.addPairwiseGaussian(smooth, 3)
    stock.addPairwiseBilateral(reach, 5, image, 4)
    expected = np.array(stock.inference(10)).reshape(probabilities.shape)
    found = simgap.dense_crf(image, probabilities, colour_reach=reach, smooth_reach=smooth)
    assert (found.argmax(axis=0) == expected.argmax(axis=0)).mean() >= 0.999
    assert np.abs(found - expected).mean() < 1e-3


def test_it_mends_noisy_scores_and_with_no_weight_changes_nothing():
    image, probabilities, truth = patches(np.random.default_rng(0), 5, 40, 50)
    assert (probabilities.argmax(axis=0) == truth).mean() < 0.6
    assert (simgap.dense_crf(image, probabilities).argmax(axis=0) == truth).mean() > 0.97
    same = simgap.dense_crf(image, probabilities, smooth_weight=0, colour_weight=0)
    assert same == pytest.approx(probabilities, abs=1e-5)
    with pytest.raises(simgap.SimgapError, match="give"):
        simgap.dense_crf(image[1:], probabilities)


def test_a_fitted_crf_is_stored_used_and_helps(model, streets, tmp_path):
    simgap.train(streets, "out", init=model, steps=1, learning_rate=1e-9, crf=True, crf_images=14)
    assert ModelCard.read(tmp_path / "out").crf.iterations == 10
    scores = {}
    for crf in (None, False):
        simgap.predict("out", f"{streets}@train", str(crf), crf=crf)
        scores[crf] = simgap.eval(f"{streets}@train", str(crf), allow_seen=True).score
    assert scores[None] > scores[False]


def test_deeplab_has_stride_eight_and_inherits_vggs_fully_connected_layers(tmp_path):
    spec = model_spec("deeplab-vgg16")
    stored = {f"features.{k}": v for k, v in DeepLab(spec, 3, None, 64).body.state_dict().items()}
    stored |= {
        "pre_logits.fc1.weight": torch.arange(49, dtype=torch.uint8)
        .view(7, 7)
        .expand(4096, 512, 7, 7)
        .contiguous(),
        "pre_logits.fc2.weight": torch.ones(4096, 4096, 1, 1, dtype=torch.uint8),
        "pre_logits.fc1.bias": torch.arange(4096.0),
        "pre_logits.fc2.bias": torch.zeros(4096),
    }
    save_file(stored, tmp_path / "vgg.safetensors")
    network = DeepLab(spec, 3, tmp_path / "vgg.safetensors", 64).eval()
    assert network(torch.zeros(1, 64, 96, 3, dtype=torch.uint8)).shape == (1, 3, 8, 12)
    assert network.head[0].weight[0, 0].tolist() == [[0, 3, 6], [21, 24, 27], [42, 45, 48]]
    assert network.head[0].bias[:3].tolist() == [0, 64, 128]


def test_deeplab_learns_and_exports(streets, tmp_path):
    options = {"weights": "random", "width": 64, "learning_rate": 3e-3, "augmentation": "mirror"}
    simgap.train(
        streets, "out", model="deeplab-test_resnet", steps=80, batch=4, random_crop=80, **options
    )
    assert simgap.eval(f"{streets}@train", model="out", allow_seen=True).score > 25
    assert "checked against ONNX Runtime" in simgap.export("out", "out.onnx").notes


def test_the_papers_recipe():
    recipe = TrainSettings(model="deeplab-vgg16", recipe="paper")
    assert (recipe.optimiser, recipe.learning_rate, recipe.batch, recipe.steps, recipe.crf) == (
        "sgd-momentum",
        0.001,
        4,
        50_000,
        True,
    )
    rates = [_rate_factor(recipe, step, 50_000) for step in (0, 1999, 2000, 4000)]
    assert rates == pytest.approx([1, 1, 0.1, 0.01])
