"""Training state (weights, optimiser, EMA) and checkpoints."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from simgap.core.progress import say
from simgap.models.backbones.weights import save_tensors
from simgap.train.card import Status
from simgap.train.optimisers import optimiser_for
from simgap.train.settings import TrainSettings

MAX_DECAY = 0.999


@dataclass
class Progress:
    step: int = 0
    status: Status = "stopped"  # until it reaches an end of its own
    history: list[dict[str, float]] = field(default_factory=list)
    best_score: float | None = None
    since_best: int = 0  # validations
    losses: list[float] = field(default_factory=list)  # since the last report


class State:
    def __init__(
        self, network: nn.Module, settings: TrainSettings, teacher: nn.Module | None = None
    ) -> None:
        self.network = network
        self.progress = Progress()
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.optimiser = optimiser_for(network, settings.optimiser)
        self.average = [p.detach().clone() for p in self.parameters] if settings.averaging else []
        self._teacher = teacher
        self.best = self.snapshot()

    def snapshot(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self.network.state_dict().items()}

    @torch.no_grad()
    def update_average(self) -> None:
        """It spans about the last tenth of the steps so far, so it suits a run of any length."""
        if self.average:
            decay = min(MAX_DECAY, self.progress.step / (self.progress.step + 9))
            torch._foreach_lerp_(self.average, list(self.parameters), 1 - decay)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """The network as it would be delivered: with averaged weights, and ready to predict."""

        def swap() -> None:
            for parameter, average in zip(self.parameters, self.average, strict=False):
                parameter.data, average.data = average.data, parameter.data

        swap()
        self.network.eval()
        try:
            yield
        finally:
            swap()
            self.network.train()

    def update_teacher(self) -> None:
        assert self._teacher
        with self.averaged():
            self._teacher.load_state_dict(self.network.state_dict())

    def save(self, path: Path) -> None:
        groups: dict[str, Any] = {
            "network": self.network.state_dict(),
            "best": self.best,
            "teacher": self._teacher.state_dict() if self._teacher else {},
            "average": dict(enumerate(self.average)),
        }
        groups |= {str(i): self.optimiser.state.get(p, {}) for i, p in enumerate(self.parameters)}
        tensors = {
            f"{group}/{name}": t
            for group, named in groups.items()
            for name, t in named.items()
            if t is not None
        }
        partial = path.with_suffix(".partial")
        save_tensors(partial, tensors, {"progress": json.dumps(asdict(self.progress))})
        partial.replace(path)

    def load(self, path: Path) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            stored = load_file(path)
        except SafetensorError:
            say(f"{path} is damaged, so training starts afresh")
            return
        for key, tensor in stored.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(groups["network"])
        self.best = groups["best"]
        if self._teacher:
            self._teacher.load_state_dict(groups["teacher"])
        for i, average in enumerate(self.average):
            average.copy_(groups["average"][str(i)])
        for i, parameter in enumerate(self.parameters):
            # A fused optimiser needs each state laid out in memory as its parameter is.
            for name, t in groups.get(str(i), {}).items():
                like = (
                    torch.empty_like(parameter).copy_(t)
                    if name != "step"
                    else t.to(parameter.device).clone()
                )
                self.optimiser.state[parameter][name] = like
        with safe_open(path, "pt") as file:
            self.progress = Progress(**json.loads(file.metadata()["progress"]))
