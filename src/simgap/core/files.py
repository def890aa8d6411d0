"""Reading text, YAML and JSON with clear errors, and publishing folders whole."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from simgap.core.errors import SimgapError, first_line

PathLike = str | os.PathLike[str]
MAX_YAML_BYTES = 4_000_000
MAX_YAML_VALUES = 200_000
MAX_YAML_DEPTH = 32


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SimgapError(f"{path}: {error.strerror}; check the path") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SimgapError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise SimgapError(
            f"{path}: malformed JSON ({first_line(error)}); correct the file"
        ) from None


def read_xml(path: Path) -> ElementTree.Element:
    content = read_bytes(path)
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise SimgapError(f"{path}: declares XML entities, which are not read; remove them")
    try:
        return ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SimgapError(f"{path}: malformed XML ({error}); correct the file") from None


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    path.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping; an empty file is an empty one."""
    value = parse_yaml(read_text(path), str(path))
    if value is not None and not isinstance(value, dict):
        raise SimgapError(f"{path}: not a YAML mapping; write it as 'key: value' lines")
    return value or {}


def parse_yaml(text: str, source: str) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise SimgapError(f"{source}: over the limit of {MAX_YAML_BYTES:,} bytes for YAML")
    try:
        _check_expanded_size(text, source)
        return yaml.load(text, _UniqueKeyLoader)
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise SimgapError(f"{source}: malformed YAML ({cause[:200]}); correct the file") from None


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, which would silently drop a setting."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1} repeats '{key.value}'")
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_yaml_bool(self, node: yaml.ScalarNode) -> Any:
        """As in YAML 1.2, a class may be called "no" or "off"."""
        return {"true": True, "false": False}.get(node.value.casefold(), node.value)


_UniqueKeyLoader.add_constructor("tag:yaml.org,2002:bool", _UniqueKeyLoader.construct_yaml_bool)


def _check_expanded_size(text: str, source: str) -> None:
    """Count values as if aliases were written out, without building any."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_YAML_VALUES  # an alias inside itself never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        count += 1
        if count > MAX_YAML_VALUES or len(opened) > MAX_YAML_DEPTH:
            raise SimgapError(
                f"{source}: over the limit of {MAX_YAML_VALUES:,} values (aliases expanded) "
                f"or {MAX_YAML_DEPTH} levels for YAML; simplify it"
            )


def yaml_text(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, default_flow_style=None, allow_unicode=True)


def write_yaml(path: Path, value: Any) -> None:
    path.write_text(yaml_text(value), encoding="utf-8")


def new_file(path: Path, content: bytes) -> None:
    """It appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def check_version(path: Path, stored: dict[str, Any], supported: int) -> None:
    version = stored.get("format_version")
    if version != supported:
        raise SimgapError(
            f"{path}: format_version is {version}, and this simgap reads {supported}; "
            "use the simgap that wrote it, or a newer one"
        )


def require_unused(folder: Path) -> None:
    """What a killed command left half-written in it does not count."""
    if folder.is_file() or any(not entry.match(".*.partial") for entry in folder.glob("*")):
        raise SimgapError(f"{folder}: already exists; choose another --out or remove it")


@contextmanager
def new_folder(folder: Path, refresh: bool = False, job: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` only if the block succeeds.

    With `refresh`, its files replace those of the same names in `folder`, and others stay. With
    `job`, an interruption leaves the scratch folder for the next attempt at that job.
    """
    if not refresh:
        require_unused(folder)
    folder = folder.resolve()
    tag = job or uuid.uuid4().hex[:8]
    # An existing folder may be a mount point or a shell's working directory, so it is kept.
    exists = folder.exists()
    scratch = (
        folder / f".{tag}.partial" if exists else folder.with_name(f".{folder.name}.{tag}.partial")
    )
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    except BaseException as error:
        if not job or isinstance(error, SimgapError):
            shutil.rmtree(scratch, ignore_errors=True)
        raise
    if exists:
        _move_into(scratch, folder)
        shutil.rmtree(scratch)
    else:
        scratch.rename(folder)


def _move_into(source: Path, target: Path) -> None:
    for entry in source.iterdir():
        if entry.is_dir() and (target / entry.name).is_dir():
            _move_into(entry, target / entry.name)
        else:
            entry.replace(target / entry.name)
