"""simgap's detector training and prediction beside stock torchvision, in images a second.

Both sides have the same model, weights, image size and batch, and read their images from disk.
simgap's side also augments them. They are compared at equal precision: in float32, and in
bfloat16 where the processor has it. Stock then also decodes its boxes in bfloat16.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import torch
from harness import add_device_option, finish, say, use_device
from PIL import Image
from torchvision.transforms.functional import to_tensor

import simgap
from simgap.core.images import read_image
from simgap.models.device import compute_dtype, device, reusing_memory
from simgap.models.heads.detectors import stock_detector
from simgap.train.batches import Batches, indices_at
from simgap.train.examples import ImageSet
from simgap.train.loop import fit
from simgap.train.model import Model, backbone_weights
from simgap.train.settings import TrainSettings

MODELS = (
    "fasterrcnn-resnet50",
    "fasterrcnn-mobilenetv3",
    "retinanet-resnet50",
    "fcos-resnet50",
    "ssd-resnet50",
)
WARM_UP = 2
PREDICTED = 8
LEARNING_RATE = 1e-3


def rate(stamps, batch):
    """Images a second, from the times at which steps began, less the first few."""
    return batch * (len(stamps) - 1 - WARM_UP) / (stamps[-1] - stamps[WARM_UP])


def prediction_rate(predict, samples):
    stamps = []
    with torch.no_grad():
        for sample in samples[: WARM_UP + PREDICTED]:
            stamps.append(time.perf_counter())
            predict(sample.image)
    return rate([*stamps, time.perf_counter()], 1)


def read(file):
    return to_tensor(Image.open(file)).to(device())


def stock_rates(settings, samples, mixed):
    """The loop of torchvision's detection reference."""
    torch.manual_seed(0)
    model = stock_detector(settings.model, 1, backbone_weights(settings)).to(device()).train()
    trained = [p for p in model.parameters() if p.requires_grad]
    optimiser = torch.optim.SGD(trained, LEARNING_RATE, momentum=0.9, weight_decay=0.0005)
    stamps = []
    for step in range(settings.steps):
        stamps.append(time.perf_counter())
        batch = [samples[i] for i in indices_at(step, settings.batch, len(samples), 0)]
        images = [read(sample.image) for sample in batch]
        targets = [
            {
                "boxes": torch.tensor(s.boxes.xyxy).float().to(device()),
                "labels": torch.tensor(s.boxes.labels).to(device()) + 1,
            }
            for s in batch
        ]
        with torch.autocast(device().type, torch.bfloat16, mixed):
            loss = sum(model(images, targets).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    model.eval()
    with torch.autocast(device().type, torch.bfloat16, mixed):
        predicting = prediction_rate(lambda file: model([read(file)])[0]["boxes"].cpu(), samples)
    return {"train": rate(stamps, settings.batch), "predict": predicting}


def simgap_rates(settings, samples, mixed, folder):
    stamps = []

    def loss_at(step):
        stamps.append(time.perf_counter())
        return model.network.loss(*batch_at(step))

    with (
        nullcontext()
        if mixed
        else patch("simgap.models.device.compute_dtype", lambda: torch.float32)
    ):
        model = Model(settings, ("drogue",), backbone_weights(settings))
        batch_at = Batches([ImageSet(samples, model, folder / "scratch")], settings)
        assert (
            fit(model.network, loss_at, settings.steps, settings, folder / "checkpoint").status
            == "done"
        )
        with reusing_memory():
            predicting = prediction_rate(lambda file: model.predict(read_image(file)), samples)
    return {"train": rate(stamps, settings.batch), "predict": predicting}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--json", action="store_true")
    add_device_option(parser)
    options = parser.parse_args()
    raw = {}
    ratios = {}
    use_device(options.device)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simgap.render("refuelling", 40, folder / "data", size="320x320", spp=4)
        samples = simgap.load_dataset(folder / "data").samples
        recipe = {"recipe": "paper", "optimiser": "sgd-momentum", "learning_rate": LEARNING_RATE}
        precisions = {"float32": False}
        if compute_dtype() == torch.bfloat16:  # a processor that emulates it would take hours
            precisions["bfloat16"] = True
        for name in options.models:
            say(name)
            settings = TrainSettings(model=name, batch=options.batch, steps=options.steps, **recipe)
            # A process for each side, as simgap changes how its own process keeps memory.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                stock = {
                    precision: pool.submit(stock_rates, settings, samples, mixed).result()
                    for precision, mixed in precisions.items()
                }
            own = {
                p: simgap_rates(settings, samples, mixed, folder) for p, mixed in precisions.items()
            }
            raw[name] = {"simgap": own, "stock": stock}
            for precision, job in product(precisions, ("train", "predict")):
                ratios[f"{name} {job} {precision}"] = own[precision][job] / stock[precision][job]
    finish(
        {"ratios": ratios, "images_a_second": raw},
        options.json,
    )


if __name__ == "__main__":
    main()
