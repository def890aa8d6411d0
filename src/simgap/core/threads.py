"""Work on several threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from simgap.core.progress import track

THREADS = min(8, os.process_cpu_count() or 1)  # with more, they would only wait for the GIL
_AT_ONCE = 32  # bounds the results that wait to be taken


def thread_map[In, Out](
    work: Callable[[In], Out], items: Iterable[In], label: str | None = None
) -> Iterator[Out]:
    """`map` on all cores; with a `label`, it shows progress."""
    total = len(items) if isinstance(items, Sized) else None
    waiting = iter(items)
    with ThreadPoolExecutor(THREADS) as pool:
        chunks = iter(lambda: list(islice(waiting, _AT_ONCE)), [])
        results = (result for chunk in chunks for result in pool.map(work, chunk))
        yield from track(results, total, label) if label else results
