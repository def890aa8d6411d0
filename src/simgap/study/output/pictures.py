"""Choosing the frames that a report shows."""

from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.core.results import Finding, Picture
from simgap.data.dataset import Dataset
from simgap.diagnose.changes import CHANGES
from simgap.diagnose.frames import has_photo
from simgap.diagnose.profiles import Profile
from simgap.measure.label_statistics import SHARE
from simgap.report.drawing import PANEL_SIDE, save_row, truth_and_prediction
from simgap.study.scoring import Paired

BEST_FRAMES = 3
WORST_FRAMES = 24
SCENES = 2
SHOWN_FINDINGS = 8
CROP_SIZE = (320, 240)


def best_and_worst(
    folder: Path, paired: Paired, quality: np.ndarray, confidence: float
) -> list[Picture]:
    scored = np.flatnonzero(np.isfinite(quality))
    ranked = scored[np.argsort(quality[scored], kind="stable")].tolist()
    worst = ranked[: min(WORST_FRAMES, (len(ranked) + 1) // 2)]
    best = ranked[len(worst) :][::-1][:BEST_FRAMES]
    sections: dict[Literal["best", "worst"], list[int]] = {"best": best, "worst": worst}
    pictures = []
    for section, indices in sections.items():
        for place, index in enumerate(indices, start=1):
            true = paired.truth.samples[index]
            predicted = paired.predicted[index]
            file = f"figures/{section}-{place}.jpg"
            save_row(
                folder / file,
                truth_and_prediction(paired.task, true, predicted, paired.classes, confidence),
            )
            errors = paired.task.frame_errors(true, predicted, len(paired.classes), confidence)
            pictures.append(
                Picture(
                    section=section,
                    file=file,
                    caption=f"{true.name}: {paired.task.frame_metric} {quality[index]:.1f}",
                    errors=sorted((kind, paired.classes[label]) for kind, label in errors),
                )
            )
    return pictures


def of_causes(
    folder: Path, findings: list[Finding], pairs: list[Paired], profiles: list[Profile]
) -> list[Picture]:
    """For each finding, crops of the sim and the real frame that are typical in that respect."""
    pictures = []
    for place, finding in enumerate(findings[:SHOWN_FINDINGS]):
        panels = [_crop(finding, *side) for side in zip(pairs, profiles, strict=True)]
        if all(panel is not None for panel in panels):
            file = f"figures/cause-{place + 1}.jpg"
            save_row(folder / file, [panel for panel in panels if panel is not None])
            pictures.append(
                Picture(section="cause", file=file, caption=finding.text, finding=place)
            )
    return pictures


def _crop(finding: Finding, paired: Paired, profile: Profile) -> np.ndarray | None:
    """Fine detail is shown close up, and a finding about the labels with them drawn."""
    values = profile.statistics.get(finding.statistic or "", np.zeros(len(profile.indices)))
    ranked = np.argsort(values)[: max(1, np.isfinite(values).sum())]
    # The typical frame may well lack a class, which the one that has most of it shows.
    is_of_class = (finding.statistic or "").startswith(SHARE)
    sample = paired.truth.samples[profile.indices[ranked[-1 if is_of_class else len(ranked) // 2]]]
    if not has_photo(sample):
        return None
    photo = Image.fromarray(read_image(sample.image or Path()))
    if finding.statistic not in CHANGES:
        size = photo.size
        photo.thumbnail((2 * CROP_SIZE[0], 2 * CROP_SIZE[1]))
        photo = paired.task.draw(photo, sample, size, paired.classes, 0)
    elif CHANGES[finding.statistic].worsens:
        width, height = photo.size
        photo = photo.crop((width // 3, height // 3, -(-2 * width // 3), -(-2 * height // 3)))
    return np.asarray(ImageOps.fit(photo, CROP_SIZE))


def same_scenes(folder: Path, datasets: dict[str, Dataset]) -> list[Picture]:
    """The first scenes, as each run's training set shows them."""
    pictures = []
    rows: list[tuple[Sample, ...]] = list(
        zip(*(d.samples[:SCENES] for d in datasets.values()), strict=False)
    )
    for place, samples in enumerate(rows, start=1):
        file = f"figures/engines-{place}.jpg"
        save_row(folder / file, [read_image(s.image, PANEL_SIDE) for s in samples if s.image])
        pictures.append(
            Picture(section="engines", file=file, caption=f"From the left: {', '.join(datasets)}")
        )
    return pictures
