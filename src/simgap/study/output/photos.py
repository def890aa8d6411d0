"""What a study's model makes of the user's photos, with labels or without."""

import shutil
from dataclasses import replace
from pathlib import Path

from simgap.data.predictions.locate import locate
from simgap.data.predictions.provenance import prediction_names
from simgap.diagnose.comparison import compare_sets
from simgap.pipeline.manifest import MANIFEST
from simgap.report.drawing import save_drawn
from simgap.report.pages import REPORT
from simgap.study.datasets.refs import SplitRef
from simgap.study.diagnosing import adviser_for
from simgap.study.output.comparison import save_comparison
from simgap.study.steps.backbone import backbone_file
from simgap.study.steps.model import Job
from simgap.tasks.base import ScoreSettings

PREDICTIONS = "predictions"
COMPARISON = "comparison"


def save_predictions(folder: Path, job: Job, photos: SplitRef | None) -> str:
    """For the unlabelled `photos`, or else the real test set. Returns a note on where they are."""
    data = photos or job.tests["real"]
    step = job.predicting(photos) if photos else job.predict_step("real")
    job.runner.complete([step])
    out = folder / PREDICTIONS
    shutil.copytree(job.runner.folder(step), out, ignore=shutil.ignore_patterns(MANIFEST))
    dataset = data.load()
    found = job.task.read_predictions(locate(out)[1], dataset)
    images = {sample.name: sample.image for sample in dataset.samples}
    names = dict(zip(images, prediction_names(dataset), strict=True))
    shown = [replace(s, name=names[s.name], image=images[s.name]) for s in found.samples]
    classes = found.classes(job.task.labels)
    save_drawn(out / "drawn", job.task, shown, classes, ScoreSettings().confidence)
    return (
        f"In the study's folder, the model is models/{job.name}, and {PREDICTIONS}/drawn shows "
        f"what it finds in {len(dataset)} images."
    )


def save_unlabelled_comparison(
    folder: Path, job: Job, photos: SplitRef, weights: str | None
) -> str:
    """Returns a note on where it is."""
    sim = job.tests["sim"].load()
    real = photos.load()
    (folder / COMPARISON).mkdir()
    result = compare_sets(sim, real, None, backbone_file(weights), adviser_for(sim, real, "world."))
    save_comparison(folder / COMPARISON, result, sim, real)
    return (
        f"{real.path} has no labels, so these scores are on renders; {COMPARISON}/{REPORT} says "
        "how its photos differ from them."
    )
