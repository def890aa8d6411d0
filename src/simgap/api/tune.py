"""The command `tune`."""

from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_file, new_folder, require_unused, yaml_text
from simgap.core.images import read_image
from simgap.core.results import Picture, Tuned, Tuning
from simgap.core.settings import nested
from simgap.data.loading import DataLike, open_unlabelled
from simgap.pipeline.cache import open_runner
from simgap.render.source import load_source
from simgap.report.drawing import PANEL_SIDE, save_row
from simgap.report.pages import REPORT, write_tuning
from simgap.study.tune.settings import TuneSettings
from simgap.study.tune.tuner import tuned_source, tuning_size
from simgap.worlds.catalogue import FORMAT_VERSION

_CAPTIONS = {"real": "Real", "before": "Rendered, before", "after": "Rendered, in the last round"}


def tune(
    world: str | Path | dict[str, Any],
    real: DataLike,
    out: PathLike,
    *,
    sensor_only: bool = False,
    set: dict[str, Any] | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    **tuning: object,
) -> Tuning:
    """Fit a world's priors to unlabelled real images.

    Args:
        world: A built-in world's name, a world file, or its contents.
        real: Real images or videos; no label is read.
        out: The world file to write; the report goes into a folder beside it.
        sensor_only: Leave the scenes as they are.
        set: Changes to make to the world first, by dotted key.
        cache: The folder of finished steps; by default, the user's cache.
        scheduler: The address of a Dask scheduler, whose workers share the folders.
        executor: Any `concurrent.futures.Executor`, instead of a scheduler.
        **tuning: `rounds`, `frames`, `seed` and `weights`; and the `size`, `engine`, `spp`,
            `bounces`, `denoise` and `highlights` that the world will be rendered with.
    """
    file = Path(out)
    settings = TuneSettings.parse(tuning, "tune")
    folder = file.with_name(f"{file.stem}-report")
    if file.exists():
        raise SimgapError(f"{file}: already exists; choose another --out or remove it")
    require_unused(folder)
    source = load_source(world, nested(set or {}))
    images = open_unlabelled(real)
    if not source.priors:
        raise SimgapError("tune writes a world file; give a built-in world or such a file")
    with open_runner(cache, scheduler, executor) as runner, new_folder(folder) as scratch:
        found = tuned_source(runner, source, images, settings, sensor_only)
        width, height = tuning_size(images, settings)
        usage = (
            f"It is fitted for renders with --size {width}x{height} --engine {settings.engine} "
            f"--spp {settings.spp}{(' --denoise' if settings.denoise else '')}."
        )
        result = Tuning(
            world="a world" if isinstance(world, dict) else str(world),
            real=str(images),
            images=len(images),
            parameters=[
                Tuned(name=key, before=found.first[key].written(), after=prior.written())
                for key, prior in found.changes.items()
            ],
            unchanged=[
                k for k, p in found.first.items() if k not in found.changes and p.kind != "constant"
            ],
            distances=found.distances,
            pictures=[_row(scratch, section, step) for section, step in found.pictures.items()],
            notes=[usage],
        )
        write_tuning(scratch, result)
    changed = "".join(f"#   {parameter.name}\n" for parameter in result.parameters) or "#   none\n"
    heading = (
        f"# Fitted to {len(images)} real images. {usage}\n# The priors that changed:\n{changed}"
    )
    new_file(
        file,
        (
            heading + yaml_text({"format_version": FORMAT_VERSION, **found.source.written()})
        ).encode(),
    )
    result.out = str(file)
    result.report = str(folder / REPORT)
    return result


def _row(folder: Path, section: Any, step: Path) -> Picture:
    file = f"figures/{section}.jpg"
    save_row(folder / file, [read_image(path, PANEL_SIDE) for path in sorted(step.glob("*.png"))])
    return Picture(section=section, file=file, caption=_CAPTIONS[section])
