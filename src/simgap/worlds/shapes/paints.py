"""Drawing materials from palettes."""

from collections.abc import Sequence
from random import Random

from simgap.worlds.scene import Colour, Material, glossy
from simgap.worlds.textures import VARIANTS, texture

DARK = Material((0.018, 0.018, 0.02))
SIGNAL_COLOURS: tuple[Colour, ...] = (
    (0.5, 0.02, 0.02),
    (0.02, 0.08, 0.4),
    (0.02, 0.16, 0.07),
    (0.7, 0.5, 0.04),
    (0.7, 0.7, 0.68),
    (0.03, 0.03, 0.035),
    (0.15, 0.02, 0.04),
    (0.02, 0.03, 0.1),
)


def shade(rng: Random, palette: Sequence[Colour], spread: float = 0.2) -> Colour:
    """A palette colour, varied in brightness and, by less, in hue."""
    gain = rng.lognormvariate(0, spread)
    red, green, blue = (
        min(0.85, channel * gain * (1 + spread * (rng.random() - 0.5) / 2))
        for channel in rng.choice(palette)
    )
    return red, green, blue


def patterned(rng: Random, pattern: str, colour: Colour, alpha: float | None = None) -> Material:
    """A textured material that averages to `colour`; glossy if `alpha` is given."""
    pixels, mean = texture(pattern, rng.randrange(VARIANTS))
    gain = min(1 / mean, 0.95 / max(colour))
    tint = (colour[0] * gain, colour[1] * gain, colour[2] * gain)
    return Material(tint, pixels) if alpha is None else glossy(tint, alpha, pixels)


def lit(
    materials: tuple[Material, ...], lamps: tuple[int, ...], rng: Random
) -> tuple[Material, ...]:
    """After dark, most of the lamps and windows in these slots are on."""
    return tuple(
        m._replace(glow=rng.uniform(0.5, 1.5)) if i in lamps and rng.random() < 0.8 else m
        for i, m in enumerate(materials)
    )
