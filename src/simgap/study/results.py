"""From a study's finished steps to its results."""

from simgap.core.errors import some
from simgap.core.results import Results, Run
from simgap.diagnose.explanation import Evidence, explained_gap
from simgap.measure.estimates import Estimate, paired_difference
from simgap.study.analysis import QUESTIONS
from simgap.study.analysis.groups import Estimates, Outcome, effects, settings_of
from simgap.study.config import BUILT_IN, REAL_RUN, Study
from simgap.study.datasets.inputs import Inputs
from simgap.study.scoring import estimates
from simgap.study.steps.diagnosis import SIDES, with_tested_findings
from simgap.study.steps.model import Job
from simgap.study.steps.statistics import profile_of


def summarise(
    study: Study, inputs: Inputs, jobs: list[Job], left_out: dict[str, list[str]]
) -> Results:
    found = {side: _estimates(jobs, side, study.draws) for side in jobs[0].tests}
    runs = [_run(job, jobs, found) for job in jobs]
    notes = _notes(study, inputs, jobs, runs)
    notes += [
        f"Left out, missing {missing}: {some(names, 6)}." for missing, names in left_out.items()
    ]
    results = Results(name=study.name, classes=list(jobs[0].card().classes), runs=runs, notes=notes)
    question = QUESTIONS[study.question]
    done = [job for job, run in zip(jobs, runs, strict=True) if run.status == "done"]
    settings = question.prepare(settings_of(done, found))
    results.groups = [s.record() for s in settings]
    results.effects = effects(settings)
    rivals = sum("real" not in setting.job.trained_on() for setting in settings)
    if rivals > 1 and results.headline().val_score is None:
        results.notes.append(
            f"The best of {rivals} settings is picked by its test score, which is a little "
            "optimistic; set validate_on to pick by validation."
        )
    labelled = not inputs.is_stand_in or "train" in inputs.reals["real"].splits
    question.answer(results, Outcome(study, jobs, settings, found, labelled))
    place = runs.index(results.headline())
    evidence = [_evidence(jobs[place], side, found) for side in SIDES]
    results.runs[place] = with_tested_findings(runs[place], jobs[place], evidence)
    return results


def _estimates(jobs: list[Job], side: str, draws: int) -> dict[str, Estimate]:
    """Runs that are scored on the same frames share their resamples."""
    found: dict[str, Estimate] = {}
    for key in dict.fromkeys(job.tests[side].key for job in jobs):
        group = [job for job in jobs if job.tests[side].key == key]
        truth = group[0].tests[side].mapped(group[0].task)
        truths = [truth.with_notes(*job.notes(side)) for job in group]
        scores = estimates(truths, group[0].task, [job.tally(side) for job in group], draws, side)
        found |= zip((job.name for job in group), scores, strict=True)
    return found


def _evidence(job: Job, side: str, found: Estimates) -> Evidence:
    clips = [sample.clip for sample in job.tests[side].load().samples]
    return Evidence(
        found[side][job.name], job.tally(side), clips, profile_of(job, side), *job.mistakes(side)
    )


def _run(job: Job, jobs: list[Job], found: Estimates) -> Run:
    card = job.card()
    stand_in = job.tests["real"].load().simulated
    on_sim, on_photos = (_evidence(job, side, found) for side in ("sim", "real"))
    gap = explained_gap(on_sim, on_photos, stand_in, card.settings.max_area)
    spec = job.settings.spec
    on_real = found["real"]
    run = Run(
        **dict(gap),
        **card.model_dump(include={"real_images", "steps", "planned_steps", "history"}),
        name=job.name,
        status=job.status(),
        val_score=job.val_score(),
        seed=job.settings.seed,
        model=f"models/{job.name}",
        trained_on=job.trained_on(),
        real_sets=[found[side][job.name].score for side in found if side.startswith("real")],
        settings={
            **job.settings.model_dump(),
            **job.run.model_dump(exclude={"train", "mix"}),
            "head": spec.head,
            "backbone": spec.backbone,
            "family": spec.family,
        },
    )
    if "val" in found:
        run.val_score = found["val"][job.name].score.score

    def likeness(control: Job) -> tuple[bool, bool]:
        return control.settings.model == job.settings.model, control.settings.seed == run.seed

    if control := max((other for other in jobs if other.is_control), key=likeness, default=None):
        oracle = paired_difference(
            (control.name, job.name), on_real[control.name], on_real[job.name]
        )
        run.gap_oracle = oracle.difference
        run.gap_oracle_interval = oracle.interval
    return run


def _notes(study: Study, inputs: Inputs, jobs: list[Job], runs: list[Run]) -> list[str]:
    notes = []
    if any(run.status == "stopped" for run in runs):
        done = sum(run.steps for run in runs)
        planned = sum(run.planned_steps for run in runs)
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
    if len(jobs) > 1 and jobs[-1].name == REAL_RUN:
        notes.append(
            f"The run '{REAL_RUN}' trained on real labels; its sim score is on the "
            f"frames of '{jobs[-2].name}'."
        )
    if inputs.folds:
        notes.append(
            f"The real set was cross-validated by clip in {len(inputs.folds)} folds: a frame is "
            "scored by the model that did not train on its fold. models/ has the first fold's."
        )
    if inputs.is_stand_in and not (study.predictions and inputs.unlabelled_photos):
        command = f"simgap run {study.name if study.name in BUILT_IN else 'STUDY'} --real"
        public = jobs[0].task.labels == "mask" and "road" in inputs.mapping.members
        notes.append(
            f"For real photos, run: {command} "
            + ("camvid (or --real YOUR_FOLDER)" if public else "YOUR_FOLDER")
        )
    return notes
