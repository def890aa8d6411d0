"""What to render, and how."""

from typing import Literal, Self

from pydantic import Field, model_validator

from simgap.core.settings import Settings, Size

Engine = Literal["lambert", "raytrace", "pathtrace"]
DEFAULT_SPP = {"lambert": 4, "raytrace": 4, "pathtrace": 16}


class EngineSettings(Settings):
    """How light is traced."""

    engine: Engine = "pathtrace"
    spp: int | None = Field(None, ge=1, le=65536)
    bounces: int = Field(3, ge=0, le=256)  # surfaces that a path may meet after the first
    denoise: bool = False
    highlights: bool = False  # lambert adds the sun's Cook-Torrance highlights


ENGINE_KEYS = frozenset(EngineSettings.model_fields)


class TraceSettings(EngineSettings):
    size: Size = (480, 360)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.highlights and self.engine != "lambert":
            raise ValueError("highlights is a setting of lambert; the other engines have them")
        return self

    @property
    def samples(self) -> int:
        return self.spp or DEFAULT_SPP[self.engine]
