"""From a study to its steps, its results and its report."""

from filelock import FileLock

from simgap.core.cache import digest
from simgap.core.errors import SimgapError, some
from simgap.core.files import PathLike
from simgap.core.progress import say
from simgap.core.results import Plan, Results
from simgap.pipeline.steps import Runner
from simgap.report.pages import REPORT
from simgap.study.analysis import QUESTIONS
from simgap.study.config import Study
from simgap.study.costs import plan_of
from simgap.study.datasets.inputs import Inputs
from simgap.study.datasets.refs import DatasetRef
from simgap.study.halving import train_jobs
from simgap.study.output.folder import claim, output_folder, publish
from simgap.study.output.preview import save_preview
from simgap.study.plan import Planner
from simgap.study.results import summarise
from simgap.study.steps.model import Job
from simgap.study.steps.statistics import profile_step


def run_study(
    spec: Study, runner: Runner, out: PathLike | None, dry_run: bool, measure: bool
) -> Results | Plan:
    written = spec.written()
    folder = output_folder(spec, written, out)
    inputs = Inputs(spec, runner, dry_run)
    planner = Planner(spec, inputs, runner)
    if not (jobs := planner.jobs()):
        raise SimgapError(f"{spec.name}: no run can be made; missing {some(planner.left_out)}")
    if dry_run:
        return plan_of(spec, inputs.datasets, jobs, runner, measure)
    if spec.preview and not spec.sim:
        claim(folder, written)
        save_preview(folder, inputs.sim(jobs[0].name, jobs[0].run), runner)
    _render(inputs.datasets, jobs, runner)
    train_jobs(jobs, spec.halving, runner)
    if not (jobs := _scored(spec, jobs, runner)):
        raise runner.failure()
    results = summarise(spec, inputs, jobs, planner.left_out)
    say(f"{len(runner.ran)} steps ran, and {len(runner.reused)} came from the cache")
    results.failures = runner.failures
    with FileLock(runner.cache / "steps" / f"out-{digest(str(folder.resolve()))}.lock"):
        output_folder(spec, written, folder)  # another study may have taken it meanwhile
        claim(folder, written)
        publish(folder, results, spec, jobs, inputs.unlabelled_photos)
    if results.failures:
        raise SimgapError(
            f"{runner.failure()}; the runs that did not need it are in {folder / REPORT}"
        )
    results.folder = str(folder)
    return results


def _render(datasets: list[DatasetRef], jobs: list[Job], runner: Runner) -> None:
    developing = [dataset.develop_step for dataset in datasets if dataset.develop_step]
    shards = [
        shard
        for dataset in datasets
        if dataset.develop_step and not runner.is_done(dataset.develop_step)
        for shard in dataset.shards
    ]
    if not all(map(runner.is_done, shards)):  # weights that cannot be had should not wait for this
        from simgap.train.model import backbone_weights

        for settings in {(a.settings.model, a.settings.weights): a.settings for a in jobs}.values():
            backbone_weights(settings)
    runner.attempt(shards)
    runner.attempt(developing)


def _scored(spec: Study, jobs: list[Job], runner: Runner) -> list[Job]:
    """Predict and score; return the runs for which every step succeeded."""
    describe = [profile_step, *QUESTIONS[spec.question].steps]
    last = [
        [job.score_step(side) for side in job.tests]
        + [make(job, side) for make in describe for side in ("sim", "real")]
        for job in jobs
    ]
    runner.attempt([job.predict_step(side) for job in jobs for side in job.tests])
    runner.attempt([step for steps in last for step in steps])
    return [
        job
        for job, steps in zip(jobs, last, strict=True)
        if job.is_trained() and all(map(runner.is_done, steps))
    ]
