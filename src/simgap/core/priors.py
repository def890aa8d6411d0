"""Distributions as they are written in YAML, and recorded draws from them."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from statistics import NormalDist
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import BaseModel, GetPydanticSchema
from pydantic_core import core_schema

from simgap.core.errors import unknown_name
from simgap.core.seeds import unit_draw
from simgap.core.settings import DISTRIBUTIONS

_NORMAL = NormalDist()
NORMAL_CUT = 3.0  # in standard deviations; it keeps sizes positive and bounds checkable
_NORMAL_TAIL = _NORMAL.cdf(-NORMAL_CUT)


@dataclass(frozen=True)
class Prior:
    """A constant, `{uniform: [a, b]}`, `{loguniform: [a, b]}`, `{normal: [mean, sd]}`,
    `{choice: [a, b, ...]}` or `{choice: {a: weight, ...}}`."""

    kind: str
    values: tuple[Any, ...]
    weights: tuple[float, ...] = ()
    bounds: tuple[float, float] = field(default=(-math.inf, math.inf), compare=False)

    def at(self, u: float) -> Any:
        """The quantile at `u`: a uniform `u` gives a draw."""
        if self.kind == "choice":
            edges = list(accumulate(self.weights))
            return self.values[bisect(edges, u * edges[-1])]
        if self.kind == "constant":
            return self.values[0]
        a, b = self.values
        if self.kind == "uniform":
            return a + u * (b - a)
        if self.kind == "loguniform":
            return a * (b / a) ** u
        return a + b * _NORMAL.inv_cdf(_NORMAL_TAIL + u * (1 - 2 * _NORMAL_TAIL))

    def extremes(self) -> tuple[Any, ...]:
        if self.kind == "normal":
            mean, deviation = self.values
            return mean - NORMAL_CUT * deviation, mean + NORMAL_CUT * deviation
        return self.values

    def written(self) -> Any:
        if self.kind == "constant":
            return self.values[0]
        if len(set(self.weights)) > 1:
            return {"choice": dict(zip(self.values, self.weights, strict=True))}
        return {self.kind: list(self.values)}


def parse_prior(written: Any, convert: Callable[[Any], Any]) -> Prior:
    """Read a prior; `convert` checks each of its values and gives it its type."""
    if not isinstance(written, dict):
        return Prior("constant", (convert(written),))
    if len(written) != 1:
        raise ValueError("give a number or one distribution, such as {uniform: [1, 2]}")
    ((kind, arguments),) = written.items()
    if kind not in DISTRIBUTIONS:
        raise ValueError(str(unknown_name("distribution", str(kind), DISTRIBUTIONS)))
    if kind == "choice":
        return _parse_choice(arguments, convert)
    if not isinstance(arguments, list | tuple) or len(arguments) != 2:
        raise ValueError(f"{kind} takes two numbers, as in {{{kind}: [1, 2]}}")
    a, b = map(_number, arguments)
    if kind == "normal" and b < 0:
        raise ValueError("normal takes [mean, deviation], and a deviation cannot be negative")
    if (kind != "normal" and b < a) or (kind == "loguniform" and a <= 0):
        raise ValueError(f"{kind} takes [low, high], and loguniform needs both above zero")
    return Prior(kind, (a, b))


def _parse_choice(options: Any, convert: Callable[[Any], Any]) -> Prior:
    if not isinstance(options, list | dict) or not options:
        raise ValueError("choice takes a list of values, or {value: weight, ...}")
    weighted = isinstance(options, dict)
    weights = tuple(_number(options[value]) if weighted else 1.0 for value in options)
    if min(weights) < 0 or sum(weights) == 0:
        raise ValueError("choice needs weights of zero or more, and one above zero")
    return Prior("choice", tuple(map(convert, options)), weights)


def _number(value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except TypeError, ValueError:
        pass
    raise ValueError(f"'{value}' is not a number; write one like 2.5, or {{uniform: [1, 2]}}")


def _prior_field(validate: Callable[[Any], Prior]) -> GetPydanticSchema:
    write = core_schema.plain_serializer_function_ser_schema(Prior.written)
    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(validate, serialization=write)
    )


def within(low: float, high: float) -> GetPydanticSchema:
    """Annotates a numeric prior whose every draw must lie in [low, high]."""

    def validate(written: Any) -> Prior:
        prior = parse_prior(written, _number)
        if not all(low - 1e-9 <= value <= high + 1e-9 for value in prior.extremes()):
            raise ValueError(f"can draw values outside {low:g} to {high:g}; narrow it")
        return replace(prior, bounds=(low, high))

    return _prior_field(validate)


def among(*names: str) -> GetPydanticSchema:
    """Annotates a prior over names."""

    def known(name: Any) -> str:
        if str(name).casefold() not in names:
            raise ValueError(str(unknown_name("value", str(name), names)))
        return str(name).casefold()

    def validate(written: Any) -> Prior:
        prior = parse_prior(written, known)
        if prior.kind not in ("constant", "choice"):
            raise ValueError(f"give a name or a choice among: {', '.join(names)}")
        return prior

    return _prior_field(validate)


Share = Annotated[Prior, within(0, 1)]


def priors_in(settings: Any, prefix: str = "") -> dict[str, Prior]:
    """Every prior in a tree of settings, by dotted key."""
    if isinstance(settings, Prior):
        return {prefix.removesuffix("."): settings}
    items = (
        settings.items()
        if isinstance(settings, dict)
        else settings
        if isinstance(settings, BaseModel)
        else ()
    )
    return {
        path: prior
        for key, value in items
        for path, prior in priors_in(value, f"{prefix}{key}.").items()
    }


class Draws:
    """One frame's parameters. Each has its own random stream, so changing one prior
    leaves the draws of all the others as they were."""

    def __init__(self, seed: int, frame: int) -> None:
        self.stream = (seed, frame)
        self.recorded: dict[str, Any] = {}

    def one(self, name: str, prior: Prior) -> Any:
        self.recorded[name] = prior.at(unit_draw(*self.stream, name))
        return self.recorded[name]

    def section(self, name: str, priors: BaseModel) -> SimpleNamespace:
        """A draw of every prior in a section, under the same attribute names."""
        return SimpleNamespace(**{key: self.one(f"{name}.{key}", prior) for key, prior in priors})
