"""The steps that render a dataset: trace it in shards, then apply the sensor."""

from functools import partial
from pathlib import Path

from simgap.core.progress import track
from simgap.render import pipeline
from simgap.render.backend import render_device
from simgap.render.frame import Frame
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.render.writer import Splits, write_index
from simgap.study.steps import Runner, Stage, Step

TRACE = Stage("trace", 1, wants_gpu=True)
DEVELOP = Stage("dataset", 1)


def render_steps(
    runner: Runner, name: str, source: Source, settings: TraceSettings, splits: Splits
) -> tuple[list[Step], Step]:
    """The shards to trace, which know nothing of the sensor, and the step that develops them."""
    count = max(end for _, end in splits.values())
    tracing = (
        source.settings,
        source.priors and source.priors.assets.version,
        {**settings.model_dump(), "spp": settings.samples},
        render_device(),
    )
    shards = [
        Step(
            TRACE,
            f"{name}: tracing frames {frames.start + 1} to {frames.stop} of {count}",
            (tracing, frames.start, frames.stop),
            partial(_trace, source, settings, frames),
        )
        for frames in pipeline.shards(count)
    ]
    identity = ([shard.key for shard in shards], source.sensor.model_dump(), splits)
    work = partial(_develop, [runner.folder(shard) for shard in shards], source, settings, splits)
    return shards, Step(DEVELOP, f"{name}: applying the sensor", identity, work)


def _trace(source: Source, settings: TraceSettings, frames: range, folder: Path) -> None:
    traced = zip(frames, pipeline.trace_frames(source.world, settings, frames), strict=True)
    for index, frame in track(traced, len(frames), "tracing"):
        frame.save(folder / f"{index:06d}.npz")


def _develop(
    shards: list[Path], source: Source, settings: TraceSettings, splits: Splits, folder: Path
) -> None:
    files = [file for shard in shards for file in sorted(shard.glob("*.npz"))]
    frames = ((int(file.stem), Frame.load(file)) for file in files)
    records = pipeline.write_frames(folder, frames, source, settings.seed, [])
    write_index(folder, track(records, len(files), "developing"), source, settings, splits)
