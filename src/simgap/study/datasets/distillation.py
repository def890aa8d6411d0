"""The images on which a student trains: its teacher's renders, fresh ones, and photos."""

from dataclasses import replace
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import new_folder, read_yaml
from simgap.core.seeds import derive_seed
from simgap.core.threads import thread_map
from simgap.data.classes.mapping import ClassMap
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import photo_digest
from simgap.data.formats import rendered
from simgap.data.loading import DataLike, open_dataset
from simgap.study.scoring import Truth, choose_classes
from simgap.train.card import ModelCard


def renders_of(card: ModelCard) -> list[str]:
    """The datasets that a model trained on, which simgap rendered and which are still there."""
    return [
        text
        for text in dict.fromkeys(card.data)
        if rendered.FORMAT.recognises(Path(text.rpartition("@")[0]))
    ]


def in_classes_of(card: ModelCard, data: DataLike, given: ClassMap | None) -> Dataset:
    """The training split of `data`, with the model's classes in the model's order."""
    task = card.settings.task
    whole, split = open_dataset(data, task.labels, boxes=card.settings.boxes)
    picked = whole.pick(split or whole.default_split(task.labels, "train")).labelled(task.labels)
    mapping, _ = choose_classes(Truth(whole, picked, task), card.classes, given, "the model")
    mapped = mapping.keeping_background(whole).apply(picked.with_only(task.labels))
    return ClassMap(dict.fromkeys(card.classes, ())).apply(mapped).require_images()


def render_more(dataset: Path, frames: int, seed: int, folder: Path) -> None:
    """Fill `folder` with other scenes of a rendered dataset's world, unless that is done."""
    from simgap.render.pipeline import render_dataset
    from simgap.render.settings import TraceSettings
    from simgap.render.source import load_source
    from simgap.render.writer import split_ranges

    if folder.is_dir():
        return
    manifest = read_yaml(dataset / "dataset.yaml")
    tracing = {key: manifest[key] for key in TraceSettings.model_fields if key in manifest}
    tracing["seed"] = derive_seed(manifest["seed"], "fresh", seed)
    try:
        source = load_source(manifest["world"])
    except SimgapError as error:
        raise SimgapError(
            f"{dataset}: its world cannot be rendered again ({error}); pass -n 0 to do without"
        ) from None
    splits = split_ranges(frames, 0, 0, source.clip_length)
    with new_folder(folder) as scratch:
        render_dataset(scratch, source, TraceSettings.parse(tracing, dataset), splits, [])


def without_scored(photos: Dataset, scored: Dataset) -> Dataset:
    """Less the pictures on which the student will be scored."""
    held_out = set(thread_map(photo_digest, scored.samples))
    digests = thread_map(photo_digest, photos.samples)
    kept = tuple(s for s, d in zip(photos.samples, digests, strict=True) if d not in held_out)
    if not kept:
        raise SimgapError(
            f"{photos}: all its images are scored in {scored}, so training on them would flatter "
            "the student; give other photos to --unlabelled"
        )
    left_out = len(photos) - len(kept)
    note = f"{left_out} images of {photos} were not trained on, as they are scored"
    return replace(photos, samples=kept, notes=(note,) if left_out else ())
