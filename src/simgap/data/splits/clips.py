"""Which frames belong to one clip, and splitting a dataset so that no clip is cut."""

import re
from collections import Counter
from dataclasses import replace

from simgap.core.errors import SimgapError
from simgap.core.labels import Classes, Sample
from simgap.core.seeds import derive_seed
from simgap.data.classes.tables import key
from simgap.data.dataset import Dataset
from simgap.data.folders import split_in

_FRAME_NAME = re.compile(
    r"(.+?)[_\- ]+(?:f|frame|step)?[_\-]?\d+(?:_(?:jpe?g|png)\.rf\.\w+)?", re.I
)
_NOT_A_CLIP = re.compile(r"(19|20)\d\d")  # VOC names start with a year
SHARES = {"test": 0.3, "val": 0.1}


def with_clips(dataset: Dataset, rule: str = "auto") -> Dataset:
    """`rule` is auto, none, folder, or a regular expression whose first group is the clip."""
    clips = _clips(dataset.samples, rule, (*dataset.box_classes, *dataset.mask_classes))
    if clips is None:
        return dataset
    samples = (
        replace(sample, clip=clip) for sample, clip in zip(dataset.samples, clips, strict=True)
    )
    return replace(dataset, samples=tuple(samples))


def _clips(samples: tuple[Sample, ...], rule: str, classes: Classes) -> list[str] | None:
    if rule == "none":
        return [sample.name for sample in samples]
    if rule == "folder":
        return [_folder(sample) or "." for sample in samples]
    if rule != "auto":
        return _by_pattern(samples, rule)
    if any(sample.clip for sample in samples):
        return [sample.clip or sample.name for sample in samples]
    for guess in (_folder, _name_before_frame):
        clips = [guess(sample) for sample in samples]
        if all(clips) and 1 < len(set(clips)) < len(clips) and not _are_classes(clips, classes):
            return clips
    return None


def _are_classes(names: list[str], classes: Classes) -> bool:
    """Photos are often filed or named by what they show, as crazing_1.jpg is."""
    distinct = {key(name.rpartition("/")[2]) for name in names}
    return len(distinct & set(map(key, classes))) > len(distinct) / 2


def _folder(sample: Sample) -> str:
    return "/".join(part for part in sample.name.split("/")[:-1] if not split_in(part))


def _name_before_frame(sample: Sample) -> str:
    found = _FRAME_NAME.fullmatch(sample.stem)
    return "" if not found or _NOT_A_CLIP.fullmatch(found[1]) or split_in(found[1]) else found[1]


def _by_pattern(samples: tuple[Sample, ...], rule: str) -> list[str]:
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise SimgapError(
            f"--clips {rule}: not auto, none, folder or a regular expression ({error})"
        ) from None
    clips = []
    for sample in samples:
        if not (found := pattern.search(sample.stem) or pattern.search(sample.name)):
            raise SimgapError(f"--clips {rule}: does not match '{sample.name}'; change the pattern")
        clips.append(found[1] if pattern.groups else found[0])
    return clips


def split_by_clip(dataset: Dataset, seed: int = 0) -> Dataset:
    """About 60% train, 10% val and 30% test, in whole clips. Frames of unknown clips, or of just
    one, are cut into consecutive stretches, which is the least leaky if they are a video."""
    sizes = Counter(sample.clip for sample in dataset.samples)
    if len(sizes) > 1:
        groups = [str(sample.clip) for sample in dataset.samples]
        order = sorted(set(groups), key=lambda clip: derive_seed(seed, clip))
        note = f"{dataset.path} has no splits, so its {len(sizes)} clips were split at random"
    else:
        groups = [sample.name for sample in dataset.samples]
        order = groups[::-1]
        note = f"{dataset.path} has no splits and no separate clips, so it was cut in file order"
    counts = Counter(groups)
    taken = Counter[str]()
    split_of = {}
    for group in order:
        short = (s for s, share in SHARES.items() if taken[s] < share * len(groups))
        is_last = group == order[-1] and len(order) > 1
        split_of[group] = "train" if is_last else next(short, "train")
        taken[split_of[group]] += counts[group]
    samples = (replace(s, split=split_of[g]) for s, g in zip(dataset.samples, groups, strict=True))
    return replace(dataset, samples=tuple(samples)).with_notes(note)


def folds_by_clip(dataset: Dataset, count: int, seed: int) -> list[list[int]]:
    """The places of each fold's frames: whole clips, dealt out evenly; or, with fewer clips than
    two, consecutive stretches."""
    members: dict[str | None, list[int]] = {}
    for place, sample in enumerate(dataset.samples):
        members.setdefault(sample.clip, []).append(place)
    if len(dataset) < 2:
        raise SimgapError(f"{dataset}: one frame cannot be cross-validated; give more")
    if len(members) == 1:
        count = min(count, len(dataset))
        return [
            list(range(k * len(dataset) // count, (k + 1) * len(dataset) // count))
            for k in range(count)
        ]
    folds: list[list[int]] = [[] for _ in range(min(count, len(members)))]
    for clip in sorted(
        members, key=lambda clip: (-len(members[clip]), derive_seed(seed, str(clip)))
    ):
        min(folds, key=len).extend(members[clip])
    return folds
