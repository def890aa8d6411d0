"""What `simgap predict` leaves beside its predictions, so that scoring can refuse a leak."""

from pathlib import Path, PurePosixPath

from simgap.core.files import check_version, read_json, write_json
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


def write_provenance(folder: Path, seen: list[str], validated_on: str | None) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "seen_in_training": seen,
        "validated_on": validated_on,
    }
    write_json(folder / FILE_NAME, record, indent=1)


def read_provenance(predictions: Path) -> tuple[list[str], str | None]:
    """The predicted images that the model trained on, and the labels that chose its checkpoint."""
    is_ours = predictions.name == "predictions.json"
    path = (predictions.parent if is_ours else predictions) / FILE_NAME
    record = read_json(path) if path.is_file() else None
    if not isinstance(record, dict) or "seen_in_training" not in record:
        return [], None
    check_version(path, record, FORMAT_VERSION)
    return record["seen_in_training"], record.get("validated_on")
