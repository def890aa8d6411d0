"""The plan of a street: its road, the blocks beside it, and the places where objects may stand.

Positions are `s` metres along the road and `t` to the left of its centre. The camera is at s = 0.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simgap.core.priors import Draws
from simgap.worlds.street.priors import StreetPriors

BEHIND = -24.0  # the street starts behind the camera, for shadows and reflections
MAX_SLOPE = 0.7  # a bend straightens out at this slope, so that the plan never folds over


class Block(NamedTuple):
    side: int  # 1 is left, -1 right
    start: float
    end: float
    kerb: float  # its distance from the centre line
    after_junction: bool
    drawn: Any  # one draw of BlockPriors

    @property
    def frontage(self) -> float:
        """The distance from the centre line to the back of the pavement."""
        return self.kerb + self.drawn.pavement_width


class Patch(NamedTuple):
    """A rectangle of a place, with the way that things on it face."""

    start: float
    end: float
    t0: float
    t1: float
    heading: float = 0.0  # degrees from the road's direction
    base: float = 0.0


@dataclass(frozen=True)
class Layout:
    road: Any  # one draw of RoadPriors
    blocks: list[Block]

    @property
    def half_width(self) -> float:
        return round(self.road.lanes) * self.road.lane_width / 2

    def lanes(self) -> list[tuple[float, bool]]:
        """Each lane's centre, and whether it runs the camera's way."""
        count = round(self.road.lanes)
        side = 1 if self.road.traffic_side == "left" else -1
        return [
            (side * (self.half_width - (i + 0.5) * self.road.lane_width), i < count / 2)
            for i in range(count)
        ]

    def locate(self, s: Any, t: Any) -> tuple[Any, Any]:
        """World y at (s, t), where world x is s, and the road's heading there in radians."""
        rate = (self.road.curvature or 1e-9) / MAX_SLOPE
        maths: Any = math if isinstance(s, float) else np
        slope = MAX_SLOPE * maths.tanh(rate * s)
        centre = MAX_SLOPE / rate * maths.log(maths.cosh(rate * s))
        return centre + t * (1 + slope**2) ** 0.5, maths.atan(slope)

    def points(self, s: Any, t: Any, z: Any) -> np.ndarray:
        s = np.asarray(s, float)
        return np.stack(np.broadcast_arrays(s, self.locate(s, t)[0], z), axis=-1)


def draw_layout(priors: StreetPriors, draws: Draws) -> Layout:
    layout = Layout(draws.section("road", priors.road), [])
    for side, name in ((1, "left"), (-1, "right")):
        start = BEHIND
        after_junction = False
        index = 0
        while start < layout.road.length - 10:
            drawn = draws.section(f"blocks.{name}{index}", priors.blocks)
            drawn.use = getattr(drawn, f"use_in_{layout.road.district}")
            if layout.road.district == "country":
                drawn.paving = "grass"
                drawn.parking_width = 0
            end = start + drawn.length
            if end + drawn.side_street > layout.road.length - 20:
                end = layout.road.length - 8
                drawn.side_street = 8.0
            kerb = layout.half_width + drawn.parking_width
            layout.blocks.append(Block(side, start, end, kerb, after_junction, drawn))
            start = end + drawn.side_street
            after_junction = drawn.side_street > 0
            index = index + 1
    return layout


def places(layout: Layout) -> dict[str, list[Patch]]:
    end = layout.road.length
    raised = layout.road.kerb_height
    found: dict[str, list[Patch]] = defaultdict(list)
    for centre, forward in layout.lanes():
        found["lane"].append(Patch(BEHIND, end, centre - 0.3, centre + 0.3, 0 if forward else 180))
    for block in layout.blocks:
        for place, patch in _block_places(layout, block):
            found[place].append(patch)
    # A patch counts by its length, so the wide strip past the road's end is cut into many.
    found["distance"] += [
        Patch(end + 12, end + 45, t, t + 10, 90, raised) for t in range(-70, 70, 10)
    ]
    found["anywhere"] = [Patch(0, end, -45, 45)]
    return found


def _block_places(layout: Layout, block: Block) -> list[tuple[str, Patch]]:
    side = block.side
    drawn = block.drawn
    kerb = block.kerb
    back = block.frontage
    raised = layout.road.kerb_height
    with_traffic = 0 if (side == 1) == (layout.road.traffic_side == "left") else 180

    def strip(near: float, far: float, heading: float = 0, base: float = raised) -> Patch:
        # The margin keeps things off the rounded corners.
        return Patch(block.start + 3, block.end - 3, side * near, side * far, heading, base)

    found = [
        ("kerb", strip(kerb + 0.35, kerb + 0.6, 0 if side == 1 else 180)),
        ("pavement", strip(kerb + 0.4, back - 0.35)),
        ("distance", strip(back + 26, back + 55, base=0 if drawn.use == "car_park" else raised)),
    ]
    if drawn.parking_width:
        found.append(("parking", strip(kerb - 1.2, kerb - 1.05, with_traffic, 0)))
    if drawn.side_street:
        for share, heading in ((0.25, 90), (0.75, 270)):
            s = block.end + share * drawn.side_street
            lane = Patch(s - 1.5, s + 1.5, side * layout.half_width, side * (kerb + 14), heading)
            found.append(("side_street", lane))
    if drawn.use == "gardens":
        found.append(("garden", strip(back + 1.2, back + drawn.setback + 4)))
    elif drawn.use == "park":
        found.append(("park", strip(back + 1.5, back + 20)))
    elif drawn.use == "car_park":
        for row, heading in ((3, 90), (13, 270), (18, 90)):
            found.append(("car_park", strip(back + row, back + row + 0.5, heading, 0)))
    return found
