"""Sharing the cache: a study holds a lease on it, and pruning waits for none to."""

import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from simgap.core.cache import default_cache
from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.pipeline.executors import open_executor
from simgap.pipeline.steps import Runner


@contextmanager
def open_runner(
    cache: PathLike | None, scheduler: str | None, executor: Executor | None
) -> Iterator[Runner]:
    """While it is open, nothing is pruned from the cache."""
    folder = Path(cache or default_cache())
    lease = FileLock(folder / "users" / f"{uuid.uuid4().hex}.lock")
    (folder / "users").mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "users.lock"):
        lease.acquire()
    try:
        with open_executor(scheduler, executor) as pool:
            yield Runner(folder, pool)
    finally:
        lease.release()
        Path(lease.lock_file).unlink(missing_ok=True)


@contextmanager
def exclusive_use(folder: Path, needed: bool) -> Iterator[None]:
    if not needed:
        yield
        return
    with FileLock(folder / "users.lock"):
        for lease in folder.glob(f"users/{'[0-9a-f]' * 32}.lock"):
            try:
                with FileLock(lease, timeout=0):
                    pass
            except Timeout:
                raise SimgapError(f"{folder}: a study is using it; wait until that ends") from None
            lease.unlink(missing_ok=True)
        yield
