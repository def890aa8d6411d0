"""A dataset's frames as statistics of their pictures and their labels."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from simgap.core.files import read_json, write_json
from simgap.core.labels import Classes, Sample
from simgap.core.threads import thread_map
from simgap.data.dataset import Dataset
from simgap.diagnose.frames import has_photo, photo_at, typical_area
from simgap.measure.appearance import described, without_padding
from simgap.measure.resampling import MAX_FRAMES, spaced
from simgap.tasks import Task


@dataclass(frozen=True)
class Profile:
    indices: list[int]  # of the frames in their dataset
    names: list[str]
    clips: list[str | None]
    area: int | None  # of its photos
    statistics: dict[str, np.ndarray]  # (N,), NaN where a frame has none

    def save(self, path: Path) -> None:
        columns = {
            name: [value if math.isfinite(value) else None for value in values.tolist()]
            for name, values in self.statistics.items()
        }
        write_json(path, {**vars(self), "statistics": columns})

    @staticmethod
    def load(path: Path) -> Profile:
        stored = read_json(path)
        columns = {name: np.array(values, float) for name, values in stored["statistics"].items()}
        return Profile(**{**stored, "statistics": columns})


def profile(dataset: Dataset, task: Task | None, area: int) -> Profile:
    """Photos are measured at `area` pixels. With no `task`, labels are not read."""
    indices = spaced(len(dataset), MAX_FRAMES)
    samples = [dataset.samples[index] for index in indices]
    describe = partial(_describe, task, dataset.classes(task.labels) if task else (), area)
    rows = list(thread_map(describe, samples, "describing frames"))
    names = dict.fromkeys(name for row in rows for name in row)
    return Profile(
        indices,
        [sample.name for sample in samples],
        [sample.clip for sample in samples],
        typical_area(samples),
        {name: np.array([row.get(name, np.nan) for row in rows]) for name in names},
    )


def _describe(task: Task | None, classes: Classes, area: int, sample: Sample) -> dict[str, float]:
    row = described(without_padding(photo_at(sample, area))) if has_photo(sample) else {}
    return row | task.statistics(sample, classes) if task else row
