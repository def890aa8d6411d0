"""Models as ONNX files, checked against ONNX Runtime before they are kept."""

import io
import json
import os
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simgap.core.errors import SimgapError, first_line
from simgap.core.images import resized
from simgap.models.backbones.vit import patch_features
from simgap.models.backbones.weights import load_weights
from simgap.models.device import own_randomness
from simgap.train.card import WEIGHTS, ModelCard
from simgap.train.model import Model, build_network

OPSET = 17


class Portable(nn.Module):
    """A whole model in float32: an 8-bit RGB image (H, W, 3) in, and a mask or boxes out."""

    def __init__(self, folder: Path, size: tuple[int, ...]) -> None:
        super().__init__()
        model = Model.load(folder)
        blank = np.zeros((size[1], size[0], 3), np.uint8)
        with own_randomness():
            self.network = build_network(model.settings, len(model.classes), None, fast=False)
        load_weights(self.network, folder / WEIGHTS)
        self.backbone = None
        if frozen := model.backbone:
            self.backbone = frozen.network(torch.float32, torch.device("cpu"))
            self.vit = frozen.spec
            grid = frozen.patch_grid(size[1], size[0], model.settings.max_patches)
            self.height, self.width = (self.vit.patch * side for side in grid)
            self.backbone.set_input_size((self.height, self.width))
            self.backbone.dynamic_img_size = False
            self.backbone.patch_embed.flatten = True
        else:
            self.height, self.width = model.resize_input(blank).shape[:2]
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        inputs = patch_features(self.backbone, self.vit, image) if self.backbone else image
        return self.network.infer(inputs, self.height, self.width)


def require_onnx() -> Any:
    try:
        import onnx
        import onnxruntime  # noqa: F401
    except ImportError:
        raise SimgapError("exporting needs ONNX; run 'pip install onnx onnxruntime'") from None
    return onnx


def _session(content: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.process_cpu_count() or 1  # it would count the host's
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def seconds_in_runtime(content: bytes, photos: Sequence[np.ndarray]) -> float:
    """The median time that ONNX Runtime takes for one of `photos`, on this machine's CPU."""
    session = _session(content)
    height, width, _ = session.get_inputs()[0].shape
    inputs = [{"image": resized(photo, width, height)} for photo in photos]
    session.run(None, inputs[0])  # the first run sets up kernels
    return median(timeit(partial(session.run, None, one), number=1) for one in inputs)


def export_onnx(
    folder: Path, size: tuple[int, int] | None, probe: np.ndarray | None
) -> tuple[bytes, str]:
    """The file's content for images of `size`, and a line on how to use it. `probe` is a photo
    to check it on."""
    onnx = require_onnx()
    card = ModelCard.read(folder)
    model = Portable(folder, size or card.image_size)
    if probe is None:
        probe = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    probe = resized(probe, model.width, model.height)
    outputs = list(card.settings.task.outputs)
    # Traced on one picture and checked on another, so that a traced-in constant would show.
    graph = onnx.load_from_string(
        _traced(model, np.ascontiguousarray(probe[::-1, ::-1]), outputs, folder)
    )
    crop = f"crop the central {card.settings.crop} pixels, then " if card.settings.crop else ""
    across = card.settings.tiles_across(size or card.image_size)
    tiles = f"cut overlapping tiles of 1/{across:.3g} of each side, then " if across > 1 else ""
    usage = (
        f"{crop}{tiles}resize to {model.width}x{model.height}; 'image' is 8-bit RGB (height, "
        f"width, 3); it gives {', '.join(outputs)}"
    )
    onnx.helper.set_model_props(
        graph, {"classes": json.dumps(card.classes), "usage": usage, "format_version": "1"}
    )
    content = graph.SerializeToString()
    found = _session(content).run(None, {"image": probe})
    with torch.no_grad():
        expected = [t.numpy() for t in model(torch.from_numpy(probe))]
    if not card.settings.task.agree(expected, found):
        raise SimgapError(
            f"{folder}: ONNX Runtime does not give this model's answers, so nothing was written"
        )
    return content, usage


def _traced(model: Portable, image: np.ndarray, outputs: list[str], folder: Path) -> bytes:
    content: Any = io.BytesIO()
    lengths = {name: {0: "detections"} for name in outputs if name != "mask"}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the check against ONNX Runtime is what counts
        try:
            torch.onnx.export(
                model,
                (torch.from_numpy(image),),
                content,
                input_names=["image"],
                output_names=outputs,
                dynamic_axes=lengths,
                opset_version=OPSET,
                dynamo=False,
            )
        except RuntimeError as error:
            raise SimgapError(
                f"{folder}: ONNX cannot hold this model ({first_line(error)[:150]}); "
                "train another backbone"
            ) from None
    return content.getvalue()
