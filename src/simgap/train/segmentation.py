"""Training a segmenter into a model folder, and predicting with one."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from simgap.core.errors import SimgapError
from simgap.core.files import write_json
from simgap.core.images import read_image, write_png
from simgap.core.labels import Classes
from simgap.core.progress import track
from simgap.data.dataset import Dataset
from simgap.data.provenance import prediction_names, write_provenance
from simgap.measure.estimates import class_mean
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.models.device import device
from simgap.models.dinov2 import Dinov2
from simgap.models.segmenter import Decoder
from simgap.models.weights import find_weights, load_weights
from simgap.train.batches import FeatureSet
from simgap.train.card import BACKBONE, WEIGHTS, ModelCard
from simgap.train.features import FeatureStore, pixel_digest
from simgap.train.loop import fit
from simgap.train.settings import TrainSettings


def train_segmenter(
    folder: Path,
    datasets: Sequence[Dataset],
    settings: TrainSettings,
    val: Dataset | None = None,
    init: Path | None = None,
    features: Path | None = None,
) -> None:
    """Fill `folder` with a model. The datasets share their classes; `features` is a cache."""
    classes, scratch = datasets[0].mask_classes, folder / "scratch"
    earlier = ModelCard.read(init) if init else None
    if earlier and earlier.classes != classes:
        raise SimgapError(
            f"{init}: its classes are not those of the data; map the data with --classes"
        )
    backbone = Dinov2(init / BACKBONE if init else find_weights(settings.weights))
    store = FeatureStore(backbone, settings.max_patches, features or scratch)
    examples = FeatureSet(
        [s for dataset in datasets for s in dataset.samples], store, scratch / "train"
    )
    held_out = val and FeatureSet(val.samples, store, scratch / "val")
    with torch.random.fork_rng():  # the caller's random state is not ours to change
        torch.manual_seed(settings.seed)
        decoder = _decoder(classes, init)
        progress = fit(
            decoder,
            lambda step: decoder.loss(*examples.batch(step, settings.batch, settings.seed)),
            settings.steps_for(len(examples)),
            settings,
            scratch / "checkpoint.safetensors",
            (lambda: _validate(decoder, held_out, classes)) if held_out else None,
        )
    save_file({name: t.contiguous() for name, t in decoder.state_dict().items()}, folder / WEIGHTS)
    shutil.copyfile(backbone.weights, folder / BACKBONE)
    ModelCard(
        task="segment",
        classes=classes,
        settings=settings,
        data=[*(earlier.data if earlier else ()), *map(str, datasets)],
        images=len(examples),
        real_images=sum(len(d) for d in datasets if not d.simulated)
        + (earlier.real_images if earlier else 0),
        validated_on=str(val) if val else None,
        history=progress.history,
        trained_on=sorted({*examples.keys, *(earlier.trained_on if earlier else ())}),
    ).write(folder)
    shutil.rmtree(scratch)


def _decoder(classes: Classes, model: Path | None) -> Decoder:
    with torch.random.fork_rng(enabled=bool(model)):
        decoder = Decoder(len(classes))
    if model:
        load_weights(decoder, model / WEIGHTS)
    return decoder.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def _validate(decoder: Decoder, examples: FeatureSet, classes: Classes) -> float:
    """Mean IoU at the decoder's own resolution."""
    counts = np.zeros((1, 3, len(classes)), np.int64)
    for index in range(len(examples)):
        features, target = examples[index]
        predicted = decoder.segment(features.to(device()), *target.shape)
        counts += pixel_counts(target.numpy(), predicted.cpu().numpy(), len(classes))
    return float(class_mean(PixelTally(counts).weighted(np.ones((1, 1)))[0])[0])


def predict_masks(model: Path, dataset: Dataset, out: Path, features: Path | None = None) -> None:
    """Write an index mask for each image, and the names of the classes."""
    card = ModelCard.read(model)
    backbone, decoder = Dinov2(model / BACKBONE), _decoder(card.classes, model).eval()
    store = features and FeatureStore(backbone, card.settings.max_patches, features)
    trained_on, seen = set(card.trained_on), []
    pairs = zip(dataset.samples, prediction_names(dataset), strict=True)
    for sample, name in track(pairs, len(dataset), "predicting"):
        assert sample.image
        image = read_image(sample.image)
        embedded = (
            store[store.add(image)] if store else backbone.embed(image, card.settings.max_patches)
        )
        mask = decoder.segment(embedded.to(device()), *image.shape[:2])
        write_png(out / f"{name}.png", mask.cpu().numpy())
        seen += [name] * (pixel_digest(image) in trained_on)
    write_json(out / "classes.json", card.classes)
    write_provenance(out, seen, card.validated_on)
