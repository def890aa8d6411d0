"""A hash of everything that a model or a score can get from a dataset."""

from functools import cache
from pathlib import Path

import numpy as np

from simgap.core.cache import bytes_digest, digest, file_digest
from simgap.core.images import read_image
from simgap.core.labels import LabelKind, Sample
from simgap.data.dataset import Dataset


def pixel_digest(image: np.ndarray) -> str:
    """The same for one picture under any file name, and in any lossless format."""
    return bytes_digest(str(image.shape).encode() + image.tobytes())


def content_key(dataset: Dataset, kind: LabelKind | None) -> str:
    """With no `kind` of labels, of its images alone."""
    hashed = cache(file_digest)

    def labels(sample: Sample) -> object:
        if kind == "mask" and (mask := sample.mask):
            return hashed(mask.path), mask.indices, mask.colours
        boxes = sample.boxes if kind else None
        if not boxes:
            return None
        columns = [boxes.xyxy, boxes.labels, boxes.ignore, boxes.area]
        files = [sample.instances, *(() if boxes.mask_files is None else boxes.mask_files)]
        masks = [hashed(file) for file in files if file and file.is_file()]
        outlines = None if boxes.outlines is None else bytes_digest(b",".join(boxes.outlines))
        return [column.tolist() for column in columns], masks, outlines

    samples = [
        digest(s.name, s.source_id, s.image and hashed(s.image), labels(s)) for s in dataset.samples
    ]
    return digest(kind and dataset.classes(kind), dataset.simulated, samples)


def photo_digest(sample: Sample) -> str:
    return pixel_digest(read_image(sample.image or Path()))
