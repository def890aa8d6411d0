"""The tabletop world's parameters and bounds. Their values are in `presets/tabletop.yaml`."""

from typing import Annotated

from pydantic import Field

from simgap.core.priors import Prior, Share, among, within
from simgap.core.settings import Settings
from simgap.worlds.assets.mesh_files import CadModel
from simgap.worlds.priors import WorldPriors
from simgap.worlds.tabletop.finishes import FinishText
from simgap.worlds.tabletop.lamps import LampPriors

Count = Annotated[Prior, within(0, 200)]
Apparent = Annotated[Prior, within(0.001, 3)]


class CameraPriors(Settings):
    fov: Annotated[Prior, within(1, 150)]
    elevation: Annotated[Prior, within(0, 90)]
    roll: Annotated[Prior, within(-180, 180)]
    range: Annotated[Prior, within(0, 1000)]
    part_size: Apparent


class PartPriors(Settings):
    arrangement: Annotated[Prior, among("scattered", "pile", "bin", "held")]
    count: Count
    upright: Share


class SurroundingPriors(Settings):
    support: Annotated[Prior, among("table", "floor", "conveyor")]
    clutter: Count
    sheets: Count
    lookalikes: Share


class TabletopPriors(WorldPriors):
    camera: CameraPriors
    parts: PartPriors
    finishes: dict[str, FinishText] = Field(default_factory=dict)
    surroundings: SurroundingPriors
    light: LampPriors

    def models(self) -> dict[str, list[CadModel]]:
        return self.assets.models(are_parts=True)
