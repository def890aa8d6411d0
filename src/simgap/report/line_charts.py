"""Charts of a figure along a scale, with intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simgap.core.results import Comparison, Fidelity, Group, LabelCurve, Results, Tuning, Value
from simgap.report.wording import target_name


def lines(
    series: Mapping[str, Sequence[Value]], x_label: str, y_label: str, log_x: bool = False
) -> Figure:
    """Each value's name is its place along the x axis."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    for label, values in series.items():
        x = [float(v.name) for v in values]
        y = [v.value for v in values]
        (line,) = axes.plot(x, y, "o-", markersize=4, label=label)
        limits = np.array([v.interval or (v.value, v.value) for v in values]).reshape(-1, 2)
        if len(series) <= 4:
            axes.fill_between(x, *limits.T, color=line.get_color(), alpha=0.13, linewidth=0)
    places = sorted({float(v.name) for values in series.values() for v in values})
    axes.set(xscale="log" if log_x else "linear")
    axes.set_xticks(places, [f"{place:.2g}" if place < 1 else f"{place:g}" for place in places])
    _dress(axes, x_label, y_label)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _dress(axes: Any, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)


def _trimaps(series: Mapping[str, Sequence[Value]]) -> Figure:
    return lines(series, "pixels on each side of a boundary", "mIoU", log_x=True)


def _gabor(series: Mapping[str, Sequence[Value]]) -> Figure:
    return lines(series, "filter scale, pixels", "KL divergence, nats")


def of_results(results: Results) -> dict[str, Figure]:
    run = results.headline()
    charts = {}
    if run.diagnosis and run.diagnosis.real.trimap:
        charts["trimap"] = _trimaps(
            {"sim": run.diagnosis.sim.trimap, target_name(run): run.diagnosis.real.trimap}
        )
    if results.labels:
        charts["labels"] = _label_curve(results, results.labels)
    if fidelity := results.fidelity:
        view = fidelity.views[0]
        runs = {run.name: run.diagnosis for run in results.runs}
        names = [cost.group for cost in view.costs] + [view.real_trained or ""]
        diagnoses = {name: runs[results.group(name).runs[0]] for name in names if name}
        charts["trimaps"] = _trimaps({name: d.real.trimap for name, d in diagnoses.items() if d})
        charts |= {"cost": _costs(results, fidelity), "gabor": _gabor(fidelity.gabor)}
    return charts


def of_comparison(result: Comparison) -> dict[str, Figure]:
    spectra = {
        side: [
            Value(name=str(x), value=y)
            for x, y in zip(result.spectra["cycles"], result.spectra[side], strict=True)
        ]
        for side in ("sim", "real")
    }
    return {
        "gabor": _gabor(
            {"sim against real": result.gabor, "real against real": result.gabor_floor}
        ),
        "spectrum": lines(spectra, "cycles a pixel", "log10 power", log_x=True),
    }


def of_tuning(result: Tuning) -> dict[str, Figure]:
    series = {
        part: [
            Value(name=str(number), value=apart) for number, apart in enumerate(distances, start=1)
        ]
        for part, distances in result.distances.items()
    }
    return {"rounds": lines(series, "round", "distance")}


def _label_curve(results: Results, curve: LabelCurve) -> Figure:
    series: dict[str, list[Value]] = {}
    for budget in curve.budgets:
        for method, name in budget.groups.items():
            group = results.group(name)
            series.setdefault(method, []).append(
                Value(name=str(budget.frames), value=group.score, interval=group.interval)
            )
    figure = lines(series, "labelled frames", results.runs[0].real.metric, log_x=True)
    if curve.sim_only:
        _level(figure.axes[0], results.group(curve.sim_only), "sim alone")
    return figure


def _level(axes: Any, group: Group, label: str) -> None:
    axes.axhline(group.score, color="#555", linestyle="--", linewidth=1)
    axes.annotate(
        label, (0.01, group.score), xycoords=("axes fraction", "data"), va="top", color="#555"
    )


def _costs(results: Results, fidelity: Fidelity) -> Figure:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, view in zip(
        figure.subplots(1, len(fidelity.views), squeeze=False)[0], fidelity.views, strict=True
    ):
        for cost in view.costs:
            group = results.group(cost.group)
            is_cheapest = cost.group == view.cheapest
            (point,) = axes.plot(
                cost.seconds,
                group.score,
                "*" if is_cheapest else "o",
                markersize=15 if is_cheapest else 6,
                label=cost.group.partition("_")[0],
            )
            axes.vlines(
                cost.seconds, *(group.interval or (group.score,) * 2), point.get_color(), alpha=0.5
            )
        if view.real_trained:
            _level(
                axes,
                results.group(view.real_trained),
                f"trained on {target_name(results.runs[0])} labels",
            )
        axes.set(
            xscale="log",
            title=f"{view.model}: the star is the cheapest\nthat is not measurably worse",
        )
        axes.xaxis.set_major_formatter("{x:g}")
        _dress(axes, "render seconds a frame", results.runs[0].real.metric)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False
    )
    return figure
