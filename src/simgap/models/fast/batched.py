"""Training a torchvision detector on a GPU without waiting for it once an image.

Whenever the size of a result depends on its values, the host has to wait for the device.
torchvision does that several times for each image; here masks stand in for lists of indices, and
what must be counted is counted once for the batch. The losses are the same.
"""

from functools import partial
from operator import or_
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection import FCOS
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.ssd import SSD
from torchvision.ops import box_iou, clip_boxes_to_image, nms, sigmoid_focal_loss

Targets = list[dict[str, Tensor]]
NMS_BOXES = 32_000  # in one call, whose memory grows with their square


def train_by_batch(model: Any) -> Any:
    model.forward = partial(_forward, model, model.forward)
    if hasattr(model, "roi_heads"):
        rpn = model.rpn
        heads = model.roi_heads
        rpn.filter_proposals = partial(_proposals, rpn)
        sampler = rpn.fg_bg_sampler
        rpn.fg_bg_sampler = lambda labels: map(list, _sampled(sampler, labels))
        heads.subsample = lambda labels: _places(or_(*_sampled(heads.fg_bg_sampler, labels)))
    if matcher := getattr(getattr(model, "rpn", model), "proposal_matcher", None):
        matcher.set_low_quality_matches_ = _match_best_anchors
    return model


def _forward(model: Any, stock: Any, images: list[Tensor], targets: Targets | None = None) -> Any:
    if not targets:
        return stock(images)
    transform = model.transform
    mean, deviation = images[0].new_tensor([transform.image_mean, transform.image_std])
    pixels = [(image - mean[:, None, None]) / deviation[:, None, None] for image in images]
    sizes: Any = [tuple(image.shape[1:]) for image in images]
    batch = ImageList(transform.batch_images(pixels), sizes)
    maps = model.backbone(batch.tensors)
    maps = {"0": maps} if isinstance(maps, Tensor) else maps
    if hasattr(model, "roi_heads"):
        proposals, losses = model.rpn(batch, maps, targets)
        return model.roi_heads(maps, proposals, sizes, targets)[1] | losses
    levels = list(maps.values())
    outputs = model.head(levels)
    anchors = model.anchor_generator(batch, levels)
    if isinstance(model, FCOS):  # its own loss already works on the whole batch
        return model.compute_loss(targets, outputs, anchors, [m[0, 0].numel() for m in levels])
    labels, offsets = _anchor_targets(model, anchors[0], targets)
    loss = partial(_ssd_loss, model.neg_to_pos_ratio) if isinstance(model, SSD) else _retina_loss
    return {"both": loss(outputs["cls_logits"], outputs["bbox_regression"], labels, offsets)}


def _match_best_anchors(matches: Tensor, nearest: Tensor, overlaps: Tensor) -> None:
    is_best = (overlaps == overlaps.amax(dim=1, keepdim=True)).any(dim=0)
    matches.copy_(torch.where(is_best, nearest, matches))


def _anchor_targets(model: Any, anchors: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Labels (B, A), with 0 for background and -1 for neither, and box offsets (B, A, 4)."""
    labels = []
    boxes = []
    for target in targets:
        if len(target["boxes"]):
            matches = model.proposal_matcher(box_iou(target["boxes"], anchors))
            nearest = matches.clamp(min=0)
            labels.append(torch.where(matches < 0, matches + 1, target["labels"][nearest]))
            boxes.append(target["boxes"][nearest])
        else:
            labels.append(target["labels"].new_zeros(len(anchors)))
            boxes.append(anchors)
    return torch.stack(labels), torch.stack(model.box_coder.encode(boxes, [anchors] * len(boxes)))


def _retina_loss(logits: Tensor, found: Tensor, labels: Tensor, offsets: Tensor) -> Tensor:
    is_object = labels > 0
    is_class = labels[..., None] == torch.arange(logits.shape[2], device=labels.device)
    focal = sigmoid_focal_loss(logits, (is_class & is_object[..., None]).float()).sum(dim=2)
    by_anchor = focal * (labels >= 0) + (found - offsets).abs().sum(dim=2) * is_object
    return (by_anchor.sum(dim=1) / is_object.sum(dim=1).clamp(min=1)).mean()


def _ssd_loss(
    negatives: float, logits: Tensor, found: Tensor, labels: Tensor, offsets: Tensor
) -> Tensor:
    """The hardest `negatives` background anchors count for each that has an object."""
    is_object = labels > 0
    entropy = F.cross_entropy(logits.transpose(1, 2), labels.clamp(min=0), reduction="none")
    is_hard = _top(entropy.detach(), ~is_object, negatives * is_object.sum(dim=1, keepdim=True))
    misplaced = F.smooth_l1_loss(found, offsets, reduction="none").sum(dim=2)
    total = entropy * (is_object | is_hard) + misplaced * is_object
    return total.sum() / is_object.sum().clamp(min=1)


def _top(merits: Tensor, eligible: Tensor, count: Any) -> Tensor:
    """A mask of the best `count` of the eligible in each row."""
    order = merits.masked_fill(~eligible, -torch.inf).argsort(dim=1, descending=True)
    return eligible & (order.argsort(dim=1) < count)


def _sampled(stock: Any, labels: list[Tensor]) -> Any:
    """Masks (B, N) of a random, balanced choice of objects and of background."""
    rows = torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=-1)
    luck = torch.rand(rows.shape, device=rows.device)
    count = stock.batch_size_per_image
    objects = _top(luck, rows > 0, int(count * stock.positive_fraction))
    return objects, _top(luck, rows == 0, count - objects.sum(dim=1, keepdim=True))


def _places(masks: Tensor) -> list[Tensor]:
    return list(masks.nonzero()[:, 1].split(masks.sum(dim=1).tolist()))


def _proposals(
    rpn: Any, boxes: Tensor, scores: Tensor, sizes: list[tuple[int, int]], per_level: list[int]
) -> tuple[list[Tensor], None]:
    scores = scores.detach().view(len(boxes), -1)
    best = rpn._get_top_n_idx(scores, per_level)
    boxes = boxes.take_along_dim(best[..., None], 1)
    scores = scores.gather(1, best)
    boxes = torch.stack(list(map(clip_boxes_to_image, boxes, sizes, strict=True)))
    is_sound = (boxes[..., 2:] - boxes[..., :2] >= rpn.min_size).all(dim=2)
    boxes = boxes * is_sound[..., None]  # with no area, a box suppresses no other
    counts = [min(n, rpn.pre_nms_top_n()) for n in per_level]
    side = max(map(max, sizes))
    levels = zip(boxes.split(counts, dim=1), scores.split(counts, dim=1), strict=True)
    survives = torch.cat([_survivors(*level, side, rpn.nms_thresh) for level in levels], dim=1)
    kept = _places(_top(scores, survives & is_sound, rpn.post_nms_top_n()))
    return [own[places] for own, places in zip(boxes, kept, strict=True)], None


def _survivors(boxes: Tensor, scores: Tensor, side: int, overlap: float) -> Tensor:
    """A mask (B, N) of what NMS keeps. Images are laid corner to corner, to share one call."""
    masks = []
    at_once = max(1, NMS_BOXES // boxes.shape[1])
    for some, own in zip(boxes.split(at_once), scores.split(at_once), strict=True):
        apart = some + (side + 1) * torch.arange(len(some), device=some.device)[:, None, None]
        kept = nms(apart.flatten(0, 1), own.flatten(), overlap)
        masks.append(own.new_zeros(own.numel()).index_fill(0, kept, 1).view(own.shape) > 0)
    return torch.cat(masks)
