"""Writing a model's predictions."""

from dataclasses import replace
from pathlib import Path

from simgap.core.files import write_json
from simgap.core.images import read_image, write_png
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.data.dataset import Dataset
from simgap.data.formats.coco import document
from simgap.data.provenance import Provenance, prediction_names
from simgap.models.device import reusing_memory
from simgap.train.card import ModelCard
from simgap.train.features import pixel_digest
from simgap.train.model import Model


@reusing_memory()
def predict_dataset(
    folder: Path, dataset: Dataset, out: Path, features: Path | None = None
) -> list[Sample]:
    """Write an index mask for each image and the names of the classes, or one COCO file.
    Return a detector's samples with their boxes."""
    card, model = ModelCard.read(folder), Model.load(folder, features)
    trained_on, seen, boxed = set(card.trained_on), [], []
    for sample, name in track(
        zip(dataset.samples, prediction_names(dataset), strict=True), len(dataset), "predicting"
    ):
        assert sample.image
        image = read_image(sample.image)
        seen += [name] * (pixel_digest(image) in trained_on)
        if card.task == "segment":
            write_png(out / f"{name}.png", model.predict(image))
        else:
            boxed.append(
                replace(
                    sample,
                    name=name,
                    mask=None,
                    boxes=model.predict(image),
                    size=(image.shape[1], image.shape[0]),
                )
            )
    if card.task == "segment":
        write_json(out / "classes.json", card.classes)
    else:
        ids = dataset.category_ids if set(card.classes) <= dataset.category_ids.keys() else {}
        found = replace(dataset, samples=tuple(boxed), box_classes=card.classes, category_ids=ids)
        write_json(
            out / "predictions.json",
            document(found, [s.name + (s.image or Path()).suffix for s in boxed]),
        )
    Provenance(
        seen_in_training=seen, validated_on=card.validated_on, crop=card.settings.crop
    ).write(out)
    return boxed
