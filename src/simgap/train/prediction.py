"""Writing a model's predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.core.threads import THREADS
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import pixel_digest
from simgap.data.predictions.provenance import Provenance, prediction_names
from simgap.data.videos import pictures
from simgap.models.crf.settings import CrfSettings
from simgap.models.device import reusing_memory
from simgap.tasks.base import Prediction
from simgap.train.card import ModelCard
from simgap.train.model import Model


def predict_dataset(
    folder: Path, dataset: Dataset, out: Path, crf: bool | None = None, own: object = None
) -> list[Sample]:
    """Write the predictions of the model in `folder` as its task does, and return the samples
    that are worth drawing. `crf` overrides whether a segmenter uses one."""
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
    seen_in_training = []

    def predictions() -> Iterator[Prediction]:
        for folder, given in models:
            trained_on = set(ModelCard.read(folder).trained_on)
            model = Model.load(folder, features, own=own)
            if crf is not None:
                model.crf = (model.crf or CrfSettings()) if crf else None
            places = given or range(len(dataset))
            made = track(_predict(model, dataset, places), len(places), "predicting")
            for prediction, digest in made:
                if digest in trained_on:
                    seen_in_training.append(prediction.sample.name)
                yield prediction

    card = ModelCard.read(models[-1][0])
    samples = card.settings.task.write_predictions(out, predictions(), dataset, card.classes)
    Provenance(
        task=card.task,
        seen_in_training=seen_in_training,
        validated_on=card.validated_on,
        crop=card.settings.crop,
    ).write(out)
    return samples


def _predict(
    model: Model, dataset: Dataset, places: Sequence[int]
) -> Iterator[tuple[Prediction, str]]:
    """Each with the digest of its image's pixels."""
    names = prediction_names(dataset)
    shown = zip(places, pictures(dataset.samples[place] for place in places), strict=True)
    for chunk in batched(shown, THREADS, strict=False):
        found = model.predict_all([image for _, image in chunk])
        for (place, image), labels in zip(chunk, found, strict=True):
            size = (image.shape[1], image.shape[0])
            sample = replace(dataset.samples[place], name=names[place], size=size)
            yield Prediction(place, sample, labels), pixel_digest(image)
