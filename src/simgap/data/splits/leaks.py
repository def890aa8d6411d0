"""Finding what a training split gives away about another split."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from simgap.core.errors import SimgapError, some
from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import photo_digest

NEAR_DUPLICATE = 0.95  # the correlation of two thumbnails' gradients
SAME_PICTURE = 0.995
_SIDE = 24
_ROWS_AT_ONCE = 2048


def find_leaks(dataset: Dataset, split: str, max_bytes: float = np.inf) -> list[str]:
    """Sentences on the clips and near-duplicate photos that `split` shares with `train`.
    Photos are compared only if they come to at most `max_bytes`."""
    train, other = ([s for s in dataset.samples if s.split == name] for name in ("train", split))
    if split == "train" or not train or not other:
        return []
    leaks = []
    if shared := sorted({s.clip for s in train if s.clip} & {s.clip for s in other}):
        frames = sum(sample.clip in shared for sample in other)
        leaks.append(
            f"leak in {dataset.path}: clip {some(shared)} is in both train and {split} "
            f"({frames} of {len(other)} {split} frames), which flatters a model trained on it"
        )
    train, other = ([s for s in side if s.image and s.image.is_file()] for side in (train, other))
    if sum(s.image.stat().st_size for s in train + other if s.image) > max_bytes:
        return [
            *leaks,
            f"{dataset.path} was not searched for near-duplicates; 'simgap check' does that",
        ]
    if pairs := _near_duplicates(train, other, NEAR_DUPLICATE):
        leaks.append(
            f"leak in {dataset.path}: {len(pairs)} of the {split} images are near-duplicates of "
            f"train images: {some(pairs)}"
        )
    return leaks


def same_pictures(known: Sequence[Sample], asked: Sequence[Sample], exactly: bool) -> list[str]:
    """Those of `asked` that are among `known`: pixel for pixel, or else also in another size or
    compression."""
    if not exactly:
        return _near_duplicates(known, asked, SAME_PICTURE)
    with ThreadPoolExecutor() as pool:
        ours, theirs = (list(pool.map(photo_digest, side)) for side in (known, asked))
    names = dict(zip(ours, known, strict=True))
    return [f"{s.name} = {names[d].name}" for s, d in zip(asked, theirs, strict=True) if d in names]


def _signature(path: Path | None) -> np.ndarray:
    """Gradients, so that two pictures of a plain sky or a dark road do not count as one."""
    try:
        picture = Image.fromarray(read_image(Path(path or ""), 8 * _SIDE)).convert("L")
    except SimgapError:  # reported by whatever needs its pixels
        picture = Image.new("L", (1, 1))
    grey = np.asarray(picture.convert("F").resize((_SIDE, _SIDE), Image.Resampling.BOX))
    gradients = np.stack([np.diff(grey, axis=0), np.diff(grey, axis=1).T])
    gradients[0] -= gradients[0].mean(axis=1, keepdims=True)  # and neither do two horizons
    return gradients.ravel() / (np.linalg.norm(gradients) + np.float32(1e-3))


def _near_duplicates(train: Sequence[Sample], other: Sequence[Sample], least: float) -> list[str]:
    if not train or not other:
        return []
    with ThreadPoolExecutor() as pool:
        known, asked = (
            np.stack(list(pool.map(_signature, [s.image for s in side]))) for side in (train, other)
        )
    pairs = []
    for first in range(0, len(other), _ROWS_AT_ONCE):
        similarity = asked[first : first + _ROWS_AT_ONCE] @ known.T
        for row in np.flatnonzero(similarity.max(axis=1) > least).tolist():
            pairs.append(f"{other[first + row].name} = {train[similarity[row].argmax()].name}")
    return pairs
