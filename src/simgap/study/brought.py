"""Datasets that the user brings to a study: which split plays which part, and what leaks."""

from dataclasses import replace
from pathlib import Path

from simgap.core.errors import SimgapError, some
from simgap.core.images import image_size
from simgap.core.labels import Task
from simgap.data.clips import split_by_clip
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.leaks import find_leaks
from simgap.data.loading import open_dataset
from simgap.data.mapping import ClassMap
from simgap.data.masks import read_truth
from simgap.study.scoring import LEAK_SEARCH_BYTES
from simgap.study.sides import Data, Side
from simgap.study.spec import Study

Parts = dict[str, str]  # the split that serves to "train", "val" and "test"


def open_in_parts(study: Study, data: str, trains: bool) -> tuple[Dataset, Parts]:
    """A dataset that lacks the splits is split; so is the part that `@` picks, if it must serve
    for training too."""
    task = study.task()
    whole, asked = open_dataset(data, task, study.names, study.clips)
    present = whole.splits(task)
    if asked and trains:
        whole, asked, present = whole.pick(asked), None, []
    if not asked and not ({"test", "val"} & set(present) and (not trains or "train" in present)):
        whole = split_by_clip(replace(whole.labelled(task), split="all"), study.seed)
    test = whole.pick(asked or whole.default_split(task, "test", "val")).split
    apart = [] if test in ("all", "train") else [s for s in whole.splits(task) if s != test]
    return whole, {"test": test, **{split: split for split in ("train", "val") if split in apart}}


def brought_side(study: Study, whole: Dataset, parts: Parts, name: str, mapping: ClassMap) -> Side:
    task, is_sim = study.task(), not name.startswith("real")
    picked = {
        part: whole.pick(split).labelled(task).photographed() for part, split in parts.items()
    }
    first = next(iter(picked.values()))
    unknown = [label for label in first.classes(task) if not mapping.target(label)]
    if unknown and not study.classes:
        raise SimgapError(
            f"{whole.path}: has {some(unknown)}, which the sim side has not; set 'classes'"
        )
    samples = tuple(sample for part in picked.values() for sample in part.samples)
    used = replace(whole, samples=samples, simulated=whole.simulated or is_sim)
    if "test" in parts and len(parts) > 1:
        used = used.noting(*find_leaks(used, parts["test"], LEAK_SEARCH_BYTES))
    if task == "segment":  # a wrong class table should not wait for the renders
        read_truth(samples[0])
    return Side(
        {
            part: data_of(f"the {name} {part} set", data, used, task, mapping)
            for part, data in picked.items()
        }
    )


def data_of(name: str, part: Dataset, whole: Dataset, task: Task | None, mapping: ClassMap) -> Data:
    size = image_size(part.samples[0].image or Path())
    return Data(name, content_key(part, task), whole, part.split, mapping, len(part), size)


def required(whole: Dataset, parts: Parts, needed: list[str], fix: str) -> Parts:
    for part in set(needed) - parts.keys():
        raise SimgapError(
            f"{whole.path}: has no {part} split beside the one that is scored; add one, or {fix}"
        )
    return {part: parts[part] for part in needed}
