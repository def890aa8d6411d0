"""A ladder of runs, each adding one remedy to the one before, judged on validation data."""

from itertools import pairwise

from simgap.core.results import Ladder, Results, Rung
from simgap.study.analysis.groups import Outcome, Setting


def answer(results: Results, outcome: Outcome) -> None:
    results.ladder = ladder_of(outcome.settings, outcome.has_real_labels)


def ladder_of(settings: list[Setting], has_labels: bool) -> Ladder | None:
    """Without real labels, the scores are those of a stand-in, and no gain is worked out."""
    if not (steps := [setting for setting in settings if not setting.job.is_control]):
        return None
    rungs = [Rung(group=steps[0].name, gain=None, val_gain=None)]
    for below, above in pairwise(steps):
        val_gain = above.val.less(below.val) if above.val and below.val else None
        gain = above.real.less(below.real) if has_labels else None
        rungs.append(Rung(group=above.name, gain=gain, val_gain=val_gain))
    helped = [rung.group for rung in rungs if rung.val_gain and rung.val_gain.verdict == "better"]
    if not steps[0].val:
        advice = "There are no validation labels to judge by, so nothing is recommended."
    elif helped:
        advice = (
            f"Recommended, as each helped beyond doubt on validation data: {', '.join(helped)}."
        )
    else:
        advice = "No rung helped beyond doubt on validation data, so none is recommended."
    return Ladder(rungs=rungs, recommended=helped, advice=advice)
