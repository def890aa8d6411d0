"""Charts of many runs: real score against sim score, and training curves."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from simgap.core.results import Analysis, Line, Results, Run
from simgap.report.wording import target_name

MAX_NAMED_CURVES = 8
_MARKERS = "osD^vP*Xh<>p"


def scatter_chart(results: Results, analysis: Analysis, path: Path) -> None:
    """The paper's Figures 3 to 7 and A1, as panels."""
    runs = [run for run in results.runs if run.name != "real"]
    counted = [run for run in runs if run.name in analysis.counted]
    panels = [
        ("Every run; hollow ones are not analysed", runs, "model", analysis.regressions.get("all"))
    ]
    if view := analysis.optimistic:
        backbone = view.by_head[0].backbone
        head = view.by_backbone[0].head
        panels.append(
            (
                f"Heads on {backbone}",
                [r for r in counted if r.settings["backbone"] == backbone],
                "head",
                None,
            )
        )
        panels.append(
            (
                f"Backbones under {head}",
                [r for r in counted if r.settings["head"] == head],
                "backbone",
                None,
            )
        )
    for family, line in analysis.regressions.items():
        if family != "all":
            panels.append(
                (
                    f"The {family} family",
                    [r for r in counted if r.settings["family"] == family],
                    "model",
                    line,
                )
            )
    panels = [
        panel
        for i, panel in enumerate(panels)
        if not i or len({r.settings[panel[2]] for r in panel[1]}) > 1 or panel[3]
    ]
    columns = min(2, len(panels))
    rows = -(-len(panels) // 2)
    figure = Figure(figsize=(5.4 * columns, 5.2 * rows), layout="constrained")
    for place, (title, shown, by, fitted) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place)
        _scatter(axes, shown, by, set(analysis.counted), fitted)
        metric = runs[0].real.metric
        axes.set(title=title, xlabel=f"sim {metric}", ylabel=f"{target_name(runs[0])} {metric}")
    figure.savefig(path, dpi=100)


def _scatter(axes: Any, runs: list[Run], by: str, counted: set[str], line: Line | None) -> None:
    ends = np.array([0, 100])
    axes.plot(ends, ends, color="#c45a9b", lw=1, label="no gap")
    if line:
        axes.plot(
            ends, line.intercept + line.slope * ends, color="#1fa3a3", lw=1, label="regression"
        )
    for i, group in enumerate(dict.fromkeys(run.settings[by] for run in runs)):
        colour = colormaps["tab10"](i % 10)
        marker = _MARKERS[i % len(_MARKERS)]
        axes.plot([], [], marker, color=colour, label=group)
        for run in (run for run in runs if run.settings[by] == group):
            x = run.sim.score
            y = run.real.score
            axes.plot(
                run.sim.interval or (x, x),
                (y, y),
                (x, x),
                run.real.interval or (y, y),
                color=colour,
                lw=0.6,
                alpha=0.5,
            )
            axes.plot(x, y, marker, color=colour, mfc=colour if run.name in counted else "white")
    axes.set(xlim=(-2, 100), ylim=(-2, 100))
    axes.legend(fontsize=7, frameon=False, loc="upper left")


def curves_chart(results: Results, path: Path) -> None:
    runs = [run for run in results.ranked() if run.history]
    figures = [name for name in ("loss", "val") if any(name in run.history[0] for run in runs)]
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for place, name in enumerate(figures, start=1):
        axes = figure.add_subplot(1, len(figures), place)
        for rank, run in enumerate(runs):
            named = rank < MAX_NAMED_CURVES
            style: dict[str, Any] = (
                {"label": run.name if place == 1 else None}
                if named
                else {"color": "#ccd1d8", "zorder": 0}
            )
            axes.plot(
                *zip(*((entry["step"], entry.get(name)) for entry in run.history), strict=True),
                ".-",
                lw=1,
                **style,
            )
        axes.set(xlabel="step", ylabel="training loss" if name == "loss" else "validation score")
        axes.set_yscale("log" if name == "loss" else "linear")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        loc="outside upper center", ncols=2 if len(runs) > 4 else 4, frameon=False, fontsize=8
    )
    figure.savefig(path, dpi=110)
