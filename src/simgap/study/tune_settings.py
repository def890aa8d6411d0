"""How hard `tune` works."""

from pydantic import Field

from simgap.core.settings import Settings, Size
from simgap.render.settings import Engine

RENDERING = ("engine", "spp", "bounces", "denoise", "highlights")


class TuneSettings(Settings):
    rounds: int = Field(4, ge=1, le=20)
    frames: int = Field(400, ge=40, le=2000)  # a round
    size: Size | None = None  # at which the world will be rendered; blur and noise are in pixels
    spp: int = Field(8, ge=1, le=65536)  # likewise, as the renderer's noise adds to the sensor's
    engine: Engine = "pathtrace"
    bounces: int = Field(3, ge=0, le=256)
    denoise: bool = False
    highlights: bool = False
    seed: int = Field(0, ge=0)
    weights: str | None = None  # of the backbone that looks at the frames
