"""The first frames with their boxes, shown before the long work so that a mistake costs little."""

import io
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from simgap.core.drawing import with_boxes
from simgap.core.files import new_file
from simgap.core.images import contact_sheet
from simgap.core.labels import Boxes
from simgap.core.progress import say
from simgap.pipeline.steps import Runner
from simgap.render.frame import Frame
from simgap.render.source import Source
from simgap.study.datasets.refs import DatasetRef
from simgap.study.steps.render import traced_frames

PREVIEW = "preview.jpg"
FRAMES = 12


def save_preview(folder: Path, dataset: DatasetRef, runner: Runner) -> None:
    """It traces the first shard, which the dataset needs anyway."""
    assert dataset.tracing
    source, settings = dataset.tracing
    runner.complete(dataset.shards[:1])
    frames = islice(traced_frames([runner.folder(dataset.shards[0])], settings.samples), FRAMES)
    pictures = [_drawn(frame, index, source, settings.seed) for index, frame in frames]
    content = io.BytesIO()
    contact_sheet(pictures, width=480).save(content, "JPEG", quality=88)
    new_file(folder / PREVIEW, content.getvalue())
    say(f"preview: {folder / PREVIEW} (if the parts look wrong, stop now with Ctrl-C)")


def _drawn(frame: Frame, index: int, source: Source, seed: int) -> np.ndarray:
    pixels, _ = source.sensor.develop(frame.stored_radiance(), seed, index, source.clip_length)
    objects = frame.labels.objects
    boxes = Boxes.of([item["box"] for item in objects], [item["label"] for item in objects])
    photo = Image.fromarray(pixels)
    return np.asarray(with_boxes(photo, boxes, photo.size, source.world.classes))
