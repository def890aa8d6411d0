"""Training a detector on tiles, where shrinking whole pictures would lose their objects."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np
from PIL import Image

from simgap.core.images import image_size, read_image, resized, resized_mask
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.core.seeds import generator
from simgap.core.tiles import Window, tile_windows
from simgap.data.fingerprint import pixel_digest
from simgap.data.masks.instances import read_ids
from simgap.data.masks.reading import require_stated_size
from simgap.measure.resampling import some_frames
from simgap.train.model import Model
from simgap.train.settings import MAX_TILES, TrainSettings

LOST = 12  # pixels; a model cannot place an object whose longer side is shrunk below this
ENOUGH = 24
WORTH_TILING = 1.5  # the least gain in an object's size
MIN_SHARE = 0.02  # of the objects; a rarer class does not decide
OTHER_TILES = 2  # of a picture, beside those that its objects need


def with_tiles(settings: TrainSettings, samples: Sequence[Sample]) -> TrainSettings:
    """With `tiles` chosen, unless it is given, so that the smallest class's median object stays
    large enough to find."""
    if settings.tiles or "tiles" in settings.task.unused_settings:
        return settings
    objects: list[tuple] = []
    for sample in some_frames(samples):
        if sample.boxes:
            shrinkage = settings.shrinkage(image_size(sample.image or Path()))
            counted = sample.boxes[~sample.boxes.ignore]
            objects += zip(counted.wh.max(axis=1), counted.labels, repeat(shrinkage))
    tiles = _tiles_for(*np.transpose(objects)) if objects else 1
    return settings.model_copy(update={"tiles": tiles})


def _tiles_for(sides: np.ndarray, labels: np.ndarray, shrinkages: np.ndarray) -> int:
    classes, counts = np.unique(labels, return_counts=True)
    deciding = classes[counts >= min(MIN_SHARE * len(labels), float(counts.max()))]
    smallest = min(np.median((sides / shrinkages)[labels == label]) for label in deciding)
    shrinkage = float(np.median(shrinkages))
    if smallest >= LOST or shrinkage < WORTH_TILING:
        return 1
    return min(MAX_TILES, math.ceil(min(shrinkage, ENOUGH / max(smallest, 1e-3))))


def tiled(samples: Sequence[Sample], model: Model, folder: Path) -> tuple[list[Sample], list[str]]:
    """Samples that need no more tiling, written to `folder`; and each picture's digest."""
    folder.mkdir(parents=True, exist_ok=True)
    tiles: list[Sample] = []
    digests = []
    for number, sample in enumerate(track(samples, len(samples), "tiling")):
        image = read_image(sample.image or Path())
        size = image.shape[1], image.shape[0]
        require_stated_size(sample, size)
        digests.append(pixel_digest(image))
        across = model.settings.tiles_across(size)
        if across == 1:
            tiles.append(sample)
            continue
        sample = replace(sample, boxes=model.task.truth(replace(sample, size=size)))
        for part, window in enumerate(_windows(sample, size, across, digests[-1])):
            tiles.append(_tile(sample, image, window, model, folder / f"{number}-{part}"))
    return tiles, digests


def _windows(sample: Sample, size: tuple[int, int], across: float, seed: str) -> Iterator[Window]:
    """The whole picture, few tiles that hold each object whole, and some others."""
    yield (0, 0, *size)
    windows = generator("tiles", seed).permutation(tile_windows(size, across))
    xyxy = sample.boxes.xyxy[~sample.boxes.ignore] if sample.boxes else np.zeros((0, 4))
    xyxy = xyxy.clip(0, size * 2)[:, None]
    within = np.dstack([xyxy[..., :2] >= windows[:, :2], xyxy[..., 2:] <= windows[:, 2:]])
    holds = np.asarray(within.all(axis=2))
    unused = list(range(len(windows)))
    while holds.any():
        fullest = int(holds.sum(axis=0).argmax())
        holds = holds[~holds[:, fullest]]
        unused.remove(fullest)
        yield tuple(windows[fullest].tolist())
    yield from (tuple(window) for window in windows[unused[:OTHER_TILES]].tolist())


def _tile(sample: Sample, image: np.ndarray, window: Window, model: Model, stem: Path) -> Sample:
    """Shrunk as the model would shrink it."""
    x0, y0, x1, y1 = window
    shrinkage = model.settings.shrinkage((x1 - x0, y1 - y0))
    width, height = (max(1, int(side / shrinkage)) for side in (x1 - x0, y1 - y0))
    tile = replace(
        sample,
        image=stem.with_suffix(".png"),
        size=(width, height),
        boxes=sample.boxes and model.task.resized(sample.boxes, window, (width, height)),
    )
    _save(resized(image[y0:y1, x0:x1], width, height), stem.with_suffix(".png"))
    if not (sample.instances and model.settings.spec.on_crops):
        return replace(tile, instances=None)
    ids = resized_mask(read_ids(sample.instances, image.shape[1::-1])[y0:y1, x0:x1], width, height)
    _save(ids, stem.with_suffix(".ids.png"))
    return replace(tile, instances=stem.with_suffix(".ids.png"))


def _save(pixels: np.ndarray, path: Path) -> None:
    Image.fromarray(pixels).save(path, compress_level=1)
