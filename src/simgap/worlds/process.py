"""A marked point process on the ground plane, with Gibbs potentials between objects.

Without the potentials it is a Poisson process whose points and marks come from `propose`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from random import Random
from typing import NamedTuple

CELL = 8.0  # metres; the side of a square in the neighbour index
ALIGNMENT_REACH = 7.0  # metres between centres
STEPS_PER_OBJECT = 4


class Marked(NamedTuple):
    """A point with its marks. `length` lies along the heading."""

    kind: str
    x: float
    y: float
    heading: float  # radians, anticlockwise from +X
    length: float
    breadth: float
    height: float
    base: float = 0.0  # the ground's height under it
    footprint: float = 1.0  # the share of length and breadth that no other may enter


def overlap(a: Marked, b: Marked) -> bool:
    """Whether two footprints intersect, by the separating axis test."""
    dx = b.x - a.x
    dy = b.y - a.y
    a_long = a.length * a.footprint / 2
    a_wide = a.breadth * a.footprint / 2
    b_long = b.length * b.footprint / 2
    b_wide = b.breadth * b.footprint / 2
    if math.hypot(dx, dy) > a_long + a_wide + b_long + b_wide:
        return False
    c = abs(math.cos(a.heading - b.heading))
    s = abs(math.sin(a.heading - b.heading))
    for heading, long, wide in (
        (a.heading, a_long + b_long * c + b_wide * s, a_wide + b_long * s + b_wide * c),
        (b.heading, b_long + a_long * c + a_wide * s, b_wide + a_long * s + a_wide * c),
    ):
        along = math.cos(heading)
        across = math.sin(heading)
        if abs(dx * along + dy * across) >= long or abs(dy * along - dx * across) >= wide:
            return False
    return True


class Ground:
    """The objects that stand so far, indexed by place."""

    def __init__(self, objects: Iterable[Marked] = ()) -> None:
        self._cells: dict[tuple[int, int], list[Marked]] = defaultdict(list)
        for item in objects:
            self.add(item)

    def add(self, item: Marked) -> None:
        for cell in _cells(item):
            self._cells[cell].append(item)

    def remove(self, item: Marked) -> None:
        for cell in _cells(item):
            self._cells[cell].remove(item)

    def energy(self, item: Marked, alignment: float = 0.0) -> float:
        """The sum of the pair potentials between `item` and the others: infinite for an overlap,
        and `alignment * sin(angle)^2` for each near object of its kind."""
        cells = _cells(item, ALIGNMENT_REACH if alignment else 0.0)
        near = {id(other): other for cell in cells for other in self._cells.get(cell, ())}
        near.pop(id(item), None)
        total = 0.0
        for other in near.values():
            if overlap(item, other):
                return math.inf
            if other.kind == item.kind and math.dist(item[1:3], other[1:3]) < ALIGNMENT_REACH:
                total += alignment * math.sin(item.heading - other.heading) ** 2
        return total


def _cells(item: Marked, least_reach: float = 0.0) -> Iterator[tuple[int, int]]:
    reach = max(least_reach, math.hypot(item.length, item.breadth) * item.footprint / 2)
    for i in range(int((item.x - reach) // CELL), int((item.x + reach) // CELL) + 1):
        for j in range(int((item.y - reach) // CELL), int((item.y + reach) // CELL) + 1):
            yield i, j


def populate(
    ground: Ground,
    propose: Callable[[Random], Marked],
    expected: float,
    alignment: float,
    rng: Random,
) -> list[Marked]:
    """Sample one population given what already stands, by birth, death and move
    Metropolis-Hastings steps, and leave it standing on `ground`.

    `expected` is the mean count that it would have if nothing interacted.
    """
    objects: list[Marked] = []

    def accept(ratio: float, new: Marked | None, old: Marked | None) -> None:
        change = -ground.energy(old, alignment) if old and alignment else 0.0
        if old:
            ground.remove(old)
        if new:
            change += ground.energy(new, alignment)
        accepted = rng.random() < ratio * math.exp(min(-change, 50))
        if accepted and old:
            objects.remove(old)
        if accepted and new:
            objects.append(new)
        if stays := new if accepted else old:
            ground.add(stays)

    # Starting from a thinned Poisson draw leaves the chain little burn-in to do.
    arrival = rng.expovariate(1)
    while arrival < expected:
        accept(1.0, propose(rng), None)
        arrival += rng.expovariate(1)
    for _ in range(math.ceil(STEPS_PER_OBJECT * expected)):
        step = rng.random()
        if step < 0.4:
            accept(expected / (len(objects) + 1), propose(rng), None)
        elif objects and step < 0.8:
            accept(len(objects) / expected, None, rng.choice(objects))
        elif objects:
            accept(1.0, propose(rng), rng.choice(objects))
    return objects
