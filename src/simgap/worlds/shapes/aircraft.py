"""Tankers, drogues and probes. They fly along +X."""

from functools import cache
from random import Random

import numpy as np

from simgap.core.seeds import derive_seed
from simgap.worlds.meshes import MeshBuilder, Point
from simgap.worlds.scene import Mesh

SKIN, DARK_PART, BRIGHT_PART = range(3)
VARIANTS = 8
# Where a hose leaves a tanker of unit span.
STATIONS = {"centre": (-0.3, 0.0, -0.03), "left": (-0.2, 0.36, 0.0), "right": (-0.2, -0.36, 0.0)}


@cache
def drogue(variant: int) -> Mesh:
    """A basket of unit width, whose mouth is at the origin and whose coupling is at x = 1."""
    rng = Random(derive_seed("drogue", variant))
    mesh = MeshBuilder()
    inner = rng.uniform(0.3, 0.4)
    canopy = [
        (0.04, inner),
        (0.0, inner + 0.04),
        (0.0, 0.47),
        (0.05, 0.5),
        (rng.uniform(0.12, 0.25), 0.43),
    ]
    mesh.tube([(x, 0, 0) for x, _ in canopy], [r for _, r in canopy], BRIGHT_PART, sides=24)
    for angle in np.linspace(0, 2 * np.pi, rng.choice([18, 24, 36]), endpoint=False):
        spoke = np.array([0, np.cos(angle), np.sin(angle)])
        mesh.tube([(0.05, 0, 0) + 0.45 * spoke, (0.65, 0, 0) + 0.1 * spoke], 0.011, SKIN, sides=4)
    coupling = [(0.6, 0.14), (0.72, 0.15), (0.88, 0.1), (1.0, 0.04)]
    mesh.tube([(x, 0, 0) for x, _ in coupling], [r for _, r in coupling], SKIN, sides=12)
    mesh.ellipsoid((0.7, 0, 0), (0.02, 0.13, 0.13), DARK_PART)
    return mesh.build()


def probe(start: np.ndarray, tip: np.ndarray) -> Mesh:
    mesh = MeshBuilder()
    shares = np.array([0, 0.8, 0.81, 0.9, 0.91, 0.98, 1])[:, None]
    radii = [0.045, 0.035, 0.045, 0.045, 0.036, 0.03, 0.008]
    mesh.tube(
        start + shares * (tip - start),
        radii,
        [SKIN, DARK_PART, BRIGHT_PART, DARK_PART, BRIGHT_PART, BRIGHT_PART],
        12,
    )
    return mesh.build()


def hose(start: np.ndarray, end: np.ndarray) -> Mesh:
    """It leaves the drogue level and curves up to the tanker; bands mark its length."""
    mesh = MeshBuilder()
    along = np.linspace(0, 1, 49)[:, None]
    path = start + (end - start) * along ** np.array([1, 1, 1.7])
    mesh.tube(path, 0.04, np.where(np.arange(48) % 8 == 5, BRIGHT_PART, DARK_PART))
    return mesh.build()


@cache
def tanker(kind: str, variant: int) -> Mesh:
    """A tanker of unit span. Jets have low swept wings; propeller aircraft high straight ones."""
    rng = Random(derive_seed("tanker", kind, variant))
    mesh = MeshBuilder()
    is_jet = kind == "jet"
    girth = rng.uniform(0.042, 0.056)
    root = -0.02 if is_jet else 0.04
    hull = [
        (-0.5, 0.035, 0.05),
        (-0.42, 0.025, 0.45),
        (-0.25, 0, 1),
        (0.3, 0, 1),
        (0.42, -0.01, 0.6),
        (0.47, -0.015, 0.05),
    ]
    mesh.tube([(x, 0, z) for x, z, _ in hull], [girth * r for *_, r in hull], SKIN, sides=16)
    sweep, tail = (rng.uniform(0.18, 0.26), 0.08) if is_jet else (0.04, 0.03)
    _aerofoil(mesh, (-0.38, 0, 0.03), (-0.4 - tail, 0, 0.2), 0.07, upright=True)
    height = rng.choice([0.03, 0.03, 0.19])  # of the tailplane
    for side in (-1, 1):
        wing = np.array([(0.02, 0, root), (0.02 - sweep, side * 0.5, 0.035)])
        _aerofoil(mesh, wing[0], wing[1], 0.085)
        _aerofoil(mesh, (-0.43, 0, height), (-0.44 - tail, side * 0.17, height + 0.01), 0.04)
        for share in (0.32, 0.58)[: 1 if is_jet and variant % 2 else 2]:
            _engine(mesh, rng, wing[0] + share * (wing[1] - wing[0]), is_jet)
        mesh.ellipsoid(
            np.add(STATIONS["left" if side > 0 else "right"], (0.06, 0, 0)),
            (0.07, 0.011, 0.011),
            SKIN,
        )
    return mesh.build()


def _aerofoil(
    mesh: MeshBuilder, root: Point, tip: Point, half_chord: float, upright: bool = False
) -> None:
    angles = np.linspace(0, 2 * np.pi, 11)[:, None]
    section = np.cos(angles) * (1, 0, 0) + np.sin(angles) * (
        (0, 0.12, 0) if upright else (0, 0, 0.12)
    )
    mesh.grid(
        np.stack(
            [
                np.add(at, section * half_chord * taper)
                for at, taper in ((root, 1), (tip, 0.35), (tip, 0.01))
            ]
        )
    )


def _engine(mesh: MeshBuilder, rng: Random, mount: np.ndarray, is_jet: bool) -> None:
    centre = mount + np.array([0.06, 0, -0.028 if is_jet else -0.008])
    radius = 0.024 if is_jet else 0.015
    path = [centre + np.array([x, 0, 0]) for x in (-0.05, -0.049, -0.02, 0.04, 0.041)]
    mesh.tube(
        path, radius * np.array([0.02, 0.6, 1, 1, 0.02]), [DARK_PART, SKIN, SKIN, DARK_PART], 12
    )
    for angle in () if is_jet else rng.random() + np.arange(6) * np.pi / 3:
        mesh.tube(
            [path[-1], path[-1] + 0.055 * np.array([0, np.cos(angle), np.sin(angle)])],
            0.003,
            DARK_PART,
            4,
        )
