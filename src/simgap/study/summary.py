"""From a study's finished steps to its results."""

from itertools import combinations
from typing import Any

from simgap.core.results import Difference, Results, Run
from simgap.measure.analysis import Trial, analyse
from simgap.measure.estimates import Estimate, paired_difference
from simgap.measure.gaps import measure_gap
from simgap.study.halving import setting_of
from simgap.study.model_steps import Arm
from simgap.study.scoring import estimates
from simgap.study.spec import BUILT_IN, REAL_RUN, Study

MAX_COMPARED_RUNS = 6  # with more, the headline run is compared with the next few


def summarise(study: Study, arms: list[Arm]) -> Results:
    on_sim, on_real = (_estimates(arms, side, study.draws) for side in ("sim", "real"))
    stand_in = arms[0].tests["real"].load().simulated
    runs = [_run(arm, on_sim[arm.name], on_real, stand_in) for arm in arms]
    results = Results(
        name=study.name,
        classes=list(arms[0].card().classes),
        runs=runs,
        notes=_notes(study, arms, runs),
    )
    results.comparisons = _comparisons(results, on_real)
    swept = [(arm, run) for arm, run in zip(arms, runs, strict=True) if arm.name != REAL_RUN]
    if (
        len(
            {
                (arm.settings.model, arm.settings.optimiser, arm.settings.learning_rate)
                for arm, _ in swept
            }
        )
        > 1
    ):
        trials = [
            _trial(arm, run, on_sim[arm.name], on_real[arm.name])
            for arm, run in swept
            if run.status == "done"
        ]
        results.analysis = analyse(trials, study.converged)
    return results


def _estimates(arms: list[Arm], side: str, draws: int) -> dict[str, Estimate]:
    """Runs that are scored on the same frames share their resamples."""
    found: dict[str, Estimate] = {}
    for key in dict.fromkeys(arm.tests[side].key for arm in arms):
        group = [arm for arm in arms if arm.tests[side].key == key]
        truth = group[0].tests[side].mapped(group[0].task)
        truths = [truth.noting(*arm.notes(side)) for arm in group]
        scores = estimates(truths, group[0].task, [arm.tally(side) for arm in group], draws, side)
        found |= zip((arm.name for arm in group), scores, strict=True)
    return found


def _run(arm: Arm, on_sim: Estimate, on_real: dict[str, Estimate], stand_in: bool) -> Run:
    gap, card, spec = measure_gap(on_sim, on_real[arm.name]), arm.card(), arm.settings.spec
    run = Run(
        **{**dict(gap), "stand_in": stand_in},
        **card.model_dump(
            include={"status", "real_images", "val_score", "steps", "planned_steps", "history"}
        ),
        name=arm.name,
        seed=arm.settings.seed,
        model=f"models/{arm.name}",
        real_sets=[gap.real],
        settings={
            **arm.settings.model_dump(),
            "head": spec.head,
            "backbone": spec.backbone,
            "family": spec.family,
        },
    )
    if REAL_RUN in on_real:
        oracle = paired_difference((REAL_RUN, arm.name), on_real[REAL_RUN], on_real[arm.name])
        run.gap_oracle, run.gap_oracle_interval = oracle.difference, oracle.interval
    return run


def _comparisons(results: Results, on_real: dict[str, Estimate]) -> list[Difference]:
    ranked = [run.name for run in results.ranked() if run.status == "done"]
    pairs = list(combinations(ranked, 2))
    if len(ranked) > MAX_COMPARED_RUNS:
        first = results.headline().name
        pairs = [(first, other) for other in ranked[:MAX_COMPARED_RUNS] if other != first]
    return [paired_difference((a, b), on_real[a], on_real[b]) for a, b in pairs]


def _trial(arm: Arm, run: Run, on_sim: Estimate, on_real: Estimate) -> Trial:
    described = {
        key: run.settings[key]
        for key in ("head", "backbone", "family", "optimiser", "learning_rate")
    }
    scores: dict[str, Any] = {"sim": run.sim.score, "real": run.real.score, "val": run.val_score}
    return Trial(
        arm.name,
        **described,
        **scores,
        setting=setting_of(arm),
        sim_draws=on_sim.draws,
        real_draws=on_real.draws,
    )


def _notes(study: Study, arms: list[Arm], runs: list[Run]) -> list[str]:
    notes = []
    if any(run.status == "stopped" for run in runs):
        done, planned = sum(run.steps for run in runs), sum(run.planned_steps for run in runs)
        stopped = sum(run.status == "stopped" for run in runs)
        notes.append(
            f"Halving stopped {stopped} of {len(runs)} runs early, and used "
            f"{done / planned:.0%} of the "
            "training steps; --set halving=null trains them all."
        )
    if diverged := [run.name for run in runs if run.status == "diverged"]:
        notes.append(f"Diverged, and scored with their last sound weights: {', '.join(diverged)}.")
    if len({run.seed for run in runs}) == 1 < len(runs):
        notes.append("Each run has one training seed, so a margin of a point or two may be luck.")
    if arms[-1].name == REAL_RUN:
        notes.append(
            f"The run '{REAL_RUN}' trained on real labels; its sim score is on the "
            f"frames of '{arms[-2].name}'."
        )
    if not study.real:
        command = f"simgap run {study.name if study.name in BUILT_IN else 'STUDY'} --real"
        public = arms[0].task == "segment" and "road" in arms[0].train.mapping.members
        notes.append(
            f"For real photos, run: {command} "
            + ("camvid (or --real YOUR_FOLDER)" if public else "YOUR_FOLDER")
        )
    return notes
