"""URDF: the visuals of every link, put together with each joint at zero."""

from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.files import read_xml
from simgap.worlds.assets.gltf import companion
from simgap.worlds.assets.pieces import WHITE, Contents, Piece
from simgap.worlds.meshes import creased_normals
from simgap.worlds.scene import Material

MESH = rb"""(?s)<mesh\b[^>]*?\bfilename\s*=\s*["']([^"']+)"""
Reader = Callable[[Path], Contents]


def urdf_contents(path: Path, read: Reader) -> Contents:
    return Contents(_pieces(read_xml(path), path, read), "z", 1.0)


def located(path: Path, name: str) -> Path:
    """`package://NAME/...` starts from that package's folder, which is one above the URDF file."""
    scheme, _, rest = name.rpartition("://")
    if scheme in ("package", "model"):
        for folder in path.absolute().parents:
            for inside in (rest, rest.partition("/")[2]):
                if (folder / inside).is_file():
                    return folder / inside
    return companion(path, rest)


def _pieces(robot: Element, path: Path, read: Reader) -> Iterator[Piece]:
    joints = {_link(joint, "child"): joint for joint in robot.findall("joint")}
    named = {material.get("name"): material for material in robot.iterfind(".//material[color]")}
    for link in robot.findall("link"):
        to_root = _to_root(link.get("name"), dict(joints))
        for visual in link.findall("visual"):
            material = _material(visual.find("material"), named)
            for piece in _geometry(visual.findall("geometry/*")[0], path, read):
                placed = piece.moved(to_root @ _origin(visual))
                yield placed._replace(material=placed.material or material)


def _link(joint: Element, side: str) -> str | None:
    return joint.findall(side)[0].get("link")


def _to_root(link: str | None, joints: dict[str | None, Element]) -> np.ndarray:
    matrix = np.eye(4)
    while (joint := joints.pop(link, None)) is not None:
        matrix = _origin(joint) @ matrix
        link = _link(joint, "parent")
    return matrix


def _origin(element: Element) -> np.ndarray:
    from trimesh.transformations import compose_matrix

    origin = element.find("origin")
    if origin is None:
        return np.eye(4)
    return compose_matrix(angles=_numbers(origin, "rpy"), translate=_numbers(origin, "xyz"))


def _numbers(element: Element, name: str, default: str = "0 0 0") -> np.ndarray:
    return np.array(element.get(name, default).split(), float)


def _geometry(shape: Element, path: Path, read: Reader) -> Iterator[Piece]:
    """In metres. As in ROS, a mesh keeps its axes, and is in metres unless it states otherwise."""
    from trimesh import creation

    if shape.tag == "mesh":
        contents = read(located(path, shape.attrib["filename"]))
        scale = _numbers(shape, "scale", "1") * np.full(3, contents.metres or 1)
        yield from (piece.moved(np.diag([*scale, 1])) for piece in contents.pieces)
        return
    if shape.tag == "box":
        solid = creation.box(_numbers(shape, "size"))
    elif shape.tag == "cylinder":
        solid = creation.cylinder(float(shape.attrib["radius"]), float(shape.attrib["length"]))
    elif shape.tag == "sphere":
        solid = creation.icosphere(radius=float(shape.attrib["radius"]))
    else:
        raise SimgapError(f"{path}: URDF has no shape <{shape.tag}>; give a mesh in its place")
    corners = np.asarray(solid.triangles)
    yield Piece(corners, creased_normals(corners), None, None)


def _material(given: Element | None, named: dict[str | None, Element]) -> Material | None:
    """A visual gives its colour, or the name of a material that does."""
    if given is None:
        return None
    colours = given.findall("color") or named.get(given.get("name"), given).findall("color")
    if not colours:
        return None
    red, green, blue = _numbers(colours[0], "rgba")[:3].clip(0, 1).tolist()
    return WHITE._replace(colour=(red, green, blue))
