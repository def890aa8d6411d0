"""Which files of a mesh folder are rendered, and which others they need."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from simgap.core.errors import SimgapError, some
from simgap.core.files import read_bytes
from simgap.core.progress import say
from simgap.worlds.assets import dae, obj, ply, urdf, usd
from simgap.worlds.assets.gltf import companion
from simgap.worlds.assets.mesh_files import READERS, reading

UNREAD = (
    *(".fbx", ".3ds", ".blend", ".off", ".iges", ".igs", ".sldprt", ".ipt", ".f3d", ".x_t"),
    *(".wrl", ".x3d", ".xacro"),
)
_REFERENCES = {
    ".obj": obj.LIBRARY,
    ".mtl": rf"(?im)^\s*map_\w+\s+{obj.MAP_OPTIONS}(.+?)\s*$".encode(),
    ".ply": ply.TEXTURE,
    ".dae": dae.TEXTURE,
    ".urdf": urdf.MESH,
    **dict.fromkeys((".gltf", ".glb"), rb'"uri"\s*:\s*"(?!data:)([^"]+)"'),
}


def referred_files(path: Path) -> set[Path]:
    """The meshes, materials, textures and buffers that a file draws on, wherever they are."""
    found: set[Path] = set()
    pending = [path]
    while pending:
        new = {*_named_files(pending.pop())} - found
        found |= new
        pending += new
    return found - {path.resolve()}


def _named_files(path: Path) -> Iterator[Path]:
    suffix = path.suffix.casefold()
    if suffix in usd.SUFFIXES:
        with reading(path):
            yield from usd.usd_files(path)
    if suffix not in _REFERENCES:
        return
    with reading(path):
        names = {*re.findall(_REFERENCES[suffix], read_bytes(path))}
    locate = urdf.located if suffix == ".urdf" else companion
    for name in names:
        for spelling in {name.decode(errors="replace"), unquote(name)}:
            with suppress(SimgapError):  # loading the mesh reports a missing file
                yield locate(path, spelling).resolve()


def to_render(folder: Path, files: list[Path]) -> list[Path]:
    """The meshes among `files`, less collision hulls and the pieces of an assembly. A mesh that
    cannot be read is an error, unless one that can has its name or is in its class's folder."""
    meshes = [file for file in files if file.suffix.casefold() in READERS]
    present = {class_of(file, folder) for file in meshes}
    unread = [file for file in files if file.suffix.casefold() in UNREAD]
    if lost := [file for file in unread if class_of(file, folder) not in present]:
        raise SimgapError(f"{some(lost)}: no reader for that format; convert it to GLB, OBJ or STL")
    hulls = _collision_hulls(files, meshes)
    assemblies = [file for file in meshes if file.suffix.casefold() in (".urdf", *usd.SUFFIXES)]
    assembled = {other for file in assemblies for other in referred_files(file)}
    pieces = {file for file in meshes if file.resolve() in assembled} - hulls
    for reason, left_out in (
        ("left out as collision hulls", hulls),
        ("left out as formats that are not read", unread),
        ("read only as pieces of a URDF or USD file", pieces),
    ):
        if left_out:
            say(f"{folder}: {reason}: {some(sorted(file.name for file in left_out))}")
    return [file for file in meshes if file not in hulls and file not in pieces]


def class_of(file: Path, folder: Path) -> str:
    parts = file.relative_to(folder).parts
    return parts[0] if len(parts) > 1 else file.stem


def _collision_hulls(files: list[Path], meshes: list[Path]) -> set[Path]:
    """Those that a URDF or SDF file beside or above them uses for collisions alone."""
    hulls = set()
    for robot in (file for file in files if file.suffix.casefold() in (".urdf", ".sdf")):
        text = read_bytes(robot).decode(errors="replace")
        visual, collision = (_named_in(text, tag) for tag in ("visual", "collision"))
        for mesh in (mesh for mesh in meshes if mesh.is_relative_to(robot.parent)):
            if _is_among(mesh, collision) and not _is_among(mesh, visual):
                hulls.add(mesh)
    return hulls


def _named_in(text: str, tag: str) -> list[str]:
    blocks = "".join(re.findall(rf"(?s)<{tag}\b.*?</{tag}>", text))
    return re.findall(r"(?:filename\s*=\s*[\"']|<uri>\s*)([^\"'<]+)", blocks)


def _is_among(mesh: Path, names: list[str]) -> bool:
    """By its name, and by its folder's if one is given: `visual/a.obj` is not `collision/a.obj`."""
    return any(
        mesh.absolute().match("/".join(Path(name).parts[-2:]).lstrip("./")) for name in names
    )
