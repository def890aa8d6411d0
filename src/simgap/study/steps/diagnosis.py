"""The step that tests a run's findings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from simgap.core.files import read_json, write_json
from simgap.core.results import Gap, Run
from simgap.diagnose.explanation import Evidence
from simgap.pipeline.steps import Stage
from simgap.study.diagnosing import tested
from simgap.study.scoring import Paired
from simgap.study.steps.backbone import model_device
from simgap.study.steps.model import Job
from simgap.study.steps.statistics import profile_step

DIAGNOSE = Stage("diagnose", 1, model_device)
SIDES = ("sim", "real")
_FIELDS = {"findings", "checked", "unexplained", "first_step"}


def with_tested_findings(run: Run, job: Job, evidence: list[Evidence]) -> Run:
    """If the step fails, they stay untested."""
    gap = Gap(**run.model_dump(include=set(Gap.model_fields)))
    model = None if job.other_folds else job.folder  # no one model made a cross-validation's
    step = job.runner.step(
        DIAGNOSE,
        f"{job.name}: testing the causes of its gap",
        gap.model_dump_json(include={"findings": True, "gap_interval": True, "real": {"data"}}),
        partial(_diagnose, gap, list(map(job.pairing, SIDES)), evidence, model),
        [make(side).key for side in SIDES for make in (job.score_step, partial(profile_step, job))],
    )
    job.runner.attempt([step])
    if not job.runner.is_done(step):
        return run
    return Run(**dict(run) | read_json(job.runner.folder(step) / "findings.json"))


def _diagnose(
    gap: Gap,
    pairings: list[Callable[[], Paired]],
    evidence: list[Evidence],
    model: Path | None,
    folder: Path,
) -> None:
    result = tested(gap, [pair() for pair in pairings], evidence, model, "world.")
    write_json(folder / "findings.json", result.model_dump(mode="json", include=_FIELDS))
