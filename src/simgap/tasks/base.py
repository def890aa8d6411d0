"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from PIL.Image import Image
from pydantic import Field

from simgap.core.labels import Boxes, Classes, LabelKind, Sample
from simgap.core.results import Mistakes
from simgap.core.settings import Settings
from simgap.core.tiles import Window
from simgap.data.classes.tables import ClassTable
from simgap.data.dataset import Dataset
from simgap.measure.estimates import Tally
from simgap.measure.resampling import DRAWS

if TYPE_CHECKING:
    from simgap.core.warp import Warp
    from simgap.worlds.scene import World

Labels = Any  # one image's labels in memory: an index mask, or `Boxes`
Size = tuple[int, ...]  # width and height


class ScoreSettings(Settings):
    draws: int = Field(DRAWS, ge=0, le=100_000)
    confidence: float = 0.25
    max_detections: int = Field(100, ge=1)
    allow_seen: bool = False  # score a model on images that it trained on


class Prediction(NamedTuple):
    place: int  # of its image in the dataset
    sample: Sample  # with the name that it is saved under, and its image's size
    labels: Labels


class Task(ABC):
    name: ClassVar[str]
    labels: ClassVar[LabelKind]  # the kind that it trains and is scored on
    default_model: ClassVar[str]
    small_model: ClassVar[str]  # into which `distil` trains
    own_model: ClassVar[str]  # what a user's own `nn.Module` is called
    trainer_formats: ClassVar[tuple[str, ...]]  # in which a user's command can get its data
    paper_recipe: ClassVar[dict[str, Any]]  # the training settings of `recipe: paper`
    unused_settings: ClassVar[tuple[str, ...]]  # training settings that are an error here
    outputs: ClassVar[tuple[str, ...]]  # of a network's `infer`, and of its ONNX file
    frame_metric: ClassVar[str]  # what `Tally.quality` measures
    predicts_every_image: ClassVar[bool]  # else an image with no prediction has nothing in it
    unmapped_predictions: ClassVar[str]  # what becomes of those in a class that is left out

    # Labels

    @abstractmethod
    def world_classes(self, world: World) -> Classes:
        """The classes that a world's renders have labels for."""

    @abstractmethod
    def truth(self, sample: Sample) -> Labels:
        """A sample's labels, read into memory."""

    @abstractmethod
    def require_labels(self, dataset: Dataset) -> None:
        """Refuse a dataset in which nothing has one of the classes."""

    def require_usable(self, dataset: Dataset) -> None:
        """Refuse what a quick look can tell, such as a wrong class table."""
        self.truth(dataset.samples[0])

    @abstractmethod
    def statistics(self, sample: Sample, classes: Classes) -> dict[str, float]:
        """Figures of one frame's labels, by which two datasets are compared."""

    @abstractmethod
    def draw(
        self, photo: Image, sample: Sample, size: Sequence[float], classes: Classes, least: float
    ) -> Image:
        """Labels for an image of `size` over `photo`, less predictions that score under `least`."""

    # Training

    def default_model_for(self, dataset: Dataset) -> str:
        return self.default_model

    @abstractmethod
    def resized(self, labels: Labels, window: Window, size: Size) -> Labels:
        """The labels of an image that is cut to `window` and resized to `size`."""

    @abstractmethod
    def warped(self, labels: Labels, warp: Warp, size: Size) -> Labels:
        """The labels of an augmented view of an image of `size`."""

    @abstractmethod
    def placeholder(self, size: Size) -> Labels:
        """Any valid labels, for timing a model."""

    @abstractmethod
    def to_array(self, labels: Labels) -> np.ndarray:
        """Labels as one array, which can be saved."""

    @abstractmethod
    def from_array(self, array: np.ndarray) -> Labels:
        """The inverse of `to_array`."""

    def without_ignored(self, labels: Labels) -> Labels:
        """The labels less the regions that `paint_out` hides."""
        return labels

    def paint_out(self, image: np.ndarray, labels: Labels) -> np.ndarray:
        """The image with what the loss cannot ignore painted over."""
        return image

    def zoom_targets(self, labels: Labels) -> Boxes | None:
        """The objects that augmentation may zoom in on."""
        return None

    # Predictions

    @abstractmethod
    def decode(self, outputs: Sequence[np.ndarray], window: Window) -> Labels:
        """From a network's `outputs` for `window` to labels in the image's own pixels."""

    @abstractmethod
    def relabelled(self, labels: Labels, indices: np.ndarray) -> Labels:
        """A prediction with each class changed for its entry in `indices`; -1 is no class."""

    @abstractmethod
    def agree(self, first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> bool:
        """Whether two runtimes' `outputs` are the same, within rounding."""

    @abstractmethod
    def write_predictions(
        self, out: Path, predictions: Iterable[Prediction], dataset: Dataset, classes: Classes
    ) -> list[Sample]:
        """Fill the folder `out`; return the samples that are worth drawing."""

    @abstractmethod
    def read_predictions(
        self, path: Path, truth: Dataset, names: ClassTable | None = None, mapped: Classes = ()
    ) -> Dataset:
        """Predictions in their own classes, under the names of the `truth` samples that they are
        for. `mapped` are the classes that the truth will be scored in, if not its own."""

    def predicted_classes(self, predictions: Dataset) -> Classes:
        """The classes that the truth must have for these predictions to be scored."""
        return predictions.classes(self.labels)

    # Scores

    @abstractmethod
    def tally(self, truth: Dataset, predicted: Sequence[Sample], settings: ScoreSettings) -> Tally:
        """What the metric keeps of each frame. `predicted` lines up with `truth`."""

    @abstractmethod
    def tally_labels(self, pairs: Iterable[tuple[Labels, Labels, Window]], classes: int) -> Tally:
        """As `tally`, from true labels, predicted ones and the window that the model saw."""

    @abstractmethod
    def load_tally(self, fields: Mapping[str, Any]) -> Tally:
        """A tally from its saved fields."""

    @abstractmethod
    def frame_errors(
        self, true: Sample, predicted: Sample, classes: int, confidence: float
    ) -> set[tuple[str, int]]:
        """The kinds of error in one frame, each with the class that it befalls."""

    @abstractmethod
    def mistakes(
        self, truth: Dataset, predicted: Sequence[Sample], settings: ScoreSettings
    ) -> tuple[Mistakes, np.ndarray]:
        """The errors by kind, and each frame's log ratio of true box sides to predicted ones."""
