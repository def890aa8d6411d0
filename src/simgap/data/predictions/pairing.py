"""Which image each prediction is for."""

from collections import defaultdict
from pathlib import Path

from simgap.core.errors import SimgapError, some
from simgap.core.labels import Sample
from simgap.data.dataset import Dataset
from simgap.data.folders import split_in
from simgap.data.formats import mask_folders
from simgap.data.formats.layout import tails

_CONTAINERS = {"images", "labels", "masks", "pred", "preds", "predictions", "results"}


def pair_with_truth(found: Dataset, truth: Dataset) -> list[tuple[Sample, Sample]]:
    """By whole name, else by as much of the end of the path as tells them apart."""
    by_ending: dict[str, list[Sample]] = defaultdict(list)
    for sample in truth.samples:
        for ending in _endings(sample.name):
            by_ending[ending].append(sample)
    has_folders = len({_own_folder(sample) for sample in truth.samples}) > 1
    pairs = {}
    strays = []
    for own in found.samples:
        options = next((by_ending[end] for end in _endings(own.name) if end in by_ending), [])
        if has_folders and _own_folder(own):  # frame 1 of one clip is not frame 1 of another
            options = [s for s in options if _own_folder(s) in ("", _own_folder(own))]
        if len(options) > 1:
            exact = [sample for sample in options if sample.name == own.name]
            options = exact or [s for s in options if s.split == truth.split] or options
        if len(options) > 1 or (options and options[0].name in pairs):
            raise SimgapError(
                f"{found.path}: '{own.name}' fits several images or is there twice; "
                "keep the dataset's subfolders"
            )
        if options:
            pairs[options[0].name] = own, options[0]
        else:
            strays.append(own.name)
    if strays:
        raise SimgapError(
            f"{found.path}: has predictions for images that {truth.path} lacks: {some(strays)}; "
            "remove them, or score against their own dataset"
        )
    return list(pairs.values())


def _own_folder(sample: Sample) -> str:
    """The folder that it is in, unless that only holds a split or a kind of file."""
    folder = ["", *sample.name.casefold().split("/")][-2]
    return "" if not folder or folder in _CONTAINERS or split_in(folder) else folder


def _endings(name: str) -> list[str]:
    folder, slash, stem = name.casefold().rpartition("/")
    stems = dict.fromkeys((stem, mask_folders.MASK_ENDING.sub("", stem)))
    return [tail for stem in stems for tail in tails(folder + slash + stem)]


def missing_names(path: Path, what: str) -> SimgapError:
    return SimgapError(
        f"{path}: nothing says which classes {what} stand for; pass --pred-names with a file of "
        "class names, names between commas, or a built-in table"
    )
