"""The report on how two sets of images differ."""

from pathlib import Path
from typing import Any

from simgap.core.images import read_image
from simgap.core.results import Comparison, Picture
from simgap.data.dataset import Dataset
from simgap.measure.resampling import some_frames
from simgap.report.drawing import PANEL_SIDE, save_row
from simgap.report.pages import write_comparison

SHOWN = 4


def save_comparison(folder: Path, result: Comparison, sim: Dataset, real: Dataset) -> None:
    result.pictures = _pictures(folder, result, sim, real)
    write_comparison(folder, result)


def _pictures(folder: Path, result: Comparison, sim: Dataset, real: Dataset) -> list[Picture]:
    def row(section: Any, number: int, files: list[Path | None], caption: str) -> Picture:
        file = f"figures/{section}-{number}.jpg"
        save_row(folder / file, [read_image(path, PANEL_SIDE) for path in files if path])
        return Picture(section=section, file=file, caption=caption)

    ours, theirs = ({sample.name: sample.image for sample in d.samples} for d in (sim, real))
    pictures = [
        row(side, 1, some_frames(list(files.values()), SHOWN), f"From {dataset}")
        for side, files, dataset in (("sim", ours, sim), ("real", theirs, real))
    ]
    return pictures + [
        row(
            "unlike",
            number,
            [theirs[pair.real], ours[pair.sim]],
            f"{pair.real}, and the nearest rendered frame, {pair.sim}",
        )
        for number, pair in enumerate(result.least_like, start=1)
    ]
