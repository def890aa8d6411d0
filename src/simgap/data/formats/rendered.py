"""The dataset that `simgap render` writes."""

from dataclasses import replace
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import check_version, read_yaml
from simgap.core.labels import Sample
from simgap.data.classes.tables import listed
from simgap.data.dataset import Dataset
from simgap.data.formats import coco
from simgap.data.formats.layout import Format, Hints

FORMAT_VERSION = 1


def _recognises(path: Path) -> bool:
    return (path / "dataset.yaml").is_file() and "format_version" in read_yaml(
        path / "dataset.yaml"
    )


def _read(path: Path, hints: Hints) -> Dataset:
    manifest = read_yaml(path / "dataset.yaml")
    check_version(path / "dataset.yaml", manifest, FORMAT_VERSION)
    try:
        table = listed(manifest["classes"])
        spans = {split: range(*span) for split, span in manifest["splits"].items()}
    except (KeyError, TypeError, AttributeError):
        raise SimgapError(
            f"{path / 'dataset.yaml'}: its classes or splits are damaged; render it again"
        ) from None
    boxed = coco.read_file(path / "annotations.json", Hints())

    def complete(sample: Sample) -> Sample:
        split = next((name for name, span in spans.items() if sample.source_id in span), None)
        mask = table.mask(path / "semantic" / f"{sample.stem}.png")
        # Unless the world makes clips, every scene is drawn afresh.
        return replace(
            sample, name=sample.stem, mask=mask, split=split, clip=sample.clip or sample.stem
        )

    samples = tuple(map(complete, boxed.samples))
    return replace(
        boxed,
        path=path,
        format="simgap",
        samples=samples,
        mask_classes=table.classes,
        simulated=True,
    )


FORMAT = Format("dataset.yaml, images/, semantic/, annotations.json", _recognises, _read)
