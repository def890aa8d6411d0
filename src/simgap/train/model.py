"""A network together with how images reach it and how its answers come back."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from simgap.core.errors import SimgapError
from simgap.core.images import resized
from simgap.core.labels import Classes, central_square
from simgap.core.tiles import merged, tile_windows
from simgap.models.backbones.vit import FrozenVit, backbone_parameters
from simgap.models.backbones.weights import find_weights, load_weights, save_tensors
from simgap.models.crf.settings import CrfSettings
from simgap.models.device import device, own_randomness
from simgap.models.heads.base import Blueprint, Head
from simgap.models.heads.segmenter import best_classes
from simgap.train.card import BACKBONE, WEIGHTS, ModelCard
from simgap.train.features import FeatureStore
from simgap.train.settings import TrainSettings


def backbone_weights(settings: TrainSettings) -> Path | None:
    """The pretrained file, fetched if need be; None for random weights or a user's module."""
    if settings.weights == "random" or settings.spec.is_own:
        return None
    if source := settings.weights or settings.spec.weights:
        return find_weights(source)
    from simgap.models.backbones.classifiers import hub_name

    return find_weights(hub_name(settings.spec))


def build_network(
    settings: TrainSettings, classes: int, weights: Path | None, fast: bool = True, own: Any = None
) -> Head:
    """The part that trains."""
    return Blueprint(
        settings.model,
        settings.spec,
        classes,
        weights,
        settings.width,
        settings.regions,
        settings.crop_side if settings.spec.on_crops else 0,
        settings.boxes == "amodal",
        fast,
        own,
    ).build()


def parameter_count(name: str) -> int:
    """For one class of object and its background, frozen parameters included."""
    settings = TrainSettings(model=name)
    classes = 2 if settings.task.labels == "mask" else 1  # in a mask, the background is a class
    with torch.device("meta"):
        network = build_network(settings, classes, None, fast=False)
    frozen = backbone_parameters(settings.spec.vit) if settings.spec.frozen else 0
    return frozen + sum(parameter.numel() for parameter in network.parameters())


class Model:
    def __init__(
        self,
        settings: TrainSettings,
        classes: Classes,
        weights: Path | None,
        features: Path | None = None,
        own: Any = None,
    ) -> None:
        """An untrained model on the backbone `weights`, or the user's `own` module. `features` is
        a folder to cache them in."""
        self.settings = settings
        self.classes = classes
        self.own = own
        self.task = settings.task
        self.crf: CrfSettings | None = None
        self.backbone = FrozenVit(weights, settings.spec.vit) if settings.spec.frozen else None
        self.store = (
            FeatureStore(self.backbone, settings.max_patches, features)
            if self.backbone and features
            else None
        )
        with own_randomness():
            torch.manual_seed(settings.seed)
            self.network = build_network(settings, len(classes), weights, own=own).to(device())

    @staticmethod
    def load(
        folder: Path,
        features: Path | None = None,
        settings: TrainSettings | None = None,
        own: Any = None,
    ) -> Model:
        card = ModelCard.read(folder)
        if card.settings.trainer:
            raise SimgapError(
                f"{folder}: was trained by your own command; predict with that, and pass --pred"
            )
        model = Model(
            settings or card.settings,
            card.classes,
            folder / BACKBONE if card.settings.spec.frozen else None,
            features,
            own,
        )
        load_weights(model.network, folder / WEIGHTS)
        model.network.eval()
        model.crf = None if settings else card.crf  # further training outdates it
        return model

    def save(self, folder: Path) -> None:
        save_tensors(folder / WEIGHTS, self.network.state_dict())
        if self.backbone and self.backbone.weights:
            shutil.copyfile(self.backbone.weights, folder / BACKBONE)

    def window(self, image: np.ndarray) -> tuple[int, int, int, int]:
        """The part of an image that the model sees."""
        return central_square((image.shape[1], image.shape[0]), self.settings.crop)

    def resize_input(self, image: np.ndarray) -> np.ndarray:
        """The window, at the size that a CNN or the CRF takes."""
        x0, y0, x1, y1 = self.window(image)
        scale = self.settings.image_size / max(x1 - x0, y1 - y0)
        scale = scale if self.settings.crop else min(1, scale)
        return resized(
            image[y0:y1, x0:x1], max(1, round((x1 - x0) * scale)), max(1, round((y1 - y0) * scale))
        )

    def input_for(self, image: np.ndarray) -> Tensor:
        if self.store:
            return self.store[self.store.add(image)]
        if self.backbone:
            return self.backbone.embed(image, self.settings.max_patches)
        return torch.from_numpy(self.resize_input(image))

    @torch.no_grad()
    def class_scores(self, image: np.ndarray) -> Tensor:
        """A segmenter's coarse scores (1, K, rows, columns)."""
        return self.network(self.input_for(image).to(device())[None])

    @staticmethod
    def probabilities(scores: Tensor, image: np.ndarray) -> np.ndarray:
        """(K, H, W), at the size of `image`."""
        stretched = F.interpolate(scores, image.shape[:2], mode="bilinear")
        return stretched[0].softmax(dim=0).cpu().numpy()

    def predict_all(self, images: list[np.ndarray]) -> list[Any]:
        """The CRF uses one core, so it takes the images side by side."""
        if not self.crf:
            return [self.predict(image) for image in images]
        scores = [self.class_scores(image) for image in images]
        with ThreadPoolExecutor(len(images)) as pool:
            return list(pool.map(self._refined, images, scores))

    def _refined(self, image: np.ndarray, scores: Tensor) -> np.ndarray:
        from simgap.models.crf.inference import dense_crf

        assert self.crf
        shown = self.resize_input(image)
        refined = dense_crf(shown, self.probabilities(scores, shown), **self.crf.model_dump())
        return best_classes(torch.from_numpy(refined)[None], *image.shape[:2]).numpy()

    @torch.no_grad()
    def predict(self, image: np.ndarray) -> Any:
        """An index mask or `Boxes`, in the image's own pixels."""
        if self.crf:
            return self._refined(image, self.class_scores(image))
        whole = self._answer(image)
        size = image.shape[1::-1]
        if (across := self.settings.tiles_across(size)) == 1:
            return whole
        windows = tile_windows(size, across)
        by_tile = [self._answer(image[y0:y1, x0:x1]) for x0, y0, x1, y1 in windows]
        return merged(whole, by_tile, windows, size)

    def _answer(self, image: np.ndarray) -> Any:
        x0, y0, x1, y1 = self.window(image)
        outputs = self.network.infer(self.input_for(image).to(device()), y1 - y0, x1 - x0)
        return self.task.decode([output.cpu().numpy() for output in outputs], (x0, y0, x1, y1))
