"""What steps that run a network must know before torch is loaded."""

from pathlib import Path

from simgap.core.cache import file_digest
from simgap.models.catalogue import DINOV2_S


def model_device() -> str:
    from simgap.models.device import precision

    return precision()


def backbone_file(weights: str | None) -> Path:
    """DINOv2's weights, or those given instead."""
    from simgap.models.backbones.weights import find_weights

    return find_weights(weights or DINOV2_S.weights)


def weights_key(weights: str | None) -> str | None:
    """A hub's files are known by name, and local ones by content."""
    is_local = weights and Path(weights).expanduser().exists()
    return file_digest(backbone_file(weights)) if is_local else weights
