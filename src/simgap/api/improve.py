"""The command `improve`."""

from concurrent.futures import Executor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike
from simgap.core.progress import say
from simgap.core.results import Improvement, Results, Run
from simgap.diagnose.advice import FRAMES_TO_LABEL, SIM_TO_REAL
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
        change, followed = _advice(first.runs[0], before, top, can_render=not spec.sim)
        say(" ".join(followed))
        second = _on_half(spec, 2, before=before, after=before.changed(change))
        results = run_study(second, runner, out, False, False)
    assert isinstance(results, Results) and results.folder
    if not results.comparisons:
        raise SimgapError(f"{results.folder}: its runs cannot be compared; see its report's notes")
    gain = results.comparisons[0]
    results.improvement = Improvement(
        followed=followed, change=change, gain=gain if gain.first == "after" else gain.reversed()
    )
    write_results(Path(results.folder), results)
    return results


def _advice(
    run: Run, spec: RunSpec, top: int, can_render: bool
) -> tuple[dict[str, Any], list[str]]:
    """The change to make to the run, and what to say of it."""
    tested = [finding for finding in run.findings if finding.tested]
    usable = [f for f in tested if f.change and can_render and not spec.tuned][:top]
    passed = [
        f"Not followed, as it is no setting of this run: {finding.text} {finding.next_step}"
        for finding in tested[:top]
        if finding not in usable
    ]
    if usable:
        change = {key: value for finding in usable for key, value in finding.change.items()}
        return change, [finding.next_step for finding in usable] + passed
    frames = min(FRAMES_TO_LABEL, run.real.images)
    shares = spec.mix if isinstance(spec.mix, dict) else run.trained_on
    mix = {name: shares[name] for name in spec.mix}
    how = (
        f"No tested cause has a setting, so {frames} labelled frames of the other half were "
        "trained on too. Where the halves share a scene, the gain holds for that scene alone."
    )
    mix["real"] = sum(mix.values()) / SIM_TO_REAL
    return {"mix": mix, "real_frames": frames}, [how, *passed]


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
