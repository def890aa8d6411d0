"""From a study's finished steps to its results."""

from itertools import combinations
from typing import Any

from simgap.core.errors import some
from simgap.core.results import Difference, Results, Run
from simgap.diagnose.explanation import Evidence, as_stand_in, explained_gap
from simgap.measure.analysis import Trial, analyse
from simgap.measure.estimates import Estimate, paired_difference
from simgap.study.fidelity import fidelity_of, with_repeats
from simgap.study.groups import Estimates, effects, settings_of
from simgap.study.halving import setting_of
from simgap.study.inputs import Inputs
from simgap.study.label_curve import label_curve
from simgap.study.ladder import ladder_of
from simgap.study.model_steps import Arm
from simgap.study.scoring import estimates
from simgap.study.set_steps import profile_of
from simgap.study.spec import BUILT_IN, REAL_RUN, Study

MAX_COMPARED_RUNS = 6  # with more, the headline run is compared with the next few


def summarise(
    study: Study, inputs: Inputs, arms: list[Arm], left_out: dict[str, list[str]]
) -> Results:
    found = {side: _estimates(arms, side, study.draws) for side in arms[0].tests}
    runs = [_run(arm, arms, found) for arm in arms]
    notes = _notes(study, inputs, arms, runs)
    notes += [
        f"Left out, for want of {lack}: {some(names, 6)}." for lack, names in left_out.items()
    ]
    results = Results(name=study.name, classes=list(arms[0].card().classes), runs=runs, notes=notes)
    done = [(arm, run) for arm, run in zip(arms, runs, strict=True) if run.status == "done"]
    settings = settings_of([arm for arm, _ in done], found)
    settings = with_repeats(settings) if study.question == "fidelity" else settings
    results.groups, results.effects = [s.record() for s in settings], effects(settings)
    rivals = sum("real" not in setting.arm.trained_on() for setting in settings)
    if rivals > 1 and results.headline().val_score is None:
        results.notes.append(
            f"The best of {rivals} settings is picked by its test score, which is a little "
            "optimistic; set validate_on to pick by validation."
        )
    if study.question == "fidelity":
        results.fidelity = fidelity_of(settings)
    elif study.question == "labels":
        results.labels = label_curve(settings)
        if results.labels and runs[0].stand_in:
            results.labels.worth = [as_stand_in(line) for line in results.labels.worth]
    elif study.question == "ladder":
        is_blind = inputs.is_stand_in and "train" not in inputs.reals["real"].splits
        results.ladder = ladder_of(settings, not is_blind)
    elif len(settings) == len(done):  # with several seeds, single runs are not compared
        results.comparisons = _comparisons(results, found["real"])
    swept = [arm.settings for arm in arms if not arm.is_control]
    if not study.question and len({(s.model, s.optimiser, s.learning_rate) for s in swept}) > 1:
        trials = [
            _trial(arm, run, found["sim"][arm.name], found["real"][arm.name])
            for arm, run in done
            if not arm.is_control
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


def _evidence(arm: Arm, side: str, found: Estimates) -> Evidence:
    clips = [sample.clip for sample in arm.tests[side].load().samples]
    return Evidence(
        found[side][arm.name], arm.tally(side), clips, profile_of(arm, side), *arm.mistakes(side)
    )


def _run(arm: Arm, arms: list[Arm], found: Estimates) -> Run:
    stand_in = arm.tests["real"].load().simulated
    on_sim, on_photos = (_evidence(arm, side, found) for side in ("sim", "real"))
    gap = explained_gap(on_sim, on_photos, stand_in, arm.settings.max_area)
    card, spec, on_real = arm.card(), arm.settings.spec, found["real"]
    run = Run(
        **dict(gap),
        **card.model_dump(include={"real_images", "steps", "planned_steps", "history"}),
        name=arm.name,
        status=arm.status(),
        val_score=arm.val_score(),
        seed=arm.settings.seed,
        model=f"models/{arm.name}",
        trained_on=arm.trained_on(),
        real_sets=[found[side][arm.name].score for side in found if side.startswith("real")],
        settings={
            **arm.settings.model_dump(),
            **arm.run.model_dump(exclude={"train", "mix"}),
            "head": spec.head,
            "backbone": spec.backbone,
            "family": spec.family,
        },
    )
    if "val" in found:
        run.val_score = found["val"][arm.name].score.score

    def likeness(control: Arm) -> tuple[bool, bool]:
        return control.settings.model == arm.settings.model, control.settings.seed == run.seed

    if control := max((other for other in arms if other.is_control), key=likeness, default=None):
        oracle = paired_difference(
            (control.name, arm.name), on_real[control.name], on_real[arm.name]
        )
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


def _notes(study: Study, inputs: Inputs, arms: list[Arm], runs: list[Run]) -> list[str]:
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
        notes.append(
            "Each run has one training seed. Intervals between render settings take the luck of "
            "training from the scatter of the runs at 40 samples and more, if there are several."
            if study.question == "fidelity"
            else "Each run has one training seed, so a margin of a point or two may be luck."
        )
    if len(arms) > 1 and arms[-1].name == REAL_RUN:
        notes.append(
            f"The run '{REAL_RUN}' trained on real labels; its sim score is on the "
            f"frames of '{arms[-2].name}'."
        )
    if inputs.folds:
        notes.append(
            f"The real set was cross-validated by clip in {len(inputs.folds)} folds: a frame is "
            "scored by the model that did not train on its fold. models/ has the first fold's."
        )
    if inputs.is_stand_in:
        command = f"simgap run {study.name if study.name in BUILT_IN else 'STUDY'} --real"
        public = arms[0].task == "segment" and "road" in inputs.mapping.members
        notes.append(
            f"For real photos, run: {command} "
            + ("camvid (or --real YOUR_FOLDER)" if public else "YOUR_FOLDER")
        )
    return notes
