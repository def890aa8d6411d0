"""Renders the pictures in docs/images."""

import tempfile
from pathlib import Path

import trimesh

import simgap
from simgap.core.images import contact_sheet, read_image
from simgap.core.labels import STREET7
from simgap.core.palette import palette

OUT = Path(__file__).parents[1] / "docs" / "images"
GENTLE = {"sensor": {"exposure": 0.1, "blur": 0.35, "motion_blur": 0, "jpeg_quality": 100}}


def frames(folder, world, count, **options):
    out = Path(tempfile.mkdtemp(dir=folder))
    simgap.render(world, count, out, **options)
    return [
        [read_image(file) for file in sorted((out / kind).iterdir())]
        for kind in ("images", "semantic")
    ]


def make_parts(folder):
    solids = trimesh.creation
    lifted = trimesh.transformations.translation_matrix
    parts = {
        "bolt": [
            solids.cylinder(6, 44),
            solids.cylinder(12, 8, sections=6, transform=lifted((0, 0, 24))),
        ],
        "flange": [
            solids.annulus(10, 30, 5),
            solids.annulus(10, 15, 24, transform=lifted((0, 0, 12))),
        ],
        "nut": [solids.annulus(7, 14, 10, sections=6)],
    }
    folder.mkdir()
    for name, pieces in parts.items():
        trimesh.util.concatenate(pieces).export(folder / f"{name}.stl")
    return folder


def main():
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        fine = {"size": "400x300", "spp": 16, "denoise": True}
        sunny = {**GENTLE, "light": {"time": "day", "cloud_cover": 0.3}}
        engines = [
            frames(folder, "street", 1, engine=e, seed=8, set=sunny, **fine)
            for e in ("lambert", "raytrace", "pathtrace")
        ]
        parts = {"assets.meshes": make_parts(Path(folder, "parts")), **GENTLE}
        sheets = {
            "streets": (frames(folder, "street", 8, seed=3, set=GENTLE, **fine)[0], 4),
            "engines": (
                [images[0] for images, _ in engines] + [palette(STREET7)[engines[0][1][0][..., 0]]],
                4,
            ),
            "refuelling": (
                frames(folder, "refuelling", 10, size="320x240", seed=2, denoise=True)[0],
                5,
            ),
            "objects": (frames(folder, "objects", 4, set=parts, **fine)[0], 4),
        }
    for name, (pictures, columns) in sheets.items():
        contact_sheet(pictures, columns, pictures[0].shape[1]).save(OUT / f"{name}.jpg", quality=82)


if __name__ == "__main__":
    main()
