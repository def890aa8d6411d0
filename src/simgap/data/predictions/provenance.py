"""What `simgap predict` leaves beside its predictions, so that scoring can refuse a leak."""

from pathlib import Path, PurePosixPath

from pydantic import Field

from simgap.core.files import check_version, read_json, write_json
from simgap.core.settings import Settings
from simgap.data.dataset import Dataset
from simgap.data.formats.export import export_names

FORMAT_VERSION = 1
FILE_NAME = "provenance.json"


def prediction_names(dataset: Dataset) -> list[str]:
    """Each image's stem; where stems repeat, its path in the dataset."""
    stems = [sample.stem for sample in dataset.samples]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return export_names(dataset)
    parts = (PurePosixPath(sample.name).parts for sample in dataset.samples)
    return ["/".join(p.replace(":", "_") for p in path if p.strip("/.")) for path in parts]


class Provenance(Settings):
    format_version: int = FORMAT_VERSION
    task: str | None = None
    seen_in_training: list[str] = Field(default_factory=list)  # by their prediction names
    validated_on: str | None = None  # the real labels that chose the model's checkpoint
    crop: int | None = None  # the model saw only a central square of this side

    def write(self, folder: Path) -> None:
        write_json(folder / FILE_NAME, self.model_dump(), indent=1)

    @staticmethod
    def beside(predictions: Path) -> Provenance:
        """Empty for another trainer's predictions."""
        is_ours = predictions.name == "predictions.json"
        path = (predictions.parent if is_ours else predictions) / FILE_NAME
        record = read_json(path) if path.is_file() else None
        if not isinstance(record, dict) or "seen_in_training" not in record:
            return Provenance()
        check_version(path, record, FORMAT_VERSION)
        return Provenance.parse(record, path)
