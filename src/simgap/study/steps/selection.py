"""The step that ranks unlabelled frames by how much they are worth labelling."""

from functools import partial
from pathlib import Path

import numpy as np

from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.diagnose.selection import most_covering, word_counts
from simgap.pipeline.steps import Runner, Stage
from simgap.study.steps.backbone import backbone_file, model_device, weights_key

WORDS = Stage("words", 1, model_device)


def selection_order(runner: Runner, pool: Dataset, budget: int, weights: str | None) -> list[int]:
    identity = content_key(pool, None), weights_key(weights)
    step = runner.step(WORDS, f"looking through {pool}", identity, partial(_count, pool, weights))
    runner.complete([step])
    return most_covering(np.load(runner.folder(step) / "counts.npy"), budget)


def _count(pool: Dataset, weights: str | None, folder: Path) -> None:
    np.save(folder / "counts.npy", word_counts(pool.samples, backbone_file(weights)))
