"""Making a torchvision detector fast without changing what it computes or stores."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only
from torchvision.models.detection.ssd import SSD

from simgap.models.device import autocast
from simgap.models.fast.batched import train_by_batch
from simgap.models.fast.roi_align import pool_regions

COARSEST_STRIDE = 64  # of a map that a strided convolution reads
# In these, a norm that follows a convolution is known to be that convolution's only reader.
_FOLDABLE = re.compile(r"(wide_?)?resnex?t\d|mobilenet|efficientnet")


def accelerate(model: Any, backbone: str, mixed_precision: bool = True) -> Any:
    """Channels last, folded norms, a faster RoIAlign, and bfloat16 in the heavy layers alone.
    Anchors, box coding and losses stay in float32: in bfloat16 they would round small boxes."""
    model.to(memory_format=torch.channels_last)
    fold_frozen_norms(model.backbone, backbone)
    on_cpu = not torch.cuda.is_available()
    heavy = [model.backbone]
    if hasattr(model, "roi_heads"):
        pool = model.roi_heads.box_roi_pool
        head = model.roi_heads.box_head
        heavy += [model.rpn.head, head, *filter(None, [model.roi_heads.mask_head])]
        if on_cpu:
            pool.forward = partial(_pool, pool.featmap_names)
            head.forward = partial(_box_head, head)
    else:
        heavy += [model.head.classification_head, model.head.regression_head]
        if on_cpu and not isinstance(model, SSD):
            model.head.forward = partial(_defer_regression, model.head, model.head.forward)
            model.head.compute_loss = partial(_sparse_loss, model.head, model.head.compute_loss)
    for module in heavy:
        module.forward = partial(_in_mixed_precision, module.forward, mixed_precision)
    return model if on_cpu else train_by_batch(model)


def _in_mixed_precision(forward: Callable[..., Any], enabled: bool, inputs: Any) -> Any:
    is_image = isinstance(inputs, Tensor) and inputs.shape[1] == 3
    if is_image:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    # oneDNN's bfloat16 weight gradients hold garbage for a map that is one cell across.
    side = min(min(t.shape[2:]) for t in tree_leaves(inputs)) // (
        COARSEST_STRIDE if is_image else 1
    )
    with autocast(enabled and (side > 1 or not torch.is_grad_enabled())):
        return tree_map_only(Tensor, Tensor.float, forward(inputs))


def _defer_regression(head: Any, stock: Callable[..., Any], maps: list[Tensor]) -> dict[str, Any]:
    return (
        {"cls_logits": head.classification_head(maps), "maps": maps}
        if head.training
        else stock(maps)
    )


def _sparse_loss(
    head: Any,
    stock: Callable[..., Any],
    targets: Any,
    outputs: Any,
    anchors: Any,
    matches: list[Tensor],
) -> Any:
    """Only matched anchors have a box loss, so the box tower skips each level of an image that
    has none. The loss and its gradients are the same."""
    maps = outputs["maps"]
    matched = torch.stack(matches) >= 0
    cells = [features.shape[2] * features.shape[3] for features in maps]
    levels = []
    for features, own in zip(
        maps, matched.split([n * matched.shape[1] // sum(cells) for n in cells], dim=1), strict=True
    ):
        images = own.any(dim=1).nonzero()[:, 0]
        filled = features.new_zeros(*own.shape, 5)
        if len(images):
            found = torch.cat(tree_leaves(head.regression_head([features[images]])), dim=2)
            filled[images, :, : found.shape[2]] = found
        levels.append(filled)
    boxes, centredness = torch.cat(levels, dim=1).split([4, 1], dim=2)  # FCOS alone has the second
    return stock(
        targets,
        {**outputs, "bbox_regression": boxes, "bbox_ctrness": centredness},
        anchors,
        matches,
    )


def fold_frozen_norms(backbone: nn.Module, name: str) -> None:
    """Scale a convolution's weights instead of its far larger output."""
    for parent in backbone.modules() if _FOLDABLE.match(name) else ():
        for conv, norm in pairwise(parent.children()):
            if (
                type(conv) is nn.Conv2d
                and conv.bias is None
                and "FrozenBatchNorm" in type(norm).__name__
            ):
                conv.forward = partial(_folded, conv, norm)  # type: ignore[method-assign]
                norm.forward = getattr(norm, "act", nn.Identity()).forward


def _folded(conv: Any, norm: Any, x: Tensor) -> Tensor:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return conv._conv_forward(
        x, conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    )


def _pool(
    names: list[str], maps: dict[str, Tensor], boxes: list[Tensor], sizes: list[tuple[int, int]]
) -> Tensor:
    used = [features for name, features in maps.items() if name in names]
    return pool_regions(used, boxes, max(height for height, _ in sizes))


def _box_head(head: Any, pooled: Tensor) -> Tensor:
    """The regions come with channels last, so the first layer's weights are turned to match."""
    weight = head.fc6.weight.unflatten(1, (pooled.shape[3], -1)).transpose(1, 2).flatten(1)
    return F.relu(head.fc7(F.relu(F.linear(pooled.flatten(1), weight, head.fc6.bias))))
