"""The BOP benchmark's layout: SPLIT/SCENE/rgb, with each scene's labels beside its photos."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from simgap.core.errors import SimgapError, first_line, some
from simgap.core.files import read_text
from simgap.core.images import image_size
from simgap.core.labels import Boxes, Sample, column
from simgap.data.dataset import Dataset
from simgap.data.folders import child, images, subfolders, unread_notes
from simgap.data.formats.bop_export import write_bop
from simgap.data.formats.layout import Format, Hints

MIN_VISIBLE = 0.1  # the benchmark neither asks for an object of which less shows, nor counts it
UNTARGETED = "untargeted"  # the split of test images that the benchmark does not score
_SPLIT = re.compile(r"(train|val|test)(_.+)?", re.I)
_IMAGES_IN_SCENE = 1_000_000  # ids have six digits
_TARGET_FILES = ("test_targets_bop19.json", "test_targets_bop24.json")
Xywh = tuple[float, float, float, float]


class _Pose(msgspec.Struct, gc=False):
    obj_id: int


class _Extent(msgspec.Struct, gc=False):
    bbox_obj: Xywh
    bbox_visib: Xywh
    visib_fract: float


class _Target(msgspec.Struct, gc=False):
    scene_id: int
    im_id: int


def image_id(scene: int, image: int) -> int:
    """One number for an image, whose own id is only unique in its scene."""
    return scene * _IMAGES_IN_SCENE + image


def _is_scene(folder: Path) -> bool:
    return bool(child(folder, "scene_gt.json", "scene_camera.json"))


def _scenes(path: Path) -> list[Path]:
    """`path` is a dataset, one of its splits, or one scene."""
    return [path] if _is_scene(path) else list(filter(_is_scene, _numbered(path)))


def _numbered(path: Path) -> list[Path]:
    splits = [folder for folder in subfolders(path) if _SPLIT.fullmatch(folder.name)]
    return [f for split in (path, *splits) for f in subfolders(split) if f.name.isdecimal()]


def _merged_splits(scenes: list[Path]) -> list[str]:
    """The toolkit takes one type of a split at a time: each numbers its images anew."""
    notes = []
    for split in ("train", "val", "test"):
        types = sorted({s.parent for s in scenes if s.parent.name.casefold().startswith(split)})
        if len(types) > 1 and split != "train":
            raise SimgapError(f"{some(types)}: each is a {split} split of its own; pass one")
        if len(types) > 1:
            notes.append(f"{some(types, 6)} are all read as train; pass one to keep them apart")
    return notes


def _decoded[T](path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SimgapError(f"{path}: not BOP's ({first_line(error)}); correct that entry") from None


def _read(path: Path, hints: Hints) -> Dataset:
    scenes = _scenes(path)
    if not scenes:
        raise SimgapError(f"{path}: no scene folder has a scene_gt.json; check its layout")
    others = set(_numbered(path)) - set(scenes)
    unread = unread_notes(path, {"scenes that have no plain scene_gt.json": others})
    notes = (*_merged_splits(scenes), *unread)
    root = scenes[0].absolute().parents[1]
    samples = [sample for scene in scenes for sample in _scene_samples(scene)]
    labelled = [sample.boxes.labels for sample in samples if sample.boxes is not None]
    ids = np.unique(np.concatenate([_model_ids(root), *labelled])).astype(int)
    samples = [
        sample
        if sample.boxes is None
        else replace(
            sample, boxes=replace(sample.boxes, labels=ids.searchsorted(sample.boxes.labels))
        )
        for sample in samples
    ]
    category_ids = {f"obj_{number:06d}": number for number in ids.tolist()}
    dataset = Dataset(path, "bop", tuple(samples), (), tuple(category_ids), category_ids)
    return _with_targets(dataset.with_notes(*notes), child(root, *_TARGET_FILES))


def _model_ids(root: Path) -> list[int]:
    listings = (
        child(f, "models_info.json") for f in subfolders(root) if f.name.startswith("models")
    )
    return [number for file in listings if file for number in _decoded(file, dict[int, Any])]


def _scene_samples(scene: Path) -> list[Sample]:
    """With object ids as their labels."""
    found = images(child(scene, "rgb", "gray"), 0)
    if strays := [file.name for name, file in found.items() if not name.isdecimal()]:
        raise SimgapError(f"{scene}: {some(strays)} are not named by an image id; move them away")
    photos = {int(name): file for name, file in found.items()}
    labels = _scene_labels(scene)
    size = image_size(next(iter(photos.values()))) if photos else None
    folder = scene.absolute().parent.name
    split = _SPLIT.fullmatch(folder)
    name = scene.absolute().name
    return [
        Sample(
            f"{folder}/{name}/{number:06d}",
            photos.get(number),
            boxes=labels.get(number),
            split=split[1].casefold() if split else None,
            clip=f"{folder}/{name}",
            size=size,
            source_id=image_id(int(name) if name.isdecimal() else 0, number),
        )
        for number in sorted({*photos, *labels})
    ]


def _scene_labels(scene: Path) -> dict[int, Boxes]:
    if not (poses_file := child(scene, "scene_gt.json")):
        return {}  # the benchmark keeps some test labels private
    if not (extents_file := child(scene, "scene_gt_info.json")):
        raise SimgapError(
            f"{scene}: has poses but no scene_gt_info.json, which holds the boxes; make it with "
            "the BOP toolkit's calc_gt_info.py"
        )
    poses = _decoded(poses_file, dict[int, list[_Pose]])
    extents = _decoded(extents_file, dict[int, list[_Extent]])
    for number in poses.keys() | extents.keys():
        if len(poses.get(number, ())) != len(extents.get(number, ())):
            raise SimgapError(
                f"{extents_file}: lists other objects for image {number} than {poses_file.name} "
                "does; make it again"
            )
    masks = child(scene, "mask_visib")
    return {
        number: _boxes(own, extents.get(number, []), masks and masks / f"{number:06d}")
        for number, own in poses.items()
    }


def _boxes(poses: list[_Pose], extents: list[_Extent], masks: Path | None) -> Boxes:
    """An object that is wholly hidden has the box -1, -1, -1, -1, and is left out. `masks` is how
    the names of their files start."""

    def corners(xywh: list[Xywh]) -> np.ndarray:
        start, sides = np.reshape(xywh, (-1, 2, 2)).transpose(1, 0, 2)
        return np.hstack([start, start + sides])

    files = (Path(f"{masks}_{number:06d}.png") for number in range(len(poses)))
    visibility = np.array([extent.visib_fract for extent in extents])
    boxes = replace(
        Boxes.of(
            corners([extent.bbox_visib for extent in extents]),
            [pose.obj_id for pose in poses],
            visibility < MIN_VISIBLE,
        ),
        full_xyxy=corners([extent.bbox_obj for extent in extents]),
        visibility=visibility,
        mask_files=column(files) if masks else None,
    )
    return boxes[(boxes.wh >= 0).all(axis=1)]


def _with_targets(dataset: Dataset, file: Path | None) -> Dataset:
    """The benchmark scores only the test images that its list of targets names."""
    if not file:
        return dataset
    targets = {image_id(t.scene_id, t.im_id) for t in _decoded(file, list[_Target])}
    others = {s for s in dataset.samples if s.split == "test" and s.source_id not in targets}
    if not others:
        return dataset
    samples = (replace(s, split=UNTARGETED) if s in others else s for s in dataset.samples)
    return replace(dataset, samples=tuple(samples)).with_notes(
        f"{len(others)} test images are not in {file.name}, so they are the split '{UNTARGETED}'"
    )


FORMAT = Format(
    "SPLIT/SCENE/rgb, scene_gt.json, scene_gt_info.json",
    lambda path: bool(_scenes(path)),
    _read,
    write_bop,
    ("masks", "poses", "amodal boxes"),
)
