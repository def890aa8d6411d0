"""Measuring what a model costs on this machine, with random weights and pictures."""

import time
from collections.abc import Callable

import numpy as np
import torch

from simgap.core.labels import Boxes
from simgap.models.centres import centre_targets
from simgap.models.device import device, reusing_memory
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
    model, image = Model(settings, ("object",), None), np.full((size[1], size[0], 3), 128, np.uint8)
    inputs = model.input_for(image).to(device())
    box = Boxes.of(
        [
            [0.3 * side for side in inputs.shape[1::-1]]
            + [0.6 * side for side in inputs.shape[1::-1]]
        ],
        [0],
    )
    if model.backbone:
        rows, columns = (side * model.network.upscale for side in inputs.shape[:2])
        is_mask = settings.spec.task == "segment"
        target = (
            np.zeros((rows, columns), np.uint8) if is_mask else centre_targets(box, rows, columns)
        )
        batch: tuple = tuple(
            torch.stack([t] * BATCH).to(device()) for t in (inputs, torch.from_numpy(target))
        )
    elif model.segments:
        crops = torch.stack([inputs[: settings.random_crop, : settings.random_crop]] * BATCH)
        batch = (crops, crops[..., 0] * 0)
    else:
        labels = (
            torch.tensor(box.xyxy).float().to(device()),
            torch.tensor(box.labels).to(device()),
        )
        batch = ([inputs] * BATCH, [labels] * BATCH)

    def step() -> None:
        loss = model.network.loss(*batch)
        loss.backward()
        loss.item()

    with torch.random.fork_rng():
        training = seconds(step) / BATCH
    model.network.eval()
    predicting = seconds(lambda: model.predict(image))
    weights = sum(t.nbytes for t in model.network.state_dict().values())
    frozen = {"embed": predicting, "feature_bytes": inputs.nbytes} if model.backbone else {}
    return {
        "train": training,
        "predict": predicting,
        "weight_bytes": weights + 88e6 * bool(model.backbone),
        **frozen,
    }
