"""Using the cache, and the command `cache`."""

import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from simgap.core.cache import default_cache
from simgap.core.errors import SimgapError
from simgap.study.executors import open_executor
from simgap.study.paths import PathLike
from simgap.study.sealing import SEAL, is_whole
from simgap.study.steps import Runner

DAY = 86400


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


def cache(
    cache: PathLike | None = None,
    *,
    prune: bool = False,
    older_than: float = 0,
    verify: bool = False,
) -> dict[str, Any]:
    """What is kept, by kind. `prune` removes what has not been used for `older_than` days, and
    `verify` reads every step's files, and removes the steps that are damaged."""
    folder, cutoff = Path(cache or default_cache()), time.time() - older_than * DAY
    if older_than and not prune:
        raise SimgapError("--older-than chooses what to remove; pass --prune too")
    kinds: dict[str, dict[str, Any]] = defaultdict(lambda: {"entries": 0, "bytes": 0, "removed": 0})
    with _alone(folder, (prune or verify) and folder.is_dir()):
        for kind, entry in _entries(folder):
            used = max(path.stat().st_mtime for path in (entry, entry / SEAL) if path.exists())
            is_step = entry.parent.name == "steps" and kind != "unfinished"
            if (prune and used <= cutoff) or (verify and is_step and not is_whole(entry, True)):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
                entry.with_suffix(".lock").unlink(missing_ok=True)
                kinds[kind]["removed"] += 1
            else:
                kinds[kind]["entries"] += 1
                kinds[kind]["bytes"] += sum(
                    p.stat().st_size for p in (entry, *entry.rglob("*")) if p.is_file()
                )
    rows = [{"kind": kind, **counts} for kind, counts in sorted(kinds.items())]
    return {"folder": str(folder), "bytes": sum(row["bytes"] for row in rows), "kinds": rows}


def _entries(folder: Path) -> Iterator[tuple[str, Path]]:
    """Only what simgap's own names match, in case the cache is a folder with other uses."""
    hashed = "[0-9a-f]" * 24
    yield from ((p.name.partition("-")[0], p) for p in list(folder.glob(f"steps/*-{hashed}")))
    yield from (("unfinished", p) for p in list(folder.glob(f"steps/*-{hashed}.partial")))
    yield from (("features", p) for p in list(folder.glob(f"features/{hashed}/*")))
    yield from (("videos", p) for p in list(folder.glob(f"videos/{hashed}")))


@contextmanager
def _alone(folder: Path, needed: bool) -> Iterator[None]:
    if not needed:
        yield
        return
    with FileLock(folder / "users.lock"):
        for lease in folder.glob("users/*.lock"):
            try:
                with FileLock(lease, timeout=0):
                    pass
            except Timeout:
                raise SimgapError(f"{folder}: a study is using it; wait until that ends") from None
            lease.unlink(missing_ok=True)
        yield
