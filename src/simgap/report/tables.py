"""Diagnoses and a study's answers as tables, for the terminal and the report alike."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from simgap.core.results import (
    Comparison,
    Diagnosis,
    Difference,
    Fidelity,
    Group,
    LabelCurve,
    Ladder,
    Results,
    Shift,
    Tuning,
    Value,
)
from simgap.report.wording import target_name, with_interval

Table = tuple[list[str], list[list[str]]]  # headings and rows
MAX_ROWS = 30
NO_FINDING = "No difference between the two sets is beyond doubt."


class Answer(NamedTuple):
    heading: str
    table: Table
    lines: list[str]


def _value(value: Value) -> str:
    return with_interval(value.value, value.interval)


def _margin(difference: Difference | None) -> str:
    if not difference:
        return "-"
    doubt = ", cannot tell" if difference.verdict == "cannot tell" else ""
    return with_interval(difference.difference, difference.interval) + doubt


def _score(group: Group) -> str:
    return with_interval(group.score, group.interval)


def shares(diagnosis: Diagnosis) -> Table:
    rows = [[f"{share.name}'s share", _value(share)] for share in diagnosis.shares[:MAX_ROWS]]
    rows += [[f"the gap over {kind.name} alone", _value(kind)] for kind in diagnosis.kinds]
    return ["", "points"], rows


def confusions(diagnosis: Diagnosis) -> Table:
    rows = [[c.true, c.predicted, f"{c.share:.1f}%"] for c in diagnosis.real.confusions]
    return ["truth", "taken for", "share of its pixels"], rows


def box_errors(diagnosis: Diagnosis, target: str) -> Table:
    sides = diagnosis.real, diagnosis.sim
    rows = [["frames", *(str(side.images) for side in sides)]]
    rows += [[kind, *(str(side.boxes[kind]) for side in sides)] for kind in diagnosis.real.boxes]
    rows.append(
        [
            "true box's side over the predicted",
            *(with_interval(s.box_scale, None, 2) for s in sides),
        ]
    )
    return ["", target, "sim"], rows


def error_costs(diagnosis: Diagnosis, target: str) -> Table:
    sides = diagnosis.real, diagnosis.sim
    columns = [costs for side in sides for costs in (side.errors, side.errors_AP50)]
    rows = [[kind, *(f"{costs[kind]:.1f}" for costs in columns)] for kind in diagnosis.real.errors]
    return ["", *(f"{side} {unit}" for side in (target, "sim") for unit in ("mAP", "AP50"))], rows


def slices(diagnosis: Diagnosis) -> Table:
    rows = [
        [f"{part.by}: {part.name}", str(part.images), _value(part)] for part in diagnosis.slices
    ]
    return ["", "frames", "score"], rows


def shifts(found: list[Shift], target: str) -> Table:
    rows = [
        [
            s.name,
            s.shown(s.sim),
            s.shown(s.real),
            f"{s.strength:+.1f}" if s.strength else "slight or in doubt",
        ]
        for s in sorted(found, key=lambda shift: -abs(shift.strength))[:MAX_ROWS]
    ]
    return ["mean", "sim", target, "standard deviations apart"], rows


def distances(result: Comparison) -> Table:
    return ["", "feature distance"], [
        [v.name, _value(v)] for v in (result.distance, result.floor) if v
    ]


def tuned(result: Tuning) -> Table:
    rows = [
        [p.name, *(json.dumps(prior).replace('"', "") for prior in (p.before, p.after))]
        for p in result.parameters
    ]
    return ["prior", "before", "after"], rows


def real_sets(results: Results) -> Table:
    headings = ["run", *(f"{s.data}@{s.split}" for s in results.runs[0].real_sets)]
    rows = [
        [r.name, *(with_interval(s.score, s.interval) for s in r.real_sets)]
        for r in results.ranked()
    ]
    return headings, rows


def classes_by_group(results: Results) -> Table:
    classes = results.classes[:MAX_ROWS]
    rows = [
        [group.name, _score(group), *(with_interval(group.per_class.get(c), None) for c in classes)]
        for group in results.groups
    ]
    return ["", "mean", *classes], rows


def spreads(fidelity: Fidelity) -> Table:
    columns = [
        {v.name: _value(v) for v in view.class_spread + view.kind_spread} for view in fidelity.views
    ]
    rows = [[name, *(column.get(name, "-") for column in columns)] for name in columns[0]]
    return ["", *(view.model for view in fidelity.views)], rows


def answers(results: Results) -> Iterator[Answer]:
    """What a study was asked, and what it found."""
    score = f"{target_name(results.runs[0])} {results.runs[0].real.metric}"
    if results.fidelity:
        yield from _fidelity(results, results.fidelity, score)
    elif results.labels:
        yield _labels(results, results.labels, score)
    elif results.ladder:
        yield _ladder(results, results.ladder, score)
    elif any(len(group.runs) > 1 for group in results.groups):
        rows = [
            [g.name, str(len(g.runs)), _score(g), with_interval(g.seed_spread, None)]
            for g in results.groups
        ]
        yield Answer("Means over seeds", (["", "seeds", score, "deviation over seeds"], rows), [])
    if results.effects:
        rows = [
            [f"{e.parameter}: {e.before} to {e.after}", e.first, _margin(e)]
            for e in results.effects
        ]
        yield Answer(
            "One change, on the same scenes", (["change", "run", f"effect on {score}"], rows), []
        )


def _fidelity(results: Results, fidelity: Fidelity, score: str) -> Iterator[Answer]:
    for view in fidelity.views:
        rows = [
            [
                c.group,
                f"{c.seconds:.2f}",
                _score(results.group(c.group)),
                _margin(c.behind_best if c.group != view.best else None),
            ]
            for c in view.costs
        ]
        if view.real_trained:
            rows.append([view.real_trained, "-", _score(results.group(view.real_trained)), "-"])
        line = f"The best is {view.best}; the cheapest not measurably worse is {view.cheapest}."
        headings = ["", "render seconds a frame", score, "against the best"]
        yield Answer(f"What render quality buys {view.model}", (headings, rows), [line])


def _labels(results: Results, curve: LabelCurve, score: str) -> Answer:
    rows = (
        [["0", "sim alone", _score(results.group(curve.sim_only)), "-", "-"]]
        if curve.sim_only
        else []
    )
    for budget in curve.budgets:
        gains = {gain.first: gain for gain in budget.gains}
        for method, name in budget.groups.items():
            group = results.group(name)
            is_chosen = method == budget.chosen and len(budget.groups) > 1
            validated = with_interval(group.val_score, None) + (", chosen" if is_chosen else "")
            rows.append(
                [str(budget.frames), method, _score(group), _margin(gains.get(name)), validated]
            )
    headings = ["labelled frames", "method", score, "gain over those frames alone", "validation"]
    blind = (
        ["With no validation labels, no method is chosen."] if not curve.budgets[0].chosen else []
    )
    return Answer("Render more, or label more?", (headings, rows), curve.worth + blind)


def _ladder(results: Results, ladder: Ladder, score: str) -> Answer:
    rows = [
        [r.group, _score(results.group(r.group)), _margin(r.gain), _margin(r.val_gain)]
        for r in ladder.rungs
    ]
    on_ladder = {rung.group for rung in ladder.rungs}
    rows += [[g.name, _score(g), "-", "-"] for g in results.groups if g.name not in on_ladder]
    headings = ["rung", score, "gain over the rung before", "the same on validation"]
    return Answer("What closes the gap", (headings, rows), [ladder.advice])
