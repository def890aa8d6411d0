"""What a model folder says about itself. Reading it does not load torch."""

from pathlib import Path
from typing import Any, Literal

from simgap.core.errors import SimgapError
from simgap.core.files import check_version, read_json, write_json
from simgap.core.labels import Classes
from simgap.core.settings import Settings
from simgap.models.crf.settings import CrfSettings
from simgap.train.settings import TrainSettings

FORMAT_VERSION = 1
CARD = "model.json"
WEIGHTS = "model.safetensors"
BACKBONE = "backbone.safetensors"
CHECKPOINT = "checkpoint.safetensors"
Status = Literal["done", "stopped", "diverged"]  # "stopped" is short of its end, by halving


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    task: str
    classes: Classes
    settings: TrainSettings
    status: Status
    steps: int
    planned_steps: int
    data: list[str]
    images: int
    image_size: tuple[int, ...]  # of the first
    real_images: int  # those not known to be rendered
    validated_on: str | None  # the real labels that chose the checkpoint
    val_score: float | None
    crf: CrfSettings | None  # as fitted
    unlabelled_images: int
    history: list[dict[str, Any]]
    trained_on: list[str]  # a hash of each training image's pixels

    @staticmethod
    def read(folder: Path) -> ModelCard:
        if not (folder / CARD).is_file():
            raise SimgapError(
                f"{folder}: not a model folder, as it has no {CARD}; give one from 'simgap train'"
            )
        stored = read_json(folder / CARD)
        check_version(folder / CARD, stored if isinstance(stored, dict) else {}, FORMAT_VERSION)
        return ModelCard.parse(stored, folder / CARD)

    def write(self, folder: Path) -> None:
        write_json(folder / CARD, self.model_dump(mode="json"), indent=1)
