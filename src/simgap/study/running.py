"""The command `run`: from a study to its steps, its results and its report."""

import shutil
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from simgap.core.cache import default_cache
from simgap.core.errors import SimgapError
from simgap.core.files import new_folder, read_yaml, require_unused, write_yaml
from simgap.core.progress import say
from simgap.core.results import Results, Run
from simgap.data.mapping import ClassMap, by_name, load_class_map
from simgap.measure.estimates import Estimate, paired_difference
from simgap.measure.gaps import measure_gap
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source
from simgap.render.writer import split_ranges
from simgap.report.pages import write_results
from simgap.study import plan
from simgap.study.paths import PathLike, free_folder
from simgap.study.pictures import best_and_worst, same_scenes
from simgap.study.plan import Data
from simgap.study.real import RealSide, real_side
from simgap.study.scoring import estimates
from simgap.study.spec import BUILT_IN, REAL_RUN, Study, load_study
from simgap.study.steps import Runner, Step
from simgap.train.card import ModelCard
from simgap.train.settings import TrainSettings

MAX_COMPARED_RUNS = 6  # with more, each is compared with the best alone


@dataclass(frozen=True)
class _Arm:
    """One model's steps. The lists hold the sim side and then the real."""

    name: str
    seed: int
    sim_test: Data
    training: Step
    predicting: list[Step]
    scoring: list[Step]


def run(
    study: str | Path,
    real: PathLike | None = None,
    out: PathLike | None = None,
    *,
    set: dict[str, Any] | None = None,
    cache: PathLike | None = None,
    dry_run: bool = False,
    executor: Executor | None = None,
) -> Results:
    """Run a built-in study or a study file. Finished steps are reused from `cache`.

    `set` changes settings by dotted key. A dry run only lists the steps, in the result's notes.
    """
    spec = load_study(study, {**(set or {}), **({"real": str(real)} if real else {})})
    resolved = _resolved(spec)
    folder = _output_folder(spec, resolved, out)
    runner = Runner(Path(cache or default_cache()), executor)
    mapping = load_class_map(spec.classes) or by_name(load_source(spec.world).world.classes)
    side = real_side(spec, mapping, runner)
    arms, phases = _plan(spec, mapping, side, runner)
    if dry_run:
        listed = [
            f"{s.label} ({'cached' if runner.is_done(s) else 'to do'})"
            for phase in phases
            for s in phase
        ]
        return Results(name=spec.name, classes=list(mapping.members), runs=[], notes=listed)
    for phase in phases:
        runner.complete(phase)
    say(
        f"{len(runner.ran)} steps ran, and {sum(map(len, phases)) - len(runner.ran)} "
        "came from the cache"
    )
    results = _results(spec, arms, side, runner)
    _publish(folder, results, resolved, arms, side, runner)
    results.folder = str(folder)
    return results


def _resolved(spec: Study) -> dict[str, Any]:
    """Every setting written out, so that the study reruns alike when defaults change."""
    worlds = {name: load_source(getattr(spec, name)).written() for name in ("world", "stand_in")}
    training = spec.training().model_dump(exclude=None if "seed" in spec.train else {"seed"})
    return {**spec.model_dump(mode="json"), **worlds, "train": training}


def _output_folder(spec: Study, resolved: dict[str, Any], out: PathLike | None) -> Path:
    def holds_this_study(folder: Path) -> bool:
        return (folder / "study.yaml").is_file() and read_yaml(folder / "study.yaml") == resolved

    folder = Path(out) if out else free_folder(spec.name, holds_this_study)
    if (folder / "study.yaml").is_file() and not holds_this_study(folder):
        raise SimgapError(
            f"{folder}: holds a study with other settings; choose another --out or remove it"
        )
    if not holds_this_study(folder):
        require_unused(folder)
    return folder


def _plan(
    spec: Study, mapping: ClassMap, side: RealSide, runner: Runner
) -> tuple[list[_Arm], list[list[Step]]]:
    """The arms, and all steps in phases; a step needs only those of earlier phases."""
    shards, developing, arms = list(side.shards), list(side.developing), []
    splits = split_ranges(spec.frames.train, 0, spec.frames.test)

    def arm(name: str, train: Data, sim_test: Data, settings: TrainSettings) -> _Arm:
        training = plan.train_step(runner, name, train, settings)
        predicting = [
            plan.predict_step(runner, name, training, data) for data in (sim_test, side.test)
        ]
        pairs = zip(predicting, (sim_test, side.test), strict=True)
        scoring = [plan.score_step(runner, name, *pair) for pair in pairs]
        return _Arm(name, settings.seed, sim_test, training, predicting, scoring)

    for name, entry in spec.rendered_runs.items():
        tracing = TraceSettings(
            engine=entry.engine,
            spp=entry.spp,
            bounces=entry.bounces,
            size=spec.size,
            seed=spec.seed,
        )
        own_shards, dataset = plan.render_steps(
            runner, name, load_source(spec.world, entry.world), tracing, splits
        )
        shards += own_shards
        developing.append(dataset)
        train, test = (
            Data(f"the sim {s} set", dataset.key, runner.folder(dataset), s, mapping)
            for s in ("train", "test")
        )
        arms.append(arm(name, train, test, spec.training(entry)))
    if side.train:
        arms.append(arm(REAL_RUN, side.train, arms[-1].sim_test, spec.training()))
    later = [
        [a.training for a in arms],
        [s for a in arms for s in a.predicting],
        [s for a in arms for s in a.scoring],
    ]
    return arms, [
        list({s.key: s for s in phase}.values()) for phase in (shards, developing, *later)
    ]


def _results(spec: Study, arms: list[_Arm], side: RealSide, runner: Runner) -> Results:
    def scores(data: Data, steps: list[Step], stream: str) -> list[Estimate]:
        tallies = [plan.load_tally(runner.folder(step)) for step in steps]
        return estimates([data.mapped()] * len(steps), "segment", tallies, spec.draws, stream)

    on_real = dict(
        zip(
            (a.name for a in arms),
            scores(side.test, [a.scoring[1] for a in arms], "real"),
            strict=True,
        )
    )
    runs = []
    for arm in arms:
        (on_sim,) = scores(arm.sim_test, arm.scoring[:1], "sim")
        gap = measure_gap(on_sim, on_real[arm.name])
        gap.stand_in = side.test.load().simulated
        card = ModelCard.read(runner.folder(arm.training))
        entry = Run(
            **dict(gap),
            name=arm.name,
            seed=arm.seed,
            model=f"models/{arm.name}",
            real_images=card.real_images,
            real_sets=[gap.real],
        )
        if side.train:
            oracle = paired_difference((REAL_RUN, arm.name), on_real[REAL_RUN], on_real[arm.name])
            entry.gap_oracle, entry.gap_oracle_interval = oracle.difference, oracle.interval
        runs.append(entry)
    ranked = sorted(on_real, key=lambda name: -on_real[name].score.score)
    pairs = [
        (a, b)
        for a, b in combinations(ranked, 2)
        if len(ranked) <= MAX_COMPARED_RUNS or a == ranked[0]
    ]
    comparisons = [paired_difference((a, b), on_real[a], on_real[b]) for a, b in pairs]
    notes = (
        [
            f"The run '{REAL_RUN}' trained on real labels; its sim score is on the "
            f"frames of '{arms[-2].name}'."
        ]
        if side.train
        else []
    )
    if not spec.real:
        study = spec.name if spec.name in BUILT_IN else "STUDY"
        notes.append(
            f"For real photos, run: simgap run {study} --real camvid (or --real YOUR_FOLDER)"
        )
    return Results(
        name=spec.name,
        classes=list(side.test.mapping.members),
        runs=runs,
        comparisons=comparisons,
        notes=notes,
    )


def _publish(
    folder: Path,
    results: Results,
    resolved: dict[str, Any],
    arms: list[_Arm],
    side: RealSide,
    runner: Runner,
) -> None:
    shown = next(arm for arm in arms if arm.name == results.headline().name)
    again = (folder / "study.yaml").exists()
    if again:
        say(f"refreshing {folder}, which holds this same study")
    with new_folder(folder, refresh=again) as scratch:
        write_yaml(scratch / "study.yaml", resolved)
        for arm in arms:
            shutil.copytree(runner.folder(arm.training), scratch / "models" / arm.name)
        rendered = {
            arm.name: arm.sim_test.load()
            for arm in arms[:MAX_COMPARED_RUNS]
            if arm.name != REAL_RUN
        }
        paired = plan.paired_with(runner.folder(shown.predicting[1]), side.test)
        quality = plan.load_tally(runner.folder(shown.scoring[1])).quality()
        results.pictures = same_scenes(scratch, rendered) + best_and_worst(
            scratch, paired, quality, 0
        )
        write_results(scratch, results)
