"""Photos and videos with no labels."""

import re
from pathlib import Path

from simgap.core.errors import some
from simgap.core.images import UNREAD_SUFFIXES
from simgap.core.labels import Sample
from simgap.data import videos
from simgap.data.dataset import Dataset
from simgap.data.folders import files, folder_split, images, is_own_output
from simgap.data.formats.layout import Format, Hints, never

_NOT_PHOTOS = re.compile(r"masks?|seg|segmentations?|semantic|instances?|labels?|gt|depth|normals")


def _read(path: Path, hints: Hints) -> Dataset:
    single = {path.stem: path} if path.is_file() else {}
    is_video = path.suffix.casefold() in videos.SUFFIXES
    found = images(path) | ({} if is_video else single)
    outputs = _own_outputs(path, found)
    masks = _masks_among({name: file for name, file in found.items() if name not in outputs})
    samples = tuple(
        Sample(name, file, split=folder_split(name))
        for name, file in found.items()
        if name not in outputs and name not in masks
    )
    films = files(path, videos.SUFFIXES) | (single if is_video else {})
    for name, video in films.items():
        step = hints.frame_step
        samples += tuple(
            videos.frame_samples(name, video, step) if step else videos.video_samples(name, video)
        )
    unread = {
        "simgap's own pictures": outputs,
        "named as masks or depth maps are": masks,
        "raw or of another type, and must be saved as PNG first": _names(path, UNREAD_SUFFIXES),
        "perhaps labels, in no layout of 'simgap list formats'": _names(
            path, (".json", ".xml", ".txt", ".csv")
        ),
    }
    notes = tuple(
        f"{path}: read as unlabelled images, without {len(names)} files that are {reason}: "
        f"{some(sorted(names))}"
        for reason, names in unread.items()
        if names
    )
    if films and not hints.frame_step:
        notes += (f"{path}: its videos were sampled at about a frame a second",)
    return Dataset(path, "images", samples, notes=notes)


def _names(folder: Path, suffixes: tuple[str, ...]) -> set[str]:
    return {name + suffix for suffix in suffixes for name in files(folder, (suffix,))}


def _own_outputs(root: Path, found: dict[str, Path]) -> set[str]:
    folders = {folder for name in found for folder in Path(name).parents[:-1]}
    ours = {folder for folder in folders if is_own_output(root / folder)}
    return {name for name in found if ours.intersection(Path(name).parents)} if ours else set()


def _masks_among(found: dict[str, Path]) -> set[str]:
    """Pictures with a word such as "mask" in their path, and otherwise a photo's name."""
    stems = {}
    for name in found:
        *folders, stem = (re.split(r"[\W_]+", part) for part in name.casefold().split("/"))
        words = [word for word in stem if not _NOT_PHOTOS.fullmatch(word)]
        in_folder = any(_NOT_PHOTOS.fullmatch(word) for folder in folders for word in folder)
        stems[name] = tuple(words), in_folder or words != stem
    of_photos = {words for words, is_marked in stems.values() if not is_marked}
    return {name for name, (words, is_marked) in stems.items() if is_marked and words in of_photos}


FORMAT = Format("unlabelled photos and videos: one, or a folder", never, _read)
