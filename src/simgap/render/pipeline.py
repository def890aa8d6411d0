"""Sampling, tracing and writing many frames, with the three stages overlapped."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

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

SHARD_FRAMES = 20
SHARDS_AHEAD = 512  # enough to keep a large cluster busy


def _ahead[In, Out](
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
def _tracer() -> Tracer:
    from simgap.render.tracer import Tracer

    return Tracer()


def trace_snapshots(
    world: World, settings: TraceSettings, frames: range, counts: Sequence[int]
) -> Iterator[Iterator[Frame]]:
    """For each frame, its progressive render at each of the rising sample `counts`."""
    start()
    with ThreadPoolExecutor(1) as sampler:
        scenes = _ahead(sampler, lambda i: world.sample(settings.seed, i, settings.size), frames)
        for index, scene in zip(frames, scenes, strict=True):
            noise_seed = derive_seed(settings.seed, index, "rays")
            yield _tracer().snapshots(scene, settings, noise_seed, counts)


def trace_frames(world: World, settings: TraceSettings, frames: range) -> Iterator[Frame]:
    return map(next, trace_snapshots(world, settings, frames, [settings.samples]))


def shards(frames: range) -> list[range]:
    return [frames[first : first + SHARD_FRAMES] for first in range(0, len(frames), SHARD_FRAMES)]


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


def render_dataset(
    folder: Path,
    source: Source,
    settings: TraceSettings,
    splits: Splits,
    extras: list[str],
    pool: Executor | None = None,
) -> int:
    """Fill `folder`, and return how many frames have no object. The files are the same with or
    without a `pool` of workers, which must see the folder."""
    frames = range(max(end for _, end in splits.values()))
    job = partial(_render, folder, source, settings, extras)
    records = (
        chain.from_iterable(_ahead(pool, partial(_render_shard, job), shards(frames), SHARDS_AHEAD))
        if pool
        else job(frames)
    )
    return write_index(folder, track(records, len(frames), "rendering"), source, settings, splits)
