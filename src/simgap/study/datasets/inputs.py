"""The datasets of a study: rendered by its steps, or the user's own."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

from simgap.core.cache import digest
from simgap.core.errors import SimgapError, some
from simgap.core.seeds import derive_seed
from simgap.data.classes.mapping import by_name, load_class_map
from simgap.data.loading import open_dataset, open_unlabelled
from simgap.data.splits.clips import folds_by_clip
from simgap.data.splits.leaks import same_pictures
from simgap.pipeline.steps import Runner
from simgap.render.settings import ENGINE_KEYS, TraceSettings
from simgap.render.source import Source, load_source
from simgap.render.writer import split_ranges
from simgap.study.analysis import QUESTIONS
from simgap.study.config import RunSpec, Study
from simgap.study.datasets.refs import DatasetRef, SplitRef
from simgap.study.datasets.user import (
    halved,
    open_for_testing,
    open_in_parts,
    required,
    split_ref,
    user_dataset,
)
from simgap.study.steps.render import develop_step, trace_steps
from simgap.study.tune.tuner import tuned_source

STAND_IN_SPP = 8
AUTO_FOLDS = 4
FEW_TEST_FRAMES = 50


class Inputs:
    def __init__(self, study: Study, runner: Runner, dry_run: bool = False) -> None:
        """A dry run leaves worlds untuned, as tuning takes minutes."""
        self._runs = [run for _, run in study.expanded()]
        self._study = study = _with_bare_photos_unlabelled(
            study, self._learns_unlabelled or study.predictions
        )
        self._runner = runner
        self.is_dry_run = dry_run
        self.task = study.task()
        self._datasets: dict[Any, DatasetRef] = {}
        self._tuned: dict[str, Source] = {}
        own = open_in_parts(study, study.sim, trains=True) if study.sim else None
        world = load_source(study.world).world
        classes = self.task.world_classes(world)
        self.mapping = load_class_map(study.classes) or by_name(
            own[0].classes(self.task.labels) if own else classes
        )
        if own:
            needed = ["test", "train", "val"] if study.validate_on == "sim" else ["test", "train"]
            parts = required(*own, needed, "pass it as DATA@all to have it split")
            self._datasets["sim"] = user_dataset(study, own[0], parts, "sim", self.mapping)
        self.folds: list[list[int]] = []  # the places in the real set of each fold's frames
        names = ["real", *(f"real{number}" for number in range(2, len(study.real) + 1))]
        self.reals = {
            name: self._real(name, data) for name, data in zip(names, study.real, strict=False)
        }
        if study.half and not self.reals:
            raise SimgapError(f"{study.unlabelled}: has no labels, which scoring half of it needs")
        if study.half:
            self.reals["real"] = halved(self.reals["real"], study.half)
        self.is_stand_in = not self.reals
        self.reals = self.reals or {"real": self._stand_in()}

    @property
    def datasets(self) -> list[DatasetRef]:
        return [*self.reals.values(), *self._datasets.values()]

    @property
    def _learns_unlabelled(self) -> bool:
        return any(run.tuned or run.self_training for run in self._runs)

    @property
    def unlabelled_photos(self) -> SplitRef | None:
        """The user's real images, if none of them has labels."""
        return self.unlabelled if self.is_stand_in and self._study.unlabelled else None

    def sim(self, label: str, run: RunSpec) -> DatasetRef:
        found = self.dataset("sim", label, run)
        assert found
        return found

    def dataset(self, source: str, label: str, run: RunSpec) -> DatasetRef | None:
        """What a name in a run's mix stands for; None for a real set that was not given."""
        if source not in ("sim", *self._study.datasets):
            return self.reals.get(source)
        given = self._study.datasets.get(source, self._study.sim)
        if isinstance(given, str):
            if source not in self._datasets:
                whole, split = open_dataset(
                    given, self.task.labels, self._study.names, self._study.clips, self._study.boxes
                )
                parts = {"train": split or whole.default_split(self.task.labels, "train")}
                self._datasets[source] = user_dataset(
                    self._study, whole, parts, source, self.mapping
                )
            return self._datasets[source]
        key = (source, run.model_dump_json(include={*ENGINE_KEYS, "world", "tuned"}))
        if key not in self._datasets:  # runs that render alike share one dataset
            self._datasets[key] = self._render(source, label if given is None else source, run)
        return self._datasets[key]

    @cached_property
    def unlabelled(self) -> SplitRef | None:
        """The real images that may be learnt from without their labels."""
        study = self._study
        if not study.unlabelled:
            found = None if self.folds else self.reals["real"].splits.get("train")
        else:
            images = open_unlabelled(study.unlabelled, study.clips)
            found = split_ref("the unlabelled set", images, images, None, self.mapping)
        for test in (
            dataset.splits["test"] for dataset in self.reals.values() if not dataset.develop_step
        ):
            # A train split may run on into the test split, which its scores already say.
            pairs = (
                same_pictures(found.load().samples, test.load().samples, not study.unlabelled)
                if found
                else []
            )
            if pairs:
                raise SimgapError(
                    f"{study.unlabelled or study.real[0]}: holds {len(pairs)} of the test images "
                    f"({some(pairs)}), which must not be tuned or trained on; take them out"
                )
        return found

    def render_stand_in(self) -> None:
        """Now, for a choice that needs its images."""
        if (real := self.reals["real"]).develop_step and not self._runner.is_done(
            real.develop_step
        ):
            self._runner.complete(real.shards)
            self._runner.complete([real.develop_step])

    def _real(self, name: str, data: str) -> DatasetRef:
        study = self._study
        if not self._needs_splits(name):
            whole, split = open_for_testing(study, data)
            return user_dataset(study, whole, {"test": split}, name, self.mapping)
        whole, parts = open_in_parts(study, data, trains=False)
        is_small = "train" in parts and len(whole.pick(parts["test"])) < FEW_TEST_FRAMES
        automatic = AUTO_FOLDS if is_small else None
        count = automatic if study.folds == "auto" else study.folds
        if name == "real" and count:
            pooled = whole.pick("all" if "train" in parts else parts["test"]).labelled(
                self.task.labels
            )
            dataset = user_dataset(
                study, replace(pooled, notes=()), {"test": pooled.split}, name, self.mapping
            )
            self.folds = folds_by_clip(pooled, count, study.seed)
            return DatasetRef({"test": dataset.splits["test"], "train": dataset.splits["test"]})
        needed = ["test", "val"] if study.validate_on == name else ["test"]
        wanted = ["val"] if name == "real" and QUESTIONS[study.question].needs_validation else []
        if self._trains_on(name) or (
            name == "real" and study.train_on_real and not whole.simulated
        ):
            wanted.append("train")
        needed += [part for part in wanted if part in parts]
        chosen = required(whole, parts, needed, "set validate_on=sim")
        return user_dataset(study, whole, chosen, name, self.mapping)

    def _needs_splits(self, name: str) -> bool:
        """Whether anything but the final score may use some of that real set."""
        study = self._study
        of_first = study.train_on_real or study.folds or QUESTIONS[study.question].needs_validation
        return (
            self._trains_on(name)
            or study.validate_on == name
            or (name == "real" and bool(of_first))
        )

    def _trains_on(self, name: str) -> bool:
        is_unlabelled = name == "real" and self._learns_unlabelled and not self._study.unlabelled
        has_other_half = name == "real" and self._study.half
        return is_unlabelled or (not has_other_half and any(name in run.mix for run in self._runs))

    def _stand_in(self) -> DatasetRef:
        study = self._study
        frames = self._study.frames
        # A seed of its own keeps its scenes apart from every training scene.
        seed = derive_seed(study.seed, "stand-in")
        settings = TraceSettings(spp=STAND_IN_SPP, size=study.frame_size(), seed=seed)
        # With photos to learn from, a stand-in's labels would be beside the point.
        train = frames.train if self._trains_on("real") and not study.unlabelled else 0
        val = frames.val if study.validate_on == "real" else 0
        if train and QUESTIONS[study.question].needs_validation:
            val = val or frames.test
        source = load_source(study.stand_in_world())
        return self._rendered("stand-in", "stand-in", source, settings, (train, val), None)

    def _render(self, name: str, label: str, run: RunSpec) -> DatasetRef:
        study = self._study
        values = {**run.model_dump(include={*ENGINE_KEYS}), "size": study.frame_size()}
        seed = study.seed if name == "sim" else derive_seed(study.seed, name)
        settings = TraceSettings.parse({**values, "seed": seed}, label)
        source = load_source(study.datasets.get(name, study.world), run.world)
        if run.tuned and name == "sim" and not self.is_dry_run:
            source = self._tune(source, settings, run.tuned)
        counts = self._sample_counts[_progression(run)] if name == "sim" else None
        return self._rendered(
            label, name, source, settings, (study.frames.train, study.frames.val), counts
        )

    @cached_property
    def _sample_counts(self) -> dict[str, list[int] | None]:
        """Path-traced runs that differ only in samples are snapshots of one render."""
        counts = defaultdict(set)
        for run in self._runs:
            counts[_progression(run)].add(TraceSettings(engine=run.engine, spp=run.spp).samples)
        return {key: sorted(found) for key, found in counts.items()}

    def _tune(self, source: Source, settings: TraceSettings, part: str) -> Source:
        key = digest(source.written(), settings.model_dump(), part)
        if key not in self._tuned:
            assert self.unlabelled
            self.render_stand_in()
            own = settings.model_dump() | {"spp": settings.samples, "seed": self._study.seed}
            tuning = self._study.tuning.model_copy(update=own)
            images = self.unlabelled.load()
            self._tuned[key] = tuned_source(
                self._runner, source, images, tuning, part == "sensor"
            ).source
        return self._tuned[key]

    def _rendered(
        self,
        label: str,
        dataset: str,
        source: Source,
        settings: TraceSettings,
        train_and_val: tuple[int, int],
        counts: list[int] | None,
    ) -> DatasetRef:
        spans = split_ranges(*train_and_val, self._study.frames.test, source.clip_length)
        shards = trace_steps(self._runner, label, source, settings, range(spans["test"][1]), counts)
        step = develop_step(self._runner, label, source, settings, spans, shards)
        shared: dict[str, Any] = {
            "key": step.key,
            "origin": self._runner.folder(step),
            "mapping": self.mapping,
            "size": settings.size,
            "boxes": self._study.boxes,
            "needs": (step.key,),
        }
        splits = {
            split: SplitRef(f"the {dataset} {split} set", split=split, images=end - start, **shared)
            for split, (start, end) in spans.items()
        }
        return DatasetRef(splits, shards, step, (source, settings))


def _progression(run: RunSpec) -> str:
    """The same for runs that trace the same paths, whatever their sensor and their samples."""
    world = {key: value for key, value in run.world.items() if key != "sensor"}
    return digest(run.model_dump(include={*ENGINE_KEYS} - {"spp"}), world, run.tuned == "world")


def _with_bare_photos_unlabelled(study: Study, has_use: bool) -> Study:
    """A real set with no labels can still be learnt from, or predicted for."""
    if has_use and len(study.real) == 1 and not (study.unlabelled or study.sim):
        whole, _ = open_dataset(study.real[0], study.task().labels, study.names, study.clips)
        if whole.format == "images" or all(s.mask is s.boxes is None for s in whole.samples):
            return study.model_copy(update={"real": [], "unlabelled": study.real[0]})
    return study
