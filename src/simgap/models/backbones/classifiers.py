"""Backbones for torchvision's heads: the paper's own, and any of timm's."""

import logging
from collections import OrderedDict
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork, FrozenBatchNorm2d

from simgap.core.errors import SimgapError, first_line, unknown_name
from simgap.models.backbones.weights import load_weights, read_weights
from simgap.models.catalogue import ModelSpec

STRIDES = (8, 16, 32)
_TORCHVISION = {"wideresnet50": "wide_resnet50_2", "resnext50": "resnext50_32x4d"}


def hub_name(spec: ModelSpec) -> str:
    if spec.weights:
        return spec.weights
    _require_known(spec.backbone)
    name = getattr(timm.models.get_pretrained_cfg(spec.backbone), "hf_hub_id", None)
    if not name:
        raise SimgapError(f"{spec.backbone}: timm has no pretrained weights for it; set 'weights'")
    return name


def _require_known(backbone: str) -> None:
    if not timm.is_model(backbone):
        raise unknown_name("timm backbone", backbone, timm.list_models())


def paper_network(spec: ModelSpec, weights: Path | None) -> Any:
    """The torchvision classifier that one of the paper's detectors is cut from."""
    if spec.family == "vgg":
        layers = torchvision.models.vgg.cfgs[
            {"vgg13": "B", "vgg16": "D", "vgg19": "E"}[spec.backbone]
        ]
        network = nn.Sequential(OrderedDict(features=torchvision.models.vgg.make_layers(layers)))
    elif spec.family == "mobilenet":
        network = torchvision.models.mobilenet_v3_large(norm_layer=FrozenBatchNorm2d)
        del network.classifier
    else:
        norm = nn.BatchNorm2d if spec.head == "ssd" else FrozenBatchNorm2d
        network = torchvision.models.get_model(
            _TORCHVISION.get(spec.backbone, spec.backbone), norm_layer=norm
        )
        del network.fc
    if weights and spec.family == "mobilenet":
        _load_in_order(network, "mobilenetv3_large_100", weights)
    elif weights:
        load_weights(network, weights)
    else:
        _quieten_residuals(network)
    return network


def _quieten_residuals(network: nn.Module) -> None:
    """Frozen norms do not normalise random weights, whose sums would grow with every block."""
    for block in network.modules():
        if (last := getattr(block, "bn3", None) or getattr(block, "bn2", None)) is not None:
            last.weight.data.fill_(0.1)


def _load_in_order(network: nn.Module, timm_name: str, weights: Path) -> None:
    """timm's network has the same tensors in the same order, under other names."""
    with torch.device("meta"):
        names = [
            name for name in timm.create_model(timm_name).state_dict() if "num_batches" not in name
        ]
    stored = read_weights(weights)
    own = network.state_dict()
    load_weights(
        network,
        weights,
        {mine: stored[name] for mine, name in zip(own, names, strict=False) if name in stored},
    )


class TimmPyramid(nn.Module):
    """Any timm backbone as maps at strides 8, 16 and 32 under a feature pyramid. A plain
    transformer has one stride, so its last maps are resampled to those."""

    def __init__(
        self, name: str, weights: Path | None, width: int, extra: nn.Module | None
    ) -> None:
        super().__init__()
        self.body = timm_features(name, weights, (-3, -2, -1))
        self.channels = self.body.feature_info.channels()
        self.fpn = FeaturePyramidNetwork(self.channels, width, extra)
        self.out_channels = width

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = OrderedDict()
        for i, (features, stride) in enumerate(zip(self.body(images), STRIDES, strict=True)):
            if gives_channels_last(self.body):
                features = features.permute(0, 3, 1, 2)
            size = (images.shape[2] // stride, images.shape[3] // stride)
            maps[str(i)] = (
                features
                if features.shape[2:] == size
                else F.interpolate(features, size, mode="bilinear")
            )
        return self.fpn(maps)


def gives_channels_last(body: nn.Module) -> bool:
    """Whether the maps of one of `timm_features` are (B, H, W, C), as some transformers' are."""
    return str(getattr(body, "output_fmt", "")).endswith("NHWC")


def timm_features(name: str, weights: Path | None, maps: tuple[int, ...], **options: int) -> Any:
    """A timm network that gives those of its feature maps, with its norms frozen."""
    _require_known(name)
    kind = timm.models.model_entrypoint(name.partition(".")[0]).__module__.rpartition(".")[2]
    any_size = {"strict_img_size": False} if kind.startswith("swin") else {}
    if kind in ("vision_transformer", "deit", "eva"):
        any_size = {"dynamic_img_size": True, "dynamic_img_pad": True}
    # As a state dict, so that timm never opens a file, which it might unpickle.
    stored = (
        {"pretrained_cfg_overlay": {"state_dict": read_weights(weights), "custom_load": False}}
        if weights
        else {}
    )
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it lists the classifier
    try:
        body = timm.create_model(
            name,
            bool(weights),
            features_only=True,
            out_indices=maps,
            **options,
            **any_size,
            **stored,
        )
        with torch.no_grad():
            body.eval()(torch.zeros(1, 3, 64, 96))
    except (RuntimeError, AssertionError, TypeError, IndexError, KeyError) as error:
        raise SimgapError(
            f"{name}: cannot serve as a backbone ({first_line(error)[:120]}); choose "
            "one that takes any image size (for deeplab, a CNN that can be dilated), "
            "and check 'weights'"
        ) from None
    if not weights:
        _quieten_residuals(body)
    return timm.layers.freeze_batch_norm_2d(body)
