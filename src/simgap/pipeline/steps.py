"""Steps: units of work whose folders are named by what went into them."""

import shutil
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, as_completed
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from simgap.core.cache import digest
from simgap.core.errors import SimgapError, describe, some
from simgap.core.progress import say
from simgap.pipeline.executors import InlineExecutor, on_gpu
from simgap.pipeline.manifest import is_intact, write_manifest

# torch's random state belongs to the process, so its threads take turns with the device.
_DEVICE = threading.Lock()


class Stage(NamedTuple):
    name: str
    version: int  # raise it whenever the same inputs would give other files
    device: Callable[[], str] | None = None  # names what it runs on; such a stage wants a GPU
    resumes: bool = False  # it picks up what a killed attempt left in its folder


@dataclass(frozen=True)
class Step:
    stage: Stage
    label: str  # for people
    identity: Any  # its settings
    work: Callable[[Path], None]  # fills a folder; picklable
    needs: tuple[str, ...] = ()  # the keys of the steps that it reads
    device: str | None = None

    @cached_property
    def key(self) -> str:
        hashed = digest(self.stage.version, self.identity, self.needs, self.device)
        return f"{self.stage.name}-{hashed}"


class Runner:
    def __init__(self, cache: Path, executor: Executor | None = None) -> None:
        self.cache = cache.absolute()
        self._executor = executor or InlineExecutor()
        self.ran: set[str] = set()
        self.reused: set[str] = set()
        self.failures: list[str] = []  # a line for each step that failed by itself
        self._failed: set[str] = set()  # with those that needed one
        self._intact: set[str] = set()
        self._devices: dict[Callable[[], str], str] = {}

    def step(
        self,
        stage: Stage,
        label: str,
        identity: Any,
        work: Callable[[Path], None],
        needs: Iterable[str] = (),
    ) -> Step:
        return Step(stage, label, identity, work, tuple(needs), self.device(stage))

    def device(self, stage: Stage) -> str | None:
        """That of the workers, as this machine may only be a login node."""
        if stage.device and stage.device not in self._devices:
            self._devices[stage.device] = on_gpu(self._executor).submit(stage.device).result()
        return stage.device and self._devices[stage.device]

    def folder(self, step: Step) -> Path:
        return self.cache / "steps" / step.key

    def is_done(self, step: Step) -> bool:
        if step.key not in self._intact and is_intact(self.folder(step)):
            self._intact.add(step.key)
        return step.key in self._intact

    def attempt(self, steps: list[Step]) -> None:
        """Run those of `steps` that are not in the cache. They must not need each other. A step
        that fails is recorded, and stops only those that need it."""
        self._failed |= {step.key for step in steps if self._failed.intersection(step.needs)}
        viable = {step.key: step for step in steps if step.key not in self._failed}
        self.reused |= {key for key, step in viable.items() if self.is_done(step)} - self.ran
        futures: dict[Future, Step] = {}
        try:
            for step in (step for key, step in viable.items() if key not in self._intact):
                executor = on_gpu(self._executor) if step.device else self._executor
                futures[executor.submit(partial(_execute, step, self.folder(step)))] = step
            for future in as_completed(futures):
                self._record(futures[future], future)
        finally:  # on Ctrl-C, the workers are not left with a queue
            for future in futures:
                future.cancel()

    def complete(self, steps: list[Step]) -> None:
        """As `attempt`, for steps that nothing can do without."""
        self.attempt(steps)
        if self._failed.intersection(step.key for step in steps):
            raise self.failure()

    def failure(self) -> SimgapError:
        return SimgapError(some(self.failures, 1))

    def _record(self, step: Step, future: Future) -> None:
        try:
            future.result()
            if not self.is_done(step):
                raise SimgapError(f"its worker does not see {self.cache}; share that folder")
        except Exception as error:  # a step, or the worker under it, can fail in any way
            self._failed.add(step.key)
            self.failures.append(f"{step.label}: {describe(error)}")
        else:
            self.ran.add(step.key)


def _execute(step: Step, folder: Path) -> None:
    """Work in a locked folder beside `folder`, and publish it by renaming."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), _DEVICE if step.device else nullcontext():
        if is_intact(folder):  # another study finished it while this one waited
            return
        if step.stage.device and (here := step.stage.device()) != step.device:
            raise SimgapError(f"planned for {step.device}, but got {here}; use workers of one kind")
        say(step.label + (", again, as its files are damaged" if folder.exists() else ""))
        working = folder.with_suffix(".partial")
        shutil.rmtree(folder, ignore_errors=True)
        if not step.stage.resumes:
            shutil.rmtree(working, ignore_errors=True)
        working.mkdir(exist_ok=True)
        step.work(working)
        write_manifest(working, step.label)
        working.rename(folder)
