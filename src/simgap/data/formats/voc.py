"""Pascal VOC: one XML file an image, and optional masks.

Coordinates are taken as written. Most tools that write VOC count from 0, whatever the original did.
"""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from simgap.core.errors import some
from simgap.core.files import read_xml, write_json
from simgap.core.images import write_png
from simgap.core.labels import Classes, Sample
from simgap.data.classes.tables import VOC, own_table
from simgap.data.dataset import Dataset
from simgap.data.folders import child, files, folder_split, images, nearby_images
from simgap.data.formats.export import by_split, copy_photo, export_names, per_class, sized
from simgap.data.formats.layout import (
    Format,
    Hints,
    Object,
    class_name,
    corners,
    is_true,
    listed_splits,
    numbers,
    rotation_notes,
    split_lists,
    starts_with,
    upright,
    with_objects,
)
from simgap.data.masks.reading import read_truth

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SIGN = rb"(?i)<(\w+:)?annotation[\s>/]"


def _recognises(path: Path) -> bool:
    xml = files(
        child(path, "Annotations") or path, (".xml",), 1 if not child(path, "Annotations") else 3
    )
    return bool(child(path, "SegmentationClass")) or any(
        starts_with(file, _SIGN) for file in list(xml.values())[:20]
    )


def _read(path: Path, hints: Hints) -> Dataset:
    xml = files(child(path, "Annotations") or path, (".xml",))
    others = [xml.pop(name) for name in list(xml) if _is_foreign(xml[name])]
    masks = images(child(path, "SegmentationClass"))
    table = own_table(path)
    mask_table = table or hints.names or VOC
    photos = (
        images(child(path, "JPEGImages", "images") or path)
        if xml
        else images(child(path, "JPEGImages"))
    )
    photos = photos or nearby_images(path, xml)
    # VOC gives masks for only some of its images, and splits those in a way of their own.
    only_masks = masks and (hints.labels == "mask" or not xml)
    lists = split_lists(child(child(path, "ImageSets"), "Segmentation" if only_masks else "Main"))
    splits, notes = listed_splits(lists, masks if only_masks else xml)
    samples = []
    objects = []
    rotated = 0
    for name in masks if only_masks else xml:
        size, found, turned = _parse(xml[name]) if name in xml else (None, None, 0)
        rotated += turned
        mask = mask_table.mask(masks[name]) if name in masks else None
        samples.append(
            Sample(
                name, photos.get(name), mask, split=splits.get(name, folder_split(name)), size=size
            )
        )
        objects.append(found)
    known = tuple(n for n in table.classes if n != "background") if table and xml else ()
    labelled, classes = with_objects(samples, objects, known)
    if bare := 0 if only_masks else len(photos.keys() - xml.keys()):
        notes.append(f"{path}: {bare} images have no XML file, and are left out")
    if others:
        notes.append(
            f"{path}: {len(others)} XML files are not VOC's, and are left out: {some(others)}"
        )
    notes += rotation_notes(path, rotated)
    mask_classes = mask_table.classes if masks else ()
    return Dataset(path, "voc", labelled, mask_classes, classes, notes=tuple(notes))


def _is_foreign(path: Path) -> bool:
    """Whole XML of another kind. A file that is damaged may be a label, and is refused."""
    return not starts_with(path, _SIGN) and read_xml(path).find("object") is None


def _parse(path: Path) -> tuple[tuple[int, int] | None, list[Object], int]:
    """The image's size, its objects, and how many of them are rotated."""
    root = read_xml(path)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    sides = [root.findtext(f"size/{side}", "").strip() or 0 for side in ("width", "height")]
    width, height = map(int, numbers(sides, path))
    drawn = {element: _box(element, path) for element in root.findall("object")}
    objects = [
        _object(element, upright(box, degrees) if degrees else box, path)
        for element, (box, degrees) in drawn.items()
    ]
    rotated = sum(bool(degrees) for _, degrees in drawn.values())
    return (width, height) if width and height else None, objects, rotated


def _object(element: Element, box: tuple[float, ...], path: Path) -> Object:
    name = class_name(element.findtext("name"), path)
    return Object(name, box, is_true(element.findtext("difficult")))


def _box(element: Element, path: Path) -> tuple[tuple[float, ...], float]:
    """Its corners and its angle, which roLabelImg and CVAT each keep in their own way."""
    if element.find("bndbox") is None and element.find("robndbox") is not None:
        written = [element.findtext(f"robndbox/{tag}") for tag in ("cx", "cy", "w", "h", "angle")]
        x, y, width, height, angle = numbers(written, path)
        return (x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(angle)
    box = corners([element.findtext(f"bndbox/{corner}") for corner in _CORNERS], path)
    degrees = element.findtext("attributes/attribute[name='rotation']/value") or 0
    return box, numbers([degrees], path)[0]


def _write(dataset: Dataset, out: Path) -> list[str]:
    names = dict(zip(dataset.samples, export_names(dataset), strict=True))
    for sample, name in names.items():
        photo = copy_photo(sample, out / "JPEGImages", name)
        if sample.boxes is not None:
            (out / "Annotations").mkdir(exist_ok=True)
            _document(sample, photo.name, dataset.box_classes).write(
                out / "Annotations" / f"{name}.xml", "utf-8"
            )
        if sample.mask:
            write_png(out / "SegmentationClass" / f"{name}.png", read_truth(sample))
    for split, part in by_split(dataset).items():
        for task, label in (("Main", "boxes"), ("Segmentation", "mask")):
            members = [names[s] for s in part.samples if getattr(s, label) is not None]
            if split and members:
                (folder := out / "ImageSets" / task).mkdir(parents=True, exist_ok=True)
                (folder / f"{split}.txt").write_text(
                    "".join(f"{name}\n" for name in members), "utf-8"
                )
    write_json(out / "classes.json", dataset.mask_classes or dataset.box_classes)
    return []


def _document(sample: Sample, file_name: str, classes: Classes) -> ElementTree.ElementTree:
    def add(parent: Element, **values: object) -> None:
        for tag, value in values.items():
            SubElement(parent, tag).text = str(value)

    root = Element("annotation")
    (width, height) = sized(sample)
    add(root, filename=file_name)
    add(SubElement(root, "size"), width=width, height=height, depth=3)
    boxes = per_class(sample, len(classes))
    for box, label, ignore in zip(boxes.xyxy.tolist(), boxes.labels, boxes.ignore, strict=True):
        item = SubElement(root, "object")
        add(item, name=classes[label], difficult=int(ignore))
        add(
            SubElement(item, "bndbox"),
            **{c: f"{v:.10g}" for c, v in zip(_CORNERS, box, strict=True)},
        )
    ElementTree.indent(root)
    return ElementTree.ElementTree(root)


FORMAT = Format("Annotations/*.xml, JPEGImages/, SegmentationClass/", _recognises, _read, _write)
