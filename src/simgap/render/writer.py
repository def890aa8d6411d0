"""Writing the files of a rendered dataset."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.cache import file_digest
from simgap.core.files import write_yaml
from simgap.core.images import contact_sheet, read_image, write_png
from simgap.core.palette import palette
from simgap.core.poses import ABSENT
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
    keypoints = _keypoint_names(source)
    header = {
        "info": {"description": "Rendered by simgap", "format_version": FORMAT_VERSION},
        "categories": [
            {"id": classes.index(name) + 1, "name": name}
            | ({"keypoints": keypoints[name], "skeleton": []} if any(keypoints.values()) else {})
            for name in source.world.things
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
                named = keypoints[classes[item["label"]]] if any(keypoints.values()) else None
                annotation = json.dumps(_annotation(written, record["frame"], item, named))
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
        "meshes": _mesh_digests(source),
    }
    write_yaml(folder / "dataset.yaml", manifest)
    _write_preview(folder, min(count, PREVIEW_FRAMES), classes)
    return empty


def _keypoint_names(source: Source) -> dict[str, list[str]]:
    files = source.mesh_files()
    return {
        name: [*dict.fromkeys(point for file in files.get(name, ()) for point in file.keypoints)]
        for name in source.world.things
    }


def _mesh_digests(source: Source) -> dict[str, str]:
    """So that an export can tell whether a file is still the one that the poses are for."""
    models = source.priors.models().values() if source.priors else ()
    return {
        str(m.mesh.file.name): file_digest(m.path) for own in models for m in own if m.mesh.file
    }


def _annotation(
    number: int, frame: int, item: dict[str, Any], keypoints: list[str] | None
) -> dict[str, Any]:
    def xywh(box: list[float]) -> list[float]:
        return [box[0], box[1], round(box[2] - box[0], 2), round(box[3] - box[1], 2)]

    annotation = {
        "id": number,
        "image_id": frame,
        "category_id": item["label"] + 1,
        "bbox": xywh(item["box"]),
        "iscrowd": 0,
        "full_bbox": xywh(item["full_box"]),
        **{k: v for k, v in item.items() if k not in ("label", "box", "full_box", "keypoints")},
    }
    if keypoints is not None:
        points = [item.get("keypoints", {}).get(name, (0, 0, ABSENT)) for name in keypoints]
        annotation["keypoints"] = [value for point in points for value in point]
        annotation["num_keypoints"] = sum(state != ABSENT for _, _, state in points)
    return annotation


def _write_preview(folder: Path, count: int, classes: tuple[str, ...]) -> None:
    pictures = []
    for index in range(count):
        picture, mask = (
            read_image(folder / kind / f"{index:06d}.png") for kind in ("images", "semantic")
        )
        pictures += [picture, palette(classes)[mask[..., 0]]]
    contact_sheet(pictures).save(folder / "preview.jpg", quality=88)
