"""Settings are defaults, then one YAML file, then `--set`; unknown keys are errors."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.files import parse_yaml

MAX_RENDER_SIDE = 8192
DISTRIBUTIONS = ("uniform", "loguniform", "normal", "choice")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(str(unknown_name("key", str(key), cls.model_fields)))
        return values

    @classmethod
    def require_keys(cls, values: Mapping[str, Any], source: str) -> None:
        if unknown := [key for key in values if key not in cls.model_fields]:
            raise SimgapError(f"{source}: {unknown_name('key', unknown[0], cls.model_fields)}")

    @classmethod
    def parse(cls, values: Any, source: object) -> Self:
        """Validate `values`, reporting the first fault as one line that starts with `source`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            cause = fault["msg"].removeprefix("Value error, ")
            raise SimgapError(": ".join(filter(None, [str(source), where, cause]))) from None


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section. A distribution is replaced whole."""
    merged = dict(base)
    for key, value in changes.items():
        old: Any = merged.get(key)
        merged[key] = overlay(old, value) if _is_section(old) and _is_section(value) else value
    return merged


def _is_section(value: Any) -> Any:
    return isinstance(value, Mapping) and not any(key in DISTRIBUTIONS for key in value)


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Turn {"a.b": 1} into {"a": {"b": 1}}."""
    tree: dict[str, Any] = {}
    for path, value in dotted.items():
        for key in reversed(path.split(".")):
            value = {key: value}
        tree = overlay(tree, value)
    return tree


def flattened(tree: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `nested`. A distribution stays whole."""
    dotted: dict[str, Any] = {}
    for key, value in tree.items():
        if _is_section(value):
            dotted |= {f"{key}.{path}": leaf for path, leaf in flattened(value).items()}
        else:
            dotted[key] = value
    return dotted


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` arguments; each value is YAML."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SimgapError(f"--set {assignment}: no '='; write it as --set key=value")
        values[key.strip()] = parse_yaml(text, f"--set {key}")
    return values


def parse_size(value: Any) -> tuple[int, int]:
    try:
        sides = value.lower().split("x") if isinstance(value, str) else value
        width, height = (int(side) for side in sides)
    except TypeError, ValueError:
        raise ValueError(f"'{value}' is not a size; write WIDTHxHEIGHT, such as 480x360") from None
    if min(width, height) < 8 or max(width, height) > MAX_RENDER_SIDE:
        raise ValueError(f"{width}x{height}: each side must be from 8 to {MAX_RENDER_SIDE} pixels")
    return width, height


Size = Annotated[tuple[int, int], BeforeValidator(parse_size)]
