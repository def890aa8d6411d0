"""The street's parameters and their bounds. Their values are in `presets/street.yaml`."""

from typing import Annotated

from pydantic import field_validator

from simgap.core.errors import unknown_name
from simgap.core.priors import Prior, among, within
from simgap.core.settings import Settings
from simgap.worlds.priors import OutdoorPriors
from simgap.worlds.shapes import KINDS

PLACES = (
    *("lane", "parking", "side_street", "kerb", "pavement"),
    *("garden", "park", "car_park", "distance", "anywhere"),
)
Angle = Annotated[Prior, within(-720, 720)]
Extent = Annotated[Prior, within(0.02, 100)]
Use = Annotated[Prior, among("terrace", "gardens", "park", "car_park")]
Gap = Annotated[Prior, within(0, 50)]


class CameraPriors(Settings):
    height: Annotated[Prior, within(0.2, 100)]
    fov: Annotated[Prior, within(5, 150)]
    yaw: Angle
    turn: Angle
    pitch: Annotated[Prior, within(-90, 90)]
    roll: Angle
    drift: Annotated[Prior, within(-5, 5)]


class RoadPriors(Settings):
    district: Annotated[Prior, among("centre", "suburb", "country")]
    traffic_side: Annotated[Prior, among("left", "right")]
    lanes: Annotated[Prior, within(1, 8)]
    lane_width: Annotated[Prior, within(2, 6)]
    curvature: Annotated[Prior, within(-0.05, 0.05)]
    length: Annotated[Prior, within(30, 500)]
    kerb_height: Annotated[Prior, within(0.02, 0.5)]
    albedo: Annotated[Prior, within(0.005, 0.8)]
    roughness: Annotated[Prior, within(0.02, 1)]
    marking_albedo: Annotated[Prior, within(0.005, 1)]
    extra_markings: Annotated[Prior, within(0, 100)]


class BlockPriors(Settings):
    length: Annotated[Prior, within(12, 500)]
    use_in_centre: Use
    use_in_suburb: Use
    use_in_country: Use
    pavement_width: Annotated[Prior, within(1, 20)]
    pavement_albedo: Annotated[Prior, within(0.005, 0.8)]
    paving: Annotated[Prior, among("paving", "asphalt")]
    parking_width: Gap
    side_street: Gap
    setback: Annotated[Prior, within(2, 50)]
    terrace_gap: Gap
    garden_gap: Gap
    boundary: Annotated[Prior, among("hedge", "wall", "railing", "none")]


class SizePriors(Settings):
    length: Extent
    breadth: Extent
    height: Extent


class Population(Settings):
    place: Annotated[Prior, among(*PLACES)]
    kind: Annotated[Prior, among(*KINDS)]
    density: Annotated[Prior, within(0, 500)]
    heading: Angle
    reach: Annotated[Prior, within(1, 1000)] = Prior("constant", (1000.0,))
    alignment: Annotated[Prior, within(0, 1000)] = Prior("constant", (0.0,))
    company: Annotated[Prior, within(0, 1)] = Prior("constant", (0.0,))


class LabelPriors(Settings):
    crown_gap: Annotated[Prior, within(0, 0.2)]
    boxes: Annotated[Prior, among("visible", "full")]
    min_visible: Annotated[Prior, within(0, 1)]


class StreetPriors(OutdoorPriors):
    camera: CameraPriors
    labels: LabelPriors
    road: RoadPriors
    blocks: BlockPriors
    marks: dict[str, SizePriors]
    populations: dict[str, Population | None]

    @field_validator("marks", mode="before")
    @classmethod
    def _refuse_unknown_kinds(cls, marks: object) -> object:
        for kind in marks if isinstance(marks, dict) else ():
            if kind not in KINDS:
                raise ValueError(str(unknown_name("kind", str(kind), KINDS)))
        return marks
