"""Fitting the dense CRF to a trained segmenter."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch

from simgap.core.images import read_image, resized_mask
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.core.seeds import generator
from simgap.data.masks.reading import read_truth
from simgap.measure.estimates import overall
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.models.crf.inference import dense_crf
from simgap.models.crf.settings import CrfSettings
from simgap.train.model import Model

# Searched one after another, each from the best so far.
CANDIDATES = {
    "colour_weight": (0.0, 1.0, 2.0, 4.0, 8.0),
    "colour_reach": (4.0, 16.0, 64.0),
    "colour_range": (3.0, 5.0, 12.0),
    "smooth_reach": (1.0, 3.0),
    "smooth_weight": (0.0, 1.0, 3.0),
}


def fit_crf(model: Model, samples: Sequence[Sample]) -> CrfSettings:
    """The parameters with the best mIoU on up to `crf_images` of `samples`."""
    order = generator(model.settings.seed, "crf").permutation(len(samples))
    frames = []
    for sample in (samples[index] for index in order[: model.settings.crf_images]):
        assert sample.image
        image = read_image(sample.image)
        shown = model.resize_input(image)
        frames.append(
            (
                shown,
                model.class_scores(image),
                resized_mask(read_truth(sample), *shown.shape[1::-1]),
            )
        )

    def counts(frame: tuple, crf: CrfSettings) -> np.ndarray:
        shown, scores, truth = frame
        refined = dense_crf(shown, model.probabilities(scores, shown), **crf.model_dump())
        return pixel_counts(truth, refined.argmax(axis=0).astype(np.uint8), len(model.classes))

    @cache
    def score(crf: CrfSettings) -> float:
        return overall(PixelTally(np.array(list(pool.map(counts, frames, [crf] * len(frames))))))

    best = CrfSettings()
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for name, values in track(CANDIDATES.items(), len(CANDIDATES), "fitting the CRF"):
            best = max((best.model_copy(update={name: value}) for value in values), key=score)
    return best
