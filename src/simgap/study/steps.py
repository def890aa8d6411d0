"""Steps: units of work whose folders are named by what went into them."""

import shutil
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from simgap.core.cache import digest
from simgap.core.progress import say


class Stage(NamedTuple):
    name: str
    version: int  # raise it whenever the same inputs would give other files
    wants_gpu: bool = False
    resumes: bool = False  # it picks up what a killed attempt left in its folder


@dataclass(frozen=True)
class Step:
    stage: Stage
    label: str  # for people
    identity: Any  # its settings, its inputs' keys, and the device and precision where they count
    work: Callable[[Path], None]  # fills a folder; picklable

    @property
    def key(self) -> str:
        return f"{self.stage.name}-{digest(self.stage.version, self.identity)}"


class InlineExecutor(Executor):
    """Runs each job as it is submitted; every stage already uses all of a machine's cores."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        future.set_result(fn(*args, **kwargs))
        return future


class Runner:
    def __init__(self, cache: Path, executor: Executor | None = None) -> None:
        self.cache, self._executor = cache.absolute(), executor or InlineExecutor()
        self.ran: set[str] = set()
        self.reused: set[str] = set()

    def folder(self, step: Step) -> Path:
        return self.cache / "steps" / step.key

    def is_done(self, step: Step) -> bool:
        return self.folder(step).is_dir()

    def complete(self, steps: list[Step]) -> None:
        """Run those of `steps` that are not in the cache. They must not depend on each other."""
        wanted = {step.key: step for step in steps if not self.is_done(step)}
        self.ran |= wanted.keys()
        self.reused |= {step.key for step in steps} - wanted.keys()
        futures = [
            self._executor.submit(partial(_execute, step, self.folder(step)))
            for step in wanted.values()
        ]
        for future in futures:
            future.result()


def _execute(step: Step, folder: Path) -> None:
    """Work in a locked folder beside `folder`, and publish it by renaming."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():  # another study finished it while this one waited
            return
        say(step.label)
        working = folder.with_suffix(".partial")
        if not step.stage.resumes:
            shutil.rmtree(working, ignore_errors=True)
        working.mkdir(exist_ok=True)
        step.work(working)
        working.rename(folder)
