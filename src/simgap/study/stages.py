"""The commands that run one stage: `render`, `train`, `predict` and `export`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simgap.core.cache import digest, file_digest
from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.files import new_file, new_folder, require_unused
from simgap.core.images import read_image
from simgap.core.labels import Task
from simgap.core.progress import say
from simgap.core.results import Written
from simgap.core.settings import nested, parse_size
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.data.loading import DataLike, open_dataset, open_unlabelled
from simgap.data.mapping import ClassesLike, ClassMap, by_name, load_class_map
from simgap.data.tables import TableLike, key
from simgap.models.catalogue import DEFAULTS, OWN
from simgap.study.executors import on_gpu, open_executor
from simgap.study.paths import PathLike
from simgap.train.card import CARD, ModelCard
from simgap.train.settings import TrainSettings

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
    scheduler: str | None = None,
    executor: Executor | None = None,
    set: dict[str, Any] | None = None,
    **tracing: object,
) -> Written:
    """Render `n` labelled frames of `world`: a built-in's name, a world file or a `World`.

    `set` changes the world by dotted key. `tracing` takes engine, spp, bounces, denoise,
    highlights, size and seed. Shards go to `workers` processes, a `scheduler` or an `executor`.
    """
    from simgap.render.pipeline import render_dataset
    from simgap.render.settings import TraceSettings
    from simgap.render.source import load_source
    from simgap.render.writer import default_splits

    if not (1 <= n <= MAX_FRAMES and 1 <= workers <= MAX_WORKERS):
        raise SimgapError(
            f"render: give 1 to {MAX_FRAMES:,} frames with -n, and 1 to {MAX_WORKERS} workers"
        )
    source = load_source(world, nested(set or {}))
    if source.priors and (optics := source.priors.calibration):
        tracing.setdefault("size", (optics.width, optics.height))
    settings = TraceSettings.parse(tracing, "render")
    for name, models in source.priors.assets.models().items() if source.priors else ():
        for model in models:
            say(
                f"{name}: {model.path.name} is {' x '.join(f'{side:.3g}' for side in model.size)} m"
            )
    splits, extras = (
        default_splits(n, source.clip_length),
        ["depth"] * depth + ["normals"] * normals,
    )
    with open_executor(scheduler, executor, workers) as pool, new_folder(Path(out)) as folder:
        empty = render_dataset(folder, source, settings, splits, extras, pool and on_gpu(pool))
    shares = ", ".join(f"{end - start} {split}" for split, (start, end) in splits.items())
    notes = [f"splits: {shares}", f"contact sheet: {Path(out) / 'preview.jpg'}"]
    notes += [
        f"{empty} of {n} frames show no object; if that is not meant, check units and ranges"
    ] * bool(empty)
    return Written(out=str(out), images=n, classes=list(source.world.classes), notes=notes)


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
    """Train on one dataset or several, into a model folder. If it is interrupted, the same call
    goes on from its last checkpoint.

    `val` chooses the checkpoint, and `init` is a model to go on from. `unlabelled` images are
    for self-training. `training` takes `model` and the other training settings. `model` is a
    name, or an `nn.Module`, which is trained in place.
    """
    require_unused(Path(out))
    own = None if isinstance(training.get("model", ""), str) else training.pop("model")
    given = [data] if isinstance(data, str | os.PathLike | Dataset) else data
    start = Path(init) if init else None
    settings = _training_settings(
        training,
        task,
        start,
        DEFAULTS if own is None else OWN,
        lambda: open_dataset(given[0], None, names)[0],
    )
    kind = settings.spec.task
    sets = [_for_training(dataset, kind, names, "train") for dataset in given]
    held_out = _for_training(val, kind, names, "val") if val else None
    mapping = load_class_map(classes) or _shared_classes([*sets, *filter(None, [held_out])], kind)
    mapping = mapping.keeping_background(sets[0])
    sets, held_out = (
        [mapping.apply(dataset) for dataset in sets],
        mapping.apply(held_out) if held_out else None,
    )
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
    task: str | None,
    init: Path | None,
    defaults: dict[Task, str],
    first: Callable[[], Dataset],
) -> TrainSettings:
    """The model is the one named, else `init`'s, else the default for the task or the labels."""
    if task and task not in DEFAULTS:
        raise SimgapError(f"--task: {unknown_name('task', task, DEFAULTS)}")
    shape = {"model", "max_patches", "crop", "image_size", "width", "regions"}
    values = {
        **(ModelCard.read(init).settings.model_dump(include=shape) if init else {}),
        **training,
    }
    if "model" not in values:
        dataset = None if task else first()
        has_masks = dataset and dataset.mask_classes and dataset.format not in ("coco", "voc")
        values["model"] = defaults[
            "segment"
            if task == "segment" or has_masks or (dataset and not dataset.box_classes)
            else "detect"
        ]
    settings = TrainSettings.parse(values, "train")
    if defaults is OWN and settings.spec.head != "own":
        raise SimgapError(f"{init}: is {settings.model}, not your module; leave out init or model")
    if task and task != settings.spec.task:
        raise SimgapError(
            f"{settings.model}: is for the task {settings.spec.task}; change --task or --model"
        )
    return settings


def _for_training(data: DataLike, task: Task, names: TableLike, preferred: str) -> Dataset:
    whole, split = open_dataset(data, task, names)
    splits = whole.splits(task)
    if not split and preferred not in splits and len(splits) > 1:
        raise SimgapError(f"{whole.path}: has no {preferred} split; pick one with DATA@SPLIT")
    return (
        whole.pick(split or whole.default_split(task, preferred))
        .labelled(task)
        .for_task(task)
        .photographed()
    )


def _shared_classes(datasets: list[Dataset], task: Task) -> ClassMap:
    first, *others = datasets
    for other in others:
        if unshared := {*map(key, first.classes(task))} ^ {*map(key, other.classes(task))}:
            raise SimgapError(
                f"{first.path} and {other.path}: only one has {some(sorted(unshared))}; pass "
                "--classes with a class set or a mapping file"
            )
    return by_name(first.classes(task))


def predict(
    model: PathLike,
    images: DataLike,
    out: PathLike,
    *,
    draw: bool = True,
    confidence: float = 0.25,
    crf: bool | None = None,
    network: object = None,
) -> Written:
    """Predict for one photo, a folder of photos, or a dataset (its test split, unless named).

    With `draw`, a detector also writes each photo with its boxes of at least `confidence`.
    `crf` overrides whether a segmenter's masks go through the dense CRF. If the model was an
    `nn.Module` of your own, `network` is one like it, into which the weights are loaded.
    """
    card = ModelCard.read(Path(model))
    if crf and card.task != "segment":
        raise SimgapError(f"{model}: is a detector, and the CRF refines masks; leave out --crf")
    if network is not None and card.settings.spec.head != "own":
        raise SimgapError(f"{model}: is {card.settings.model}, not your module; leave out network")
    require_unused(Path(out))
    whole, split = open_dataset(images, card.task, names=card.classes)  # no label is read
    default = "all" if whole.format == "images" else whole.default_split(card.task, "test", "val")
    dataset = whole.pick(split or default).photographed()
    from simgap.report.drawing import save_with_boxes
    from simgap.train.prediction import predict_dataset

    with new_folder(Path(out)) as folder:
        boxed = predict_dataset(Path(model), dataset, folder, crf, network)
        for sample in boxed if draw else ():
            save_with_boxes(
                folder / "drawn" / f"{sample.name}.jpg", sample, card.classes, confidence
            )
    return Written(
        out=str(out),
        images=len(dataset),
        classes=list(card.classes),
        notes=[f"predicted for {dataset}"],
    )


def export(
    model: PathLike,
    out: PathLike,
    *,
    size: str | tuple[int, int] | None = None,
    check_on: PathLike | None = None,
) -> Written:
    """Write a model as ONNX, for photos of `size` (by default, that of its training images).

    It is kept only if ONNX Runtime gives the model's own answers, on the photo `check_on` if given.
    """
    card, file = ModelCard.read(Path(model)), Path(out)
    if file.exists():
        raise SimgapError(f"{file}: already exists; choose another --out or remove it")
    try:
        sides = parse_size(size) if size else None
    except ValueError as error:
        raise SimgapError(f"--size: {error}") from None
    from simgap.train.export import export_onnx

    content, usage = export_onnx(
        Path(model), sides, read_image(Path(check_on)) if check_on else None
    )
    new_file(file, content)
    return Written(
        out=str(out),
        images=0,
        classes=list(card.classes),
        notes=[usage, "checked against ONNX Runtime"]
        + ["the CRF is not part of the file"] * bool(card.crf),
    )
