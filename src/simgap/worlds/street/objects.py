"""Who stands where in a street: rows along the frontages, then one point process a population."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate
from random import Random

from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed
from simgap.worlds.process import Ground, Marked, populate
from simgap.worlds.shapes import KINDS
from simgap.worlds.street.layout import Block, Layout, Patch, places
from simgap.worlds.street.priors import Population, StreetPriors


def place_objects(
    priors: StreetPriors, layout: Layout, ego: Marked, draws: Draws
) -> dict[str, list[Marked]]:
    """Every object but the camera's own car, by population. No two footprints overlap."""
    ground = Ground([ego])
    patches = places(layout)
    rng = Random(derive_seed(*draws.stream, "frontages"))
    rows = (item for block in layout.blocks for item in _frontage(priors, layout, block, rng))
    placed = {"frontages": _fitting(ground, rows)}
    for name, population in priors.populations.items():
        if population is None:
            continue
        place, density, reach, alignment, company = (
            draws.one(f"populations.{name}.{key}", getattr(population, key))
            for key in ("place", "density", "reach", "alignment", "company")
        )
        near = [
            p._replace(end=min(p.end, reach)) for p in patches[place] if p.start < min(p.end, reach)
        ]
        lengths = list(accumulate(patch.end - patch.start for patch in near))
        if near:
            propose = partial(_propose, priors, population, layout, near, lengths)
            rng = Random(derive_seed(*draws.stream, "populations", name))
            placed[name] = populate(ground, propose, density * lengths[-1] / 100, alignment, rng)
            leaders = [item for item in placed[name] if rng.random() < company]
            placed[name] += _fitting(
                ground, (_beside(priors, layout, item, rng) for item in leaders)
            )
    return placed


def _fitting(ground: Ground, items: Iterable[Marked]) -> list[Marked]:
    """Stand each item that overlaps nothing."""
    standing = []
    for item in items:
        if ground.energy(item) == 0:
            ground.add(item)
            standing.append(item)
    return standing


def _beside(priors: StreetPriors, layout: Layout, leader: Marked, rng: Random) -> Marked:
    """A companion, on the side away from the road's centre, so as not to step off the kerb."""
    length, breadth, height = _size(priors, leader.kind, rng)
    outward = (leader.y - layout.locate(leader.x, 0.0)[0]) * math.cos(leader.heading)
    step = math.copysign((leader.breadth + breadth) / 2 + 0.02, outward)
    x = leader.x - step * math.sin(leader.heading)
    y = leader.y + step * math.cos(leader.heading)
    return leader._replace(x=x, y=y, length=length, breadth=breadth, height=height)


def _propose(
    priors: StreetPriors,
    population: Population,
    layout: Layout,
    patches: list[Patch],
    lengths: list[float],
    rng: Random,
) -> Marked:
    """One draw of position, then kind, then size given the kind and heading given the place."""
    (patch,) = rng.choices(patches, cum_weights=lengths)
    s = rng.uniform(patch.start, patch.end)
    t = rng.uniform(patch.t0, patch.t1)
    kind = population.kind.at(rng.random())
    heading = patch.heading + population.heading.at(rng.random())
    return _marked(layout, kind, s, t, heading, _size(priors, kind, rng), patch.base)


def _size(priors: StreetPriors, kind: str, rng: Random) -> tuple[float, float, float]:
    size = priors.marks[kind]
    return size.length.at(rng.random()), size.breadth.at(rng.random()), size.height.at(rng.random())


def _marked(
    layout: Layout,
    kind: str,
    s: float,
    t: float,
    heading: float,
    size: tuple[float, float, float],
    base: float,
) -> Marked:
    y, direction = layout.locate(s, t)
    return Marked(kind, s, y, direction + math.radians(heading), *size, base, KINDS[kind].footprint)


def _frontage(priors: StreetPriors, layout: Layout, block: Block, rng: Random) -> Iterator[Marked]:
    """Buildings and boundaries stand end to end, so their plots are a renewal process."""
    drawn = block.drawn
    rows = {
        "terrace": [("building", 0.0, drawn.terrace_gap)],
        "gardens": [("building", drawn.setback, drawn.garden_gap), (drawn.boundary, 0.0, 0.05)],
        "park": [(drawn.boundary, 0.0, 0.05)],
        "car_park": [],
    }[drawn.use]
    for kind, setback, gap in rows:
        if kind != "none":
            yield from _row(priors, layout, block, kind, block.frontage + setback, gap, rng)


def _row(
    priors: StreetPriors,
    layout: Layout,
    block: Block,
    kind: str,
    front: float,
    gap: float,
    rng: Random,
) -> Iterator[Marked]:
    s = block.start + (2.5 if block.after_junction else 0.0)
    end = block.end - (2.5 if block.drawn.side_street else 0.0)
    size = _size(priors, kind, rng)
    while end - s > 3:
        if kind == "building":
            size = _size(priors, kind, rng)
        length = min(size[0], end - s)
        direction = layout.locate(s + length / 2, 0.0)[1]
        # In a bend a deep plot swings towards its neighbour, and needs room for that.
        room = abs(layout.road.curvature) * length * (size[1] + front) * (kind == "building")
        centre = s + length * math.cos(direction) / 2
        at = _marked(layout, kind, centre, block.side * front, 0, size, layout.road.kerb_height)
        back = block.side * size[1] / 2
        yield at._replace(
            x=at.x - back * math.sin(at.heading),
            y=at.y + back * math.cos(at.heading),
            heading=at.heading + (0 if block.side == 1 else math.pi),
            length=length,
        )
        s += length * math.cos(direction) + gap + room / 2
