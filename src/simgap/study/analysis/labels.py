"""Render more or label more: the real score against the number of real labels."""

from collections import defaultdict

from simgap.core.results import Budget, LabelCurve, Results
from simgap.diagnose.explanation import as_stand_in
from simgap.measure.label_worth import worth
from simgap.study.analysis.groups import Outcome, Setting
from simgap.study.steps.model import Job


def answer(results: Results, outcome: Outcome) -> None:
    results.labels = label_curve(outcome.settings)
    if results.labels and results.runs[0].stand_in:
        results.labels.worth = [as_stand_in(line) for line in results.labels.worth]


def _method(job: Job) -> str:
    if job.pretrained:
        return "fine-tuned"
    method = "alone" if len(job.train) == 1 else "mixed"
    return f"{method}, selected" if job.run.choose == "select" else method


def label_curve(settings: list[Setting]) -> LabelCurve | None:
    """Of the first model, if the study has several."""
    settings = [s for s in settings if s.job.settings.model == settings[0].job.settings.model]
    by_frames: dict[int, dict[str, Setting]] = defaultdict(dict)
    for setting in settings:
        if real := setting.job.train.get("real"):
            by_frames[real.images].setdefault(_method(setting.job), setting)
    alone = {frames: ways["alone"].real for frames, ways in by_frames.items() if "alone" in ways}
    if not alone:
        return None
    sim = next((s for s in settings if list(s.job.trained_on()) == ["sim"]), None)
    budgets = [_budget(frames, by_frames[frames]) for frames in sorted(by_frames)]
    said = [f"The sim data alone is worth {worth(sim.real, alone)}."] if sim else []
    for budget in budgets:
        method = budget.chosen if budget.chosen not in (None, "alone") else "mixed"
        if helped := by_frames[budget.frames].get(str(method)):
            said.append(
                f"With sim data, {method}, {budget.frames} real frames do the work of "
                f"{worth(helped.real, alone)}."
            )
    return LabelCurve(budgets=budgets, sim_only=sim.name if sim else None, worth=said)


def _budget(frames: int, ways: dict[str, Setting]) -> Budget:
    control = ways.get("alone")
    validated = {method: setting.val.score for method, setting in ways.items() if setting.val}
    return Budget(
        frames=frames,
        groups={method: setting.name for method, setting in ways.items()},
        gains=[s.real.less(control.real) for s in ways.values() if control and s is not control],
        chosen=max(validated, key=validated.__getitem__, default=None),
    )
