"""The files of a result: results.json, results.csv and report.html."""

import base64
import csv
import warnings
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError

from simgap.core.errors import SimgapError
from simgap.core.files import check_version, read_bytes, read_json, write_json
from simgap.core.palette import palette
from simgap.core.results import Results, Run
from simgap.report import wording
from simgap.report.charts import MAX_CLASSES, per_class_chart
from simgap.report.sweep_charts import curves_chart, scatter_chart

FORMAT_VERSION = 1
RESULTS, REPORT, CHART = "results.json", "report.html", "figures/per-class.png"
SCATTER, CURVES = "figures/sim-against-real.png", "figures/training.png"


def write_results(folder: Path, results: Results) -> None:
    write_json(folder / RESULTS, results.model_dump(mode="json", exclude={"folder"}), indent=1)
    _write_csv(folder / "results.csv", results)
    write_report(folder, results)


def read_results(folder: Path) -> Results:
    stored = read_json(folder / RESULTS)
    check_version(folder / RESULTS, stored if isinstance(stored, dict) else {}, FORMAT_VERSION)
    try:
        return Results.model_validate(stored)
    except ValidationError:
        raise SimgapError(
            f"{folder / RESULTS}: not results as simgap writes them; run it again"
        ) from None


def _row(run: Run) -> dict[str, object]:
    target = "stand_in" if run.stand_in else "real"
    row: dict[str, object] = {
        "name": run.name,
        "seed": run.seed,
        "status": run.status,
        "metric": run.real.metric,
    }
    for name, value, limits in (
        ("sim", run.sim.score, run.sim.interval),
        (target, run.real.score, run.real.interval),
        ("gap_abs", run.gap_abs, run.gap_interval),
        ("gap_rel", run.gap_rel, run.gap_rel_interval),
        ("gap_oracle", run.gap_oracle, run.gap_oracle_interval),
    ):
        row |= dict(
            zip(
                (name, f"{name}_low", f"{name}_high"),
                (value, *(limits or (None, None))),
                strict=True,
            )
        )
    row |= run.model_dump(include={"real_images", "val_score", "steps"})
    row |= {key: run.settings.get(key) for key in ("model", "optimiser", "learning_rate")}
    for side, score in (("sim", run.sim), (target, run.real)):
        row |= {f"{side}: {name}": value for name, value in score.per_class.items()}
    return row


def _write_csv(path: Path, results: Results) -> None:
    """No cell starts with a user's text that a spreadsheet could run: a class name follows
    its side, and a run's name starts with a letter or a digit."""
    rows = [_row(run) for run in results.runs]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(
            file, list({k: None for row in rows for k in row}), quoting=csv.QUOTE_NONNUMERIC
        )
        writer.writeheader()
        writer.writerows(rows)


def write_report(folder: Path, results: Results) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph"
        )  # the page's table has any name that the font lacks
        per_class_chart(results, folder / CHART)
        if has_curves := any(run.history for run in results.runs):
            curves_chart(results, folder / CURVES)
        if results.analysis:
            scatter_chart(results, results.analysis, folder / SCATTER)

    def embedded(file: str) -> str:
        path = (folder / file).resolve()
        if path.parent != (folder / "figures").resolve():
            raise SimgapError(
                f"{folder / RESULTS}: names {file}, which is not in figures/; run it again"
            )
        kind = "png" if path.suffix == ".png" else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode(read_bytes(path)).decode()}"

    templates = Environment(
        loader=PackageLoader("simgap.report", "."), autoescape=True, undefined=StrictUndefined
    )
    headline = results.headline()
    page = templates.get_template("report.html.j2").render(
        results=results,
        headline=headline,
        wording=wording,
        embedded=embedded,
        chart=CHART,
        scatter=SCATTER,
        curves=has_curves and CURVES,
        max_classes=MAX_CLASSES,
        class_names=list({**headline.real.per_class, **headline.sim.per_class}),
        legend=[
            (n, "#" + c.tobytes().hex())
            for n, c in zip(results.classes, palette(results.classes), strict=False)
        ],
    )
    (folder / REPORT).write_text(page, encoding="utf-8")
