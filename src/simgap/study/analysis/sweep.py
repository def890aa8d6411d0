"""With no question: runs compared in pairs, and a sweep over models taken apart."""

from itertools import combinations
from typing import Any

from simgap.core.results import Difference, Results, Run
from simgap.measure.analysis import Trial, analyse
from simgap.measure.estimates import Estimate, paired_difference
from simgap.study.analysis.groups import Estimates, Outcome
from simgap.study.halving import setting_of
from simgap.study.steps.model import Job

MAX_COMPARED_RUNS = 6  # with more, the headline run is compared with the next few


def answer(results: Results, outcome: Outcome) -> None:
    paired = zip(outcome.jobs, results.runs, strict=True)
    done = [(job, run) for job, run in paired if run.status == "done"]
    if len(outcome.settings) == len(done):  # with several seeds, single runs are not compared
        results.comparisons = _comparisons(results, outcome.estimates["real"])
    swept = [job.settings for job in outcome.jobs if not job.is_control]
    if len({(s.model, s.optimiser, s.learning_rate) for s in swept}) > 1:
        trials = [_trial(job, run, outcome.estimates) for job, run in done if not job.is_control]
        results.analysis = analyse(trials, outcome.study.converged)


def _comparisons(results: Results, on_real: dict[str, Estimate]) -> list[Difference]:
    ranked = [run.name for run in results.ranked() if run.status == "done"]
    pairs = list(combinations(ranked, 2))
    if len(ranked) > MAX_COMPARED_RUNS:
        first = results.headline().name
        pairs = [(first, other) for other in ranked[:MAX_COMPARED_RUNS] if other != first]
    return [paired_difference((a, b), on_real[a], on_real[b]) for a, b in pairs]


def _trial(job: Job, run: Run, estimates: Estimates) -> Trial:
    described = {
        key: run.settings[key]
        for key in ("head", "backbone", "family", "optimiser", "learning_rate")
    }
    scores: dict[str, Any] = {"sim": run.sim.score, "real": run.real.score, "val": run.val_score}
    return Trial(
        job.name,
        **described,
        **scores,
        setting=setting_of(job),
        sim_draws=estimates["sim"][job.name].draws,
        real_draws=estimates["real"][job.name].draws,
    )
