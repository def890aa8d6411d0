"""Small datasets and scenes, written by hand."""

import json
import zipfile

import cv2
import numpy as np
from PIL import Image

from simgap.core.camera import Camera
from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Instance, Light, Material, Scene

GREY = Material((0.5, 0.5, 0.5))

STOCK_HEADS = ("fasterrcnn", "retinanet", "fcos", "ssd")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    elif isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def photo(seed=0, size=(40, 30)):
    return np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)


def video(path, frames, rate=10):
    """Each frame's blue is its number."""
    path.parent.mkdir(exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), rate, (64, 48))
    for number in range(frames):
        writer.write(np.full((48, 64, 3), (number, 128, 250), np.uint8))
    writer.release()
    return path


def coco(images, categories, annotations):
    """`images` maps id to file name, and each annotation is (image id, category id, box, more)."""
    return {
        "images": [
            {"id": i, "file_name": name, "width": 40, "height": 30} for i, name in images.items()
        ],
        "categories": [{"id": i, "name": name} for i, name in categories.items()],
        "annotations": [
            {"image_id": image, "category_id": category, "bbox": box, **dict(*more)}
            for image, category, box, *more in annotations
        ],
    }


def mask_dataset(folder, masks, classes=("road", "car")):
    for seed, (name, mask) in enumerate(masks.items()):
        write(folder / "images" / f"{name}.png", photo(seed, np.shape(mask)[1::-1]))
        write(folder / "masks" / f"{name}.png", mask)
    if classes:
        write(folder / "classes.json", list(classes))
    return folder


def camvid_layout(folder, counts=(4, 2, 4), size=(56, 42)):
    """Sky over road, with a car; one drive a split."""
    for split, count in zip(("train", "val", "test"), counts, strict=True):
        for frame in range(count):
            mask = np.full(size[::-1], 3, np.uint8)
            mask[: size[1] // 2], mask[20:30, 5 + frame : 25 + frame], mask[:, -2:] = 0, 8, 11
            name = f"drive{len(split)}_{frame:04d}.png"
            write(folder / split / name, photo(100 * len(split) + frame, size))
            write(folder / f"{split}annot" / name, mask)
    return folder


def box(low, high, material=GREY, label=0, thing=False):
    mesh = MeshBuilder()
    mesh.box(low, high)
    return Instance(mesh.build(), np.eye(4), (material,), label, thing)


def scene(instances, sky=1.0, size=(32, 24), position=(0, 0, 1), pitch=0, **light):
    camera = Camera.posed(size, 60, position, pitch=pitch)
    return Scene(tuple(instances), camera, Light(np.full((4, 8, 3), sky, np.float32), **light), 9)


def files_of(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def squares(folder, count=4, size=(70, 70), seed=0):
    """Bright boxes on dark noise; the last image is empty."""
    rng, boxes = np.random.default_rng(seed), []
    for i in range(count):
        image, (x, y), (w, h) = (
            photo(seed + i, size) // 4,
            rng.integers(2, 30, 2),
            rng.integers(22, 38, 2),
        )
        if i < count - 1:
            image[y : y + h, x : x + w] = (250, 180, 40)
            boxes.append((i, 3, [int(v) for v in (x, y, w, h)]))
        write(folder / f"{i}.png", image)
    content = coco({i: f"{i}.png" for i in range(count)}, {3: "box"}, boxes)
    content["images"] = [
        {**image, "width": size[0], "height": size[1]} for image in content["images"]
    ]
    return write(folder / "labels.json", content)


def write_3mf(path, unit, content):
    schemas = "http://schemas.microsoft.com/3dmanufacturing"
    package = "http://schemas.openxmlformats.org/package/2006"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "[Content_Types].xml",
            f'<Types xmlns="{package}/content-types"><Default Extension="rels" ContentType='
            '"application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="model"'
            ' ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>',
        )
        archive.writestr(
            "_rels/.rels",
            f'<Relationships xmlns="{package}/relationships"><Relationship Id="r" '
            f'Target="/3D/3dmodel.model" Type="{schemas}/2013/01/3dmodel"/></Relationships>',
        )
        model = f'<model unit="{unit}" xmlns="{schemas}/core/2015/02">{content}</model>'
        archive.writestr("3D/3dmodel.model", model)


def step_box(path, sides=(80, 40, 20)):
    """A STEP file of a box, in millimetres."""
    entities = []

    def add(text):
        entities.append(f"#{len(entities) + 1}={text};")
        return f"#{len(entities)}"

    def triple(kind, values):
        return add(f"{kind}('',({','.join(f'{float(v)}' for v in values)}))")

    def face(corners):
        points = [triple("CARTESIAN_POINT", corner) for corner in corners]
        along, across = (corners[i] - corners[0] for i in (1, 3))
        axes = [
            triple("DIRECTION", v / np.linalg.norm(v)) for v in (np.cross(along, across), along)
        ]
        plane = add(f"PLANE('',{add(f'AXIS2_PLACEMENT_3D($,{points[0]},{axes[0]},{axes[1]})')})")
        loop = add(f"POLY_LOOP('',({','.join(points)}))")
        return add(f"FACE_SURFACE('',({add(f'FACE_OUTER_BOUND($,{loop},.T.)')}),{plane},.T.)")

    corners = np.array([(x, y, z) for z in (0, 1) for y in (0, 1) for x in (0, 1)]) * sides
    quads = ((0, 1, 5, 4), (3, 2, 6, 7), (2, 0, 4, 6), (1, 3, 7, 5), (4, 5, 7, 6), (0, 2, 3, 1))
    shell = add(f"CLOSED_SHELL('',({','.join(face(corners[list(quad)]) for quad in quads)}))")
    solid, unit = (
        add(f"FACETED_BREP('',{shell})"),
        add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))"),
    )
    context = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))REPRESENTATION_CONTEXT('',''))"
    )
    shape, use = (
        add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{context})"),
        add("APPLICATION_CONTEXT('')"),
    )
    product = add(f"PRODUCT('box','box','',({add(f'PRODUCT_CONTEXT($,{use},$)')}))")
    formation, stage = (
        add(f"PRODUCT_DEFINITION_FORMATION('','',{product})"),
        add(f"PRODUCT_DEFINITION_CONTEXT('',{use},'design')"),
    )
    definition = add(f"PRODUCT_DEFINITION('','',{formation},{stage})")
    add(
        f"SHAPE_DEFINITION_REPRESENTATION({add(f'PRODUCT_DEFINITION_SHAPE($,$,{definition})')},{shape})"
    )
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');"
    header += "FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    body = "\n".join(entities).replace("$", "''")
    return write(
        path, f"ISO-10303-21;\nHEADER;{header}ENDSEC;\nDATA;\n{body}\nENDSEC;\nEND-ISO-10303-21;\n"
    )


# A short street with few plants has a fifth of the triangles, for tests that render many frames.
BARE_STREET = {
    "road.length": 45,
    **{f"populations.{name}": None for name in ("garden_plants", "park_plants", "far_trees")},
}
IN_BARE_STREET = {f"world.{key}": value for key, value in BARE_STREET.items()}
