"""Writing a model's predictions."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.files import write_json
from simgap.core.images import read_image, write_png
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import pixel_digest
from simgap.data.formats.coco import document
from simgap.data.provenance import Provenance, prediction_names
from simgap.models.crf_settings import CrfSettings
from simgap.models.device import reusing_memory
from simgap.train.card import ModelCard
from simgap.train.model import Model


def predict_dataset(
    folder: Path, dataset: Dataset, out: Path, crf: bool | None = None, own: object = None
) -> list[Sample]:
    """Write an index mask for each image and the names of the classes, or one COCO file.
    Return a detector's samples with their boxes. `crf` overrides whether a segmenter uses one."""
    return predict_in_parts([(folder, None)], dataset, out, None, crf, own)


@reusing_memory()
def predict_in_parts(
    models: Sequence[tuple[Path, Sequence[int] | None]],
    dataset: Dataset,
    out: Path,
    features: Path | None,
    crf: bool | None = None,
    own: object = None,
) -> list[Sample]:
    """Each model predicts the samples at its places, or all. `features` is a cache."""
    names, seen, boxed = prediction_names(dataset), [], {}
    for folder, places in models:
        card, model = ModelCard.read(folder), Model.load(folder, features, own=own)
        if crf is not None:
            model.crf = (model.crf or CrfSettings()) if crf else None
        trained_on, places = set(card.trained_on), places or range(len(dataset))
        answers = track(_answers(model, dataset, places), len(places), "predicting")
        for place, (image, answer) in zip(places, answers, strict=True):
            sample, name = dataset.samples[place], names[place]
            seen += [name] * (pixel_digest(image) in trained_on)
            if model.segments:
                write_png(out / f"{name}.png", answer)
            else:
                size = (image.shape[1], image.shape[0])
                boxed[place] = replace(sample, name=name, mask=None, boxes=answer, size=size)
    samples = [boxed[place] for place in sorted(boxed)]
    if model.segments:
        write_json(out / "classes.json", card.classes)
    else:
        ids = dataset.category_ids if set(card.classes) <= dataset.category_ids.keys() else {}
        found = replace(dataset, samples=tuple(samples), box_classes=card.classes, category_ids=ids)
        file_names = [s.name + (s.image or Path()).suffix for s in samples]
        write_json(out / "predictions.json", document(found, file_names))
    Provenance(
        seen_in_training=seen, validated_on=card.validated_on, crop=card.settings.crop
    ).write(out)
    return samples


def _answers(
    model: Model, dataset: Dataset, places: Sequence[int]
) -> Iterator[tuple[np.ndarray, Any]]:
    at_once = min(8, os.cpu_count() or 1)
    for first in range(0, len(places), at_once):
        samples = (dataset.samples[place] for place in places[first : first + at_once])
        images = [read_image(sample.image or Path()) for sample in samples]
        yield from zip(images, model.predict_all(images), strict=True)
