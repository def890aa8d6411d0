"""The dense CRF's parameters. Reading them does not load numba."""

from pydantic import Field

from simgap.core.settings import Settings


class CrfSettings(Settings):
    """A Potts penalty under two Gaussian kernels; reaches are deviations in pixels."""

    smooth_weight: float = Field(3.0, ge=0, le=100)
    smooth_reach: float = Field(3.0, ge=0.5)
    colour_weight: float = Field(4.0, ge=0, le=100)
    colour_reach: float = Field(16.0, ge=2)
    colour_range: float = Field(5.0, ge=1)  # the deviation in 8-bit levels
    iterations: int = Field(10, ge=0, le=1000)
