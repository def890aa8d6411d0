"""Writing a model's predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.core.threads import THREADS
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import pixel_digest
from simgap.data.predictions.provenance import Provenance, prediction_names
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
    for first in range(0, len(places), THREADS):
        chunk = places[first : first + THREADS]
        images = [read_image(dataset.samples[place].image or Path()) for place in chunk]
        for place, image, labels in zip(chunk, images, model.predict_all(images), strict=True):
            size = (image.shape[1], image.shape[0])
            sample = replace(dataset.samples[place], name=names[place], size=size)
            yield Prediction(place, sample, labels), pixel_digest(image)
