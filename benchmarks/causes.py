"""Whether `gap` names a planted cause first, and how near its points come to the true cost.

Each case changes other renders than the sim set in two ways: one that harms, and one that is
glaring and mostly harmless. The true cost is the score with the second alone less that with both.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import trimesh
from harness import finish, say
from PIL import Image

import simgap

SIZE = (224, 168)
FRAMES = 100  # to train on, and on each side
RNG = np.random.default_rng(0)


def jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def speckled(image, share):
    return np.where(RNG.random(image.shape) < share, RNG.choice([0, 255], image.shape), image)


def upscaled(image, factor):
    small = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, SIZE)


def shrunk(image, fill=0):
    small = cv2.resize(
        image, (112, 84), interpolation=cv2.INTER_NEAREST if fill else cv2.INTER_AREA
    )
    return cv2.copyMakeBorder(small, 42, 42, 56, 56, cv2.BORDER_CONSTANT, value=fill)


def scaled_box(box, factor, centre=None):
    x, y, width, height = box
    cx, cy = centre or (x + width / 2, y + height / 2)
    return [cx + (x - cx) * factor, cy + (y - cy) * factor, width * factor, height * factor]


def fat_vehicles(mask):
    return np.where(cv2.dilate(np.uint8(mask == 0), np.ones((9, 9))), 0, mask)


# By name: the cause that should come first, and what it does to a picture, a mask or a box.
HARMFUL = {
    "Gaussian blur": ("blur", {"image": lambda i: cv2.GaussianBlur(i, (0, 0), 3)}),
    "defocus": ("blur", {"image": lambda i: cv2.blur(i, (9, 9))}),
    "upscaling": ("blur", {"image": lambda i: upscaled(i, 6)}),
    "Gaussian noise": ("noise", {"image": lambda i: i + RNG.normal(0, 40, i.shape)}),
    "shot noise": ("noise", {"image": lambda i: RNG.poisson(i / 14) * 14}),
    "speckle": ("noise", {"image": lambda i: speckled(i, 0.08)}),
    "darkness": ("darkness", {"image": lambda i: i * 0.03}),
    "overexposure": ("brightness", {"image": lambda i: i * 3.5}),
    "haze": ("contrast", {"image": lambda i: 110 + (i - 110.0) * 0.05}),
    "JPEG": ("compression", {"image": lambda i: jpeg(i, 5)}),
    "distance": (
        "smaller objects",
        {
            "image": shrunk,
            "mask": lambda mask: shrunk(mask, 255),
            "box": lambda box: scaled_box(box, 0.5, (112, 84)),
        },
    ),
}
CONVENTIONS = {
    "segment": {"fat outlines": ("outlines", {"mask": fat_vehicles})},
    "detect": {"loose boxes": ("looser boxes", {"box": lambda box: scaled_box(box, 1.3)})},
}
HARMLESS = {
    "red cast": {"image": lambda i: i * (1.0, 0.88, 0.75)},
    "vivid": {"image": lambda i: i + 0.8 * (i - i.mean(axis=2, keepdims=True))},
    "green cast": {"image": lambda i: i * (0.85, 1.0, 0.85)},
}


def planted(source, folder, task, *changes):
    """A copy of the rendered dataset `source`, as masks or as COCO."""

    def changed(kind, value):
        for change in (c[kind] for c in changes if kind in c):
            value = change(value)
            value = value if kind == "box" else np.rint(value).clip(0, 255).astype(np.uint8)
        return value

    for kind, name in (("image", "images"), ("mask", "masks"))[: 1 + (task == "segment")]:
        (folder / name).mkdir(parents=True)
        for file in (source / {"mask": "semantic"}.get(kind, name)).iterdir():
            Image.fromarray(changed(kind, np.array(Image.open(file)))).save(
                folder / name / file.name
            )
    if task == "segment":
        (folder / "classes.json").write_text(json.dumps(simgap.load_dataset(source).mask_classes))
        return folder
    coco = json.loads((source / "annotations.json").read_text())
    coco["annotations"] = [
        {key: item[key] for key in ("id", "image_id", "category_id")}
        | {"bbox": changed("box", item["bbox"])}
        for item in coco["annotations"]
    ]
    (folder / "annotations.json").write_text(json.dumps(coco))
    return folder


def prepared(folder, task, seed):
    """A model, its sim test set, and other scenes of the same world."""
    world, changes = "street", {}
    if task == "detect":
        (folder / "parts").mkdir(parents=True)
        shapes = trimesh.creation
        for name, mesh in {"brick": shapes.box((6, 4, 3)), "ring": shapes.torus(3, 1)}.items():
            mesh.export(folder / "parts" / f"{name}.stl")
        world, changes = "objects", {"assets.meshes": str(folder / "parts")}
    for number, name in enumerate(("train", "sim", "other")):
        options = {"engine": "lambert", "size": SIZE, "seed": 3 * seed + number, "set": changes}
        simgap.render(world, FRAMES, folder / name, **options)
    model = {"segment": "dinov2-s", "detect": "centres-dinov2-s"}[task]
    return simgap.train(f"{folder}/train@all", folder / "model", model=model, steps=300)


def cases(folder, task, seed):
    model = prepared(folder, task, seed)
    sim, other = f"{folder}/sim@all", folder / "other"
    mild = {
        name: simgap.eval(planted(other, folder / name, task, change), model=model, draws=0).score
        for name, change in HARMLESS.items()
    }
    like = simgap.gap(sim, f"{other}@all", model)
    yield f"{task}: like sets", {"findings": [finding.cause for finding in like.findings]}
    for number, (name, (cause, change)) in enumerate((HARMFUL | CONVENTIONS[task]).items()):
        harmless = list(HARMLESS)[(number + seed) % len(HARMLESS)]
        real = planted(other, folder / "real", task, HARMLESS[harmless], change)
        started = time.perf_counter()
        gap = simgap.gap(sim, real, model)
        yield (
            f"{task}: {name}, {harmless}",
            {
                "is first": [finding.cause for finding in gap.findings[:1]] == [cause],
                "true cost": round(mild[harmless] - gap.real.score, 1),
                "points": next((f.points for f in gap.findings if f.cause == cause), None),
                "harmless cost": round(like.real.score - mild[harmless], 1),
                "tested": {f.cause: round(f.points, 1) for f in gap.findings if f.tested},
                "seconds": round(time.perf_counter() - started),
            },
        )
        shutil.rmtree(real)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    raw = {}
    with tempfile.TemporaryDirectory() as scratch:
        for task in CONVENTIONS:
            for name, row in cases(Path(scratch, task), task, options.seed):
                say(f"{name}: {row}")
                raw[name] = row
    rows = [row for row in raw.values() if "is first" in row]
    is_near = [
        abs((row["points"] or 0) - row["true cost"]) <= 0.4 * row["true cost"] for row in rows
    ]
    summary = {
        "cases": len(rows),
        "named first": sum(row["is first"] for row in rows),
        "within 40%": sum(is_near),
        "findings for like sets": sum(len(row.get("findings", ())) for row in raw.values()),
    }
    finish({**summary, "raw": raw}, options.json)


if __name__ == "__main__":
    main()
