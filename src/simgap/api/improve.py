"""The command `improve`."""

from concurrent.futures import Executor
from pathlib import Path
from tempfile import TemporaryDirectory

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.core.progress import say
from simgap.core.results import Improvement, Results
from simgap.diagnose.advice import FRAMES_TO_LABEL, LABELLING
from simgap.pipeline.cache import open_runner
from simgap.report.pages import read_results, write_results
from simgap.study.config import RunSpec, Study, load_study
from simgap.study.running import run_study


def improve(
    study: PathLike,
    out: PathLike | None = None,
    *,
    top: int = 3,
    cache: PathLike | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Results:
    """Follow a study's leading advice, train again, and measure the gain.

    The advice comes from one half of the real test frames, and is judged on the other.

    Args:
        study: The folder of a study that was scored on real labels.
        out: The new study's folder; by default, `runs/NAME-improved`.
        top: How many findings to follow, at most.
        cache: The folder of finished steps; by default, the user's cache.
        scheduler: The address of a Dask scheduler, whose workers share the folders.
        executor: Any `concurrent.futures.Executor`, instead of a scheduler.
    """
    spec, before = _headline(Path(study))
    if top < 1:
        raise SimgapError(f"--top {top}: follow at least one finding")
    with open_runner(cache, scheduler, executor) as runner:
        with TemporaryDirectory(prefix="simgap-") as scratch:
            first = run_study(_on_half(spec, 1, before=before), runner, scratch, False, False)
        assert isinstance(first, Results)
        findings = [f for f in first.runs[0].findings if f.tested and f.change and not spec.sim][
            :top
        ]
        change = {key: value for f in findings for key, value in f.change.items()} or LABELLING
        followed = [finding.next_step for finding in findings] or [
            f"No tested cause has a setting, so up to {FRAMES_TO_LABEL} labelled frames of the "
            "first half were trained on too."
        ]
        say(" ".join(followed))
        if "real_frames" in change:
            change = change | {"real_frames": min(FRAMES_TO_LABEL, first.runs[0].real.images)}
        second = _on_half(spec, 2, before=before, after=before.changed(change))
        results = run_study(second, runner, out, False, False)
    assert isinstance(results, Results) and results.folder
    (gain,) = results.comparisons
    results.improvement = Improvement(
        followed=followed, change=change, gain=gain if gain.first == "after" else gain.reversed()
    )
    write_results(Path(results.folder), results)
    return results


def _headline(folder: Path) -> tuple[Study, RunSpec]:
    if not (folder / "study.yaml").is_file():
        raise SimgapError(f"{folder}: has no study.yaml; give a folder from 'simgap run'")
    spec = load_study(folder / "study.yaml", {})
    headline = read_results(folder).headline()
    run = dict(spec.expanded()).get(headline.name)
    if headline.stand_in and not spec.real:
        raise SimgapError(f"{folder}: was not scored on real labels; run it with --real")
    if not run or "real" in run.mix or spec.training(run).trainer:
        raise SimgapError(f"{folder}: needs a run of simgap's own that trains on no real label")
    return spec, run


def _on_half(spec: Study, half: int, **runs: RunSpec) -> Study:
    off: dict[str, bool | None] = dict.fromkeys(("folds", "question", "halving"), None)
    off |= dict.fromkeys(("train_on_real", "preview", "predictions"), False)
    named = {"name": f"{spec.name}-improved", "half": half, "runs": runs, "real": spec.real[:1]}
    return Study.parse(dict(spec) | off | named, spec.name)
