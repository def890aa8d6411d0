"""A study's folder: its settings, models, figures and report."""

import shutil
from pathlib import Path
from typing import Any

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_file, new_folder, read_yaml, require_unused, yaml_text
from simgap.core.progress import say
from simgap.core.results import Results
from simgap.pipeline.manifest import MANIFEST
from simgap.report.pages import write_results
from simgap.study.config import Study
from simgap.study.datasets.refs import SplitRef
from simgap.study.output.paths import free_folder
from simgap.study.output.photos import save_predictions, save_unlabelled_comparison
from simgap.study.output.pictures import best_and_worst, of_causes, same_scenes
from simgap.study.output.preview import PREVIEW
from simgap.study.steps.diagnosis import SIDES
from simgap.study.steps.model import Job
from simgap.study.steps.statistics import profile_of
from simgap.tasks.base import ScoreSettings
from simgap.train.card import BACKBONE, CHECKPOINT

MAX_ENGINES_SHOWN = 6


def output_folder(spec: Study, written: dict[str, Any], out: PathLike | None) -> Path:
    def holds_this_study(folder: Path) -> bool:
        """Or holds only the preview of one that the user stopped, to change its settings."""
        if {entry.name for entry in folder.glob("*")} == {"study.yaml", PREVIEW}:
            return _is_written_study(folder / "study.yaml")
        return (folder / "study.yaml").is_file() and read_yaml(folder / "study.yaml") == written

    folder = Path(out) if out else free_folder(spec.name, holds_this_study)
    if (folder / "study.yaml").is_file() and not holds_this_study(folder):
        raise SimgapError(
            f"{folder}: holds a study with other settings; choose another --out or remove it"
        )
    if not holds_this_study(folder):
        require_unused(folder)
    return folder


def _is_written_study(path: Path) -> bool:
    """simgap writes out every setting, as nobody does by hand."""
    return read_yaml(path).keys() == Study.model_fields.keys()


def claim(folder: Path, written: dict[str, Any]) -> None:
    """This file comes first, so that a rerun knows the folder for its own."""
    new_file(folder / "study.yaml", yaml_text(written).encode())


def publish(
    folder: Path, results: Results, spec: Study, jobs: list[Job], photos: SplitRef | None
) -> None:
    """`photos` are real images with no labels, where the study has no others."""
    shown = next(job for job in jobs if job.name == results.headline().name)
    if (folder / "results.json").exists():
        say(f"refreshing {folder}, which holds this same study")
    for litter in folder.glob(f".{'[0-9a-f]' * 8}.partial"):
        shutil.rmtree(litter, ignore_errors=True)
    with new_folder(folder, refresh=True) as scratch:
        _copy_models(jobs, scratch / "models")
        rendered = {job.tests["sim"].key: job for job in reversed(jobs) if not job.is_control}
        shown_sets = [job for job in jobs if rendered.get(job.tests["sim"].key) is job]
        engines = {job.name: job.tests["sim"].load() for job in shown_sets[:MAX_ENGINES_SHOWN]}
        results.pictures = same_scenes(scratch, engines) if len(engines) > 1 else []
        quality = shown.tally("real").quality()
        pairs = [shown.pairing(side)() for side in SIDES]
        results.pictures += best_and_worst(scratch, pairs[1], quality, ScoreSettings().confidence)
        profiles = [profile_of(shown, side) for side in SIDES]
        results.pictures += of_causes(scratch, results.headline().findings, pairs, profiles)
        if spec.predictions and photos:
            note = save_unlabelled_comparison(scratch, shown, photos, spec.tuning.weights)
            results.notes.append(note)
        if spec.predictions:
            results.notes.append(save_predictions(scratch, shown, photos))
        write_results(scratch, results)


def _copy_models(jobs: list[Job], folder: Path) -> None:
    """Models on one frozen backbone share its file, where the file system has hard links."""
    backbones: dict[str | None, Path] = {}
    for job in jobs:
        skipped = shutil.ignore_patterns(CHECKPOINT, MANIFEST, BACKBONE)
        copy = Path(shutil.copytree(job.folder, folder / job.name, ignore=skipped)) / BACKBONE
        if (job.folder / BACKBONE).exists():
            try:
                copy.hardlink_to(backbones.setdefault(job.settings.weights, copy))
            except OSError:  # it is the first, too
                shutil.copyfile(job.folder / BACKBONE, copy)
