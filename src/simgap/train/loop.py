"""The training loop."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from simgap.core.errors import SimgapError
from simgap.core.progress import track
from simgap.core.seeds import derive_seed
from simgap.train.settings import TrainSettings

REPORTS = 10  # times in a run that the loss is recorded and the model validated
CHECKPOINT_SECONDS = 30
WARM_UP = 0.1


@dataclass
class Progress:
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    best_score: float | None = None


def fit(
    model: nn.Module,
    loss_at: Callable[[int], Tensor],
    steps: int,
    settings: TrainSettings,
    checkpoint: Path,
    validate: Callable[[], float] | None = None,
) -> Progress:
    """Train `model`, going on from `checkpoint` if it exists. With `validate`, the model ends
    with its best weights. All randomness follows from the seed and the step."""
    optimiser = torch.optim.AdamW(
        model.parameters(), weight_decay=settings.weight_decay, fused=True
    )
    progress, best = _resume(checkpoint, model, optimiser)
    saved, losses = time.monotonic(), []
    for step in track(range(progress.step, steps), steps - progress.step, "training"):
        torch.manual_seed(derive_seed(settings.seed, "step", step))
        optimiser.param_groups[0]["lr"] = settings.learning_rate * _schedule((step + 0.5) / steps)
        loss = loss_at(step)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.detach())
        if (step + 1) * REPORTS // steps > step * REPORTS // steps:
            best = _report(model, progress, step + 1, losses, validate) or best
            losses = []
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                _save(checkpoint, model, optimiser, progress, best)
                saved = time.monotonic()
    model.eval().load_state_dict(best or model.state_dict())
    checkpoint.unlink(missing_ok=True)
    return progress


def _schedule(done: float) -> float:
    return min(done / WARM_UP, (1 + math.cos(math.pi * max(0, done - WARM_UP) / (1 - WARM_UP))) / 2)


def _report(
    model: nn.Module,
    progress: Progress,
    step: int,
    losses: list[Tensor],
    validate: Callable[[], float] | None,
) -> dict[str, Tensor] | None:
    """Record how training stands; return the weights if they are the best so far."""
    entry = {"step": step, "loss": torch.stack(losses).mean().item()}
    if not math.isfinite(entry["loss"]):
        raise SimgapError(f"training diverged by step {step}; set a lower learning_rate")
    progress.step = step
    progress.history.append(entry)
    if not validate:
        return None
    model.eval()
    entry["val"] = validate()
    model.train()
    if progress.best_score is not None and entry["val"] < progress.best_score:
        return None
    progress.best_score = entry["val"]
    return {name: value.clone() for name, value in model.state_dict().items()}


def _save(
    path: Path,
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    progress: Progress,
    best: dict[str, Tensor],
) -> None:
    groups = {"model": model.state_dict(), "best": best}
    groups |= {f"optimiser{i}": state for i, state in optimiser.state_dict()["state"].items()}
    tensors = {
        f"{g}/{name}": t.contiguous() for g, group in groups.items() for name, t in group.items()
    }
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"progress": json.dumps(asdict(progress))})
    partial.replace(path)


def _resume(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[Progress, dict[str, Tensor]]:
    model.train()
    if not path.exists():
        return Progress(), {}
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(path).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    model.load_state_dict(groups.pop("model"))
    best = groups.pop("best", {})
    parameters = optimiser.param_groups[0]["params"]
    # The fused optimiser needs each state laid out in memory as its parameter is.
    state = {
        int(group.removeprefix("optimiser")): {
            name: torch.empty_like(parameters[int(group.removeprefix("optimiser"))]).copy_(t)
            if t.ndim
            else t
            for name, t in tensors.items()
        }
        for group, tensors in groups.items()
    }
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    with safe_open(path, "pt") as file:
        return Progress(**json.loads(file.metadata()["progress"])), best
