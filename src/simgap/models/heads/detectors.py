"""Detectors on torchvision's heads."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.detection import backbone_utils
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool, LastLevelP6P7

from simgap.core.labels import Boxes
from simgap.models.backbones.classifiers import TimmPyramid, paper_network
from simgap.models.backbones.vit import DEVIATION, MEAN
from simgap.models.catalogue import PAPER, model_spec
from simgap.models.heads.base import Blueprint, Head

RATIOS = (0.5, 1.0, 2.0)
ALL_SIZES = (32, 64, 128, 256, 512)
MIN_SCORE = 0.05
TWO_STAGE = {"fasterrcnn": detection.FasterRCNN, "maskrcnn": detection.MaskRCNN}


class _KeepSize(GeneralizedRCNNTransform):
    """torchvision would resize to 800 pixels; simgap sizes images before they get here."""

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target

    def postprocess(self, result: Any, *sizes: Any) -> Any:
        """Masks stay as small squares that span their boxes."""
        return result


class _LastMap(nn.Module):
    def __init__(self, pyramid: TimmPyramid) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.out_channels = [pyramid.out_channels]

    def forward(self, images: Tensor) -> Tensor:
        return self.pyramid(images)["1"]


def stock_detector(
    name: str, classes: int, weights: Path | None, width: int = 256, regions: int = 512
) -> Any:
    """A torchvision detector as it comes, whose class 0 is the background.

    `width` is that of a timm backbone's pyramid, and `regions` how many Faster R-CNN trains on
    in each image. With no `weights` the backbone is random.
    """
    spec = model_spec(name)
    backbone, options = (
        _paper_parts(name, weights) if name in PAPER else _timm_parts(name, classes, weights, width)
    )
    if spec.head in TWO_STAGE:
        counts = {
            f"rpn_{cut}_nms_top_n_{mode}": round(n * regions / 512)
            for cut in ("pre", "post")
            for mode, n in (("train", 2000), ("test", 1000))
        }
        options = {
            "num_classes": classes + 1,
            "box_batch_size_per_image": regions,
            **counts,
            **options,
        }
        model = TWO_STAGE[spec.head](backbone, **options)
    elif spec.head == "ssd":
        model = detection.ssd.SSD(
            backbone, size=(320, 320), num_classes=classes + 1, detections_per_img=100, **options
        )
    else:
        kind = detection.RetinaNet if spec.head == "retinanet" else detection.FCOS
        model = kind(
            backbone, classes + 1, score_thresh=MIN_SCORE, detections_per_img=100, **options
        )
    statistics = getattr(getattr(backbone, "body", None), "pretrained_cfg", {})
    model.transform = _KeepSize(
        0, 0, statistics.get("mean", MEAN), statistics.get("std", DEVIATION)
    )
    return model


def _paper_parts(name: str, weights: Path | None) -> tuple[nn.Module, dict[str, Any]]:
    """Early stages stay frozen, as in torchvision's recipes for a pretrained backbone."""
    spec = PAPER[name]
    network = paper_network(spec, weights)
    one_map = AnchorGenerator((ALL_SIZES,), (RATIOS,))
    if spec.family == "vgg":
        network.features.out_channels = 512
        network.features[:10].requires_grad_(False)
        return network.features, {
            "rpn_anchor_generator": one_map,
            "box_roi_pool": MultiScaleRoIAlign(["0"], 7, 2),
        }
    if spec.family == "mobilenet":
        anchors = AnchorGenerator((ALL_SIZES,) * 3, (RATIOS,) * 3)
        return backbone_utils._mobilenet_extractor(network, True, 3), {
            "rpn_anchor_generator": anchors
        }
    if spec.head == "ssd":
        body: Any = nn.Sequential(*list(network.children())[:-1])
        body.out_channels = [2048]
        return body, {"anchor_generator": one_map}
    if spec.head == "fasterrcnn":
        return backbone_utils._resnet_fpn_extractor(network, 3), {}
    return backbone_utils._resnet_fpn_extractor(network, 3, [2, 3, 4], LastLevelP6P7(256, 256)), {}


def _timm_parts(
    name: str, classes: int, weights: Path | None, width: int
) -> tuple[nn.Module, dict[str, Any]]:
    spec = model_spec(name)
    extras = dict.fromkeys(TWO_STAGE, LastLevelMaxPool()) | {"ssd": None}
    extra = extras.get(spec.head, LastLevelP6P7(width, width))
    pyramid = TimmPyramid(spec.backbone, weights, width, extra)
    if spec.head == "ssd":
        return _LastMap(pyramid), {
            "anchor_generator": AnchorGenerator(((16, *ALL_SIZES),), (RATIOS,))
        }
    if spec.head not in TWO_STAGE:
        return pyramid, {}
    sizes = tuple((2 * stride, 3 * stride, 5 * stride) for stride in (8, 16, 32, 64))
    return pyramid, {
        "num_classes": None,
        "rpn_anchor_generator": AnchorGenerator(sizes, (RATIOS,) * 4),
        "box_roi_pool": MultiScaleRoIAlign(["0", "1", "2"], 7, 2),
        "box_head": TwoMLPHead(width * 49, 4 * width),
        "box_predictor": FastRCNNPredictor(4 * width, classes + 1),
        **(_mask_branch(classes, width) if spec.head == "maskrcnn" else {}),
    }


def _mask_branch(classes: int, width: int) -> dict[str, Any]:
    return {
        "mask_roi_pool": MultiScaleRoIAlign(["0", "1", "2"], 14, 2),
        "mask_head": MaskRCNNHeads(width, (width,) * 4, 1),
        "mask_predictor": MaskRCNNPredictor(width, width, classes + 1),
    }


class Detector(Head):
    """A torchvision detector behind the interface that the training loop uses."""

    def __init__(self, stock: nn.Module, gives_masks: bool = False) -> None:
        super().__init__()
        self.stock = stock
        self.gives_masks = gives_masks

    def target(
        self, labels: Boxes, size: tuple[int, ...], shape: tuple[int, ...]
    ) -> tuple[np.ndarray, ...]:
        """Boxes, class indices and maybe masks (N, H, W)."""
        target = labels.xyxy.astype(np.float32), labels.labels
        if not self.gives_masks:
            return target
        masks = np.array([mask.drawn(size) for mask in np.asarray(labels.masks)], np.uint8)
        return *target, masks.reshape(-1, *size[::-1])

    def loss(self, images: list[Tensor], targets: list[tuple[Tensor, ...]]) -> Tensor:
        """Images are (H, W, 3) in 8 bits."""
        wanted = [
            dict(zip(("boxes", "labels", "masks"), (boxes, labels + 1, *masks), strict=False))
            for boxes, labels, *masks in targets
        ]
        return torch.stack(list(self.stock(list(map(_scaled, images)), wanted).values())).sum()

    def infer(self, image: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """Boxes, scores, class indices and maybe masks, for the image at `height` by `width`."""
        (found,) = self.stock([_scaled(image)])
        kept = found["labels"] > 0  # one-stage heads also score the background
        scale = found["boxes"].new_tensor(
            [width / int(image.shape[1]), height / int(image.shape[0])] * 2
        )
        boxes = found["boxes"][kept] * scale, found["scores"][kept], found["labels"][kept] - 1
        return (*boxes, self.squares(found)[kept, 0]) if self.gives_masks else boxes

    def squares(self, found: dict[str, Tensor]) -> Tensor:
        """Masks (N, 1, side, side) that span their boxes."""
        return found["masks"]


def build(plan: Blueprint) -> Head:
    from simgap.models.fast.speedups import accelerate

    stock = stock_detector(plan.name, plan.classes, plan.weights, plan.width, plan.regions)
    return Detector(accelerate(stock, plan.spec.backbone) if plan.fast else stock, plan.gives_masks)


def _scaled(image: Tensor) -> Tensor:
    return image.permute(2, 0, 1).float() / 255
