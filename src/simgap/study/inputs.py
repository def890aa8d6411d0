"""The datasets of a study: rendered by its steps, or brought by the user."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

from simgap.core.cache import digest
from simgap.core.errors import SimgapError, some
from simgap.core.seeds import derive_seed
from simgap.data.clips import folds_by_clip
from simgap.data.leaks import same_pictures
from simgap.data.loading import open_dataset, open_unlabelled
from simgap.data.mapping import by_name, load_class_map
from simgap.render.settings import TraceSettings
from simgap.render.source import Source, load_source
from simgap.render.writer import split_ranges
from simgap.study.brought import brought_side, data_of, open_in_parts, required
from simgap.study.render_steps import develop_step, trace_steps
from simgap.study.sides import Data, Side
from simgap.study.spec import RunSpec, Study
from simgap.study.steps import Runner
from simgap.study.tune_settings import RENDERING
from simgap.study.tuning import tuned_source

STAND_IN_SPP = 8
AUTO_FOLDS, FEW_TEST_FRAMES = 4, 50


class Inputs:
    def __init__(self, study: Study, runner: Runner, dry_run: bool = False) -> None:
        """A dry run leaves worlds untuned, as tuning takes minutes."""
        self._runs = [run for _, run in study.expanded()]
        self._study = study = _with_bare_photos_unlabelled(study, self._learns_unlabelled)
        self._runner, self.is_dry_run, self.task = runner, dry_run, study.task()
        self._sides: dict[Any, Side] = {}
        self._tuned: dict[str, Source] = {}
        own = open_in_parts(study, study.sim, trains=True) if study.sim else None
        world = load_source(study.world).world
        classes = world.classes if self.task == "segment" else world.things
        self.mapping = load_class_map(study.classes) or by_name(
            own[0].classes(self.task) if own else classes
        )
        if own:
            needed = ["test", "train"] + ["val"] * (study.validate_on == "sim")
            parts = required(*own, needed, "pass it as DATA@all to have it split")
            self._sides["sim"] = brought_side(study, own[0], parts, "sim", self.mapping)
        self.folds: list[list[int]] = []  # the places in the real set of each fold's frames
        names = ["real", *(f"real{number}" for number in range(2, len(study.real) + 1))]
        self.reals = {
            name: self._real(name, data) for name, data in zip(names, study.real, strict=False)
        }
        self.is_stand_in = not self.reals
        self.reals = self.reals or {"real": self._stand_in()}

    @property
    def sides(self) -> list[Side]:
        return [*self.reals.values(), *self._sides.values()]

    @property
    def _learns_unlabelled(self) -> bool:
        return any(run.tuned or run.self_training for run in self._runs)

    def side(self, source: str, label: str, run: RunSpec) -> Side | None:
        """What a name in a run's mix stands for; None for a real set that was not given."""
        if source not in ("sim", *self._study.datasets):
            return self.reals.get(source)
        given = self._study.datasets.get(source, self._study.sim)
        if isinstance(given, str):
            if source not in self._sides:
                whole, split = open_dataset(given, self.task, self._study.names, self._study.clips)
                parts = {"train": split or whole.default_split(self.task, "train")}
                self._sides[source] = brought_side(self._study, whole, parts, source, self.mapping)
            return self._sides[source]
        key = (source, run.model_dump_json(include={*RENDERING, "world", "tuned"}))
        if key not in self._sides:  # runs that render alike share one side
            self._sides[key] = self._render(source, label if given is None else source, run)
        return self._sides[key]

    @cached_property
    def unlabelled(self) -> Data | None:
        """The real images that may be learnt from without their labels."""
        study = self._study
        if not study.unlabelled:
            found = None if self.folds else self.reals["real"].splits.get("train")
        else:
            images = open_unlabelled(study.unlabelled, study.clips)
            found = data_of("the unlabelled set", images, images, None, self.mapping)
        for test in (side.splits["test"] for side in self.reals.values() if not side.developing):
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
        if (real := self.reals["real"]).developing and not self._runner.is_done(real.developing):
            self._runner.complete(real.shards)
            self._runner.complete([real.developing])

    def _real(self, name: str, data: str) -> Side:
        study = self._study
        whole, parts = open_in_parts(study, data, trains=False)
        is_small = "train" in parts and len(whole.pick(parts["test"])) < FEW_TEST_FRAMES
        if name == "real" and (
            count := AUTO_FOLDS * is_small if study.folds == "auto" else study.folds
        ):
            pooled = whole.pick("all" if "train" in parts else parts["test"]).labelled(self.task)
            side = brought_side(
                study, replace(pooled, notes=()), {"test": pooled.split}, name, self.mapping
            )
            self.folds = folds_by_clip(pooled, count, study.seed)
            return Side({"test": side.splits["test"], "train": side.splits["test"]})
        needed = ["test"] + ["val"] * (study.validate_on == name)
        wanted = ["val"] * (name == "real" and study.question in ("labels", "ladder"))
        if self._trains_on(name) or (
            name == "real" and study.train_on_real and not whole.simulated
        ):
            wanted.append("train")
        needed += [part for part in wanted if part in parts]
        chosen = required(whole, parts, needed, "set validate_on=sim")
        return brought_side(study, whole, chosen, name, self.mapping)

    def _trains_on(self, name: str) -> bool:
        is_unlabelled = name == "real" and self._learns_unlabelled and not self._study.unlabelled
        return is_unlabelled or any(name in run.mix for run in self._runs)

    def _stand_in(self) -> Side:
        study, frames = self._study, self._study.frames
        # A seed of its own keeps its scenes apart from every training scene.
        seed = derive_seed(study.seed, "stand-in")
        settings = TraceSettings(spp=STAND_IN_SPP, size=study.size, seed=seed)
        # With photos to learn from, a stand-in's labels would be beside the point.
        train = frames.train * (self._trains_on("real") and not study.unlabelled)
        val = frames.val * (study.validate_on == "real")
        val = val or frames.test * (bool(train) and study.question in ("labels", "ladder"))
        source = load_source(study.stand_in_world())
        return self._rendered("stand-in", "stand-in", source, settings, (train, val), None)

    def _render(self, name: str, label: str, run: RunSpec) -> Side:
        study = self._study
        values = {**run.model_dump(include={*RENDERING}), "size": study.size}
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
        side: str,
        source: Source,
        settings: TraceSettings,
        train_and_val: tuple[int, int],
        counts: list[int] | None,
    ) -> Side:
        spans = split_ranges(*train_and_val, self._study.frames.test, source.clip_length)
        shards = trace_steps(self._runner, label, source, settings, range(spans["test"][1]), counts)
        step = develop_step(self._runner, label, source, settings, spans, shards)
        shared: dict[str, Any] = {
            "key": step.key,
            "origin": self._runner.folder(step),
            "mapping": self.mapping,
            "size": settings.size,
            "needs": (step.key,),
        }
        splits = {
            split: Data(f"the {side} {split} set", split=split, images=end - start, **shared)
            for split, (start, end) in spans.items()
        }
        return Side(splits, shards, step, (source, settings))


def _progression(run: RunSpec) -> str:
    """The same for runs that trace the same paths, whatever their sensor and their samples."""
    world = {key: value for key, value in run.world.items() if key != "sensor"}
    return digest(run.model_dump(include={*RENDERING} - {"spp"}), world, run.tuned == "world")


def _with_bare_photos_unlabelled(study: Study, learns_unlabelled: bool) -> Study:
    """A real set with no labels can still be learnt from."""
    if learns_unlabelled and len(study.real) == 1 and not (study.unlabelled or study.sim):
        whole, _ = open_dataset(study.real[0], study.task(), study.names, study.clips)
        if whole.format == "images":
            return study.model_copy(update={"real": [], "unlabelled": study.real[0]})
    return study
