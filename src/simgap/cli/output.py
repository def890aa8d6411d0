"""Results as text for a terminal, or as JSON."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simgap.core.deployment import Distillation
    from simgap.core.results import (
        Check,
        Comparison,
        Finding,
        Gap,
        Plan,
        Results,
        Score,
        Selection,
        Tuning,
        Written,
    )


def show(result: Any, as_json: bool, as_text: Callable[[Any], None]) -> None:
    if as_json:
        print(
            json.dumps(result.model_dump(mode="json") if hasattr(result, "model_dump") else result)
        )
    else:
        as_text(result)


def printable(text: str) -> str:
    """A name from a file must not move the cursor or break the line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def line(*texts: str) -> None:
    for text in texts:
        print(printable(text))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(headings), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    line("", *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells), "")


def written(made: Written) -> None:
    line(*made.notes, f"Wrote {made.out}")


def records(rows: list[dict[str, Any]]) -> None:
    table(list(rows[0]), [list(row.values()) for row in rows])


def diagnosis(checks: list[dict[str, Any]]) -> None:
    line(
        *(
            f"{'ok    ' if check['ok'] else 'BROKEN'} {check['name']}: {check['detail']}"
            for check in checks
        )
    )


def _figures(scores: dict[str, Score]) -> None:
    from simgap.report.wording import further_figures, with_interval

    first = next(iter(scores.values()))
    rows = [[first.metric, *(with_interval(s.score, s.interval) for s in scores.values())]]
    for name in {name: None for s in scores.values() for name in s.per_class}:
        cells = (
            with_interval(s.per_class.get(name), s.per_class_intervals.get(name))
            for s in scores.values()
        )
        rows.append([f"  {name}", *cells])
    further = [further_figures(s) for s in scores.values()]
    table(
        ["", *scores],
        rows + [[name, *(figures[name] for figures in further)] for name in further[0]],
    )


def score(result: Score) -> None:
    from simgap.report.wording import comparison, remarks

    _figures({"score (95% interval)": result})
    line(*remarks(result), *([comparison(result.against)] if result.against else []))


def distillation(result: Distillation) -> None:
    from simgap.report.wording import comparison, remarks

    teacher = result.teacher
    student = result.student
    _figures({"teacher": teacher.score, "student": student.score})
    line(*remarks(student.score), comparison(result.change))
    if not result.is_real:
        line("These are scores on renders; pass --real to learn what is lost on photos.")
    rows = [
        (side.model, f"{1000 * side.seconds:.0f}", f"{side.bytes / 1e6:.0f}")
        for side in (teacher, student)
        if side.seconds and side.bytes
    ]
    table(["in ONNX Runtime", "ms a frame", "MB"], rows)
    if teacher.seconds and student.seconds and teacher.score.score:
        line(
            f"The student is {teacher.seconds / student.seconds:.1f} times as fast, and keeps "
            f"{student.score.score / teacher.score.score:.0%} of the score."
        )
    line(*result.notes, f"Wrote {result.out}, with {result.onnx}")


def gap(result: Gap) -> None:
    from simgap.report.wording import gap_sentence, remarks, target_name

    _figures({"sim": result.sim, target_name(result): result.real})
    line(*remarks(result.sim), "", *remarks(result.real), "")
    line(gap_sentence("The model", result), "")
    _causes(result)
    line(f"Report: {result.report}")


def _causes(result: Gap) -> None:
    from simgap.report.wording import cost, unexplained

    if result.findings or not result.checked:
        _findings(result.findings)
    line(*(f"Checked, no harm shown: {found.text} {cost(found)}" for found in result.checked))
    first = [f"First: {result.first_step}"] if result.first_step else []
    line(*unexplained(result), *first, "")


def _findings(findings: list[Finding]) -> None:
    from simgap.report.tables import NO_FINDING
    from simgap.report.wording import cost

    for number, finding in enumerate(findings, start=1):
        line(f"{number}. {finding.text} {cost(finding)} {finding.evidence}")
        line(f"   Next: {finding.next_step}")
    if not findings:
        line(NO_FINDING)
    line("")


def study(results: Results) -> None:
    from simgap.report import tables, wording

    table(*wording.table(results))
    if len(results.runs[0].real_sets) > 1:
        table(*tables.real_sets(results))
    line(wording.finding(results), *map(wording.comparison, results.comparisons), "")
    if results.improvement:
        line(*wording.improvement(results), "")
    else:
        _causes(results.headline())
    for answer in tables.answers(results):
        line(answer.heading)
        table(*answer.table)
        if answer.lines:
            line(*answer.lines, "")
    line(*wording.remarks(results.headline().real), *results.notes)
    line(f"Report: {Path(results.folder or '') / 'report.html'}")


def comparison(result: Comparison) -> None:
    from simgap.report import tables

    table(*tables.shifts(result.shifts, "real"))
    if result.distance:
        table(*tables.distances(result))
    _findings(result.findings)
    line(*result.notes, f"Report: {result.report}")


def tuning(result: Tuning) -> None:
    from simgap.report import tables

    table(*tables.tuned(result))
    line(f"{len(result.unchanged)} other priors fit already, or cannot be told from the images.")
    line(*result.notes, f"Wrote {result.out}", f"Report: {result.report}")


def selection(result: Selection) -> None:
    line(*(f"{rank}. {name}" for rank, name in enumerate(result.frames, start=1)))
    line(*result.notes, f"Wrote {result.out}")


def cache(kept: dict[str, Any]) -> None:
    rows = [
        (k["kind"], k["entries"], f"{k['bytes'] / 1e6:,.0f}", k["removed"]) for k in kept["kinds"]
    ]
    table(["kind", "entries", "MB", "removed"], rows)
    line(f"{kept['folder']}: {kept['bytes'] / 1e9:.2f} GB")


def plan(planned: Plan) -> None:
    rows = [
        (run.name, run.steps, _duration(run.seconds), f"{run.bytes / 1e9:.2f} GB")
        for run in planned.runs
    ]
    table(["run", "steps at most", "time", "disk"], rows)
    line(
        f"{len(planned.runs)} runs: about {_duration(planned.seconds)} on this machine, of which "
        f"{_duration(planned.rendering_seconds)} is rendering, and "
        f"{planned.bytes / 1e9:.1f} GB of disk."
    )
    if any(run.settings["trainer"] for run in planned.runs):
        line("What your own trainer takes is not known, and is not counted.")
    if planned.scaled:
        line("Times are scaled from a brief probe of this machine; --measure times every part.")
    if planned.share_of_steps < 1:
        line(f"With halving, a run takes {planned.share_of_steps:.0%} of its steps on average.")
    if any(run.settings["patience"] for run in planned.runs):
        line("Early stopping will make most runs shorter.")


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    return next(
        (f"{seconds / length:.1f} {unit}" for unit, length in units if seconds >= 2 * length),
        f"{seconds:.0f} s",
    )


def check(result: Check) -> None:
    def counted(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count}" for name, count in counts.items())

    line(
        f"Read as {result.format}: {result.images} images"
        + (f" in {result.clips} clips" if result.clips else "")
    )
    for title, counts in (
        ("Splits", result.splits),
        ("Image sizes", result.image_sizes),
        ("Boxes", result.box_sizes),
    ):
        if counts:
            line(f"{title}: {counted(counts)}")
    if result.ignore_regions:
        line(f"Ignore regions: {result.ignore_regions}")
    for unit, counts in (("objects", result.objects), ("pixels", result.pixels)):
        if total := sum(counts.values()):
            table(
                ["class", unit, "share"],
                [(name, f"{n:,}", f"{n / total:.1%}") for name, n in counts.items()],
            )
    if result.left_out:
        line(f"Left out by the class mapping: {', '.join(result.left_out)}")
    line(*([f"warning: {warning}" for warning in result.warnings] or ["No problems found."]))
    if result.contact_sheet:
        line(f"Contact sheet: {result.contact_sheet}")
