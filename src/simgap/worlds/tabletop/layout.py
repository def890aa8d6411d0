"""One frame's camera, and where its parts and surroundings are."""

import math
from random import Random

import numpy as np

from simgap.core.camera import Camera
from simgap.core.priors import Draws
from simgap.worlds.scene import Instance
from simgap.worlds.tabletop import arrangements, surroundings
from simgap.worlds.tabletop.bodies import body_of
from simgap.worlds.tabletop.finishes import lookalike
from simgap.worlds.tabletop.priors import TabletopPriors
from simgap.worlds.tabletop.stage import Stage

LOWEST_OVER_BIN = 45.0  # degrees; from lower down, its wall would hide the parts


def lay_out(
    parts: list[Instance],
    count: int,
    priors: TabletopPriors,
    draws: Draws,
    size: tuple[int, int],
    rng: Random,
) -> tuple[Camera, list[Instance]]:
    """The frame is set up for the first of `parts`, and shows up to `count` of them."""
    arrangement = draws.one("parts.arrangement", priors.parts.arrangement)
    upright = draws.one("parts.upright", priors.parts.upright)
    around = draws.section("surroundings", priors.surroundings)
    sizes = [body_of(part.mesh).diagonal for part in parts]
    camera, distance = _camera(priors, draws, size, sizes[0], arrangement == "bin", rng)
    photo = priors.assets.background(rng)
    support = "floor" if photo else around.support
    view = distance * camera.shorter_side
    half = surroundings.support_size(support, view, max(sizes), distance, rng)
    stage = Stage(camera, distance, half, rng)

    loose = parts[:count]
    items = []
    if loose and arrangement in ("pile", "bin"):
        items = arrangements.piled(loose, stage, arrangement == "bin")
        loose = []
    elif arrangement == "held":
        items = arrangements.held(loose, stage)
        loose = loose[arrangements.MOST_HELD :]
    # Parts and clutter take turns, so that neither fills a close view alone.
    turns: list[Instance | None] = [*loose[1:], *[None] * round(around.clutter)]
    rng.shuffle(turns)
    for part in [*loose[:1], *turns]:
        if part:
            items += arrangements.scattered(part, stage, upright)
        else:
            items += surroundings.clutter_on(stage, rng.choice(sizes))
    if not photo:
        items += surroundings.support(stage, support, round(around.sheets))
    for place, item in enumerate(items):
        if not item.thing and rng.random() < around.lookalikes:
            alike = lookalike(rng.choice(rng.choice(parts).materials), rng)
            items[place] = item._replace(materials=(alike, *item.materials[1:]))
    if photo:
        items.append(surroundings.workplace(stage, photo))
    return camera, [
        item
        if item.thing
        else item._replace(materials=priors.assets.retextured(item.materials, rng))
        for item in items
    ]


def _camera(
    priors: TabletopPriors,
    draws: Draws,
    size: tuple[int, int],
    diagonal: float,
    over_bin: bool,
    rng: Random,
) -> tuple[Camera, float]:
    """A camera that looks at the origin, and its distance from there."""
    view = draws.section("camera", priors.camera)
    shorter_side = priors.posed_camera(size, view.fov, (0, 0, 0)).shorter_side
    distance = view.range or diagonal * max(1 / (view.part_size * shorter_side), 1.2)
    elevation = view.elevation
    if over_bin and elevation < LOWEST_OVER_BIN:
        elevation = min(90 - elevation, max(priors.camera.elevation.extremes()))
    yaw = rng.uniform(0, 360)
    heading = np.array([math.cos(math.radians(yaw)), math.sin(math.radians(yaw))])
    back = -distance * math.cos(math.radians(elevation)) * heading
    height = max(distance * math.sin(math.radians(elevation)), diagonal / 4)
    camera = priors.posed_camera(size, view.fov, (*back, height), yaw, -elevation, view.roll)
    return camera, distance
