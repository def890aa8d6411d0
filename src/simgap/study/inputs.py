"""The datasets of a study: rendered by its steps, or brought by the user."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError, some
from simgap.core.images import image_size
from simgap.core.labels import Task
from simgap.core.seeds import derive_seed
from simgap.data.clips import split_by_clip
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.leaks import find_leaks
from simgap.data.loading import load_dataset, open_dataset
from simgap.data.mapping import ClassMap, by_name, load_class_map
from simgap.data.masks import read_truth
from simgap.render.settings import TraceSettings
from simgap.render.source import Source, load_source
from simgap.render.writer import split_ranges
from simgap.study.render_steps import render_steps
from simgap.study.scoring import LEAK_SEARCH_BYTES
from simgap.study.spec import RunSpec, Study
from simgap.study.steps import Runner, Step

STAND_IN_SPP = 8


@dataclass(frozen=True)
class Data:
    """One split of a dataset, which may not have been rendered yet."""

    name: str
    key: str  # changes whenever its images or labels do
    origin: Dataset | Path
    split: str
    mapping: ClassMap
    images: int
    size: tuple[int, ...]

    def load(self) -> Dataset:
        return (self.origin if isinstance(self.origin, Dataset) else _rendered(self.origin)).pick(
            self.split
        )

    def mapped(self, task: Task) -> Dataset:
        return self.mapping.apply(self.load().for_task(task))

    @property
    def identity(self) -> Any:
        return self.key, self.split, self.mapping.members, self.mapping.regions, self.mapping.boxed


@lru_cache(maxsize=4)
def _rendered(folder: Path) -> Dataset:
    """A published step never changes, and a sweep reads it for every run."""
    return load_dataset(folder)


@dataclass(frozen=True)
class Side:
    """The sim side of a run, or the real side of a study, and the steps that render it."""

    splits: dict[str, Data]
    shards: list[Step] = field(default_factory=list)
    developing: list[Step] = field(default_factory=list)
    tracing: tuple[Source, TraceSettings] | None = None


class Inputs:
    def __init__(self, study: Study, runner: Runner) -> None:
        self._study, self._runner, self.task = study, runner, study.task()
        own = self._open(study.sim, trains=True) if study.sim else None
        world = load_source(study.world).world
        classes = (
            own[0].classes(self.task)
            if own
            else world.classes
            if self.task == "segment"
            else world.things
        )
        self.mapping = load_class_map(study.classes) or by_name(classes)
        self._sim_sides = {"": self._brought(*own, "sim")} if own else {}
        self.real = (
            self._brought(*self._open(study.real, trains=False), "real")
            if study.real
            else self._stand_in()
        )

    @property
    def sides(self) -> list[Side]:
        return [self.real, *self._sim_sides.values()]

    def sim(self, name: str, run: RunSpec) -> Side:
        """Runs that render alike share one side."""
        study, rendering = self._study, run.model_dump_json(exclude={"train"})
        if not study.sim and rendering not in self._sim_sides:
            settings = TraceSettings(
                engine=run.engine,
                spp=run.spp,
                bounces=run.bounces,
                denoise=run.denoise,
                size=study.size,
                seed=study.seed,
            )
            label = name if not study.sweep else "sim"
            source = load_source(study.world, run.world)
            self._sim_sides[rendering] = self._rendered(
                label, "sim", source, settings, study.frames.train
            )
        return self._sim_sides["" if study.sim else rendering]

    def _stand_in(self) -> Side:
        # A seed of its own keeps its scenes apart from every training scene.
        seed = derive_seed(self._study.seed, "stand-in")
        settings = TraceSettings(spp=STAND_IN_SPP, size=self._study.size, seed=seed)
        return self._rendered(
            "stand-in", "stand-in", load_source(self._study.stand_in_world()), settings, 0
        )

    def _rendered(
        self, label: str, side: str, source: Source, settings: TraceSettings, train: int
    ) -> Side:
        frames = self._study.frames
        val = frames.val if train or self._study.validate_on == "real" else 0
        spans = split_ranges(train, val, frames.test, source.clip_length)
        shards, developing = render_steps(self._runner, label, source, settings, spans)
        folder = self._runner.folder(developing)
        splits = {
            split: Data(
                f"the {side} {split} set",
                developing.key,
                folder,
                split,
                self.mapping,
                end - start,
                settings.size,
            )
            for split, (start, end) in spans.items()
        }
        return Side(splits, shards, [developing], (source, settings))

    def _open(self, data: str, trains: bool) -> tuple[Dataset, dict[str, str]]:
        """The dataset, and which of its splits plays each part. One that lacks them is split;
        so is the part that `@` picks, if it must serve for training too."""
        whole, asked = open_dataset(data, self.task, self._study.names, self._study.clips)
        present = whole.splits(self.task)
        if asked and trains:
            whole, asked, present = whole.pick(asked), None, []
        if not asked and not (
            {"test", "val"} & set(present) and (not trains or "train" in present)
        ):
            whole = split_by_clip(replace(whole.labelled(self.task), split="all"), self._study.seed)
        test = whole.pick(asked or whole.default_split(self.task, "test", "val")).split
        apart = (
            [] if test in ("all", "train") else [s for s in whole.splits(self.task) if s != test]
        )
        return whole, {
            "test": test,
            **{split: split for split in ("train", "val") if split in apart},
        }

    def _brought(self, whole: Dataset, parts: dict[str, str], side: str) -> Side:
        needed = (
            ["test"] + ["val"] * (self._study.validate_on == side) + ["train"] * (side == "sim")
        )
        for part in set(needed) - parts.keys():
            fix = "pass it as DATA@all to have it split" if side == "sim" else "set validate_on=sim"
            raise SimgapError(
                f"{whole.path}: has no {part} split beside the one that is scored; "
                f"add one, or {fix}"
            )
        if (
            side == "real"
            and self._study.train_on_real
            and not whole.simulated
            and "train" in parts
        ):
            needed.append("train")
        picked = {
            part: whole.pick(parts[part]).labelled(self.task).photographed() for part in needed
        }
        self._require_known_classes(picked["test"])
        samples = tuple(sample for part in picked.values() for sample in part.samples)
        used = replace(whole, samples=samples, simulated=whole.simulated or side == "sim")
        used = used.noting(*find_leaks(used, parts["test"], LEAK_SEARCH_BYTES))
        if self.task == "segment":  # a wrong class table should not wait for the renders
            read_truth(samples[0])
        size = image_size(samples[0].image or Path())
        return Side(
            {
                part: Data(
                    f"the {side} {part} set",
                    content_key(data, self.task),
                    used,
                    data.split,
                    self.mapping,
                    len(data),
                    size,
                )
                for part, data in picked.items()
            }
        )

    def _require_known_classes(self, dataset: Dataset) -> None:
        unknown = [name for name in dataset.classes(self.task) if not self.mapping.target(name)]
        if unknown and not self._study.classes:
            raise SimgapError(
                f"{dataset.path}: has {some(unknown)}, which the sim side has not; set 'classes'"
            )
