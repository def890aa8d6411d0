"""Small datasets and scenes, written by hand."""

import json

import numpy as np
from PIL import Image

from simgap.core.camera import Camera
from simgap.worlds.meshes import MeshBuilder
from simgap.worlds.scene import Instance, Light, Material, Scene

GREY = Material((0.5, 0.5, 0.5))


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
