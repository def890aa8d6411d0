"""How hard `tune` works."""

from pydantic import Field

from simgap.core.settings import Size
from simgap.render.settings import EngineSettings


class TuneSettings(EngineSettings):
    """The engine and the size are those that the world will be rendered with: blur and noise are
    in pixels, and the renderer's noise adds to the sensor's."""

    spp: int = Field(8, ge=1, le=65536)
    size: Size | None = None
    rounds: int = Field(4, ge=1, le=20)
    frames: int = Field(400, ge=40, le=2000)  # a round
    seed: int = Field(0, ge=0)
    weights: str | None = None  # of the backbone that looks at the frames
