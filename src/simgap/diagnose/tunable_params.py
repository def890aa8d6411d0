"""Priors as tunable parameters: a distribution's centre, or the chance of one choice."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simgap.core.priors import NORMAL_CUT, Prior

KEPT_SHARE = 0.25  # of its first chance, that a choice always keeps
MIN_REACH = 0.1  # of its first width, that a distribution keeps when it is pushed against a bound
_QUANTILES = (np.arange(200) + 0.5) / 200


class TunableParam(NamedTuple):
    key: str
    option: int | None = None  # of a choice

    def reading(self, prior: Prior, drawn: Any) -> float:
        if self.option is not None:
            return float(drawn == prior.values[self.option])
        return math.log(drawn) if prior.kind == "loguniform" else drawn


class TunableParams:
    """Positions are in standard deviations of the first priors, from their means. A constant is
    taken to be known, and is not tuned."""

    def __init__(self, priors: Mapping[str, Prior]) -> None:
        self.priors = priors
        readings = {
            param: [param.reading(prior, prior.at(u)) for u in _QUANTILES.tolist()]
            for key, prior in priors.items()
            for param in _params_of(key, prior)
        }
        self.params = [param for param, values in readings.items() if np.ptp(values)]
        self._means = np.array([np.mean(readings[param]) for param in self.params])
        self._spreads = np.array([np.std(readings[param]) for param in self.params])

    def positions(self, frames: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """(N, D), from the values that frames recorded; NaN where one drew none."""
        rows = np.full((len(frames), len(self.params)), np.nan)
        for row, recorded in zip(rows, frames, strict=True):
            drawn = defaultdict(list)
            for name, value in recorded.items():
                drawn[self._key_of(name)].append(value)
            for i, param in enumerate(self.params):
                if values := drawn.get(param.key):
                    prior = self.priors[param.key]
                    row[i] = sum(param.reading(prior, value) for value in values) / len(values)
        return (rows - self._means) / self._spreads

    def _key_of(self, name: str) -> str:
        """What is drawn several times has the block's or the part's name in its own."""
        parts = name.split(".")
        shorter = (".".join(parts[:i] + parts[i + 1 :]) for i in range(len(parts)))
        return next((key for key in (name, *shorter) if key in self.priors), name)

    def moved_to(self, positions: np.ndarray) -> dict[str, Prior]:
        """The priors that differ at `positions`."""
        shifts: dict[str, dict[int | None, float]] = defaultdict(dict)
        for param, shift in zip(self.params, (positions * self._spreads).tolist(), strict=True):
            if shift:
                shifts[param.key][param.option] = shift
        moved = {
            key: _shifted(self.priors[key], own[None])
            if None in own
            else _reweighted(self.priors[key], own)
            for key, own in shifts.items()
        }
        return {key: prior for key, prior in moved.items() if prior != self.priors[key]}


def _params_of(key: str, prior: Prior) -> list[TunableParam]:
    if prior.kind != "choice":
        return [TunableParam(key)] if prior.kind != "constant" else []
    likeliest = int(np.argmax(prior.weights))  # it takes whatever chance the others leave
    return [TunableParam(key, option) for option in range(len(prior.values)) if option != likeliest]


def _reweighted(prior: Prior, shifts: Mapping[int | None, float]) -> Prior:
    first = np.array(prior.weights) / sum(prior.weights)
    chances = np.maximum(first + [shifts.get(i, 0) for i in range(len(first))], KEPT_SHARE * first)
    likeliest = first.argmax()
    chances[likeliest] = max(1 - np.delete(chances, likeliest).sum(), KEPT_SHARE * first[likeliest])
    return replace(prior, weights=tuple(float(f"{c:.2g}") for c in chances / chances.sum()))


def _shifted(prior: Prior, shift: float) -> Prior:
    """It keeps its width, and so the world's variety, unless a bound is in the way."""
    is_log = prior.kind == "loguniform"
    low, high, *ends = (
        (math.log(value) if value > 0 else -math.inf) if is_log else value
        for value in (*prior.bounds, *prior.extremes())
    )
    reach = (ends[1] - ends[0]) / 2
    centre = min(max(ends[0] + reach + shift, low + MIN_REACH * reach), high - MIN_REACH * reach)
    reach = min(reach, centre - low, high - centre)
    digits = 2 - math.floor(math.log10(reach))
    if prior.kind == "normal":  # rounded inwards, so that it stays within its bounds
        centre = round(centre, digits)
        deviation = min(reach, centre - low, high - centre) / NORMAL_CUT
        return replace(
            prior, values=(centre, math.floor(deviation * 10**digits + 1e-6) / 10**digits)
        )
    values = (
        float(f"{math.exp(end):.3g}") if is_log else round(end, digits)
        for end in (centre - reach, centre + reach)
    )
    return replace(
        prior, values=tuple(min(max(v, prior.bounds[0]), prior.bounds[1]) for v in values)
    )
