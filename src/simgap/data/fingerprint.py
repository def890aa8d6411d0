"""A hash of everything that a model or a score can get from a dataset."""

from functools import cache

from simgap.core.cache import digest, file_digest
from simgap.core.labels import Sample, Task
from simgap.data.dataset import Dataset


def content_key(dataset: Dataset, task: Task) -> str:
    hashed = cache(file_digest)

    def labels(sample: Sample) -> object:
        if task == "segment" and (mask := sample.mask):
            return hashed(mask.path), mask.indices, mask.colours
        boxes = sample.boxes
        return boxes and [
            column.tolist() for column in (boxes.xyxy, boxes.labels, boxes.ignore, boxes.area)
        ]

    samples = [
        digest(s.name, s.source_id, s.image and hashed(s.image), labels(s) or None)
        for s in dataset.samples
    ]
    return digest(dataset.classes(task), dataset.simulated, samples)
