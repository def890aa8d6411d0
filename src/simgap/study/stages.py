"""The commands that run one stage: `render`, `train` and `predict`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.files import new_folder, require_unused
from simgap.core.labels import Task
from simgap.core.results import Written
from simgap.core.settings import nested
from simgap.data.dataset import Dataset
from simgap.data.loading import DataLike, open_dataset
from simgap.data.mapping import ClassesLike, ClassMap, by_name, load_class_map
from simgap.data.tables import TableLike, key
from simgap.study.paths import PathLike
from simgap.train.card import ModelCard
from simgap.train.settings import MODELS, TrainSettings

if TYPE_CHECKING:
    from simgap.render.source import WorldLike

MAX_FRAMES = 1_000_000
MAX_WORKERS = 256


def render(
    world: "WorldLike",
    n: int,
    out: PathLike,
    *,
    depth: bool = False,
    normals: bool = False,
    workers: int = 1,
    set: dict[str, Any] | None = None,
    **tracing: object,
) -> Written:
    """Render `n` labelled frames of `world`: a built-in's name, a world file or a `World`.

    `set` changes the world by dotted key. `tracing` takes engine, spp, bounces, size and seed.
    """
    from simgap.render.pipeline import render_dataset
    from simgap.render.settings import TraceSettings
    from simgap.render.source import load_source
    from simgap.render.writer import split_ranges

    if not (1 <= n <= MAX_FRAMES and 1 <= workers <= MAX_WORKERS):
        raise SimgapError(
            f"render: give 1 to {MAX_FRAMES:,} frames with -n, and 1 to {MAX_WORKERS} workers"
        )
    settings, source = TraceSettings.parse(tracing, "render"), load_source(world, nested(set or {}))
    test, val = max(n // 5, min(1, n - 1)), n // 10
    splits = split_ranges(n - val - test, val, test)
    extras = ["depth"] * depth + ["normals"] * normals
    with new_folder(Path(out)) as folder:
        render_dataset(folder, source, settings, splits, extras, workers)
    shares = ", ".join(f"{end - start} {split}" for split, (start, end) in splits.items())
    return Written(
        out=str(out), images=n, classes=list(source.world.classes), notes=[f"splits: {shares}"]
    )


def train(
    data: DataLike | Sequence[DataLike],
    out: PathLike,
    *,
    task: str | None = None,
    val: DataLike | None = None,
    init: PathLike | None = None,
    classes: ClassesLike = None,
    names: TableLike = None,
    **training: object,
) -> Written:
    """Train on one dataset or several, into a model folder.

    `val` chooses the checkpoint, and `init` is a model to go on from. `training` takes model,
    weights, steps, batch, learning_rate, weight_decay, max_patches and seed.
    """
    settings = TrainSettings.parse(training, "train")
    if task and task != MODELS[settings.model]:
        raise SimgapError(f"--task: {unknown_name('task', task, dict.fromkeys(MODELS.values()))}")
    require_unused(Path(out))
    given = [data] if isinstance(data, str | os.PathLike | Dataset) else data
    sets = [_for_training(d, "segment", names, "train") for d in given]
    held_out = _for_training(val, "segment", names, "val") if val else None
    mapping = load_class_map(classes) or _shared_classes(
        [*sets, *filter(None, [held_out])], "segment"
    )
    sets = [mapping.apply(dataset) for dataset in sets]
    from simgap.train.segmentation import train_segmenter

    with new_folder(Path(out)) as folder:
        train_segmenter(
            folder,
            sets,
            settings,
            held_out and mapping.apply(held_out),
            Path(init) if init else None,
        )
    notes = [f"trained on {dataset} ({len(dataset)} images)" for dataset in sets]
    notes += [f"left out of {d.path}: {some(d.left_out, 20)}" for d in sets if d.left_out]
    notes += [f"checkpoint chosen on {held_out}"] * bool(held_out)
    return Written(
        out=str(out), images=sum(map(len, sets)), classes=list(mapping.members), notes=notes
    )


def _for_training(data: DataLike, task: Task, names: TableLike, preferred: str) -> Dataset:
    whole, split = open_dataset(data, task, names)
    splits = whole.splits(task)
    if not split and preferred not in splits and len(splits) > 1:
        raise SimgapError(f"{whole.path}: has no {preferred} split; pick one with DATA@SPLIT")
    return whole.pick(split or whole.default_split(task, preferred)).labelled(task).photographed()


def _shared_classes(datasets: list[Dataset], task: Task) -> ClassMap:
    first, *others = datasets
    for other in others:
        if unshared := {*map(key, first.classes(task))} ^ {*map(key, other.classes(task))}:
            raise SimgapError(
                f"{first.path} and {other.path}: only one has {some(sorted(unshared))}; pass "
                "--classes with a class set or a mapping file"
            )
    return by_name(first.classes(task))


def predict(model: PathLike, images: DataLike, out: PathLike) -> Written:
    """Predict for one photo, a folder of photos, or a dataset (its test split, unless named)."""
    card = ModelCard.read(Path(model))
    require_unused(Path(out))
    # Any class table will do, as no label is read.
    whole, split = open_dataset(images, card.task, names=card.classes)
    is_labelled = whole.format != "images"
    dataset = whole.pick(
        split or (whole.default_split(card.task, "test", "val") if is_labelled else "all")
    )
    dataset = dataset.photographed()
    from simgap.train.segmentation import predict_masks

    with new_folder(Path(out)) as folder:
        predict_masks(Path(model), dataset, folder)
    return Written(
        out=str(out),
        images=len(dataset),
        classes=list(card.classes),
        notes=[f"predicted for {dataset}"],
    )
