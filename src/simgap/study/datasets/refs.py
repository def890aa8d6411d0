"""A study's datasets as its steps see them."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from simgap.core.cache import digest
from simgap.data.classes.mapping import ClassMap
from simgap.data.dataset import Dataset
from simgap.data.loading import load_dataset
from simgap.pipeline.steps import Step
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.tasks import Task


@dataclass(frozen=True)
class SplitRef:
    """One split of a dataset, which may not have been rendered yet."""

    name: str
    key: str  # changes whenever its images or labels do
    origin: Dataset | Path
    split: str
    mapping: ClassMap
    images: int
    size: tuple[int, ...]
    needs: tuple[str, ...] = ()  # the key of the step that renders it
    kept: tuple[int, ...] | None = None  # the places in the split of the frames that it is cut to
    boxes: str = "visible"  # of a rendered dataset

    def load(self) -> Dataset:
        whole = (
            self.origin if isinstance(self.origin, Dataset) else _rendered(self.origin, self.boxes)
        )
        split = whole.pick(self.split)
        return (
            replace(split, samples=tuple(split.samples[i] for i in self.kept))
            if self.kept
            else split
        )

    def mapped(self, task: Task) -> Dataset:
        return self.mapping.apply(self.load().with_only(task.labels))

    def only(self, places: list[int]) -> SplitRef:
        kept = tuple(sorted(self.kept[place] if self.kept else place for place in places))
        if len(kept) == self.images:
            return self
        return replace(self, key=digest(self.key, kept), images=len(kept), kept=kept)

    @property
    def identity(self) -> Any:
        mapping = self.mapping
        return self.key, self.split, self.boxes, mapping.members, mapping.regions, mapping.boxed


@lru_cache(maxsize=16)
def _rendered(folder: Path, boxes: str) -> Dataset:
    """A published step never changes, and a sweep reads it for every run."""
    return load_dataset(folder, boxes=boxes)


@dataclass(frozen=True)
class DatasetRef:
    """A dataset of a study by split, and the steps that render it."""

    splits: dict[str, SplitRef]
    shards: list[Step] = field(default_factory=list)
    develop_step: Step | None = None
    tracing: tuple[Source, TraceSettings] | None = None
