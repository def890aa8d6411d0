"""The training loop."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from simgap.core.errors import SimgapError
from simgap.core.progress import track
from simgap.core.seeds import derive_seed
from simgap.models.device import reusing_memory
from simgap.train.settings import CHECKPOINT_SECONDS, TrainSettings
from simgap.train.state import Progress, State

WARM_UP = 0.05


@reusing_memory()
def fit(
    network: nn.Module,
    loss_at: Callable[[int], Tensor],
    steps: int,
    settings: TrainSettings,
    checkpoint: Path,
    validate: Callable[[], float] | None = None,
    until: float = 1.0,
    teaching: tuple[nn.Module, int] | None = None,
) -> Progress:
    """Train for the share `until` of `steps`, going on from `checkpoint` if it exists.

    The network ends with its best weights by `validate`, or else its last sound ones. All
    randomness follows from the seed and the step, so a resumed run equals an unbroken one.
    `teaching` is a teacher, and the step at which it takes the network's averaged weights.
    """
    teacher, pseudo_labels_from = teaching or (None, None)
    state = State(network.train(), settings, teacher)
    saved = time.monotonic()
    reports = settings.reports()
    if checkpoint.exists():
        state.load(checkpoint)
    progress = state.progress
    last = max(1, round(until * steps))
    for step in track(range(progress.step, last), last - progress.step, "training"):
        if progress.status != "stopped":
            break
        if step == pseudo_labels_from:
            state.update_teacher()
        torch.manual_seed(derive_seed(settings.seed, "step", step))
        _train_step(state, loss_at(step), settings, _rate_factor(settings, step, steps))
        if progress.status == "stopped" and (
            progress.step * reports % steps < reports or progress.step == last
        ):
            _report(state, settings, validate, is_last=progress.step == steps)
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            state.save(checkpoint)
            saved = time.monotonic()
    if progress.status == "stopped":
        state.save(checkpoint)
    else:
        checkpoint.unlink(missing_ok=True)
    network.eval().load_state_dict(state.best)
    return progress


def _train_step(state: State, loss: Tensor, settings: TrainSettings, rate_factor: float) -> None:
    if not math.isfinite(value := loss.item()):
        state.progress.status = "diverged"
        return
    loss.backward()
    if settings.max_gradient:
        nn.utils.clip_grad_norm_(state.parameters, settings.max_gradient, foreach=True)
    for group in state.optimiser.param_groups:
        group["lr"] = settings.learning_rate * rate_factor * group["factor"]
    state.optimiser.step()
    state.optimiser.zero_grad()
    state.update_average()
    state.progress.step += 1
    state.progress.losses.append(value)


def _rate_factor(settings: TrainSettings, step: int, steps: int) -> float:
    if settings.schedule == "constant":
        return 1.0
    if settings.schedule == "tenfold":
        return 0.1 ** (step // settings.decay_steps)
    done = (step + 0.5) / steps
    return min(done / WARM_UP, (1 + math.cos(math.pi * max(0, done - WARM_UP) / (1 - WARM_UP))) / 2)


def _report(
    state: State, settings: TrainSettings, validate: Callable[[], float] | None, is_last: bool
) -> None:
    """Record how training stands, keep the weights if they are the best, and decide on stopping."""
    progress = state.progress
    if not all(parameter.isfinite().all() for parameter in state.parameters):
        progress.status = "diverged"
        return
    entry = {"step": progress.step, "loss": sum(progress.losses) / len(progress.losses)}
    with state.averaged():
        if validate:
            entry["val"] = validate()
        gained = not validate or progress.best_score is None or entry["val"] > progress.best_score
        if gained or entry["val"] == progress.best_score:  # a tie goes to the longer training
            state.best = state.snapshot()
            progress.best_score = entry.get("val")
    progress.since_best = 0 if gained else progress.since_best + 1
    progress.history.append(entry)
    progress.losses.clear()
    if is_last or progress.since_best >= (settings.patience or math.inf):
        progress.status = "done"
    if settings.tensorboard:
        _log(settings.tensorboard, entry)


def require_tensorboard() -> type:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise SimgapError("TensorBoard is not installed; run 'pip install tensorboard'") from None
    return SummaryWriter


def _log(folder: str, entry: dict[str, float]) -> None:
    with require_tensorboard()(folder) as writer:
        for name in entry.keys() - {"step"}:
            writer.add_scalar(name, entry[name], entry["step"])
