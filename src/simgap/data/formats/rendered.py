"""The dataset that `simgap render` writes."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from simgap.core.errors import SimgapError, first_line
from simgap.core.files import check_version, read_text, read_yaml
from simgap.core.labels import Boxes, Sample, column
from simgap.core.poses import Pose
from simgap.data.classes.tables import listed
from simgap.data.dataset import Dataset
from simgap.data.formats import coco
from simgap.data.formats.coco_json import NO_OUTLINE
from simgap.data.formats.layout import Format, Hints

FORMAT_VERSION = 1


class _Extra(msgspec.Struct, gc=False):
    """What an annotation has beyond COCO's fields."""

    image_id: int
    instance_id: int
    visible_fraction: float
    full_bbox: tuple[float, float, float, float]
    full_segmentation: msgspec.Raw = NO_OUTLINE
    pose: Pose | None = None


class _Extras(msgspec.Struct):
    annotations: list[_Extra]


def _extras_by_frame(path: Path) -> dict[Any, list[_Extra]]:
    by_frame = defaultdict(list)
    try:
        for extra in msgspec.json.decode(read_text(path), type=_Extras).annotations:
            by_frame[extra.image_id].append(extra)
    except msgspec.ValidationError as error:
        raise SimgapError(
            f"{path}: not as simgap wrote it ({first_line(error)}); read it as coco:{path}"
        ) from None
    return by_frame


def _with_extras(boxes: Boxes, extras: list[_Extra]) -> Boxes:
    xywh = np.array([extra.full_bbox for extra in extras])
    has_poses = all(extra.pose for extra in extras)
    return replace(
        boxes,
        poses=column(extra.pose for extra in extras) if has_poses else None,
        full_outlines=column(bytes(e.full_segmentation) for e in extras) if has_poses else None,
        full_xyxy=np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]),
        visibility=np.array([extra.visible_fraction for extra in extras]),
        instance_ids=np.array([extra.instance_id for extra in extras]),
    )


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
    except KeyError, TypeError, AttributeError:
        raise SimgapError(
            f"{path / 'dataset.yaml'}: its classes or splits are damaged; render it again"
        ) from None
    boxed = coco.read_file(path / "annotations.json", Hints())
    extras = _extras_by_frame(path / "annotations.json")

    def complete(sample: Sample) -> Sample:
        split = next((name for name, span in spans.items() if sample.source_id in span), None)
        mask = table.mask(path / "semantic" / f"{sample.stem}.png")
        boxes = sample.boxes and _with_extras(sample.boxes, extras[sample.source_id])
        # Unless the world makes clips, every scene is drawn afresh.
        return replace(
            sample,
            name=sample.stem,
            mask=mask,
            boxes=boxes,
            split=split,
            clip=sample.clip or sample.stem,
            instances=path / "instances" / f"{sample.stem}.png",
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
