"""The analysis of Rüter et al., section 6: which part of a detector decides its gap."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simgap.core.results import Analysis, BestRow, Line, Spread, Statistics, View
from simgap.core.seeds import generator
from simgap.measure.draws import interval, interval_round
from simgap.measure.gaps import relative_gap
from simgap.measure.resampling import DRAWS

MIN_POINTS = 3  # for a regression


@dataclass(frozen=True)
class Trial:
    """One finished run. Its draws are of the test frames, paired across trials."""

    name: str
    head: str
    backbone: str
    family: str
    optimiser: str
    learning_rate: float
    sim: float
    real: float
    val: float | None = None
    setting: Any = None  # equal for runs that differ only in their seed
    sim_draws: np.ndarray = field(default_factory=lambda: np.empty(0))
    real_draws: np.ndarray = field(default_factory=lambda: np.empty(0))
    seed_spread: float | None = None

    @property
    def gap_draws(self) -> np.ndarray:
        count = min(len(self.sim_draws), len(self.real_draws))
        return self.sim_draws[:count] - self.real_draws[:count]


def analyse(trials: list[Trial], converged: float) -> Analysis:
    """Trials under `converged` on the sim test set are left out, as in the paper."""
    kept = [trial for trial in trials if trial.sim >= converged]
    settings = [
        _over_seeds(group) for group in _grouped(kept, lambda t: t.setting or t.name).values()
    ]
    validated = bool(settings) and all(trial.val is not None for trial in settings)
    groups = {"all": kept, **_grouped(kept, lambda t: t.family)}
    lines = {name: _regression(group) for name, group in groups.items()}
    return Analysis(
        converged=converged,
        counted=[trial.name for trial in kept],
        not_converged=[trial.name for trial in trials if trial.sim < converged],
        regressions={name: line for name, line in lines.items() if line},
        by_validation=_view(settings, lambda t: t.val or 0) if validated else None,
        optimistic=_view(settings, lambda t: t.real) if settings else None,
    )


def _grouped(trials: Iterable[Trial], key: Callable[[Trial], Any]) -> dict[Any, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return groups


def _over_seeds(seeds: list[Trial]) -> Trial:
    if len(seeds) == 1:
        return seeds[0]
    averaged = (
        "sim",
        "real",
        "sim_draws",
        "real_draws",
        *(["val"] if seeds[0].val is not None else []),
    )
    means: dict[str, Any] = {
        name: np.mean([getattr(trial, name) for trial in seeds], axis=0) for name in averaged
    }
    spread = float(np.std([trial.real for trial in seeds], ddof=1))
    return replace(
        seeds[0],
        name=f"{seeds[0].name} and {len(seeds) - 1} more seeds",
        seed_spread=spread,
        **means,
    )


def _regression(trials: list[Trial]) -> Line | None:
    """Least squares of real on sim. Its intervals resample the runs."""
    x, y = np.array([[t.sim for t in trials], [t.real for t in trials]])
    if len(trials) < MIN_POINTS or not np.ptp(x):
        return None
    picks = np.vstack(
        [np.arange(len(x)), generator("regression").integers(len(x), size=(DRAWS, len(x)))]
    )
    x, y = (values[picks[np.ptp(x[picks], axis=1) > 0]] for values in (x, y))
    centred = x - x.mean(axis=1, keepdims=True)
    slopes = (centred * y).sum(axis=1) / (centred**2).sum(axis=1)
    intercepts = y.mean(axis=1) - slopes * x.mean(axis=1)
    return Line(
        runs=len(trials),
        slope=slopes[0],
        slope_interval=interval(slopes[1:]),
        intercept=intercepts[0],
        intercept_interval=interval(intercepts[1:]),
    )


def _view(trials: list[Trial], merit: Callable[[Trial], float]) -> View:
    """Heads are compared on the backbone that has most of them, and backbones likewise."""

    def best(among: Iterable[Trial], key: Callable[[Trial], Any]) -> list[Trial]:
        return sorted(
            (max(group, key=merit) for group in _grouped(among, key).values()),
            key=lambda t: -t.real,
        )

    models = best(trials, lambda t: (t.head, t.backbone))
    heads = max(_grouped(models, lambda t: t.backbone).values(), key=len)
    backbones = max(_grouped(models, lambda t: t.head).values(), key=len)
    same_head = [trial for trial in trials if trial.head == backbones[0].head]
    by_optimiser = _grouped(same_head, lambda t: t.optimiser.partition("-")[0])
    return View(
        by_model=list(map(_row, models)),
        by_head=list(map(_row, heads)),
        by_backbone=list(map(_row, backbones)),
        range_over_heads=_range(heads),
        range_over_backbones=_range(backbones),
        optimisers=[
            row
            for name, group in by_optimiser.items()
            for row in _statistics(name, best(group, lambda t: t.backbone))
        ],
    )


def _row(trial: Trial) -> BestRow:
    return BestRow(
        **{
            name: getattr(trial, name)
            for name in (
                "name",
                "head",
                "backbone",
                "optimiser",
                "learning_rate",
                "sim",
                "real",
                "seed_spread",
            )
        },
        sim_interval=interval_round(trial.sim, trial.sim_draws, 0, 100),
        real_interval=interval_round(trial.real, trial.real_draws, 0, 100),
        gap_abs=trial.sim - trial.real,
        gap_interval=interval_round(trial.sim - trial.real, trial.gap_draws, -100, 100),
        gap_rel=relative_gap(trial.sim, trial.real),
    )


def _range(trials: list[Trial]) -> Spread | None:
    if len(trials) < 2:
        return None
    gaps = np.array([t.sim - t.real for t in trials])
    draws = np.array([t.gap_draws for t in trials])
    # Noise alone gives a range above zero, so the interval comes from the range of the errors.
    errors = np.ptp(draws - gaps[:, None], axis=0)
    margin = np.nanquantile(errors, 0.95) if len(errors) else None
    points = np.ptp(gaps)
    return Spread(
        points=points,
        interval=None if margin is None else (max(0, points - margin), points + margin),
    )


def _statistics(optimiser: str, trials: list[Trial]) -> list[Statistics]:
    """The paper's Table 4: over the best run of each backbone."""
    figures = {
        "real": [(t.real, t.real_draws) for t in trials],
        "gap": [(t.sim - t.real, t.gap_draws) for t in trials],
    }
    rows = []
    for figure, pairs in figures.items():
        values = np.array([value for value, _ in pairs])
        rows.append(
            Statistics(
                optimiser=optimiser,
                figure=figure,
                models=len(values),
                mean=values.mean(),
                mean_interval=interval(np.mean([draws for _, draws in pairs], axis=0)),
                deviation=values.std(ddof=1) if len(values) > 1 else None,
                least=values.min(),
                most=values.max(),
            )
        )
    return rows
