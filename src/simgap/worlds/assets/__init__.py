"""The user's own meshes, textures, skies and backgrounds, for any world."""

import json
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Literal

import numpy as np
from pydantic import Field, FiniteFloat

from simgap.core.cache import digest, file_digest
from simgap.core.errors import SimgapError, unknown_name
from simgap.core.images import SUFFIXES
from simgap.core.labels import IGNORE, Classes
from simgap.core.settings import Settings
from simgap.worlds.assets.folders import class_of, referred_files, to_render
from simgap.worlds.assets.keypoints import by_file, with_file
from simgap.worlds.assets.mesh_files import READERS, UNITLESS, CadModel, load_model
from simgap.worlds.assets.pictures import hdr_sky, photo_texture
from simgap.worlds.assets.units import METRES, declared_units, inferred_units, require_part_size
from simgap.worlds.scene import Light, Material, Texture
from simgap.worlds.textures import PATTERNS

FOLDERS = ("meshes", "textures", "skies", "backgrounds")
MAX_MODELS = 2000


class Assets(Settings):
    meshes: str | None = None  # a folder for each class inside it, or a file for each
    units: Literal["m", "cm", "mm", "in"] | None = None  # of OBJ, PLY and STL files
    up: Literal["y", "z"] | None = None
    # By class or by file: named points, in the file's own coordinates.
    keypoints: dict[str, dict[str, tuple[FiniteFloat, FiniteFloat, FiniteFloat]]] = {}
    textures: str | None = None  # a folder for each pattern inside it, such as brick/
    texture_span: float = Field(3.0, gt=0)  # metres that one picture covers
    skies: str | None = None  # Radiance .hdr panoramas
    backgrounds: str | None = None  # photos
    share: float = Field(0.5, ge=0, le=1)  # how often one of these replaces a procedural one

    @cached_property
    def version(self) -> str:
        """It changes when any of the files does."""
        found = [
            (folder, file)
            for name in FOLDERS
            if (folder := getattr(self, name))
            for file in _files(folder)
        ]
        own = [(file.relative_to(folder).as_posix(), file_digest(file)) for folder, file in found]
        referred = {other for _, file in found for other in referred_files(file)}
        outside = sorted(referred - {file.resolve() for _, file in found})
        return digest(own, [file_digest(file) for file in outside])

    def models(self, are_parts: bool = False) -> dict[str, list[CadModel]]:
        """By class. If they `are_parts`, their size tells the units that a file does not state."""
        if not self.meshes:
            return {}
        keypoints = json.dumps(self.keypoints)
        return _models(self.meshes, self.units, self.up, keypoints, are_parts, self.version)

    @cached_property
    def _pictures(self) -> dict[str, list[Path]]:
        """By pattern; and under "skies" and "backgrounds"."""
        found = _by_class(self.textures, SUFFIXES) if self.textures else {}
        for name in found.keys() - PATTERNS.keys():
            raise SimgapError(
                f"{self.textures}: {unknown_name('pattern', name, PATTERNS)} (give "
                "each pattern a folder)"
            )
        for name, suffixes in (("skies", (".hdr",)), ("backgrounds", SUFFIXES)):
            if folder := getattr(self, name):
                found[name] = [
                    file for files in _by_class(folder, suffixes).values() for file in files
                ]
        return found

    def _chosen(self, name: str, rng: Random) -> Path | None:
        return (
            rng.choice(self._pictures[name])
            if name in self._pictures and rng.random() < self.share
            else None
        )

    def retextured(self, materials: tuple[Material, ...], rng: Random) -> tuple[Material, ...]:
        def swapped(material: Material) -> Material:
            file = material.texture and self._chosen(material.texture.pattern, rng)
            if not file:
                return material
            return material._replace(
                colour=(0.9, 0.9, 0.9), texture=photo_texture(file, self.texture_span, self.version)
            )

        return tuple(map(swapped, materials)) if self.textures else materials

    def relit(self, light: Light, rng: Random) -> Light:
        """A panorama, turned at random, takes the place of both sun and sky."""
        if not (file := self._chosen("skies", rng)):
            return light
        sky = hdr_sky(file, self.version)
        haze_colour = tuple(np.median(sky[len(sky) * 15 // 32], axis=0).tolist())
        return replace(
            light,
            sky=np.roll(sky, rng.randrange(sky.shape[1]), axis=1),
            sun_irradiance=(0, 0, 0),
            haze_colour=haze_colour,
        )

    def background(self, rng: Random) -> Texture | None:
        file = self._chosen("backgrounds", rng)
        return photo_texture(file, 1.0, self.version) if file else None


def _files(folder: str) -> list[Path]:
    """Those of a folder and its subfolders, through links too; or the one file named."""
    root = Path(folder)
    if not root.exists():
        raise SimgapError(f"{root}: no such file or folder; check the path")
    nested = (file for depth in range(1, 7) for file in root.glob("/".join("*" * depth)))
    shown = (
        f
        for f in nested
        if f.is_file()
        and not any(p.startswith((".", "__MACOSX")) for p in f.relative_to(root).parts)
    )
    return [root] if root.is_file() else sorted(shown)


def _by_class(
    folder: str, suffixes: tuple[str, ...], among: list[Path] | None = None
) -> dict[str, list[Path]]:
    """A file's class is the subfolder that it is in, or else its own name."""
    classes: dict[str, list[Path]] = {}
    for file in (
        file
        for file in (_files(folder) if among is None else among)
        if file.suffix.casefold() in suffixes
    ):
        classes.setdefault(class_of(file, Path(folder)), []).append(file)
    if not classes:
        raise SimgapError(
            f"{folder}: holds no {', '.join(suffixes)} file; convert yours to one of those"
        )
    return classes


@lru_cache(maxsize=2)
def _models(
    folder: str, units: str | None, up: str | None, keypoints: str, are_parts: bool, version: str
) -> dict[str, list[CadModel]]:
    classes = _by_class(folder, tuple(READERS), to_render(Path(folder), _files(folder)))
    if sum(map(len, classes.values())) > MAX_MODELS:
        raise SimgapError(f"{folder}: over the limit of {MAX_MODELS:,} models; use fewer")
    stated = {file: units or declared_units(file) for files in classes.values() for file in files}
    models = _parts(stated, up) if are_parts else {f: load_model(f, stated[f], up) for f in stated}
    named = by_file(json.loads(keypoints), classes)
    return {
        name: [with_file(models[file], Path(folder), named[file]) for file in files]
        for name, files in classes.items()
    }


def _parts(stated: dict[Path, str | None], up: str | None) -> dict[Path, CadModel]:
    models = {file: load_model(file, units or "m", up) for file, units in stated.items()}
    unknown = [file for file in stated if not stated[file] and file.suffix.casefold() in UNITLESS]
    for file, units in inferred_units({file: max(models[file].size) for file in unknown}).items():
        models[file] = models[file].scaled(METRES[units])
    for file, model in models.items():
        require_part_size(file, max(model.size))
    return models


def require_parts(classes: Classes, source: object) -> None:
    if not 0 < len(classes) < IGNORE - 1:
        raise SimgapError(
            f"{source}: it needs from 1 to {IGNORE - 2} classes of part; pass "
            "--meshes FOLDER, or set assets.meshes"
        )
