"""How to train."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, model_validator

from simgap.core.errors import SimgapError
from simgap.core.settings import Settings
from simgap.models.catalogue import DEFAULTS, PATCH, ModelSpec, model_spec

EPOCHS = {"centres": 40}  # by head, where it is not 16
CHECKPOINT_SECONDS = 60
STEP_LIMITS = (300, 20_000)
_BY_KIND: dict[str, dict[str, Any]] = {
    "decoder": {"learning_rate": 2e-3, "max_patches": 900, "views": 1},
    "centres": {"learning_rate": 2e-3, "max_patches": 1300, "views": 3},
    "deeplab": {"width": 1024},
}
# Veeravasarapu et al., section 3; 512 pixels is a quarter of a Cityscapes frame.
_SEGMENTER_PAPER = {
    "optimiser": "sgd-momentum",
    "learning_rate": 1e-3,
    "schedule": "tenfold",
    "batch": 4,
    "steps": 50_000,
    "augmentation": "mirror",
    "averaging": False,
    "max_gradient": None,
    "image_size": 512,
    "random_crop": 256,
    "crf": True,
}
# Rüter et al., section 5.2.
_DETECTOR_PAPER = {
    "optimiser": "adam",
    "learning_rate": 1e-4,
    "schedule": "constant",
    "batch": 16,
    "epochs": 200,
    "patience": 20,
    "augmentation": "paper",
    "averaging": False,
    "max_gradient": None,
    "crop": 544,
    "image_size": 320,
}


class TrainSettings(Settings):
    """The model and the recipe fill in whatever is not given."""

    model: str = DEFAULTS["segment"]
    recipe: Literal["default", "paper"] = "default"
    weights: str | None = None  # of the backbone: a hub name, a folder, or "random"
    optimiser: Literal["adamw", "adam", "sgd", "sgd-momentum"] = "adamw"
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
    # For self-training, on unlabelled images:
    burn_in: float = Field(0.5, ge=0, lt=1)  # the share of the steps before the teacher is used
    trust: float = Field(0.4, ge=0, le=1)  # the teacher's least confidence in a label
    # For segmenters:
    crf: bool = False  # fit a dense CRF after training, and predict through it
    crf_images: int = Field(300, ge=1, le=300)
    random_crop: int | None = Field(None, ge=32)  # the side of the squares that DeepLab trains on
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
            spec = model_spec(str(values.get("model", DEFAULTS["segment"])))
        except SimgapError as error:
            raise ValueError(str(error)) from None
        by_paper = values.get("recipe") == "paper"
        if spec.frozen and (by_paper or values.get("crop") or values.get("weights") == "random"):
            raise ValueError(
                "a frozen backbone takes no paper recipe, crop or random weights; "
                "choose another model"
            )
        if values.get("crop" if spec.task == "segment" else "crf"):
            raise ValueError("crop is for detectors, and crf for segmenters; leave it out")
        paper = _SEGMENTER_PAPER if spec.task == "segment" else _DETECTOR_PAPER
        return {**_BY_KIND.get(spec.head, {}), **(paper if by_paper else {}), **values}

    @property
    def spec(self) -> ModelSpec:
        return model_spec(self.model)

    @property
    def max_area(self) -> int | None:
        """About the most pixels that the model sees of an image, which is shrunk to fit."""
        if self.spec.frozen:
            return self.max_patches * PATCH**2
        return None if self.crop else self.image_size**2 * 3 // 4

    def steps_for(self, images: int) -> int:
        least, most = STEP_LIMITS
        in_epochs = -(-(self.epochs or EPOCHS.get(self.spec.head, 16)) * images // self.batch)
        return self.steps or (in_epochs if self.epochs else min(most, max(least, in_epochs)))

    def reports(self) -> int:
        """How many times a run records its loss and validates: each epoch if they are counted."""
        return (
            self.epochs
            if self.epochs and not self.steps
            else min(10, -(-(self.steps or 100) // 10))
        )
