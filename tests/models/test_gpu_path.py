"""What runs only on a GPU, checked on the CPU: equal results, and how often the host would wait."""

import pytest
import torch
from samples import STOCK_HEADS, photo
from torch.utils._python_dispatch import TorchDispatchMode

import simgap
from simgap.models.fast.batched import _sampled, train_by_batch
from simgap.models.heads.detectors import Detector, stock_detector

BOXES = ([[10.0, 12, 60, 50], [50, 30, 66, 70]], [], [[5.0, 5, 70, 62]], [[30.0, 30, 34, 35]])


def batch(count):
    images = [torch.from_numpy(photo(i, (96 - 8 * (i % 2), 80))) for i in range(count)]
    boxes = [torch.tensor(BOXES[i % 4]).reshape(-1, 4) for i in range(count)]
    return images, [(own, torch.arange(len(own))) for own in boxes]


def detector(head, by_batch, sampling=True):
    torch.manual_seed(0)
    stock = stock_detector(f"{head}-test_resnet", 2, None, width=64, regions=32)
    if head == "fasterrcnn" and not sampling:
        stock.rpn.fg_bg_sampler.batch_size_per_image = 100_000
        stock.roi_heads.fg_bg_sampler.batch_size_per_image = 100_000
    return Detector(train_by_batch(stock) if by_batch else stock).train()


class Waits(TorchDispatchMode):
    """Counts reads of a value, results whose size depends on values, and blocking uploads."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if name in ("index", "index_put_"):
            is_fill = name == "index_put_" and len(args[1]) == 1 and not args[2].dim()
            self.count += not is_fill and any(
                i is not None and i.dtype == torch.bool for i in args[1]
            )
        self.count += name in ("_local_scalar_dense", "nonzero", "masked_select", "nms", "_unique2")
        self.count += name == "lift_fresh" and args[0].dim() > 0
        return operation(*args, **(kwargs or {}))


def waits(network, images):
    inputs = batch(images)
    with Waits() as counted:
        network.loss(*inputs)
    return counted.count


@pytest.mark.parametrize("head", STOCK_HEADS)
def test_the_host_waits_no_more_for_a_larger_batch(head):
    assert waits(detector(head, False), 4) > waits(detector(head, False), 2)
    assert waits(detector(head, True), 4) == waits(detector(head, True), 2)


@pytest.mark.parametrize("head", STOCK_HEADS)
def test_training_by_batch_has_stock_gradients(head):
    stock, own = (detector(head, by_batch, sampling=False) for by_batch in (False, True))
    losses = [network.loss(*batch(4)) for network in (stock, own)]
    sum(losses).backward()
    assert losses[1].item() == pytest.approx(losses[0].item(), rel=1e-4)
    for (name, expected), found in zip(stock.named_parameters(), own.parameters(), strict=True):
        if expected.grad is not None:
            assert (found.grad - expected.grad).norm() <= 2e-3 * expected.grad.norm() + 1e-7, name
    image = batch(1)[0][0]
    scores = [network.eval().infer(image, 80, 96)[1].detach() for network in (stock, own)]
    assert scores[1].numpy() == pytest.approx(scores[0].numpy(), abs=1e-4)


def test_regions_are_sampled_in_the_numbers_that_torchvision_takes():
    sampler = detector("fasterrcnn", False).stock.roi_heads.fg_bg_sampler
    labels = [torch.tensor(own) for own in ([1] * 20 + [0] * 50, [2, -1] + [0] * 60, [0, 0, -1])]
    for own, expected, is_object in zip(
        _sampled(sampler, labels), sampler(labels), (True, False), strict=True
    ):
        for mask, theirs, row in zip(own, expected, labels, strict=True):
            assert mask.sum() == theirs.sum()
            assert (row.sign()[mask[: len(row)]] == is_object).all()


@pytest.mark.parametrize("name", ["dinov2-s", "fcos-test_resnet"])
def test_batches_made_ahead_give_the_same_model(name, streets, weights, tmp_path, monkeypatch):
    options = {"weights": weights} if "dinov2" in name else {"weights": "random", "width": 64}
    for ahead in (0, 4):
        monkeypatch.setattr("simgap.train.batches.steps_ahead", lambda ahead=ahead: ahead)
        simgap.train(f"{streets}@val", str(ahead), model=name, steps=4, batch=2, **options)
    assert len({file.read_bytes() for file in tmp_path.glob("*/model.safetensors")}) == 1
