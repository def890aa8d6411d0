"""Measuring what a model costs on this machine, with random weights and pictures."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch.utils._pytree import tree_map

from simgap.core.labels import Sample
from simgap.data.masks.owners import owner_map
from simgap.models.device import device, own_randomness, reusing_memory
from simgap.train.batches import collate
from simgap.train.crops import crop_example
from simgap.train.examples import Example
from simgap.train.model import Model
from simgap.train.settings import TrainSettings

BATCH = 2


def seconds(work: Callable[[], object]) -> float:
    work()  # the first call sets up kernels
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@reusing_memory()
def measure_model(settings: TrainSettings, size: tuple[int, ...]) -> dict[str, float]:
    """Seconds an image to train, to predict and to embed; bytes of weights and of features."""
    model = Model(settings, ("object",), None)
    image = np.full((size[1], size[0], 3), 128, np.uint8)
    example = tree_map(lambda tensor: tensor.to(device()), _example(model, image))
    batch = collate([example] * BATCH, settings, np.random.default_rng(0))

    def step() -> None:
        loss = model.network.loss(*batch)
        loss.backward()
        loss.item()

    with own_randomness():
        training = seconds(step) / BATCH
    model.network.eval()
    predicting = seconds(lambda: model.predict(image))
    weights = sum(t.nbytes for t in model.network.state_dict().values())
    frozen = {"embed": predicting, "feature_bytes": example[0].nbytes} if model.backbone else {}
    return {
        "train": training,
        "predict": predicting,
        "weight_bytes": weights + (88e6 if model.backbone else 0),
        **frozen,
    }


def _example(model: Model, image: np.ndarray) -> Example:
    size = image.shape[1::-1]
    if model.settings.spec.on_crops:
        boxes = model.task.placeholder(size)
        owners = owner_map(Sample("blank"), boxes, size)
        return crop_example(model, image, owners, boxes, np.random.default_rng(0))
    inputs = model.input_for(image)
    shown = size if model.backbone else inputs.shape[1::-1]
    target = model.network.target(model.task.placeholder(shown), shown, inputs.shape)
    return inputs, tree_map(torch.from_numpy, target)
