"""Masks and boxes drawn over a photo."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from simgap.core.labels import Boxes, Classes
from simgap.core.palette import palette

MAX_BOXES = 300
_REGION = (200, 200, 200)


def with_mask(photo: Image.Image, mask: np.ndarray, classes: Classes) -> Image.Image:
    indices = Image.fromarray(mask).resize(photo.size, Image.Resampling.NEAREST)
    return Image.blend(photo, Image.fromarray(palette(classes)[np.asarray(indices)]), 0.62)


def with_silhouettes_drawn(
    photo: Image.Image, objects: Boxes, size: Sequence[float], classes: Classes
) -> Image.Image:
    """Each object tinted, with a white edge that parts it from its neighbours."""
    import cv2

    pixels = np.array(photo)
    colours = palette(classes)
    shown = objects[~objects.ignore][:MAX_BOXES].moved(np.divide(photo.size, size), 0)
    for mask, label in zip(np.asarray(shown.masks)[::-1], shown.labels[::-1], strict=True):
        inside, window = mask.placed(photo.size)
        if inside.any():
            core = cv2.erode(inside.view(np.uint8), None, borderValue=0).view(bool)
            pixels[window][inside] = pixels[window][inside] // 2 + colours[label] // 2
            pixels[window][inside & ~core] = 255
    return Image.fromarray(pixels)


def with_boxes(
    photo: Image.Image, boxes: Boxes, size: Sequence[float], classes: Classes
) -> Image.Image:
    """`size` is that of the image that the boxes are for."""
    drawn = photo.copy()
    colours = palette(classes)
    pen = ImageDraw.Draw(drawn)
    boxes = boxes[:MAX_BOXES]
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
