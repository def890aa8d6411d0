"""A bootstrap that keeps dependent frames together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap.core.seeds import generator

MAX_FRAMES = 1000  # of a set that a diagnosis looks at
DRAWS = 1000
ENOUGH_CLIPS = 6  # counted by Kish's effective number, so that one huge clip is not many
MIN_BLOCKS = 8
_Z = 1.959964


@dataclass(frozen=True)
class Units:
    """The groups of frames that are resampled whole."""

    of_frame: np.ndarray  # (N,) numbered from 0
    description: str
    few_clips: bool = False

    @property
    def count(self) -> int:
        return int(self.of_frame.max()) + 1

    def weights(self, draws: int, *stream: int | str) -> np.ndarray:
        """(N, draws): how many times each frame is in each resample."""
        rng = generator("bootstrap", *stream)
        count = self.count
        picked = np.empty((draws, count), np.uint8)
        for row in picked:
            row[:] = np.bincount(rng.integers(count, size=count), minlength=count)
        return np.ascontiguousarray(picked.T)[self.of_frame]

    def widening(self) -> float:
        return widening(_effective_number(self.of_frame))


def widening(units: float) -> float:
    """A bootstrap over few units is too narrow by about this factor (Hesterberg, 2015)."""
    n = max(2.0, units)
    return _t_quantile(n - 1) / _Z * (n / (n - 1)) ** 0.5


def _effective_number(groups: np.ndarray) -> float:
    sizes = np.bincount(groups).astype(float)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _t_quantile(freedom: float) -> float:
    """Student's 97.5% point, interpolated in 1 / freedom."""
    known = {
        np.inf: _Z,
        30: 2.042,
        15: 2.131,
        9: 2.262,
        6: 2.447,
        5: 2.571,
        4: 2.776,
        3: 3.182,
        2: 4.303,
        1: 12.706,
    }
    return float(np.interp(1 / freedom, [1 / f for f in known], list(known.values())))


def choose_units(clips: Sequence[str | None], qualities: Sequence[np.ndarray]) -> Units:
    """Whole clips if there are enough; else blocks of consecutive frames; else single frames.

    `qualities` holds a value a frame for each model. Where no clip is known, they show whether
    neighbouring frames are alike.
    """
    frames = len(clips)
    if not any(clips):
        if not any(map(_neighbours_alike, qualities)):
            return Units(np.arange(frames), f"{frames} independent images")
        blocks = _blocks(np.zeros(frames, int))
        return Units(
            blocks, f"{blocks.max() + 1} blocks of consecutive frames, as neighbours score alike"
        )
    names, of_frame = np.unique([clip or "" for clip in clips], return_inverse=True)
    if len(names) == frames:
        return Units(of_frame, f"{frames} independent images")
    if _effective_number(of_frame) >= ENOUGH_CLIPS - 0.5:
        return Units(of_frame, f"{len(names)} whole clips")
    blocks = _blocks(of_frame)
    which = f"these {len(names)} clips" if len(names) > 1 else "this one clip"
    return Units(
        blocks, f"{blocks.max() + 1} blocks of consecutive frames; it speaks only for {which}", True
    )


def _neighbours_alike(quality: np.ndarray) -> bool:
    known = quality[np.isfinite(quality)]
    if len(known) < 2 * MIN_BLOCKS or known.min() == known.max():
        return False
    centred = known - known.mean()
    # Summing a few lags also catches a slow drift under much frame-to-frame noise.
    sums = np.cumsum([centred[lag:] @ centred[:-lag] for lag in range(1, 6)]) / (centred @ centred)
    return bool((sums / np.sqrt(np.arange(1, 6)) > 2 / len(known) ** 0.5).any())


def _blocks(clip_of_frame: np.ndarray) -> np.ndarray:
    """Few, long blocks: a short one would cut through the dependence that it must keep."""
    frames = len(clip_of_frame)
    length = max(1.0, frames / max(MIN_BLOCKS, frames ** (1 / 3)))
    blocks = np.empty(frames, int)
    used = 0
    for clip in range(clip_of_frame.max() + 1):
        members = np.flatnonzero(clip_of_frame == clip)
        count = max(1, round(len(members) / length))
        blocks[members] = used + np.arange(len(members)) * count // len(members)
        used += count
    return blocks


def halves(clips: Sequence[str | None]) -> np.ndarray:
    """Which frames are in the second of two halves that share no clip or block of frames."""
    return choose_units(clips, []).of_frame % 2 == 1


def mean_and_error(values: np.ndarray, clips: Sequence[str | None]) -> tuple[float, float]:
    """The mean of the values that are not NaN, and its standard error over the units that a
    bootstrap would draw, widened likewise. The error is infinite for fewer than three units."""
    known = np.flatnonzero(np.isfinite(values)).tolist()
    if not len(known):
        return np.nan, np.inf
    mean = float(values[known].mean())
    units = choose_units([clips[i] for i in known], [values[known]])
    if units.count < 3:
        return mean, np.inf
    sums = np.bincount(units.of_frame, values[known] - mean)
    return mean, float(np.linalg.norm(sums)) / len(known) * units.widening()


def spaced(count: int, limit: int) -> list[int]:
    """Up to `limit` indices from all through a set."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int).tolist()


def some_frames[Item](frames: Sequence[Item], limit: int = MAX_FRAMES) -> list[Item]:
    """Up to `limit` frames from all through a set."""
    return [frames[index] for index in spaced(len(frames), limit)]
