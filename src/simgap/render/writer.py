"""Writing the files of a rendered dataset."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.files import write_yaml
from simgap.core.images import contact_sheet, read_image, write_png
from simgap.core.palette import palette
from simgap.render.frame import Frame
from simgap.render.settings import TraceSettings
from simgap.render.source import Source

FORMAT_VERSION = 1
PREVIEW_FRAMES = 8
Record = dict[str, Any]
Splits = dict[str, list[int]]  # each split's first frame, and the one after its last


def split_ranges(train: int, val: int, test: int, clip_length: int = 1) -> Splits:
    """Each count is rounded up to whole clips."""
    ends = np.cumsum(
        [0, *(-(-count // clip_length) * clip_length for count in (train, val, test))]
    ).tolist()
    ranges = {name: ends[i : i + 2] for i, name in enumerate(("train", "val", "test"))}
    return {name: span for name, span in ranges.items() if span[0] < span[1]}


def default_splits(frames: int, clip_length: int) -> Splits:
    """70% train, 10% val and 20% test, in whole clips but for the last."""
    clips = -(-frames // clip_length)
    test = max(clips // 5, min(1, clips - 1))
    val = clips // 10
    spans = split_ranges(clips - val - test, val, test)
    return {
        name: [min(frames, edge * clip_length) for edge in span] for name, span in spans.items()
    }


def write_frame(
    folder: Path, index: int, frame: Frame, source: Source, seed: int, extras: Iterable[str] = ()
) -> Record:
    """Apply the sensor and write one frame's images. `extras` may name depth and normals."""
    picture, drawn = source.sensor.develop(frame.stored_radiance(), seed, index, source.clip_length)
    labels = frame.labels
    for kind, pixels in (
        ("images", picture),
        ("semantic", labels.semantic),
        ("instances", labels.instances),
    ):
        write_png(folder / kind / f"{index:06d}.png", pixels)
    for kind in extras:
        (folder / kind).mkdir(exist_ok=True)
        np.save(folder / kind / f"{index:06d}.npy", np.ascontiguousarray(getattr(labels, kind)))
    parameters = frame.parameters | drawn
    return {
        "frame": index,
        "camera": frame.camera,
        "parameters": parameters,
        "objects": labels.objects,
    }


def write_index(
    folder: Path, records: Iterable[Record], source: Source, settings: TraceSettings, splits: Splits
) -> int:
    """Write all that describes the frames, and return how many have no object. Records are
    streamed, so memory stays flat."""
    count = max(end for _, end in splits.values())
    classes = source.world.classes
    width, height = settings.size
    header = {
        "info": {"description": "Rendered by simgap", "format_version": FORMAT_VERSION},
        "categories": [
            {"id": classes.index(name) + 1, "name": name} for name in source.world.things
        ],
        "images": [
            {"id": i, "file_name": f"images/{i:06d}.png", "width": width, "height": height}
            | ({"video": i // source.clip_length} if source.clip_length > 1 else {})
            for i in range(count)
        ],
    }
    with (
        (folder / "annotations.json").open("w") as coco,
        (folder / "frames.jsonl").open("w") as frames,
    ):
        coco.write(json.dumps(header)[:-1] + ', "annotations": [')
        written = empty = 0
        for record in records:
            empty += not record["objects"]
            for item in record.pop("objects"):
                written += 1
                annotation = json.dumps(_annotation(written, record["frame"], item))
                coco.write(f"{',' if written > 1 else ''}\n{annotation}")
            frames.write(json.dumps(record) + "\n")
        coco.write("\n]}\n")
    manifest = {
        "format_version": FORMAT_VERSION,
        "classes": list(classes),
        "frames": count,
        "splits": splits,
        **settings.model_dump(mode="json"),
        "spp": settings.samples,
        "world": source.written(),
    }
    write_yaml(folder / "dataset.yaml", manifest)
    _write_preview(folder, min(count, PREVIEW_FRAMES), classes)
    return empty


def _annotation(number: int, frame: int, item: dict[str, Any]) -> dict[str, Any]:
    def xywh(box: list[float]) -> list[float]:
        return [box[0], box[1], round(box[2] - box[0], 2), round(box[3] - box[1], 2)]

    return {
        "id": number,
        "image_id": frame,
        "category_id": item["label"] + 1,
        "bbox": xywh(item["box"]),
        "area": item["area"],
        "iscrowd": 0,
        "instance_id": item["instance_id"],
        "visible_fraction": item["visible_fraction"],
        "full_bbox": xywh(item["full_box"]),
    }


def _write_preview(folder: Path, count: int, classes: tuple[str, ...]) -> None:
    pictures = []
    for index in range(count):
        picture, mask = (
            read_image(folder / kind / f"{index:06d}.png") for kind in ("images", "semantic")
        )
        pictures += [picture, palette(classes)[mask[..., 0]]]
    contact_sheet(pictures).save(folder / "preview.jpg", quality=88)
