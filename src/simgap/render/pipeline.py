"""Sampling, tracing and writing many frames, with the three stages overlapped."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from simgap.core.progress import track
from simgap.core.seeds import derive_seed
from simgap.render.backend import start
from simgap.render.frame import Frame
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.render.writer import Record, Splits, write_frame, write_index
from simgap.worlds.scene import World

if TYPE_CHECKING:
    from simgap.render.tracer import Tracer

In = TypeVar("In")
Out = TypeVar("Out")
SHARD_FRAMES = 20


def _ahead(
    pool: Executor, work: Callable[[In], Out], items: Iterable[In], depth: int = 1
) -> Iterator[Out]:
    """`map`, with `depth` further items in hand while the caller uses a result."""
    pending: deque[Future[Out]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@cache
def _tracer() -> "Tracer":
    from simgap.render.tracer import Tracer

    return Tracer()


def trace_frames(world: World, settings: TraceSettings, frames: range) -> Iterator[Frame]:
    start()
    with ThreadPoolExecutor(1) as sampler:
        scenes = _ahead(sampler, lambda i: world.sample(settings.seed, i, settings.size), frames)
        for index, scene in zip(frames, scenes, strict=True):
            yield _tracer().trace(scene, settings, derive_seed(settings.seed, index, "rays"))


def shards(count: int) -> list[range]:
    return [
        range(first, min(first + SHARD_FRAMES, count)) for first in range(0, count, SHARD_FRAMES)
    ]


def write_frames(
    folder: Path, frames: Iterable[tuple[int, Frame]], source: Source, seed: int, extras: list[str]
) -> Iterator[Record]:
    with ThreadPoolExecutor(1) as writer:
        yield from _ahead(
            writer, lambda item: write_frame(folder, item[0], item[1], source, seed, extras), frames
        )


def _render(
    folder: Path, source: Source, settings: TraceSettings, extras: list[str], frames: range
) -> Iterator[Record]:
    traced = zip(frames, trace_frames(source.world, settings, frames), strict=True)
    return write_frames(folder, traced, source, settings.seed, extras)


def _render_shard(job: Callable[[range], Iterator[Record]], frames: range) -> list[Record]:
    return list(job(frames))


def _in_processes(
    job: Callable[[range], Iterator[Record]], count: int, workers: int
) -> Iterator[Record]:
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        for records in _ahead(pool, partial(_render_shard, job), shards(count), 2 * workers):
            yield from records


def render_dataset(
    folder: Path,
    source: Source,
    settings: TraceSettings,
    splits: Splits,
    extras: list[str],
    workers: int = 1,
) -> int:
    """Fill `folder`, and return how many frames have no object. The files are the same for any
    number of worker processes."""
    count = max(end for _, end in splits.values())
    job = partial(_render, folder, source, settings, extras)
    records = job(range(count)) if workers == 1 else _in_processes(job, count, workers)
    return write_index(folder, track(records, count, "rendering"), source, settings, splits)
