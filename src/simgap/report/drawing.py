"""Labels drawn over photos."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from simgap.core.images import contact_sheet, image_size, read_image
from simgap.core.labels import Boxes, Classes, Sample
from simgap.core.palette import palette
from simgap.data.dataset import UNKNOWN_SIZE, Dataset
from simgap.data.masks import read_mask

PANEL_SIDE = 480
SHEET_FRAMES = 16
MAX_BOXES = 300
_BLANK = (44, 46, 52)
_REGION = (200, 200, 200)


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


def _with_mask(photo: Image.Image, sample: Sample, classes: Classes) -> Image.Image:
    assert sample.mask
    indices = Image.fromarray(read_mask(sample.mask)).resize(photo.size, Image.Resampling.NEAREST)
    return Image.blend(photo, Image.fromarray(palette(classes)[np.asarray(indices)]), 0.62)


def _with_boxes(
    photo: Image.Image, boxes: Boxes, size: tuple[float, float], classes: Classes
) -> Image.Image:
    drawn, colours = photo.copy(), palette(classes)
    pen, boxes = ImageDraw.Draw(drawn), boxes[:MAX_BOXES]
    corners = (
        (boxes.xyxy * np.tile(np.divide(photo.size, size), 2))
        .clip(-10, max(photo.size) + 10)
        .tolist()
    )
    for i, (box, label, ignore) in enumerate(zip(corners, boxes.labels, boxes.ignore, strict=True)):
        colour = _REGION if ignore else tuple(colours[label].tolist())
        pen.rectangle(box, outline=colour, width=1 if ignore else 2)
        if not ignore and box[2] - box[0] > 24:
            score = "" if boxes.scores is None else f" {boxes.scores[i]:.2f}"
            pen.text(
                (box[0] + 3, max(0, box[1] - 12)),
                classes[label][:24] + score,
                "white",
                stroke_width=1,
                stroke_fill="black",
            )
    return drawn


def truth_and_prediction(
    true: Sample, predicted: Sample, classes: Classes, confidence: float
) -> list[np.ndarray]:
    """The photo, then its truth, then its prediction."""
    photo, size = _backdrop(true)
    if predicted.boxes is not None and true.boxes is not None:
        confident = predicted.boxes[np.asarray(predicted.boxes.scores) >= confidence]
        panels = [_with_boxes(photo, boxes, size, classes) for boxes in (true.boxes, confident)]
    else:
        panels = [_with_mask(photo, sample, classes) for sample in (true, predicted)]
    return [np.asarray(panel) for panel in (photo, *panels)]


def save_with_boxes(path: Path, sample: Sample, classes: Classes, confidence: float) -> None:
    """The photo at full size, with its confident predictions."""
    assert sample.image and sample.boxes is not None
    photo, confident = (
        Image.fromarray(read_image(sample.image)),
        sample.boxes[np.asarray(sample.boxes.scores) >= confidence],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    _with_boxes(photo, confident, photo.size, classes).save(path, quality=90)


def save_row(path: Path, panels: list[np.ndarray]) -> None:
    path.parent.mkdir(exist_ok=True)
    contact_sheet(panels, len(panels), panels[0].shape[1]).save(path, quality=85)


def labelled_sheet(samples: list[Sample], dataset: Dataset) -> Image.Image:
    """Frames from all through a dataset, with their labels and names."""
    panels = []
    for index in np.unique(np.linspace(0, len(samples) - 1, SHEET_FRAMES).astype(int)):
        sample = samples[index]
        panel, size = _backdrop(sample)
        panel = _with_mask(panel, sample, dataset.mask_classes) if sample.mask else panel
        panel = (
            _with_boxes(panel, sample.boxes, size, dataset.box_classes) if sample.boxes else panel
        )
        ImageDraw.Draw(panel).text(
            (4, panel.height - 14), sample.name[-60:], "white", stroke_width=1, stroke_fill="black"
        )
        panels.append(np.asarray(panel))
    return contact_sheet(panels, width=PANEL_SIDE)
