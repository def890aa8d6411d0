"""How to train."""

from pydantic import Field, field_validator

from simgap.core.errors import unknown_name
from simgap.core.settings import Settings

MODELS = {"dinov2-s": "segment"}
EPOCHS = 16
STEP_LIMITS = (300, 20_000)


class TrainSettings(Settings):
    model: str = "dinov2-s"
    weights: str = "timm/vit_small_patch14_dinov2.lvd142m"  # of the backbone: hub name or folder
    steps: int | None = Field(None, ge=1, le=10_000_000)
    batch: int = Field(8, ge=1, le=1024)
    learning_rate: float = Field(2e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    max_patches: int = Field(900, ge=1, le=16_384)  # larger images are shrunk to about this many
    seed: int = Field(0, ge=0)

    @field_validator("model")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in MODELS:
            raise ValueError(str(unknown_name("model", name, MODELS)))
        return name

    def steps_for(self, images: int) -> int:
        least, most = STEP_LIMITS
        return self.steps or min(most, max(least, EPOCHS * images // self.batch))
