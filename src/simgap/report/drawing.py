"""Labels drawn over photos."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from simgap.core.images import contact_sheet, image_size, read_image
from simgap.core.labels import Classes, Sample
from simgap.core.progress import track
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.masks.reading import read_mask
from simgap.data.videos import frame_rate, pictures, write_video
from simgap.tasks import TASKS, Task

PANEL_SIDE = 480
SHEET_FRAMES = 16
_BLANK = (44, 46, 52)


def _backdrop(sample: Sample) -> tuple[Image.Image, tuple[float, float]]:
    """The photo at panel size, or a blank of its shape; and the size that its boxes refer to."""
    if sample.image and sample.image.is_file():
        return Image.fromarray(read_image(sample.image, PANEL_SIDE)), sample.size or image_size(
            sample.image
        )
    if sample.size:
        width, height = map(float, sample.size)
    elif sample.mask:
        height, width = read_mask(sample.mask).shape
    else:
        width, height = (
            sample.boxes.xyxy[:, 2:].max(axis=0).clip(1) * 1.05 if sample.boxes else UNKNOWN_SIZE
        )
    scale = PANEL_SIDE / max(width, height)
    return Image.new(
        "RGB", (max(1, round(width * scale)), max(1, round(height * scale))), _BLANK
    ), (width, height)


def save_row(path: Path, panels: list[np.ndarray]) -> None:
    path.parent.mkdir(exist_ok=True)
    contact_sheet(panels, len(panels), panels[0].shape[1]).save(path, quality=85)


def truth_and_prediction(
    task: Task, true: Sample, predicted: Sample, classes: Classes, confidence: float
) -> list[np.ndarray]:
    """The photo, then its truth, then its prediction."""
    photo, size = _backdrop(true)
    panels = [task.draw(photo, sample, size, classes, confidence) for sample in (true, predicted)]
    return [np.asarray(panel) for panel in (photo, *panels)]


def save_drawn(
    folder: Path, task: Task, samples: Sequence[Sample], classes: Classes, confidence: float
) -> None:
    """Each photo and video at full size, with its confident predictions."""

    def drawn(own: list[Sample]) -> Iterator[Image.Image]:
        photos = track(map(Image.fromarray, pictures(own)), len(own), "drawing")
        for sample, photo in zip(own, photos, strict=True):
            yield task.draw(photo, sample, photo.size, classes, confidence)

    for video, group in groupby(samples, lambda s: None if s.frame is None else s.image):
        own = list(group)
        if video:
            step = own[1].frame if own[1:] else None
            path = folder / f"{own[0].name.rpartition('_')[0]}.mp4"
            write_video(path, map(np.asarray, drawn(own)), frame_rate(video) / (step or 1))
            continue
        for sample, picture in zip(own, drawn(own), strict=True):
            path = folder / f"{sample.name}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=90)


def labelled_sheet(samples: list[Sample], dataset: Dataset) -> Image.Image:
    """Frames from all through a dataset, with their labels and names."""
    panels = []
    for index in np.unique(np.linspace(0, len(samples) - 1, SHEET_FRAMES).astype(int)):
        sample = samples[index]
        panel, size = _backdrop(sample)
        for task in {task.labels: task for task in TASKS.values()}.values():  # the fullest of each
            panel = task.draw(panel, sample, size, dataset.classes(task.labels), 0)
        ImageDraw.Draw(panel).text(
            (4, panel.height - 14), sample.name[-60:], "white", stroke_width=1, stroke_fill="black"
        )
        panels.append(np.asarray(panel))
    return contact_sheet(panels, width=PANEL_SIDE)
