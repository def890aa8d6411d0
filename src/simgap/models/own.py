"""A user's own `nn.Module` behind the interface that the training loop uses."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn.functional import interpolate

from simgap.core.errors import SimgapError
from simgap.core.labels import Task
from simgap.models.detectors import Detector
from simgap.models.dinov2 import normalised
from simgap.models.segmenter import best_classes, segmentation_loss


def own_network(module: nn.Module | None, task: Task, classes: int) -> nn.Module:
    if not isinstance(module, nn.Module):
        raise SimgapError(
            "this model is an nn.Module of your own, whose code is not stored; from Python, pass "
            "it to train as model, or to predict as network, and score those predictions"
        )
    return _Segmenter(module, classes) if task == "segment" else Detector(module)


class _Segmenter(nn.Module):
    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__()
        self.stock, self._classes = module, classes

    def forward(self, images: Tensor) -> Tensor:
        found = self.stock(normalised(images).permute(0, 3, 1, 2))
        scores = found["out"] if isinstance(found, Mapping) else found  # as torchvision's give
        if scores.dim() != 4 or scores.shape[1] != self._classes:
            raise SimgapError(
                f"the module gives scores of shape {tuple(scores.shape)}; make it give "
                f"(images, {self._classes} classes, rows, columns)"
            )
        return scores

    def loss(self, images: Tensor, masks: Tensor) -> Tensor:
        scores = self(images)
        fitted = interpolate(masks[:, None], scores.shape[2:], mode="nearest-exact")[:, 0]
        return segmentation_loss(scores, fitted.long())

    def infer(self, image: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        return (best_classes(self(image[None]), height, width),)
