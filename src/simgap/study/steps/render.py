"""The steps that render a dataset: trace it in shards, then apply the sensor."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from simgap.core.files import read_json, write_json
from simgap.core.progress import track
from simgap.pipeline.steps import Runner, Stage, Step
from simgap.render import pipeline
from simgap.render.backend import render_device
from simgap.render.frame import Frame
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.render.writer import Splits, write_index

TRACE = Stage("trace", 4, render_device)
DEVELOP = Stage("dataset", 1)
_TIMING = ".seconds.json"


def trace_steps(
    runner: Runner,
    name: str,
    source: Source,
    settings: TraceSettings,
    frames: range,
    counts: list[int] | None = None,
) -> list[Step]:
    """Shards, which know nothing of the sensor. They keep one progressive render at each of the
    sample `counts`, for runs that differ in nothing else."""
    counts = counts or [settings.samples]
    assets = source.priors and source.priors.assets.version
    tracing = (source.settings, assets, settings.model_dump(exclude={"spp"}), counts)
    return [
        runner.step(
            TRACE,
            f"{name}: tracing shard {number} of {-(-len(frames) // pipeline.SHARD_FRAMES)}",
            (tracing, shard.start, shard.stop, shard.step),
            partial(_trace, source, settings, shard, counts),
        )
        for number, shard in enumerate(pipeline.shards(frames), start=1)
    ]


def develop_step(
    runner: Runner,
    name: str,
    source: Source,
    settings: TraceSettings,
    splits: Splits,
    shards: list[Step],
) -> Step:
    identity = (settings.samples, source.sensor.model_dump(), splits)
    work = partial(_develop, [runner.folder(shard) for shard in shards], source, settings, splits)
    return runner.step(
        DEVELOP, f"{name}: applying the sensor", identity, work, (s.key for s in shards)
    )


def traced_frames(shards: list[Path], samples: int) -> Iterator[tuple[int, Frame]]:
    for shard in shards:
        for file in sorted(shard.glob(f"*-{samples}.npz")):
            yield int(file.stem.partition("-")[0]), Frame.load(file)


def seconds_a_frame(dataset: Path) -> float:
    """The median time that a developed dataset's frames took to sample and trace."""
    return read_json(dataset / _TIMING)


def _trace(
    source: Source, settings: TraceSettings, frames: range, counts: list[int], folder: Path
) -> None:
    traced = zip(
        frames, pipeline.trace_snapshots(source.world, settings, frames, counts), strict=True
    )
    seconds = defaultdict(list)
    started = time.perf_counter()
    for index, snapshots in track(traced, len(frames), "tracing"):
        for count, frame in zip(counts, snapshots, strict=True):
            seconds[count].append(time.perf_counter() - started)
            frame.save(folder / f"{index:09d}-{count}.npz")
        started = time.perf_counter()
    write_json(folder / _TIMING, seconds)


def _develop(
    shards: list[Path], source: Source, settings: TraceSettings, splits: Splits, folder: Path
) -> None:
    seconds = [s for shard in shards for s in read_json(shard / _TIMING)[str(settings.samples)]]
    frames = traced_frames(shards, settings.samples)
    records = pipeline.write_frames(folder, frames, source, settings.seed, [])
    write_index(folder, track(records, len(seconds), "developing"), source, settings, splits)
    write_json(folder / _TIMING, median(seconds))
