"""Choosing the frames that a report shows."""

from pathlib import Path
from typing import Literal

import numpy as np

from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.core.results import Picture
from simgap.data.dataset import Dataset
from simgap.report.drawing import PANEL_SIDE, save_row, truth_and_prediction
from simgap.study.scoring import Paired

BEST_FRAMES = 3
WORST_FRAMES = 24
SCENES = 2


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
            pictures.append(
                Picture(
                    section=section,
                    file=file,
                    caption=f"{true.name}: {paired.task.frame_metric} {quality[index]:.1f}",
                )
            )
    return pictures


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
