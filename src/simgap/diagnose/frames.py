"""Looking at many frames, at a size that two sets share."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from simgap.core.images import image_size, read_image, resized
from simgap.core.labels import Sample
from simgap.measure.resampling import some_frames

MAX_AREA = 640 * 480


def has_photo(sample: Sample) -> bool:
    return bool(sample.image and sample.image.is_file())


def typical_area(samples: Sequence[Sample]) -> int | None:
    """The photos' median number of pixels; None if they are absent."""
    areas = [prod(image_size(s.image or Path())) for s in some_frames(samples, 25) if has_photo(s)]
    return int(np.median(areas)) if areas else None


def shared_area(*areas: int | None) -> int:
    """Blur and noise are in pixels, so two sets are measured at the smaller one's size."""
    return min([MAX_AREA, *filter(None, areas)])


def photo_at(sample: Sample, area: int) -> np.ndarray:
    """The photo, shrunk if it has clearly more pixels than `area`."""
    image = read_image(sample.image or Path())
    scale = (area / prod(image.shape[:2])) ** 0.5
    if scale > 0.95:
        return image
    return resized(image, *(max(1, round(side * scale)) for side in image.shape[1::-1]))
