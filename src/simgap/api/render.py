"""The command `render`."""

from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_folder
from simgap.core.progress import say
from simgap.core.results import Written
from simgap.core.settings import nested
from simgap.pipeline.executors import on_gpu, open_executor

if TYPE_CHECKING:
    from simgap.render.source import WorldLike


MAX_FRAMES = 1_000_000


MAX_WORKERS = 256


def render(
    world: WorldLike,
    n: int,
    out: PathLike,
    *,
    depth: bool = False,
    normals: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    executor: Executor | None = None,
    set: dict[str, Any] | None = None,
    **tracing: object,
) -> Written:
    """Render a labelled dataset.

    Args:
        world: A built-in world's name, a world file, or a `World`.
        n: The number of frames.
        out: A new or empty folder to write.
        depth: Also write depth.
        normals: Also write normals.
        workers: The number of processes; one already uses every core.
        scheduler: The address of a Dask scheduler, whose workers share the folders.
        executor: Any `concurrent.futures.Executor`, instead of a scheduler.
        set: Changes to the world, by dotted key.
        **tracing: `engine`, `spp`, `bounces`, `denoise`, `highlights`, `size` and `seed`.
    """
    from simgap.render.pipeline import render_dataset
    from simgap.render.settings import TraceSettings
    from simgap.render.source import load_source
    from simgap.render.writer import default_splits

    if not (1 <= n <= MAX_FRAMES and 1 <= workers <= MAX_WORKERS):
        raise SimgapError(
            f"render: give 1 to {MAX_FRAMES:,} frames with -n, and 1 to {MAX_WORKERS} workers"
        )
    source = load_source(world, nested(set or {}))
    if source.priors and (optics := source.priors.calibration):
        tracing.setdefault("size", (optics.width, optics.height))
    settings = TraceSettings.parse(tracing, "render")
    for name, models in source.priors.models().items() if source.priors else ():
        for model in models:
            say(
                f"{name}: {model.path.name} is {' x '.join(f'{side:.3g}' for side in model.size)} m"
            )
    splits = default_splits(n, source.clip_length)
    extras = [name for name, wanted in {"depth": depth, "normals": normals}.items() if wanted]
    with open_executor(scheduler, executor, workers) as pool, new_folder(Path(out)) as folder:
        empty = render_dataset(folder, source, settings, splits, extras, pool and on_gpu(pool))
    shares = ", ".join(f"{end - start} {split}" for split, (start, end) in splits.items())
    notes = [f"splits: {shares}", f"contact sheet: {Path(out) / 'preview.jpg'}"]
    if empty:
        notes.append(
            f"{empty} of {n} frames show no object; if that is not meant, check units and ranges"
        )
    return Written(out=str(out), images=n, classes=list(source.world.classes), notes=notes)
