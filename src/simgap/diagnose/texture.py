"""Two sets' fine structure: Gabor responses and spectra."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simgap.core.labels import Sample
from simgap.core.results import Value
from simgap.core.threads import thread_map
from simgap.diagnose.frames import photo_at
from simgap.measure.appearance import grey_levels, spectrum
from simgap.measure.draws import interval
from simgap.measure.gabor import SCALES, divergence, gabor_histograms
from simgap.measure.resampling import choose_units, some_frames

MAX_FRAMES = 200
_DRAWS = 300


class Texture(NamedTuple):
    histograms: np.ndarray  # (N, scales, bins)
    spectra: np.ndarray  # (N, bands)
    clips: np.ndarray  # (N,) with "" for none

    def part(self, which: np.ndarray) -> Texture:
        return Texture(*(column[which] for column in self))


def texture_of(samples: Sequence[Sample], area: int) -> Texture:
    def measure(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        grey = grey_levels(photo_at(sample, area))
        return gabor_histograms(grey), spectrum(grey)

    chosen = some_frames(samples, MAX_FRAMES)
    histograms, spectra = map(np.array, zip(*thread_map(measure, chosen, "filtering"), strict=True))
    return Texture(histograms, spectra, np.array([sample.clip or "" for sample in chosen]))


def gabor_divergence(sim: Texture, real: Texture) -> list[Value]:
    """By scale. A resample's divergence is biased upwards, so its draws are centred."""
    totals = []
    widening = 1.0
    for side, texture in enumerate((sim, real)):
        units = choose_units(texture.clips.tolist(), [])
        weights = np.hstack(
            [np.ones((len(texture.clips), 1)), units.weights(_DRAWS, "gabor", side)]
        )
        totals.append(np.tensordot(weights.T, texture.histograms, 1))
        widening = max(widening, units.widening()) if units.count > 1 else np.inf
    return [
        Value(
            name=str(scale),
            value=kl[0],
            interval=interval(kl[0] + (kl[1:] - kl[1:].mean()) * widening, 0)
            if widening < np.inf
            else None,
        )
        for scale, kl in zip(SCALES, divergence(*totals).T, strict=True)
    ]
