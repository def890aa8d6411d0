import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from samples import STOCK_HEADS, photo, squares
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import simgap
from simgap import SimgapError
from simgap.core.labels import Boxes
from simgap.core.warp import Warp
from simgap.models.catalogue import PAPER
from simgap.models.fast.roi_align import pool_regions
from simgap.models.fast.speedups import accelerate
from simgap.models.heads.centres import CentreDetector, centre_targets
from simgap.models.heads.detectors import Detector, stock_detector
from simgap.tasks import task_named
from simgap.train import loop
from simgap.train.augmentation import augmented_view
from simgap.train.model import Model, backbone_weights
from simgap.train.settings import TrainSettings

DETECT = task_named("detect")
TABLE_1 = {
    "fasterrcnn-vgg13": 38_554_261,
    "fasterrcnn-vgg16": 43_863_957,
    "fasterrcnn-vgg19": 49_173_653,
    "fasterrcnn-mobilenetv3": 18_930_229,
    "fasterrcnn-resnet34": 38_374_617,
    "fasterrcnn-resnet50": 41_299_161,
    "fasterrcnn-resnet101": 60_239_065,
    "fasterrcnn-wideresnet50": 84_610_265,
    "fasterrcnn-resnext50": 40_755_929,
    "ssd-resnet50": 25_167_002,
    "retinanet-resnet50": 32_168_694,
    "fcos-resnet50": 32_064_455,
}
SMALL = {"weights": "random", "width": 64, "regions": 32, "batch": 4, "learning_rate": 2e-3}


@pytest.fixture(scope="module")
def tiny_set(tmp_path_factory):
    return squares(tmp_path_factory.mktemp("squares"))


@pytest.fixture(
    scope="module", params=[*(f"{head}-test_resnet" for head in STOCK_HEADS), "centres-dinov2-s"]
)
def overfitted(request, tmp_path_factory, tiny_set, weights):
    folder = tmp_path_factory.mktemp("detector") / "model"
    settings = SMALL | ({"weights": weights} if "dinov2" in request.param else {})
    simgap.train(tiny_set, folder, model=request.param, steps=180, augmentation="none", **settings)
    return folder


def test_the_papers_parameter_counts(cli):
    listed = {
        entry["name"]: entry["parameters"] for entry in cli("list", "models", "--json").json()
    }
    assert {name: listed[name] for name in PAPER} == TABLE_1


@pytest.mark.parametrize("name", TABLE_1)
def test_each_of_the_twelve_trains_and_predicts(name, tiny_set, tmp_path):
    settings = {
        "recipe": "paper",
        "weights": "random",
        "optimiser": "sgd",
        "image_size": 64,
        "regions": 8,
    }
    simgap.train(tiny_set, "model", model=name, steps=1, batch=2, **settings)
    simgap.predict("model", tiny_set, "pred", draw=False)
    assert np.isfinite(
        json.loads((tmp_path / "model/model.json").read_text())["history"][0]["loss"]
    )
    assert len(COCO("pred/predictions.json").imgs) == 4
    shutil.rmtree("model")


def test_each_head_overfits_a_tiny_set(overfitted, tiny_set, tmp_path):
    simgap.predict(overfitted, tiny_set, "pred")
    score = simgap.eval(tiny_set, "pred", allow_seen=True)
    history = json.loads((overfitted / "model.json").read_text())["history"]
    # FCOS's loss cannot fall far: it includes the entropy of its soft centredness targets.
    assert score.AP50 > 90 and history[-1]["loss"] < history[0]["loss"] * 0.6
    assert {item["category_id"] for item in COCO("pred/predictions.json").anns.values()} == {3}
    assert Image.open(tmp_path / "pred/drawn/0.jpg").size == (70, 70)
    with pytest.raises(SimgapError, match="trained on 4"):
        simgap.eval(tiny_set, "pred/predictions.json")


def test_an_exported_detector_finds_the_box(overfitted, tiny_set, cli):
    assert (
        cli("export", overfitted, "--out", "a.onnx", "--check-on", tiny_set.with_name("0.png")).code
        == 0
    )
    session = onnxruntime.InferenceSession("a.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["box"]
    for sample in simgap.load_dataset(tiny_set).samples[:3]:
        boxes, _, labels = session.run(None, {"image": np.array(Image.open(sample.image))})
        overlap = torchvision.ops.box_iou(torch.tensor(boxes[:1]), torch.tensor(sample.boxes.xyxy))
        assert overlap > 0.5 and labels[0] == 0
    assert "already exists" in cli("export", overfitted, "--out", "a.onnx").refusal()


def test_an_exported_segmenter_gives_its_masks(model, streets, tmp_path):
    simgap.export(model, "a.onnx")
    simgap.predict(model, streets / "images/000000.png", "pred")
    (mask,) = onnxruntime.InferenceSession("a.onnx").run(
        None, {"image": np.array(Image.open(streets / "images/000000.png"))}
    )
    assert (mask == np.array(Image.open(tmp_path / "pred/000000.png"))).mean() > 0.98


@pytest.mark.parametrize(
    "backbone",
    ["vit_tiny_patch16_224", "swin_tiny_patch4_window7_224", "convnext_atto", "pvt_v2_b0"],
)
def test_transformers_and_other_timm_backbones(backbone, tmp_path):
    data = squares(tmp_path / "data", size=(100, 75))
    simgap.train(data, "model", model=f"fcos-{backbone}", steps=2, **SMALL)
    assert simgap.eval(data, model="model", allow_seen=True).images == 4


def test_an_unknown_backbone_is_named(tiny_set, cli):
    assert (
        "did you mean 'resnet18'"
        in cli("train", tiny_set, "--out", "m", "--model", "fcos-resnet18x").refusal()
    )


@pytest.mark.parametrize("name", ["fasterrcnn-mobilenetv3", "fcos-resnet18"])
def test_pretrained_weights_give_the_features_of_timms_own_model(name):
    import timm

    settings = TrainSettings(model=name)
    try:
        file = backbone_weights(settings)
    except SimgapError:
        pytest.skip("the Hugging Face hub cannot be reached")
    reference = timm.create_model(
        "mobilenetv3_large_100" if name in PAPER else "resnet18", checkpoint_path=file
    ).eval()
    images, maps = torch.randn(1, 3, 64, 64), stock_detector(name, 1, file).backbone.body
    found = maps(images)
    torch.testing.assert_close(
        found["1"] if name in PAPER else found[-1],
        reference.forward_features(images),
        rtol=1e-3,
        atol=1e-3,
    )


@given(st.integers(0, 10**6))
def test_roi_align_equals_torchvisions(seed):
    torch.manual_seed(seed)
    maps = [
        torch.randn(2, 3, 320 // stride, 384 // stride, requires_grad=True)
        for stride in (8, 16, 32)
    ]
    corners = [torch.rand(count, 2) * 400 - 40 for count in (seed % 7, 5)]
    boxes = [torch.cat([low, low + torch.rand_like(low) ** 2 * 600], dim=1) for low in corners]
    expected = torchvision.ops.MultiScaleRoIAlign(list("012"), 7, 2)(
        dict(zip("012", maps, strict=True)), boxes, [(320, 384)] * 2
    )
    found, upstream = pool_regions(maps, boxes, 320).permute(0, 3, 1, 2), torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    ours, theirs = (torch.autograd.grad(pooled, maps, upstream) for pooled in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "fasterrcnn-resnet34",
        "fasterrcnn-vgg13",
        "retinanet-resnet18",
        "fcos-mobilenetv3_small_050",
        "fcos-resnet50",
    ],
)
def test_the_fast_path_has_stock_gradients_in_float32(name):
    images = [torch.from_numpy(photo(seed, (96, 80))) for seed in range(3)]
    boxes = ([[10.0, 12, 60, 50], [50, 30, 66, 70]], [[5.0, 5, 90, 75]], [])
    targets = [
        (torch.tensor(own).reshape(-1, 4), torch.zeros(len(own), dtype=torch.long)) for own in boxes
    ]
    gradients = []
    for fast in (False, True):
        torch.manual_seed(0)
        stock = stock_detector(name, 1, None, width=64, regions=32)
        for key, values in stock.named_buffers():
            if key.endswith(("running_mean", "running_var", "bias")):
                values += torch.rand_like(values) / 5
        Detector(
            accelerate(stock, name.partition("-")[2], mixed_precision=False) if fast else stock
        ).train().loss(images, targets).backward()
        gradients.append({key: p.grad for key, p in stock.named_parameters() if p.grad is not None})
    for key, expected in gradients[0].items():
        assert (gradients[1][key] - expected).norm() <= 2e-3 * expected.norm() + 1e-7, key


def test_the_fast_path_scores_as_stock_does(overfitted, tiny_set, monkeypatch):
    fast = simgap.eval(tiny_set, model=overfitted, allow_seen=True)
    monkeypatch.setattr("simgap.models.fast.speedups.accelerate", lambda model, backbone: model)
    assert simgap.eval(tiny_set, model=overfitted, allow_seen=True).score == pytest.approx(
        fast.score, abs=4
    )


@pytest.mark.parametrize("head", STOCK_HEADS)
def test_a_batch_with_no_boxes_has_a_finite_loss(head):
    network = Model(
        TrainSettings(model=f"{head}-test_resnet", **SMALL), ("box",), None
    ).network.train()
    assert network.loss(
        [torch.from_numpy(photo())], [(torch.zeros(0, 4), torch.zeros(0, dtype=torch.long))]
    ).isfinite()


def test_the_centres_head_has_a_finite_loss_with_no_boxes():
    targets = torch.from_numpy(centre_targets(Boxes.of([], []), 4, 4))
    assert 0 < CentreDetector(1152, 2).loss(torch.randn(1, 2, 2, 1152), targets[None]) < 10


def test_a_set_of_one_more_than_a_batch_trains_with_batch_norm(tmp_path):
    data = squares(tmp_path / "data", count=3)
    simgap.train(
        data, "model", model="ssd-resnet50", weights="random", batch=2, epochs=1, image_size=32
    )
    assert json.loads((tmp_path / "model/model.json").read_text())["steps"] == 2


@given(st.integers(0, 10**6), st.sampled_from(["paper", "strong"]))
def test_augmented_boxes_stay_on_their_pixels(seed, kind):
    mask, image = np.zeros((60, 80), np.uint8), photo(size=(80, 60))
    mask[20:41, 10:35] = 1
    _, warp = augmented_view(image, kind, np.random.default_rng(seed))
    boxes = DETECT.warped(Boxes.of([[10, 20, 35, 41]], [0]), warp, (80, 60))
    rows, columns = np.nonzero(warp.mask(mask, 0))
    if len(boxes):
        assert boxes.xyxy[0] == pytest.approx(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.55
        )
    else:
        assert len(rows) < 0.25 * 21 * 25 * 2.8


def test_a_box_that_a_crop_flattens_is_dropped():
    boxes = Boxes.of([[0, 5, 10.2, 20], [15, 5, 30, 20]], [0, 1])
    kept = DETECT.warped(boxes, Warp(shift=np.array([-0.25, 0])), (40, 30))
    assert (kept.labels.tolist(), kept.xyxy.tolist()) == ([1], [[5, 5, 20, 20]])


def test_ignore_regions_are_painted_out_but_not_the_objects_in_them():
    image = photo()
    boxes = Boxes.of([[5, 5, 9, 9], [0, 0, 20, 20]], [0, -1])
    painted = DETECT.paint_out(image, boxes)
    assert (len(DETECT.without_ignored(boxes)), painted[0, 0].tolist()) == (1, [114] * 3)
    assert np.array_equal(painted[5:9, 5:9], image[5:9, 5:9])


def test_an_interrupted_command_goes_on_to_the_same_model(tiny_set, tmp_path, monkeypatch):
    settings = {"model": "fasterrcnn-test_resnet", "steps": 9, "optimiser": "sgd-momentum", **SMALL}
    simgap.train(tiny_set, "whole", **settings)
    descend, calls = loop._train_step, []

    def interrupted_once(state, *rest):
        calls.append(state.progress.step)
        if calls == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        descend(state, *rest)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_train_step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        simgap.train(tiny_set, "resumed", **settings)
    assert not (tmp_path / "resumed").exists()
    simgap.train(tiny_set, "resumed", **settings)
    assert calls == [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]
    for file in ("model.safetensors", "model.json"):
        assert (tmp_path / "resumed" / file).read_bytes() == (
            tmp_path / "whole" / file
        ).read_bytes()


def test_early_stopping_keeps_the_best_epoch_and_logs_it(tmp_path):
    network, scores, weights = torch.nn.Linear(1, 1), iter([1, 5, 3, 4, 9]), []

    def validate():
        weights.append(network.weight.item())
        return next(scores)

    settings = TrainSettings(epochs=10, patience=2, tensorboard="logs")
    progress = loop.fit(
        network, lambda step: network.weight.sum(), 30, settings, tmp_path / "c", validate
    )
    assert (progress.step, progress.status, network.weight.item()) == (12, "done", weights[1])
    assert [event.value for event in EventAccumulator("logs").Reload().Scalars("val")] == [
        1,
        5,
        3,
        4,
    ]


def test_the_crop_moves_boxes_back_and_limits_what_is_scored(tmp_path):
    data = squares(tmp_path / "data", size=(90, 70))
    simgap.train(
        data,
        "model",
        model="fcos-test_resnet",
        crop=70,
        image_size=96,
        steps=150,
        augmentation="none",
        **SMALL,
    )
    score = simgap.eval(data, model="model", allow_seen=True)
    assert score.AP50 == 100
    assert any("central 70 pixels" in note for note in score.notes)
