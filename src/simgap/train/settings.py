"""How to train."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, PositiveFloat, model_validator

from simgap.core.errors import SimgapError
from simgap.core.settings import Settings
from simgap.models.catalogue import CNN_STRIDE, HEADS, ModelSpec, model_spec
from simgap.tasks import Task, task_named
from simgap.train.trainer import Trainer

CHECKPOINT_SECONDS = 60
MAX_TILES = 16
MIN_TILING = 1.2  # a picture that is shrunk by less than this is seen whole
STEP_LIMITS = (300, 20_000)
DEFAULT_MODEL = task_named("segment").default_model


class TrainSettings(Settings):
    """The model and the recipe fill in whatever is not given."""

    model: str = DEFAULT_MODEL
    trainer: Trainer | None = None  # in a study, a command that takes the model's place
    recipe: Literal["default", "paper"] = "default"
    weights: str | None = None  # of the backbone: a hub name, a folder, or "random"
    optimiser: Literal["adamw", "muon", "adam", "sgd", "sgd-momentum"] = "adamw"
    learning_rate: float = Field(3e-4, gt=0)
    schedule: Literal["cosine", "constant", "tenfold"] = "cosine"
    decay_steps: int = Field(2000, ge=1)  # between the falls of the "tenfold" schedule
    max_gradient: float | None = Field(10.0, gt=0)  # the norm to which gradients are clipped
    batch: int = Field(8, ge=1, le=1024)
    steps: int | None = Field(None, ge=1, le=100_000_000)  # it overrides `epochs`
    epochs: int | None = Field(None, ge=1, le=100_000)
    patience: int | None = Field(None, ge=1)  # validations with no gain, before it stops
    augmentation: Literal["strong", "paper", "mirror", "none"] = "strong"
    mix: list[PositiveFloat] | None = None  # each dataset's weight; by default, its size
    averaging: bool = True
    seed: int = Field(0, ge=0)
    tensorboard: str | None = None  # a folder to log to
    boxes: Literal["visible", "amodal"] = "visible"  # those learnt, of a dataset that has both
    # For self-training, on unlabelled images:
    burn_in: float = Field(0.5, ge=0, lt=1)  # the share of the steps before the teacher is used
    trust: float = Field(0.4, ge=0, le=1)  # the teacher's least confidence in a label
    # For segmenters:
    crf: bool = False  # fit a dense CRF after training, and predict through it
    crf_images: int = Field(300, ge=1, le=300)
    random_crop: int | None = Field(
        None, ge=32
    )  # the side of the squares that DeepLab or `masks` trains on
    # For detectors: pictures are cut into tiles, this many times smaller. None chooses.
    tiles: int | None = Field(None, ge=1, le=MAX_TILES)
    # For a frozen backbone:
    max_patches: int = Field(900, ge=1, le=16_384)  # larger images are shrunk to about this many
    views: int = Field(1, ge=1, le=100)  # of each image; all but the first are augmented
    # For torchvision's heads:
    crop: int | None = Field(None, ge=32)  # the side of the central square that it sees
    image_size: int = Field(640, ge=32, le=8192)  # larger images are shrunk to this longest side
    width: int = Field(256, ge=64, le=1024, multiple_of=32)  # of a pyramid, or DeepLab's head
    regions: int = Field(512, ge=8, le=4096)  # that Faster R-CNN trains on in each image

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        try:
            spec = model_spec(str(values.get("model", DEFAULT_MODEL)))
        except SimgapError as error:
            raise ValueError(str(error)) from None
        if values.get("trainer"):  # the model tells only the task
            values = {**values, "model": task_named(spec.task).own_model}
            spec = model_spec(values["model"])
        by_paper = values.get("recipe") == "paper"
        if spec.frozen and (by_paper or values.get("crop") or values.get("weights") == "random"):
            raise ValueError(
                "a frozen backbone takes no paper recipe, crop or random weights; "
                "choose another model"
            )
        if spec.on_crops and (by_paper or values.get("crop")):
            raise ValueError("a masks head takes no paper recipe or crop; choose another model")
        task = task_named(spec.task)
        for name in filter(values.get, task.unused_settings):
            raise ValueError(f"{name} is not a setting of the task {task.name}; leave it out")
        return {**HEADS[spec.head].defaults, **(task.paper_recipe if by_paper else {}), **values}

    @property
    def spec(self) -> ModelSpec:
        return model_spec(self.model)

    @property
    def task(self) -> Task:
        return task_named(self.spec.task)

    @property
    def crop_side(self) -> int:
        """Of the squares that a head on crops sees: `random_crop`, in whole patches."""
        patch = self.spec.vit.patch if self.spec.is_on_dinov2 else CNN_STRIDE
        return patch * round(
            (self.random_crop or HEADS[self.spec.head].defaults["random_crop"]) / patch
        )

    @property
    def max_area(self) -> int | None:
        """About the most pixels that the model sees of an image, which is shrunk to fit."""
        tiles = (self.tiles or 1) ** 2
        if self.spec.frozen:
            return tiles * self.max_patches * self.spec.vit.patch**2
        return None if self.crop else tiles * self.image_size**2 * 3 // 4

    def shrinkage(self, size: Sequence[int]) -> float:
        """By how much the sides of a picture of `size` are shrunk for the model. A `crop` is
        never tiled, so it counts as 1."""
        if self.spec.frozen:
            return max(1, math.sqrt(size[0] * size[1] / self.max_patches) / self.spec.vit.patch)
        return 1 if self.crop else max(1, max(size) / self.image_size)

    def tiles_across(self, size: Sequence[int]) -> float:
        """The sides of a picture over those of its tiles, which are never enlarged."""
        across = min(self.tiles or 1, self.shrinkage(size))
        return across if across >= MIN_TILING else 1

    def steps_for(self, images: int) -> int:
        least, most = STEP_LIMITS
        in_epochs = -(-(self.epochs or HEADS[self.spec.head].epochs) * images // self.batch)
        return self.steps or (in_epochs if self.epochs else min(most, max(least, in_epochs)))

    def reports(self) -> int:
        """How many times a run records its loss and validates: each epoch if they are counted."""
        return (
            self.epochs
            if self.epochs and not self.steps
            else min(10, -(-(self.steps or 100) // 10))
        )
