"""Results in words, for the terminal and the report alike."""

import re

from simgap.core.results import Analysis, Difference, Finding, Gap, Interval, Results, Score, View

NOTABLE_BIAS = 0.5  # points
_MARKS = {"done": "", "stopped": " (stopped at {share:.0%})", "diverged": " (diverged)"}


def with_interval(value: float | None, limits: Interval | None, digits: int = 1) -> str:
    if value is None:
        return "-"
    return f"{value:z.{digits}f}" + (
        f" ({limits[0]:z.{digits}f} to {limits[1]:z.{digits}f})" if limits else ""
    )


def target_name(run: Gap) -> str:
    """A stand-in is never called real."""
    return "simulated stand-in" if run.stand_in else "real"


def finding(results: Results) -> str:
    run = results.headline()
    how = (
        "only on simulation"
        if list(run.trained_on) == ["sim"]
        else "on " + " and ".join(run.trained_on)
    )
    how = "on tuned simulation" if how.startswith("only") and run.settings.get("tuned") else how
    return gap_sentence(
        f"Trained {how}, the {run.name} model" if run.trained_on else "The model", run
    )


def gap_sentence(subject: str, run: Gap) -> str:
    target = "a simulated stand-in for photos" if run.stand_in else "real photos"
    lower, upper = run.gap_interval or (0, 0)
    doubt = "" if lower > 0 or upper < 0 else ", which cannot be told from zero"
    return (
        f"{subject} scores {run.sim.score:.1f} {run.sim.metric} on simulated test images and "
        f"{run.real.score:.1f} on {target}: a gap of {run.gap_abs:.1f} points"
        + (f" ({lower:.1f} to {upper:.1f})" if run.gap_interval else "")
        + f"{doubt}."
        + _correction(run.gap_abs, run.gap_corrected, " With very large sets it would be about {}.")
    )


def _correction(value: float, corrected: float | None, sentence: str) -> str:
    if corrected is None or abs(corrected - value) < NOTABLE_BIAS:
        return ""
    return sentence.format(f"{corrected:z.1f}")


def _size_remark(score: Score) -> str:
    sentence = f"With so few of some classes, {score.metric} is biased; a large set would score "
    return _correction(score.score, score.corrected, sentence + "about {}.")


def cost(found: Finding) -> str:
    if found.points is not None:
        return f"{with_interval(found.points, found.interval)} points."
    return "A symptom, not a cause." if found.cause == "class" else "Untested."


def to_paste(step: str) -> tuple[str, str]:
    """A next step's words, and the option or command that it ends in."""
    start = re.search(r" (--|simgap )", step)
    return (step[: start.start()], step[start.start() + 1 :]) if start else (step, "")


def unexplained(gap: Gap) -> list[str]:
    if gap.unexplained is None or not (gap.findings or gap.checked):
        return []
    if gap.unexplained < 0 < gap.gap_abs:
        return [f"The causes come to {-gap.unexplained:.1f} points more than the gap."]
    return [f"Unexplained: {gap.unexplained:z.1f} of the {gap.gap_abs:z.1f} points."]


def improvement(results: Results) -> list[str]:
    if not (tried := results.improvement):
        return []
    gain = with_interval(tried.gain.difference, tried.gain.interval)
    doubt = ", which cannot be told from zero" if tried.gain.verdict == "cannot tell" else ""
    frames = results.runs[0].real.images
    return [
        f"Following the advice gains {gain} points{doubt}, on {frames} "
        f"{target_name(results.runs[0])} frames that did not choose it.",
        *tried.followed,
    ]


def comparison(difference: Difference) -> str:
    margin = with_interval(difference.difference, difference.interval)
    if difference.verdict == "cannot tell":
        return f"Cannot tell {difference.first} from {difference.second}: they differ by {margin}."
    return (
        f"{difference.first} is {difference.verdict} than {difference.second}: they "
        f"differ by {margin}."
    )


def table(results: Results) -> tuple[list[str], list[list[str]]]:
    """Headings and rows."""
    first = results.runs[0]
    has_oracle = any(run.gap_oracle is not None for run in results.runs)
    metric = first.real.metric
    headings = ["run", f"{target_name(first)} {metric}", f"sim {metric}", "gap", "gap %"]
    rows = [
        [
            run.name + _MARKS[run.status].format(share=run.steps / max(1, run.planned_steps)),
            with_interval(run.real.score, run.real.interval),
            with_interval(run.sim.score, run.sim.interval),
            with_interval(run.gap_abs, run.gap_interval),
            with_interval(run.gap_rel, None),
            *(
                [with_interval(run.gap_oracle, run.gap_oracle_interval if run.gap_oracle else None)]
                if has_oracle
                else []
            ),
        ]
        for run in results.ranked()
    ]
    return headings + (
        ["behind labels" if first.stand_in else "behind real"] if has_oracle else []
    ), rows


def regressions(analysis: Analysis) -> list[str]:
    lines = [
        f"{len(analysis.counted)} finished runs are analysed; {len(analysis.not_converged)} more "
        f"scored under {analysis.converged:g} on sim, and count as not converged."
    ]
    for name, line in analysis.regressions.items():
        runs = f"all {line.runs} runs" if name == "all" else f"the {line.runs} {name} runs"
        lines.append(
            f"Over {runs}, a point more on sim carries over as "
            f"{with_interval(line.slope, line.slope_interval, 2)} points."
        )
    if not analysis.regressions:
        lines.append("That is too few for a regression.")
    return lines


def ranges(view: View) -> list[str]:
    spreads = {"heads": view.range_over_heads, "backbones": view.range_over_backbones}
    return [
        f"The gap varies by {with_interval(spread.points, spread.interval)} points over {part}."
        for part, spread in spreads.items()
        if spread
    ]


def further_figures(score: Score) -> dict[str, str]:
    """The figures beside the main one, such as AP50."""
    extra = {n: v for n, v in (score.model_extra or {}).items() if not isinstance(v, dict)}
    confidence = extra.pop("confidence", None)
    extra.pop("max_detections", None)
    figures = {}
    for name, value in extra.items():
        label = name.replace("_", " ")
        at_confidence = confidence is not None and not name.startswith("A")
        digits = 2 if name.endswith("per_image") else 1
        figures[f"{label} at confidence {confidence:g}" if at_confidence else label] = (
            with_interval(value, score.intervals.get(name), digits)
        )
    return figures


def remarks(score: Score) -> list[str]:
    """How a score was made, and what it leaves out."""
    lines = [f"Scored on {score.data}@{score.split}, {score.images} images."]
    if score.interval:
        lines.append(f"The 95% interval resamples {score.resampling}.")
    if remark := _size_remark(score):
        lines.append(remark)
    if score.per_clip:
        lines.append(
            "By clip: "
            + ", ".join(f"{clip} {value:.1f}" for clip, value in score.per_clip.items())
            + "."
        )
    if score.absent:
        lines.append(f"Not in the mean, as there is nothing to score: {', '.join(score.absent)}.")
    if score.left_out:
        lines.append(f"Left out by the class mapping: {', '.join(score.left_out)}.")
    return lines + [f"Note: {note}." for note in score.notes]
