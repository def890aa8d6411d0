"""The command `train`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from simgap.core.cache import digest, file_digest
from simgap.core.errors import SimgapError, some
from simgap.core.files import PathLike, new_folder, require_unused
from simgap.core.labels import LabelKind
from simgap.core.results import Written
from simgap.data.classes.mapping import ClassesLike, ClassMap, by_name, load_class_map
from simgap.data.classes.tables import TableLike, key
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.loading import DataLike, open_dataset, open_unlabelled
from simgap.tasks import default_task, task_named
from simgap.train.card import CARD, ModelCard
from simgap.train.settings import TrainSettings


def train(
    data: DataLike | Sequence[DataLike],
    out: PathLike,
    *,
    task: str | None = None,
    val: DataLike | None = None,
    init: PathLike | None = None,
    unlabelled: DataLike | None = None,
    classes: ClassesLike = None,
    names: TableLike = None,
    **training: Any,
) -> Written:
    """Train a model. If it is interrupted, the same call resumes from its last checkpoint.

    Args:
        data: A dataset: `[FORMAT:]PATH[@SPLIT]`, or a `Dataset`; or a list of them.
        out: The model's folder, which must be new or empty.
        task: A task's name; by default, the one that the labels are for.
        val: A dataset that chooses the checkpoint.
        init: A model folder to fine-tune.
        unlabelled: Images for self-training.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        **training: `model` and the other training settings. `model` is a name, or an `nn.Module`,
            which is trained in place.
    """
    require_unused(Path(out))
    own = None if isinstance(training.get("model", ""), str) else training.pop("model")
    given = [data] if isinstance(data, str | os.PathLike | Dataset) else data
    start = Path(init) if init else None
    settings = _training_settings(
        training, task, start, own is not None, lambda kind: open_dataset(given[0], kind, names)[0]
    )
    kind = settings.task.labels
    sets = [_for_training(dataset, kind, names, settings.boxes, "train") for dataset in given]
    held_out = _for_training(val, kind, names, settings.boxes, "val") if val else None
    mapping = load_class_map(classes) or _shared_classes([*sets, *filter(None, [held_out])], kind)
    mapping = mapping.keeping_background(sets[0])
    sets = [mapping.apply(dataset) for dataset in sets]
    held_out = mapping.apply(held_out) if held_out else None
    images = open_unlabelled(unlabelled) if unlabelled else None
    job = digest(
        images and content_key(images, None),
        settings.model_dump(),
        [content_key(d, kind) for d in (*sets, held_out) if d],
        start and file_digest(start / CARD),
        repr(own),
    )
    from simgap.train.training import TrainingData, train_model

    with new_folder(Path(out), job=job) as folder:
        card = train_model(folder, TrainingData(sets, held_out, images), settings, start, own=own)
        if card.status == "diverged":
            raise SimgapError(f"training diverged at step {card.steps}; set a lower learning_rate")
    notes = [f"trained {settings.model} on {dataset} ({len(dataset)} images)" for dataset in sets]
    if (tiles := card.settings.tiles or 1) > 1:
        notes.append(f"to keep small objects, it sees pictures in tiles of 1/{tiles} their side")
    notes += [note for dataset in sets for note in dataset.notes]
    notes += [f"self-trained on {images} ({len(images)} images)"] if images else []
    notes += [f"left out of {d.path}: {some(d.left_out, 20)}" for d in sets if d.left_out]
    notes += (
        [f"checkpoint chosen on {held_out}, where it scores {card.val_score:.1f}"]
        if held_out
        else []
    )
    return Written(out=str(out), images=card.images, classes=list(card.classes), notes=notes)


def _training_settings(
    training: dict[str, Any],
    task_name: str | None,
    init: Path | None,
    is_own: bool,
    first_dataset: Callable[[LabelKind | None], Dataset],
) -> TrainSettings:
    """The model is the one named, else `init`'s, else the default for the task or the labels."""
    asked = task_named(task_name) if task_name else None
    shape = {
        "model",
        "max_patches",
        "crop",
        "image_size",
        "width",
        "regions",
        "random_crop",
        "tiles",
        "boxes",
    }
    inherited = ModelCard.read(init).settings.model_dump(include=shape) if init else {}
    if inherited.get("tiles") == 1:  # the new pictures may need them
        del inherited["tiles"]
    values = inherited | training
    if "model" not in values:
        dataset = first_dataset(asked.labels if asked else None)
        task = asked or default_task(dataset.main_labels)
        values["model"] = task.own_model if is_own else task.default_model_for(dataset)
    settings = TrainSettings.parse(values, "train")
    if settings.trainer:
        raise SimgapError(
            "trainer: a command trains only in a study; put it there, for 'simgap run'"
        )
    if is_own and not settings.spec.is_own:
        raise SimgapError(f"{init}: is {settings.model}, not your module; leave out init or model")
    if asked and asked is not settings.task:
        raise SimgapError(
            f"{settings.model}: is for the task {settings.task.name}; change --task or --model"
        )
    return settings


def _for_training(
    data: DataLike, kind: LabelKind, names: TableLike, boxes: str, preferred: str
) -> Dataset:
    whole, split = open_dataset(data, kind, names, boxes=boxes)
    splits = whole.splits(kind)
    if not split and preferred not in splits and len(splits) > 1:
        raise SimgapError(f"{whole.path}: has no {preferred} split; pick one with DATA@SPLIT")
    picked = whole.pick(split or whole.default_split(kind, preferred))
    return picked.labelled(kind).with_only(kind).require_images()


def _shared_classes(datasets: list[Dataset], kind: LabelKind) -> ClassMap:
    first, *others = datasets
    for other in others:
        if unshared := {*map(key, first.classes(kind))} ^ {*map(key, other.classes(kind))}:
            raise SimgapError(
                f"{first.path} and {other.path}: only one has {some(sorted(unshared))}; pass "
                "--classes with a class set or a mapping file"
            )
    return by_name(first.classes(kind))
