"""Omniverse Replicator's BasicWriter, with one camera or several, flat or in subfolders."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import read_json
from simgap.core.images import SUFFIXES
from simgap.core.labels import Sample
from simgap.core.silhouettes import bounds
from simgap.data.classes.tables import packed
from simgap.data.dataset import Dataset
from simgap.data.folders import files, folder_split, unread_notes
from simgap.data.formats.frame_masks import FrameMask, load_array, with_frame_masks
from simgap.data.formats.layout import Format, Hints, Object, corners, with_objects

# A camera's name may come first, and each timed trigger's number before the frame's.
_FILE = re.compile(
    r"(?:(?P<camera>.+?)_)??"
    r"(?P<kind>rgb|bounding_box_2d_[a-z_]+|(?:semantic|instance)_segmentation[a-z_]*)"
    r"_(?P<frame>\d+(?:_\d+)*)"
)
_ANNOTATORS = re.compile(r"rgb|bounding_box_2d_\w+|\w+_segmentation")
_BOXES = ("bounding_box_2d_tight", "bounding_box_2d_loose")  # the first that is there is read
Frame = dict[str, Path]  # its files by kind


def _frames(path: Path) -> tuple[dict[tuple[str, str], Frame], list[str]]:
    """By camera and frame number; and the files that are of no frame."""
    frames: dict[tuple[str, str], Frame] = defaultdict(dict)
    others = []
    for suffixes in (SUFFIXES, (".npy",), (".json",)):
        for name, file in files(path, suffixes).items():
            *folders, stem = name.split("/")
            found = _FILE.fullmatch(stem)
            # A point cloud's colours, pointcloud_rgb_N.npy, are no camera's photo.
            if found and (found["kind"] != "rgb" or suffixes is SUFFIXES):
                places = [f for f in folders if not _ANNOTATORS.fullmatch(f)]
                camera = "/".join(filter(None, [*places, found["camera"]]))
                frames[camera, found["frame"]][found["kind"]] = file
            else:
                others.append(name + file.suffix)
    return frames, others


def _recognises(path: Path) -> bool:
    return any(_FILE.fullmatch(name.rpartition("/")[2]) for name in files(path, (".json",), 2))


def _read(path: Path, hints: Hints) -> Dataset:
    objects = []
    masks = []
    frames, others = _frames(path)
    semantic = _completed([_mask(f, "semantic_segmentation", "labels") for f in frames.values()])
    for frame, own in zip(frames.values(), semantic, strict=True):
        instances = _mask(frame, "instance_segmentation", "semantics_mapping")
        masks.append(own or instances)
        kind = next((kind for kind in _BOXES if kind in frame), None)
        objects.append(_boxes(frame, kind) if kind else instances and _instance_boxes(instances))
    samples = [_sample(*place, frame) for place, frame in frames.items()]
    if len({sample.clip for sample in samples}) == len(samples):  # one camera: perhaps a video
        samples = [replace(sample, clip=None) for sample in samples]
    labelled, classes = with_objects(samples, objects)
    notes = unread_notes(path, {"files that are no photos, 2D boxes or masks of classes": others})
    if loose := sum(frame.keys() & _BOXES == {_BOXES[1]} for frame in frames.values()):
        notes += (f"{path}: {loose} frames have only loose boxes, which take in hidden parts",)
    dataset = Dataset(path, "replicator", labelled, (), classes, notes=notes, simulated=True)
    return with_frame_masks(dataset, masks)


def _sample(camera: str, number: str, frame: Frame) -> Sample:
    """The cameras of one frame see one scene, and so do the frames of one timed trigger."""
    name = f"{camera}/rgb_{number}".lstrip("/")
    split = folder_split(name)
    scene = number.rpartition("_")[0] or number
    return Sample(name, frame.get("rgb"), split=split, clip=f"{split}/{scene}" if split else scene)


def _names(frame: Frame, kind: str, table: str) -> dict[str, str]:
    if f"{kind}_{table}" not in frame:
        raise SimgapError(f"{frame[kind]}: its {table} JSON file is missing; copy it beside it")
    path = frame[f"{kind}_{table}"]
    try:
        names = {
            k: str(v.get("class") or next(iter(v.values()))) for k, v in read_json(path).items()
        }
    except AttributeError, StopIteration:
        raise SimgapError(f"{path}: not Replicator's labels; export it again") from None
    # Both are simply whatever the user gave no label.
    return {
        k: "background" if name in ("BACKGROUND", "UNLABELLED") else name
        for k, name in names.items()
    }


def _boxes(frame: Frame, kind: str) -> list[Object]:
    names = _names(frame, kind, "labels")
    path = frame[kind]
    try:
        rows = load_array(path)[["semanticId", "x_min", "y_min", "x_max", "y_max"]].tolist()
        # The last pixel is inside the box; an object that is not seen has its ends reversed.
        return [
            Object(names[str(label)], corners([x0, y0, x1 + 1, y1 + 1], path))
            for label, x0, y0, x1, y1 in rows
            if not (x1 < x0 or y1 < y0)
        ]
    except (KeyError, IndexError) as error:
        raise SimgapError(
            f"{path}: not boxes that its labels file names ({error}); export it again"
        ) from None


def _mask(frame: Frame, kind: str, table: str) -> FrameMask | None:
    if kind not in frame:
        return None
    names = _names(frame, kind, table)
    in_colour = any("," in value for value in names)
    try:
        values = {
            packed(re.findall(r"\d+", v)) if in_colour else int(v): n for v, n in names.items()
        }
    except ValueError:
        raise SimgapError(
            f"{frame[f'{kind}_{table}']}: a key is no id or colour; export it again"
        ) from None
    return FrameMask(frame[kind], values, in_colour)


def _completed(masks: list[FrameMask | None]) -> list[FrameMask | None]:
    """A frame's table may miss a class of a few pixels, which all the others give one value."""
    meanings = defaultdict(set)
    for value, name in (pair for mask in masks if mask for pair in mask.names.items()):
        meanings[value].add(name)
    agreed = {value: names.pop() for value, names in meanings.items() if len(names) == 1}
    return [mask and mask._replace(names=agreed | mask.names) for mask in masks]


def _instance_boxes(mask: FrameMask) -> list[Object]:
    values = mask.values()
    regions = (
        (name, values == value) for value, name in mask.names.items() if name != "background"
    )
    return [Object(name, tuple(bounds(region))) for name, region in regions if region.any()]


FORMAT = Format(
    "rgb_N.png with bounding_box_2d_*, semantic_* or instance_* files", _recognises, _read
)
