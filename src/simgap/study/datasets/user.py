"""The user's own datasets in a study: which split plays which part, and what leaks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError, some
from simgap.core.images import image_size
from simgap.data.classes.mapping import ClassMap
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.loading import open_dataset
from simgap.data.splits.clips import split_by_clip
from simgap.data.splits.leaks import find_leaks
from simgap.measure.resampling import halves
from simgap.study.config import Study
from simgap.study.datasets.refs import DatasetRef, SplitRef
from simgap.study.scoring import LEAK_SEARCH_BYTES
from simgap.tasks import Task

MIN_HALF = 0.2  # of the frames; if whole clips give a smaller half, blocks of frames are taken
Parts = dict[str, str]  # the split that serves to "train", "val" and "test"


def open_in_parts(study: Study, data: str, trains: bool) -> tuple[Dataset, Parts]:
    """A dataset that lacks the splits is split; so is the part that `@` picks, if it must serve
    for training too."""
    kind = study.task().labels
    whole, asked = open_dataset(data, kind, study.names, study.clips, study.boxes)
    present = whole.splits(kind)
    if asked and trains:
        whole = whole.pick(asked)
        asked = None
        present = []
    if not asked and not ({"test", "val"} & set(present) and (not trains or "train" in present)):
        whole = split_by_clip(replace(whole.labelled(kind), split="all"), study.seed)
    test = whole.pick(asked or whole.default_split(kind, "test", "val")).split
    apart = [] if test in ("all", "train") else [s for s in whole.splits(kind) if s != test]
    return whole, {"test": test, **{split: split for split in ("train", "val") if split in apart}}


def open_for_testing(study: Study, data: str) -> tuple[Dataset, str]:
    """A dataset that is only scored on, and the split to score."""
    kind = study.task().labels
    whole, asked = open_dataset(data, kind, study.names, study.clips, study.boxes)
    # A benchmark names its own test images, and its training images are mostly renders.
    pools = study.test_on == "all" and whole.format != "bop"
    return whole, whole.pick(
        asked or ("all" if pools else whole.default_split(kind, "test", "val"))
    ).split


def user_dataset(
    study: Study, whole: Dataset, parts: Parts, name: str, mapping: ClassMap
) -> DatasetRef:
    task = study.task()
    is_sim = not name.startswith("real")
    picked = {
        part: whole.pick(split).labelled(task.labels).require_images()
        for part, split in parts.items()
    }
    first = next(iter(picked.values()))
    unknown = [label for label in first.classes(task.labels) if not mapping.target(label)]
    if unknown and not study.classes:
        raise SimgapError(
            f"{whole.path}: has {some(unknown)}, which the sim data has not; set 'classes'"
        )
    samples = tuple(sample for part in picked.values() for sample in part.samples)
    used = replace(whole, samples=samples, simulated=whole.simulated or is_sim)
    if "test" in parts and len(parts) > 1:
        used = used.with_notes(*find_leaks(used, parts["test"], LEAK_SEARCH_BYTES))
    task.require_usable(used)  # a fault should not wait for the renders
    return DatasetRef(
        {
            part: split_ref(f"the {name} {part} set", data, used, task, mapping)
            for part, data in picked.items()
        }
    )


def halved(real: DatasetRef, half: int) -> DatasetRef:
    """With one half of its test frames to score, by clip, and the other to train on."""
    test = real.splits["test"]
    clips = [sample.clip for sample in test.load().samples]
    second = np.unique([clip or "" for clip in clips], return_inverse=True)[1] % 2 == 1
    if not MIN_HALF <= second.mean() <= 1 - MIN_HALF:
        second = halves(clips)
    if not second.any():
        raise SimgapError(f"{test.load()}: one image cannot be halved; give more")
    scored, other = (
        np.flatnonzero(second == is_second).tolist() for is_second in (half == 2, half == 1)
    )
    return DatasetRef(real.splits | {"test": test.only(scored), "train": test.only(other)})


def split_ref(
    name: str, part: Dataset, whole: Dataset, task: Task | None, mapping: ClassMap
) -> SplitRef:
    size = image_size(part.samples[0].image or Path())
    return SplitRef(
        name,
        content_key(part, task.labels if task else None),
        whole,
        part.split,
        mapping,
        len(part),
        size,
    )


def required(whole: Dataset, parts: Parts, needed: list[str], fix: str) -> Parts:
    for part in set(needed) - parts.keys():
        raise SimgapError(
            f"{whole.path}: has no {part} split beside the one that is scored; add one, or {fix}"
        )
    return {part: parts[part] for part in needed}
