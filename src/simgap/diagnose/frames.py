"""Looking at many frames, at a size that two sets share."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from math import prod
from os import cpu_count
from pathlib import Path
from typing import TypeVar

import numpy as np

from simgap.core.images import image_size, read_image, resized
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.measure.resampling import spaced

In = TypeVar("In")
Out = TypeVar("Out")
MAX_FRAMES = 1000  # of a set that are looked at
MAX_AREA = 640 * 480
_AT_ONCE = 32  # bounds the results that wait to be taken


def some_frames(samples: Sequence[In], limit: int = MAX_FRAMES) -> list[In]:
    return [samples[index] for index in spaced(len(samples), limit)]


def each(work: Callable[[In], Out], items: Iterable[In], label: str | None = None) -> Iterator[Out]:
    """`map` on all cores; with a `label`, it shows progress."""
    total, waiting = len(items) if isinstance(items, Sized) else None, iter(items)
    with ThreadPoolExecutor(min(8, cpu_count() or 1)) as pool:
        parts = iter(lambda: list(islice(waiting, _AT_ONCE)), [])
        results = (result for part in parts for result in pool.map(work, part))
        yield from track(results, total, label) if label else results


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
