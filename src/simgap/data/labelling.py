"""Frames to label, with any labels that they have as a start, for CVAT and Label Studio."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import numpy as np

from simgap.core.files import write_json
from simgap.core.images import image_size
from simgap.core.labels import Classes, Sample
from simgap.data.dataset import Dataset
from simgap.data.masks.reading import read_mask

MIN_REGION = 1e-4  # of the frame; a smaller speck is quicker to ignore than to delete
Shape = tuple[int, np.ndarray]  # a class, and a polygon (N, 2) or a box's two corners (2, 2)


def write_for_labelling(dataset: Dataset, folder: Path) -> None:
    """Files are numbered in the order of the samples."""
    classes = dataset.mask_classes or dataset.box_classes
    images = []
    annotations = []
    tasks = []
    (folder / "images").mkdir()
    for rank, sample in enumerate(dataset.samples, start=1):
        assert sample.image
        stem = re.sub(r"[^\w.-]+", "_", sample.stem)[:150]
        name = f"{rank:0{len(str(len(dataset)))}d}_{stem}{sample.image.suffix}"
        shutil.copyfile(sample.image, folder / "images" / name)
        (width, height) = image_size(sample.image)
        shapes = list(_shapes(sample))
        images.append(
            {"id": rank, "file_name": name, "width": width, "height": height, "source": sample.name}
        )
        annotations += [_for_cvat(rank, shape) for shape in shapes]
        results = [_for_label_studio(shape, classes, width, height) for shape in shapes]
        address = f"/data/local-files/?d=images/{quote(name)}"
        start = [{"model_version": "simgap", "result": results}] if classes else []
        tasks.append({"data": {"image": address}, "predictions": start})
    coco = {
        "info": {
            "description": "Frames to label; any labels are model-labelled",
            "format_version": 1,
        },
        "licenses": [],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes, start=1)],
        "images": images,
        "annotations": [{"id": i, **item} for i, item in enumerate(annotations, start=1)],
    }
    (folder / "annotations").mkdir()
    write_json(folder / "annotations" / "instances_default.json", coco)
    (folder / "label-studio").mkdir()
    write_json(folder / "label-studio" / "tasks.json", tasks)
    (folder / "label-studio" / "config.xml").write_text(
        _interface(classes, bool(dataset.mask_classes)), "utf-8"
    )


def _shapes(sample: Sample) -> Iterator[Shape]:
    """A mask's regions come largest first, as each polygon has no holes and covers those before."""
    import cv2

    if sample.boxes:
        yield from zip(
            sample.boxes.labels.tolist(), sample.boxes.xyxy.reshape(-1, 2, 2), strict=True
        )
    if not sample.mask:
        return
    mask = read_mask(sample.mask)
    regions = []
    for label in np.unique(mask).tolist():
        outlines, nesting = cv2.findContours(
            (mask == label).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        for outline, (*_, parent) in zip(outlines, nesting[0], strict=True):
            polygon = cv2.approxPolyDP(outline, 1.0, True)[:, 0] + 0.5
            area = cv2.contourArea(outline)
            if parent < 0 and len(polygon) > 2 and area > MIN_REGION * mask.size:
                regions.append((area, label, polygon))
    yield from ((label, polygon) for _, label, polygon in sorted(regions, key=lambda r: -r[0]))


def _for_cvat(image_id: int, shape: Shape) -> dict[str, Any]:
    label, points = shape
    size = np.ptp(points, axis=0)
    (x, y) = points.T
    is_box = len(points) == 2
    return {
        "image_id": image_id,
        "category_id": label + 1,
        "bbox": [*points.min(axis=0).tolist(), *size.tolist()],
        "area": float(size.prod() if is_box else abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2),
        "segmentation": [] if is_box else [points.ravel().tolist()],
        "iscrowd": 0,
    }


def _for_label_studio(shape: Shape, classes: Classes, width: int, height: int) -> dict[str, Any]:
    label, points = shape
    percent = 100 * points / (width, height)
    kind = "polygonlabels"
    value = {"points": percent.tolist()}
    if len(points) == 2:
        box = [*percent[0].tolist(), *(percent[1] - percent[0]).tolist(), 0]
        kind = "rectanglelabels"
        value = dict(zip(("x", "y", "width", "height", "rotation"), box, strict=True))
    return {
        "from_name": "label",
        "to_name": "image",
        "type": kind,
        "original_width": width,
        "original_height": height,
        "value": {**value, kind: [classes[label]]},
    }


def _interface(classes: Classes, has_masks: bool) -> str:
    tag = "PolygonLabels" if has_masks else "RectangleLabels"
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in classes or ("object",))
    return (
        '<View>\n  <Image name="image" value="$image"/>\n'
        f'  <{tag} name="label" toName="image">\n{labels}  </{tag}>\n</View>\n'
    )
