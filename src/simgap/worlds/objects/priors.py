"""The objects world's parameters and bounds. Their values are in `presets/objects.yaml`."""

from typing import Annotated

from simgap.core.priors import Prior, Share, among, within
from simgap.core.settings import Settings
from simgap.worlds.priors import OutdoorPriors

Angle = Annotated[Prior, within(-720, 720)]
Apparent = Annotated[Prior, within(0.001, 3)]


class CameraPriors(Settings):
    fov: Annotated[Prior, within(1, 150)]
    pitch: Annotated[Prior, within(-90, 90)]
    roll: Angle


class PartPriors(Settings):
    count: Annotated[Prior, within(0, 500)]


class PosePriors(Settings):
    size: Apparent
    range: Annotated[Prior, within(0, 100_000)]
    yaw: Angle
    pitch: Angle
    roll: Angle


class FinishPriors(Settings):
    kind: Annotated[Prior, among("metal", "plastic", "paint")]
    roughness: Annotated[Prior, within(0.02, 1)]
    wear: Share


class SurroundingPriors(Settings):
    floor: Share
    distractors: Annotated[Prior, within(0, 500)]
    distractor_size: Apparent


class ObjectsPriors(OutdoorPriors):
    camera: CameraPriors
    parts: PartPriors
    pose: PosePriors
    finish: FinishPriors
    surroundings: SurroundingPriors
