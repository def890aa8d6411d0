"""The refuelling world's parameters and bounds. Their values are in `presets/refuelling.yaml`."""

from typing import Annotated

from pydantic import Field

from simgap.core.priors import Prior, Share, among, within
from simgap.core.settings import Settings
from simgap.worlds.priors import OutdoorPriors

Angle = Annotated[Prior, within(-80, 80)]
Range = Annotated[Prior, within(1, 500)]


class ApproachPriors(Settings):
    first_range: Range
    last_range: Range
    bearing: Angle
    elevation: Angle
    altitude: Annotated[Prior, within(100, 20_000)]


class SwayPriors(Settings):
    bearing: Angle
    elevation: Angle
    tilt: Angle
    roll: Angle


class CameraPriors(Settings):
    fov: Annotated[Prior, within(5, 150)]
    yaw: Angle
    pitch: Angle
    probe_side: Annotated[Prior, among("left", "right", "below", "none")]
    probe_length: Annotated[Prior, within(0.5, 5)]


class DroguePriors(Settings):
    width: Annotated[Prior, within(0.1, 5)]
    canopy_albedo: Share
    hose_length: Annotated[Prior, within(2, 100)]
    hose_rise: Annotated[Prior, within(0, 30)]


class TankerPriors(Settings):
    kind: Annotated[Prior, among("jet", "propeller")]
    span: Annotated[Prior, within(5, 100)]
    station: Annotated[Prior, among("centre", "left", "right")]
    albedo: Share


class GroundPriors(Settings):
    kind: Annotated[Prior, among("fields", "broken_cloud", "sea")]
    albedo: Share


class RefuellingPriors(OutdoorPriors):
    clip_length: int = Field(ge=1, le=100_000)
    approach: ApproachPriors
    sway: SwayPriors
    camera: CameraPriors
    drogue: DroguePriors
    tanker: TankerPriors
    ground: GroundPriors
