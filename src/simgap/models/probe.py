"""How fast this processor is, from two small jobs."""

import timeit
from collections.abc import Callable

import torch
import torch.nn.functional as F

from simgap.models.device import compute_dtype

_REPEATS = 25


def probe_seconds() -> dict[str, float]:
    """A convolution in the precision that networks use, and plain arithmetic, as in rendering."""
    maps, kernels = (
        torch.ones(shape, dtype=compute_dtype()).contiguous(memory_format=torch.channels_last)
        for shape in ((4, 128, 64, 64), (128, 128, 3, 3))
    )
    values = torch.ones(1 << 20)
    return {
        "network": _best(lambda: F.conv2d(maps, kernels).relu_()),
        "arithmetic": _best(lambda: values.exp_().sin_().mul_(0.5).tan_()),
    }


def _best(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=1, repeat=_REPEATS))
