import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import squares

import simgap
from simgap.core.labels import NO_OBJECT, UNKNOWN, Boxes, Sample
from simgap.data.masks.owners import owner_map
from simgap.models.heads.votes import Votes, iou, pooled
from simgap.tasks import task_named
from simgap.train.crops import crop_example
from simgap.train.model import Model
from simgap.train.settings import TrainSettings

MODEL = "masks-dinov2-s"
SIDE = 24


def perfect_votes(*objects):
    """Each object is a class, a mask (SIDE, SIDE), the box that it votes for and a visibility."""
    classes = torch.zeros(SIDE, SIDE, 2)
    boxes = torch.zeros(SIDE, SIDE, 4)
    visibility = torch.zeros(SIDE, SIDE, 1)
    for label, mask, box, share in objects:
        classes[mask, label] = 1
        boxes[mask] = torch.tensor(box).float()
        visibility[mask] = share
    return Votes(*(field.flatten(0, 1)[None] for field in (classes, boxes, visibility)), SIDE)


def filled(x0, y0, x1, y1):
    mask = torch.zeros(SIDE, SIDE, dtype=torch.bool)
    mask[y0:y1, x0:x1] = True
    return mask


@given(st.integers(6, 12), st.integers(-1, 1), st.integers(0, 1))
def test_touching_objects_get_a_box_each(cut, error, second_class):
    truth = [[1, 3, cut, 15], [cut, 5, 20, 17]]
    labels = [0, second_class]
    votes = perfect_votes(
        *((k, filled(*box), box, 1) for k, box in zip(labels, truth, strict=True))
    )
    rough = torch.tensor([truth]).float() + error
    boxes, scores, masks = pooled(votes, rough, torch.eye(2)[labels][None], amodal=False)
    assert boxes[0].tolist() == truth
    assert ((masks[0, 0] > 0.5) == filled(*truth[0]).flatten()).all()
    assert scores[0].numpy() == pytest.approx(np.eye(2)[labels], abs=1e-3)


@pytest.mark.parametrize(("amodal", "right"), [(False, 14), (True, 20)])
def test_an_object_seen_in_two_pieces_is_one(amodal, right):
    pieces = filled(2, 4, 6, 12) | filled(10, 4, 14, 12)
    box = [2, 4, right, 12]
    rough = torch.tensor([[[2.0, 4, 9, 12]]])
    boxes, *_ = pooled(
        perfect_votes((1, pieces, box, 0.45)), rough, torch.eye(2)[[1]][None], amodal
    )
    assert boxes[0, 0].tolist() == pytest.approx(box, abs=1e-3)


@pytest.fixture(scope="module")
def untrained():
    return Model(TrainSettings(model=MODEL, random_crop=84, augmentation="none"), ("a", "b"), None)


@given(st.integers(0, 10**6))
def test_a_crops_targets_lie_on_its_pixels(untrained, seed):
    image = np.zeros((90, 120, 3), np.uint8)
    owners = np.full((90, 120), NO_OBJECT, np.int16)
    image[10:50, 70:120] = 255
    owners[10:50, 70:120] = 0
    boxes = Boxes.of([70, 10, 120, 50], [1])
    view, target = crop_example(untrained, image, owners, boxes, np.random.default_rng(seed))
    rows, columns = np.nonzero((view.numpy() > 190).all(axis=2))
    cells = (target[..., 4] == 1).nonzero()
    assert len(cells) * 3.5**2 == pytest.approx(len(rows), abs=84 * 4)
    for y, x in cells[::7].tolist() if len(rows) else ():
        box = 3.5 * (np.array([x, y, x, y]) + 0.5 + target[y, x, :4].numpy() * (-1, -1, 1, 1))
        seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert box == pytest.approx(seen, abs=1.6)


def test_pixels_belong_to_the_box_with_their_id(streets):
    sample = max(simgap.load_dataset(streets).samples, key=lambda sample: len(sample.boxes))
    kept = sample.boxes[1:]
    owners = owner_map(sample, kept, sample.size)
    for row, box in enumerate(kept.xyxy):
        rows, columns = np.nonzero(owners == row)
        assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == box.tolist()
    assert (owners == UNKNOWN).sum() == sample.boxes.area[0]


def test_with_no_masks_only_the_middle_of_a_box_is_known():
    boxes = Boxes.of([[0, 0, 20, 10], [20, 10, 30, 20]], [0, 0], [False, True])
    owners = owner_map(Sample("a"), boxes, (30, 20))
    assert owners[[5, 0, 15, 15], [10, 0, 25, 5]].tolist() == [0, UNKNOWN, UNKNOWN, NO_OBJECT]


def test_it_is_the_default_for_large_objects_with_masks(streets):
    detect = task_named("detect")
    small = simgap.load_dataset(streets)
    large = replace(small, samples=tuple(replace(s, size=(20, 15)) for s in small.samples))
    bare = replace(large, samples=tuple(replace(s, instances=None) for s in large.samples))
    chosen = [detect.default_model_for(data) for data in (small, large, bare)]
    assert chosen == ["centres-dinov2-s", MODEL, "centres-dinov2-s"]


def test_it_learns_from_boxes_alone_and_exports(tmp_path, weights):
    data = squares(tmp_path / "data")
    settings = {"random_crop": 56, "batch": 4, "steps": 80, "augmentation": "none"}
    simgap.train(data, "model", model=MODEL, weights=weights, **settings)
    assert simgap.eval(data, model="model", allow_seen=True).AP50 > 90
    # The same weights also give masks.
    card = Path("model/model.json")
    card.write_text(card.read_text().replace(MODEL, "instances-dinov2-s"))
    simgap.export("model", "a.onnx", check_on=data.with_name("0.png"))
    session = onnxruntime.InferenceSession("a.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["box"]
    for sample in simgap.load_dataset(data).samples:
        boxes, scores, _, masks = session.run(None, {"image": np.array(Image.open(sample.image))})
        if sample.boxes:
            assert iou(torch.tensor(boxes[0]), torch.tensor(sample.boxes.xyxy[0])) > 0.5
            assert masks[0, 28, 28] > 0.9
            assert (masks[0] > 0.5).mean() > 0.7
        else:
            assert scores.max(initial=0) < 0.25
