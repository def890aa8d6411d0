"""A command of the user's that trains and predicts in a model's place."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, field_validator

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.settings import Settings

PLACES = ("data", "images", "predictions", "model")  # the folders that a command is given
TAIL_BYTES = 2000
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Trainer(Settings):
    command: list[str | int | float] = Field(min_length=1)
    format: str = "coco"  # in which it wants its training data
    timeout: PositiveFloat = 86_400  # seconds
    directory: str = "."  # that it runs in
    options: dict[str, str | int | float | bool] = {}  # further values for its placeholders

    @field_validator("command", mode="before")
    @classmethod
    def _listed(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError("no shell reads it, so write a list: [python, train.py, '{data}']")
        if isinstance(command, list) and any(isinstance(word, dict) for word in command):
            raise ValueError("put each placeholder in quotes, as in '{data}'")
        return command

    @property
    def shown(self) -> str:
        return shlex.join(map(str, self.command))

    def files(self) -> list[Path]:
        """Those that its arguments name, such as its script."""
        named = (str(word).rpartition("=")[2] for word in (*self.command, *self.options.values()))
        paths = (Path(self.directory, name) for name in named)
        return list(filter(os.path.isfile, paths))  # which takes a word too long for a path

    def arguments(self, values: Mapping[str, Any]) -> list[str]:
        """With each placeholder filled in from its `options`, or else from `values`."""
        known = {name: value for name, value in values.items() if value is not None} | self.options

        def filled(placeholder: re.Match[str]) -> str:
            if placeholder[1] not in known:
                raise SimgapError(
                    f"{self.shown}: {unknown_name('placeholder', placeholder[1], known)}"
                )
            return str(known[placeholder[1]])

        return [_PLACEHOLDER.sub(filled, str(word)) for word in self.command]

    def run(self, values: Mapping[str, Any], log: Path) -> None:
        with log.open("wb") as output:
            try:
                process = subprocess.Popen(
                    self.arguments(values),
                    cwd=self.directory,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                raise SimgapError(
                    f"{self.shown}: cannot start in {self.directory} ({error.strerror}); check the "
                    "program's path"
                ) from None
        try:
            fault = (status := process.wait(self.timeout)) and f"failed with status {status}"
        except subprocess.TimeoutExpired:
            fault = f"was stopped at its timeout of {self.timeout:g} seconds"
        finally:
            _stop(process)
        if fault:
            raise SimgapError(f"{self.shown}: {fault}{_last_words(log)}; its output is in {log}")


def _stop(process: subprocess.Popen) -> None:
    """With whatever it has started, such as a data loader's workers."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    process.wait()


def _last_words(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return f" ({''.join(filter(str.isprintable, lines[-1]))[:200]})" if lines else ""
