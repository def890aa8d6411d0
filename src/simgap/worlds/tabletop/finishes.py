"""What parts and clutter are made of: as the user says in words, or else at random."""

import colorsys
import re
from functools import cache
from random import Random
from typing import Annotated, NamedTuple

from PIL import ImageColor
from pydantic import AfterValidator

from simgap.core.errors import unknown_name
from simgap.worlds.assets.pictures import LINEAR
from simgap.worlds.scene import Colour, Material, glossy
from simgap.worlds.shapes.paints import shade
from simgap.worlds.textures import texture

METALS: dict[str, Colour] = {
    "steel": (0.45, 0.45, 0.46),
    "stainless": (0.55, 0.54, 0.52),
    "iron": (0.2, 0.2, 0.2),
    "zinc": (0.62, 0.66, 0.7),
    "chrome": (0.6, 0.61, 0.62),
    "aluminium": (0.8, 0.81, 0.82),
    "aluminum": (0.8, 0.81, 0.82),
    "brass": (0.78, 0.6, 0.28),
    "copper": (0.8, 0.45, 0.32),
}
_METAL_WORDS = ("metal", "anodised", "anodized", *METALS)
_OTHER_MATERIALS = ("plastic", "paint", "painted", "rubber", "ceramic")
_ROUGHNESS = {  # the range of GGX's width
    "polished": (0.04, 0.12),
    "glossy": (0.06, 0.2),
    "shiny": (0.06, 0.2),
    "satin": (0.2, 0.35),
    "brushed": (0.2, 0.4),
    "matte": (0.4, 0.7),
    "matt": (0.4, 0.7),
    "rubber": (0.5, 0.8),
}
_SHADES = {"dark": 0.35, "light": 1.8}
_ANY_ROUGHNESS = (0.08, 0.6)
DARKEST = 0.02  # no real surface reflects much less
LIGHTEST = 0.85
GRAINS = ("brushed", "speckle", "wear")
_VARIANTS = {"print": 64, "page": 16, "blotches": 16}  # of a pattern; 8 for the others


class Finish(NamedTuple):
    """What is None is drawn anew for each copy."""

    is_metal: bool | None = None
    colour: Colour | None = None
    roughness: tuple[float, float] = _ANY_ROUGHNESS


@cache
def parse_finish(text: str) -> Finish:
    """From words in any order: a colour, a material and a gloss."""
    words = re.findall(r"[^\s,;]+", text.casefold())
    known = (*_METAL_WORDS, *_OTHER_MATERIALS, *_ROUGHNESS, *_SHADES)
    colours = [_colour_named(word, known) for word in words if word not in known]
    is_metal = any(word in _METAL_WORDS for word in words)
    is_coated = any(word in _OTHER_MATERIALS for word in words)
    if len(colours) > 1 or not words:
        raise ValueError(f"'{text}': give one colour, a material or a gloss, as in 'black plastic'")
    own_colours = [METALS[word] for word in words if word in METALS and not is_coated]
    colour = next(iter(colours + own_colours), None)
    gain = next((_SHADES[word] for word in words if word in _SHADES), 1)
    if gain != 1 or colour:
        red, green, blue = (min(LIGHTEST, gain * value) for value in colour or (0.3, 0.3, 0.3))
        colour = red, green, blue
    return Finish(
        False if is_coated else is_metal or None,
        colour,
        next((_ROUGHNESS[word] for word in words if word in _ROUGHNESS), _ANY_ROUGHNESS),
    )


def _colour_named(word: str, other_words: tuple[str, ...]) -> Colour:
    try:
        levels = ImageColor.getrgb(word)[:3]
    except ValueError:
        raise ValueError(
            str(unknown_name("word", word, [*other_words, *ImageColor.colormap]))
        ) from None
    # A name stands for a pigment, which is less pure than the screen's colour of that name.
    gain = 1 if word.startswith("#") else 0.7
    red, green, blue = (max(DARKEST, gain * float(LINEAR[level])) for level in levels)
    return red, green, blue


def _checked(text: str) -> str:
    parse_finish(text)
    return text


FinishText = Annotated[str, AfterValidator(_checked)]


def any_colour(rng: Random) -> Colour:
    """Half of what people make is black, grey or white."""
    is_grey = rng.random() < 0.5
    value = DARKEST * (LIGHTEST / DARKEST) ** rng.random() ** (1 if is_grey else 0.5)
    return colorsys.hsv_to_rgb(
        rng.random(), rng.uniform(0, 0.15) if is_grey else rng.random() ** 0.3, value
    )


def with_pattern(material: Material, pattern: str, rng: Random) -> Material:
    """The material under a pattern, about as bright as it was."""
    pixels, mean = texture(pattern, rng.randrange(_VARIANTS.get(pattern, 8)))
    gain = min(1 / mean, 0.95 / max(material.colour))
    red, green, blue = (gain * value for value in material.colour)
    return material._replace(colour=(red, green, blue), texture=pixels)


def drawn_material(rng: Random, finish: Finish = Finish()) -> Material:  # noqa: B008
    is_metal = rng.random() < 0.4 if finish.is_metal is None else finish.is_metal
    if finish.colour:
        colour = shade(rng, [finish.colour], 0.3)
    elif is_metal and rng.random() < 0.8:
        colour = shade(rng, list(METALS.values()), 0.3)
    else:
        colour = any_colour(rng)
    material = glossy(colour, _roughness(finish.roughness, rng))
    if is_metal:
        material = material._replace(facing=1.0, grazing=1.0, metal=1.0)
    return with_pattern(material, rng.choice(GRAINS), rng) if rng.random() < 0.5 else material


def printed_material(rng: Random) -> Material:
    pattern = rng.choice(["print"] * 4 + ["page", "blotches"])
    paper = glossy((rng.uniform(0.4, LIGHTEST),) * 3, _roughness(_ANY_ROUGHNESS, rng))
    return paper._replace(texture=with_pattern(paper, pattern, rng).texture)


def varied(material: Material, rng: Random) -> Material:
    """A material from a mesh file. Scans have their light baked in and rarely state a true gloss,
    so both vary from copy to copy."""
    gain = rng.lognormvariate(0, 0.2)
    red, green, blue = (gain * rng.lognormvariate(0, 0.05) * value for value in material.colour)
    if material.metal > 0.5:
        return material._replace(colour=(red, green, blue))
    coat = glossy((red, green, blue), _roughness(_ANY_ROUGHNESS, rng), material.texture)
    return coat._replace(facing=rng.uniform(0.01, 0.07), glow=material.glow)


def lookalike(material: Material, rng: Random) -> Material:
    """Of about the same colour and gloss, so that only shape and markings tell the two apart."""
    if not material.texture or material.texture.pattern:
        return material
    pixels = material.texture.pixels
    red, green, blue = (pixels[::3, ::7].mean(axis=(0, 1)) * material.colour).clip(1e-3).tolist()
    plain = material._replace(colour=shade(rng, [(red, green, blue)], 0.3), texture=None)
    return with_pattern(plain, "mottle", rng) if rng.random() < 0.7 else plain


def _roughness(limits: tuple[float, float], rng: Random) -> float:
    low, high = limits
    return low * (high / low) ** rng.random() ** 0.7
