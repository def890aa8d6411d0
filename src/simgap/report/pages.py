"""The files of a result: results.json, results.csv and report.html."""

import base64
import csv
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from pydantic import ValidationError

from simgap.core.errors import SimgapError
from simgap.core.files import check_version, new_file, read_bytes, read_json, write_json
from simgap.core.palette import palette
from simgap.core.results import Comparison, Results, Run, Tuning
from simgap.report import line_charts, tables, wording
from simgap.report.charts import MAX_CLASSES, causes_chart, per_class_chart
from simgap.report.sweep_charts import curves_chart, scatter_chart

FORMAT_VERSION = 1
RESULTS = "results.json"
REPORT = "report.html"
CHART = "figures/per-class.png"
CAUSES = "figures/causes.png"
COMPARISON = "comparison.json"
TUNING = "tuning.json"
SCATTER = "figures/sim-against-real.png"
CURVES = "figures/training.png"


def write_results(folder: Path, results: Results) -> None:
    write_json(folder / RESULTS, results.model_dump(mode="json", exclude={"folder"}), indent=1)
    _write_csv(folder / "results.csv", results)
    write_report(folder, results)


def _read[Saved: (Results, Comparison, Tuning)](path: Path, kind: type[Saved]) -> Saved:
    stored = read_json(path)
    check_version(path, stored if isinstance(stored, dict) else {}, FORMAT_VERSION)
    try:
        return kind.model_validate(stored)
    except ValidationError:
        raise SimgapError(f"{path}: not results as simgap writes them; run it again") from None


def read_results(folder: Path) -> Results:
    return _read(folder / RESULTS, Results)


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
    row |= run.model_dump(include={"gap_corrected", "real_images", "val_score", "steps"})
    row |= {key: run.settings.get(key) for key in ("model", "optimiser", "learning_rate")}
    row |= {f"{target}{n}": score.score for n, score in enumerate(run.real_sets[1:], start=2)}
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
    headline = results.headline()
    drawn = ["per-class"]
    with _any_glyph():
        per_class_chart(results, folder / CHART)
        if headline.unexplained is not None and (headline.findings or headline.checked):
            causes_chart(headline, folder / CAUSES)
            drawn.append("causes")
        if any(run.history for run in results.runs):
            curves_chart(results, folder / CURVES)
            drawn.append("training")
        if results.analysis:
            scatter_chart(results, results.analysis, folder / SCATTER)
    colours = zip(results.classes, palette(results.classes), strict=False)
    _write_page(
        folder,
        "report.html.j2",
        line_charts.of_results(results),
        drawn,
        title=results.name,
        results=results,
        headline=headline,
        scatter=SCATTER,
        filters=_filters(results),
        max_classes=MAX_CLASSES,
        class_names=list({**headline.real.per_class, **headline.sim.per_class}),
        legend=[(name, "#" + colour.tobytes().hex()) for name, colour in colours],
    )


def _filters(results: Results) -> tuple[list[str], list[str]]:
    """The kinds of error in the worst frames, and the classes that they befall most often."""
    errors = [error for p in results.pictures if p.section == "worst" for error in p.errors]
    commonest = Counter(name for _, name in errors).most_common(MAX_CLASSES)
    return sorted({kind for kind, _ in errors}), sorted(name for name, _ in commonest)


def write_comparison(folder: Path, result: Comparison) -> None:
    write_json(folder / COMPARISON, result.model_dump(mode="json"), indent=1)
    _write_page(
        folder,
        "comparison.html.j2",
        line_charts.of_comparison(result),
        [],
        title="compare",
        result=result,
    )


def write_tuning(folder: Path, result: Tuning) -> None:
    write_json(folder / TUNING, result.model_dump(mode="json"), indent=1)
    _write_page(
        folder, "tuning.html.j2", line_charts.of_tuning(result), [], title="tune", result=result
    )


def rewrite(folder: Path) -> None:
    """The page of whichever result the folder holds."""
    if (folder / COMPARISON).is_file():
        write_comparison(folder, _read(folder / COMPARISON, Comparison))
    elif (folder / TUNING).is_file():
        write_tuning(folder, _read(folder / TUNING, Tuning))
    else:
        write_report(folder, read_results(folder))


@contextmanager
def _any_glyph() -> Iterator[None]:
    """The page's tables have any name that the charts' font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _write_page(
    folder: Path, template: str, charts: dict[str, Figure], drawn: list[str], **values: object
) -> None:
    """`drawn` names the charts that are in the folder already."""
    (folder / "figures").mkdir(exist_ok=True)
    with _any_glyph():
        for name, figure in charts.items():
            figure.savefig(folder / "figures" / f"{name}.png", dpi=120)
    templates = Environment(
        loader=PackageLoader("simgap.report", "."), autoescape=True, undefined=StrictUndefined
    )
    shared = {"wording": wording, "tables": tables, "embedded": partial(_embedded, folder)}
    page = templates.get_template(template).render(**shared, charts=[*charts, *drawn], **values)
    new_file(folder / REPORT, page.encode())


def _embedded(folder: Path, file: str) -> str:
    path = (folder / file).resolve()
    if path.parent != (folder / "figures").resolve():
        raise SimgapError(
            f"{folder}: its results name {file}, which is not in figures/; run it again"
        )
    kind = "png" if path.suffix == ".png" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(read_bytes(path)).decode()}"
