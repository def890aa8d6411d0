"""Optimisers by name, with a group of parameters for each factor on the learning rate."""

import torch
from torch import Tensor, nn

from simgap.models.heads.base import Head

WEIGHT_DECAY = 0.05
MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Jordan et al. (2024)
ITERATIONS = 5
ADAM_SIZE = 0.2  # the root mean square of a usual AdamW update, which Muon's is given


class Muon(torch.optim.AdamW):
    """AdamW, but for the groups marked `orthogonal`, whose momentum is orthogonalised. torch's own
    Muon takes no convolutions, and computes in bfloat16, which most processors only emulate."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]  # it takes no closure
        for group in self.param_groups:
            for weight in group["params"] if group["orthogonal"] else ():
                if weight.grad is not None:
                    self._orthogonal_step(weight, group["lr"])
        super().step()

    def _orthogonal_step(self, weight: Tensor, rate: float) -> None:
        assert weight.grad is not None
        momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
        momentum.lerp_(weight.grad, 1 - MOMENTUM)
        update = orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
        size = ADAM_SIZE * max(update.shape) ** 0.5
        weight.mul_(1 - rate * WEIGHT_DECAY).add_(update.reshape(weight.shape), alpha=-rate * size)
        weight.grad = None  # so that AdamW passes over it


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and each singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x


_KINDS: dict[str, tuple[type, dict[str, float]]] = {
    "adamw": (torch.optim.AdamW, {"weight_decay": WEIGHT_DECAY}),
    "muon": (Muon, {"weight_decay": WEIGHT_DECAY}),
    "adam": (torch.optim.Adam, {}),
    "sgd": (torch.optim.SGD, {}),
    "sgd-momentum": (torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.0005}),
}


def optimiser_for(network: nn.Module, name: str) -> torch.optim.Optimizer:
    groups: dict[tuple[float, bool], list[nn.Parameter]] = {}
    for key, parameter in network.named_parameters():
        if parameter.requires_grad:
            factor = network.learning_rate_factor(key) if isinstance(network, Head) else 1.0
            orthogonal = name == "muon" and factor == 1 and _is_hidden_matrix(key, parameter)
            groups.setdefault((factor, orthogonal), []).append(parameter)
    kind, options = _KINDS[name]
    marked = [
        {"params": own, "factor": factor, "orthogonal": orthogonal}
        for (factor, orthogonal), own in groups.items()
    ]
    return kind(marked, fused=True, **options)


def _is_hidden_matrix(name: str, weight: Tensor) -> bool:
    """Not a layer that reads colours or gives outputs, nor a depthwise convolution."""
    return weight.ndim > 1 and weight.shape[1] > 3 and "output" not in name
