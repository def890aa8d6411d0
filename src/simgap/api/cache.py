"""The command `cache`."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simgap.core.cache import MARK, default_cache
from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.pipeline.cache import exclusive_use
from simgap.pipeline.manifest import MANIFEST, is_intact

DAY = 86400


def cache(
    cache: PathLike | None = None,
    *,
    prune: bool = False,
    older_than: float = 0,
    verify: bool = False,
) -> dict[str, Any]:
    """What the cache holds, by kind.

    Args:
        cache: The folder of finished steps; by default, the user's cache.
        prune: Remove entries.
        older_than: With `prune`, only those not used for this many days.
        verify: Read every step's files, and remove the steps that are damaged.
    """
    folder = Path(cache or default_cache())
    cutoff = time.time() - older_than * DAY
    if older_than and not prune:
        raise SimgapError("--older-than chooses what to remove; pass --prune too")
    kinds: dict[str, dict[str, Any]] = defaultdict(lambda: {"entries": 0, "bytes": 0, "removed": 0})
    with exclusive_use(folder, (prune or verify) and any(_entries(folder))):
        for kind, entry in _entries(folder):
            used = max(path.stat().st_mtime for path in (entry, entry / MANIFEST) if path.exists())
            is_step = entry.parent.name == "steps" and kind != "unfinished"
            if (prune and used <= cutoff) or (verify and is_step and not is_intact(entry, True)):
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
    """Only what simgap made and marked, in case the cache is a folder with other uses."""
    hashed = "[0-9a-f]" * 24
    for manifest in list(folder.glob(f"steps/*-{hashed}/{MANIFEST}")):
        yield manifest.parent.name.partition("-")[0], manifest.parent
    yield from (("unfinished", p) for p in list(folder.glob(f"steps/*-{hashed}.partial")))
    for name in (f"{hashed}.safetensors", f".{hashed}*.partial"):
        yield from (("features", p) for p in list(folder.glob(f"features/{hashed}/{name}")))
    yield from (("videos", p.parent) for p in list(folder.glob(f"videos/{hashed}/{MARK}")))
