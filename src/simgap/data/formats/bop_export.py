"""Writing a rendered dataset in the BOP benchmark's layout, all but its models."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import read_text, write_json
from simgap.core.images import write_png
from simgap.core.labels import NO_BOXES, Boxes, Sample
from simgap.core.poses import Pose
from simgap.core.progress import track
from simgap.core.silhouettes import Silhouette
from simgap.data.dataset import Dataset
from simgap.data.formats.export import by_split, copy_photo, sized
from simgap.data.masks.instances import read_ids

SCENE_IMAGES = 1000
MM = 1000.0  # in a metre
DEPTH_LEVELS = 65535
DEPTH_SCALES = (0.1, 1.0, 10.0)  # millimetres in a level
Record = dict[str, Any]


def object_ids(dataset: Dataset) -> dict[str, int]:
    """Each mesh file is an object. One that is named as BOP's are keeps its number."""
    boxed = [sample.boxes for sample in dataset.samples if sample.boxes]
    poses: list[Any] = [
        pose for boxes in boxed for pose in ([None] if boxes.poses is None else boxes.poses)
    ]
    if not poses or not all(pose and pose.model and not pose.stretch for pose in poses):
        raise SimgapError(
            f"{dataset.path}: BOP needs the pose of a mesh file for each object, at its true size; "
            "render tabletop or objects with --meshes"
        )
    files = sorted({pose.model for pose in poses})
    numbers = [int(m[1]) for file in files if (m := re.fullmatch(r"obj_(\d+)", Path(file).stem))]
    is_numbered = len(set(numbers)) == len(files)
    return dict(zip(files, numbers if is_numbered else range(1, len(files) + 1), strict=True))


def write_bop(dataset: Dataset, out: Path) -> list[str]:
    ids = object_ids(dataset)
    cameras = _cameras(dataset)
    targets = []
    for split, part in by_split(dataset).items():
        for scene, first in enumerate(range(0, len(part), SCENE_IMAGES)):
            folder = out / ("train_pbr" if split == "train" else str(split)) / f"{scene:06d}"
            truths = _write_scene(part.samples[first : first + SCENE_IMAGES], ids, cameras, folder)
            targets += _targets(scene, truths) if split == "test" else []
    if targets:
        write_json(out / "test_targets_bop19.json", targets)
    camera = cameras[dataset.samples[0].source_id]
    (fx, _, cx), (_, fy, cy), _ = _intrinsics(camera).tolist()
    sides = {side: camera[side] for side in ("width", "height")}
    scale = {"depth_scale": DEPTH_SCALES[0]}
    write_json(out / "camera.json", {"fx": fx, "fy": fy, "cx": cx, "cy": cy, **sides, **scale})
    has_depth = _depth_file(dataset.samples[0]).is_file()
    return [] if has_depth else ["it has no depth; to get that too, render with --depth"]


def _cameras(dataset: Dataset) -> dict[Any, Record]:
    frames = map(json.loads, read_text(dataset.path / "frames.jsonl").splitlines())
    cameras = {frame["frame"]: frame["camera"] for frame in frames}
    if any(camera["fisheye"] or any(camera["distortion"]) for camera in cameras.values()):
        raise SimgapError(
            f"{dataset.path}: BOP's cameras have no lens distortion, so its poses would not fit "
            "the pictures; render with a calibration that has none"
        )
    return cameras


def _intrinsics(camera: Record) -> np.ndarray:
    """OpenCV counts from a pixel's centre."""
    fx, fy, cx, cy = (camera[name] for name in ("fx", "fy", "cx", "cy"))
    return np.array([(fx, 0, cx - 0.5), (0, fy, cy - 0.5), (0, 0, 1)])


def _write_scene(
    samples: tuple[Sample, ...], ids: dict[str, int], cameras: dict[Any, Record], folder: Path
) -> dict[int, list[Record]]:
    """Returns the poses, by image."""
    views, truths, infos = {}, {}, {}
    for number, sample in enumerate(track(samples, len(samples), "writing")):
        name = f"{number:06d}"
        boxes = sample.boxes or NO_BOXES
        poses = list(boxes.poses) if boxes and boxes.poses is not None else []
        copy_photo(sample, folder / "rgb", name)
        scale = _write_depth(sample, folder / "depth" / f"{name}.png")
        views[number] = _view(cameras[sample.source_id]) | {"depth_scale": scale}
        truths[number] = [_truth(pose, ids) for pose in poses]
        infos[number] = [
            _write_masks(boxes[[row]], sample, folder, f"{name}_{row:06d}.png")
            for row in range(len(boxes))
        ]
    for name, content in (("camera", views), ("gt", truths), ("gt_info", infos)):
        write_json(folder / f"scene_{name}.json", content)
    return truths


def _view(camera: Record) -> Record:
    from_world = np.linalg.inv(camera["to_world"])
    return {
        "cam_K": _intrinsics(camera).ravel().tolist(),
        "cam_R_w2c": from_world[:3, :3].ravel().tolist(),
        "cam_t_w2c": (MM * from_world[:3, 3]).tolist(),
    }


def _truth(pose: Pose, ids: dict[str, int]) -> Record:
    return {
        "cam_R_m2c": np.ravel(pose.rotation).tolist(),
        "cam_t_m2c": np.multiply(pose.translation, MM * pose.unit).tolist(),
        "obj_id": ids[str(pose.model)],
    }


def _depth_file(sample: Sample) -> Path:
    assert sample.instances
    return sample.instances.parents[1] / "depth" / f"{sample.stem}.npy"


def _write_depth(sample: Sample, path: Path) -> float:
    """Returns its scale, the finest that holds the objects. What lies beyond has no depth."""
    if not _depth_file(sample).is_file():
        return DEPTH_SCALES[0]
    assert sample.instances
    depth = MM * np.load(_depth_file(sample), allow_pickle=False)
    farthest = depth[read_ids(sample.instances, sized(sample)) > 0].max(initial=0)
    scale = next((s for s in DEPTH_SCALES if farthest < s * DEPTH_LEVELS), farthest / 60_000)
    levels = np.rint(depth / scale)
    write_png(path, np.where(levels <= DEPTH_LEVELS, levels, 0).astype(np.uint16))
    return float(scale)


def _write_masks(one: Boxes, sample: Sample, folder: Path, name: str) -> Record:
    """Returns the object's entry in scene_gt_info.json."""
    assert one.outlines is not None and one.full_outlines is not None and one.full_xyxy is not None
    size = sized(sample)
    visible, whole = (
        Silhouette.decoded(outlines[0], size, sample.name)
        for outlines in (one.outlines, one.full_outlines)
    )
    for kind, mask in (("mask_visib", visible), ("mask", whole)):
        write_png(folder / kind / name, mask.drawn(size) * np.uint8(255))
    shown, all_pixels = (int(mask.patch.sum()) for mask in (visible, whole))
    return {
        "bbox_obj": _xywh(np.rint(one.full_xyxy[0])),
        "bbox_visib": _xywh(visible.corners.ravel()),
        "px_count_all": all_pixels,
        "px_count_valid": all_pixels,
        "px_count_visib": shown,
        "visib_fract": shown / all_pixels,
    }


def _xywh(xyxy: np.ndarray) -> list[int]:
    return np.append(xyxy[:2], xyxy[2:] - xyxy[:2]).astype(int).tolist()


def _targets(scene: int, truths: dict[int, list[Record]]) -> list[Record]:
    return [
        {"scene_id": scene, "im_id": image, "obj_id": number, "inst_count": count}
        for image, own in truths.items()
        for number, count in sorted(Counter(truth["obj_id"] for truth in own).items())
    ]
