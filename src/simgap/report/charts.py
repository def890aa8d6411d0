"""Bar charts with intervals."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from simgap.core.results import Gap, Results, Score
from simgap.report.wording import target_name

MAX_CLASSES = 30
MAX_RUNS = 6
_COLOURS = ("#2f6db5", "#e08a1e", "#3d9b63", "#b0489a", "#7a6a58", "#4bb3c4")
_SIM = "#b4bcc7"


def per_class_chart(results: Results, path: Path) -> None:
    """Each run on the real side, beside the headline run on its sim side."""
    headline = results.headline()
    ranked = [run for run in results.ranked() if run.status == "done"][:MAX_RUNS] or [headline]
    series = [(f"{headline.name}, on sim", headline.sim, _SIM)]
    series += [
        (f"{run.name}, on {target_name(run)}", run.real, c)
        for run, c in zip(ranked, _COLOURS, strict=False)
    ]
    names = list({**headline.real.per_class, **headline.sim.per_class})
    if len(names) > MAX_CLASSES:  # those that lose most
        names.sort(
            key=lambda n: headline.real.per_class.get(n, 100) - headline.sim.per_class.get(n, 0)
        )
    names = names[:MAX_CLASSES]

    figure = Figure(
        figsize=(9, 1.8 + len(names) * (0.14 + 0.13 * len(series))), layout="constrained"
    )
    axes = figure.subplots()
    height = 0.8 / len(series)
    for place, (label, score, colour) in enumerate(series):
        rows = np.arange(len(names)) - 0.4 + (place + 0.5) * height
        values, errors = _bars(score, names)
        axes.barh(
            rows,
            values,
            height * 0.92,
            xerr=errors,
            color=colour,
            label=label,
            error_kw={"lw": 0.9},
        )
    axes.set_yticks(range(len(names)), [name[:40] for name in names], parse_math=False)
    unit = headline.real.metric.replace("mAP", "AP").replace("mIoU", "IoU")
    axes.set(xlim=(0, 100), ylim=(len(names) - 0.5, -0.5), xlabel=f"{unit}, with 95% intervals")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    figure.legend(
        loc="outside upper center",
        ncols=min(len(series), max(1, 90 // max(len(s[0]) + 5 for s in series))),
        frameon=False,
    )
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)


def causes_chart(gap: Gap, path: Path) -> None:
    """Each tested cause's points, and what is left of the gap."""
    rows = [(f.cause, f.points, f.interval, _COLOURS[1]) for f in gap.findings if f.tested]
    rows.append(("unexplained", gap.unexplained, None, _COLOURS[0]))
    rows += [(f"{f.cause} (checked)", f.points, f.interval, _SIM) for f in gap.checked]
    figure = Figure(figsize=(6, 0.7 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, (_, points, limits, colour) in enumerate(rows):
        axes.barh(place, points or 0, 0.7, color=colour)
        if limits:
            axes.plot(limits, (place, place), color="black", linewidth=0.9)
        end = max(0, points or 0, *(limits or ()))
        axes.annotate(
            f"{points:z.1f}", (end, place), (4, 0), textcoords="offset points", va="center"
        )
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"points of the gap of {gap.gap_abs:z.1f}")
    axes.margins(x=0.1)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=120)


def _bars(score: Score, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    values = np.array([score.per_class.get(name, np.nan) for name in names])
    limits = np.array([score.per_class_intervals.get(name, (np.nan, np.nan)) for name in names])
    return values, np.maximum([values - limits[:, 0], limits[:, 1] - values], 0)
