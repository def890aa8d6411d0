"""What the training loop asks of every network."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from simgap.models.catalogue import HEADS, ModelSpec


class Head(nn.Module):
    """A network that trains: a head, with its backbone unless that is frozen."""

    mirrors_features = False  # whether mirrored features and targets are still a true example

    def learning_rate_factor(self, name: str) -> float:
        """For the parameter of that name. A backbone may set those of its own."""
        owner, _, rest = name.partition(".")
        own_factor = getattr(getattr(self, owner), "learning_rate_factor", None)
        return own_factor(rest) if own_factor else 1.0

    def target(self, labels: Any, size: tuple[int, ...], shape: tuple[int, ...]) -> Any:
        """What `loss` takes, as an array or a tuple of them, for the labels of an image of
        `size` (width, height) whose input to the network has `shape` (rows, columns, ...)."""
        raise NotImplementedError

    def loss(self, inputs: Any, targets: Any) -> Tensor:
        """For a batch: stacked if a target is one array, and else lists."""
        raise NotImplementedError

    def infer(self, inputs: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
        """The task's outputs for one image, at that size."""
        raise NotImplementedError


class Blueprint(NamedTuple):
    """What a network is built from."""

    name: str
    spec: ModelSpec
    classes: int
    weights: Path | None  # the backbone's; None is random
    width: int  # of a pyramid, or DeepLab's head
    regions: int  # that Faster R-CNN trains on in each image
    crop: int = 0  # the side of the squares that a head on crops sees
    amodal: bool = False  # its boxes take in the hidden parts of objects
    fast: bool = True  # else plain float32 and stock kernels, which ONNX can hold
    own: object = None  # the user's module

    @property
    def gives_masks(self) -> bool:
        """Whether `infer` gives each object's mask too, as a square that spans its box."""
        return self.spec.task == "instances"

    def build(self) -> Head:
        module, _, function = HEADS[self.spec.head].builder.partition(":")
        return getattr(import_module(f"simgap.models.heads.{module}"), function)(self)
