"""Light transport. Each lane is one sample of one pixel, and a pixel's samples sit side by side."""

from collections.abc import Callable
from typing import Any

import drjit as dr
import mitsuba as mi

from simgap.render.hits import Surface, camera_direction, intersect, sky_radiance, sun_at, unblocked
from simgap.render.sampler import mix, sobol_2d
from simgap.render.scattering import lobes, reflected, scatter
from simgap.render.tables import Tables

Points = Callable[[Any], Any]  # a dimension to this sample's point in the unit square
GROUND_ALBEDO = 0.15  # assumed by the engines that trace no bounce
MIRROR_ALPHA = 0.2  # the ray tracer mirrors surfaces smoother than this
FAINT = 0.15  # a ray that carries less than this share of the sky's light faces roulette


def first_hit(tables: Tables, pixel: Any, index: Any, seed: Any) -> tuple[Surface, Any, Points]:
    """What sample `index` of `pixel` sees, its ray, and its random points."""
    pixel_seed = mix(pixel ^ mix(seed))
    width = mi.UInt32(tables.constants["width"])

    def points(dimension: Any) -> Any:
        return sobol_2d(index, pixel_seed, mi.UInt32(dimension))

    row = pixel // width
    jitter = points(0)
    ray = camera_direction(
        tables, mi.Float(pixel - row * width) + jitter.x, mi.Float(row) + jitter.y
    )
    return (
        intersect(tables, tables.constants["eye"], ray, mi.Bool(True), coherent=True),
        ray,
        points,
    )


def guides(tables: Tables, surface: Surface, ray: Any, points: Points) -> list[Any]:
    """The albedo and the normal, by which a denoiser tells detail from noise."""
    sky = dr.minimum(sky_radiance(tables, ray, ~surface.found, whole=True) / 2, 1)
    albedo = dr.minimum(sum(lobes(surface, -ray)) * (1 + surface.glow), 1)
    return [*dr.select(surface.found, albedo, sky), *dr.select(surface.found, surface.normal, 0)]


def radiance(
    engine: str, bounces: Any, tables: Tables, surface: Surface, ray: Any, points: Points
) -> Any:
    """One estimate of the radiance that reaches the camera along `ray`."""
    shaded = _ENGINES[engine](tables, surface, -ray, points, bounces)
    clear = dr.exp(-tables.constants["haze"] * surface.distance)
    seen = dr.lerp(tables.constants["haze_colour"], shaded + surface.glow * surface.colour, clear)
    return dr.select(surface.found, seen, sky_radiance(tables, ray, ~surface.found, whole=True))


def _sunlight(surface: Surface, wo: Any, wi: Any, irradiance: Any) -> tuple[Any, Any]:
    """The direction to a sun, and the light that it gives if nothing is in the way."""
    faces_it = surface.found & (dr.dot(wi, surface.face_normal) > 0)
    return wi, dr.select(faces_it, reflected(surface, wo, wi) * irradiance, 0)


def _shadowed(tables: Tables, surface: Surface, wi: Any, light: Any, coherent: bool) -> Any:
    return dr.select(unblocked(tables, surface.origin, wi, dr.max(light) > 0, coherent), light, 0)


def _roulette(weight: Any, threshold: Any, u: Any) -> Any:
    """Drop a weight below `threshold` at random, and raise it to make up for that if it stays."""
    survival = dr.minimum(dr.max(weight) / threshold, 1)
    return dr.select(u < survival, weight / survival, 0)


def _ambient(tables: Tables, surface: Surface) -> Any:
    """Sky from above and lit ground from below, mixed by which way the surface faces."""
    c = tables.constants
    ground = GROUND_ALBEDO * (c["ambient"] + c["sun_irradiance"] * c["sun_direction"].z * dr.inv_pi)
    return dr.lerp(ground, c["ambient"], 0.5 + 0.5 * surface.normal.z)


def _lambert(tables: Tables, surface: Surface, wo: Any, points: Points, bounces: Any) -> Any:
    c = tables.constants
    cosine = dr.maximum(dr.dot(surface.normal, c["sun_direction"]), 0)
    return surface.colour * (c["sun_irradiance"] * cosine * dr.inv_pi + _ambient(tables, surface))


def _cook_torrance(tables: Tables, surface: Surface, wo: Any, points: Points, bounces: Any) -> Any:
    """Direct shading with each material's highlight, and still no shadow or mirror image."""
    c = tables.constants
    sun = reflected(surface, wo, c["sun_direction"]) * c["sun_irradiance"]
    return sun + surface.colour * _ambient(tables, surface)


def _raytrace(tables: Tables, surface: Surface, wo: Any, points: Points, bounces: Any) -> Any:
    one_sun = tables.constants["sun_direction"], tables.constants["sun_irradiance"]

    def local(at: Surface, wo: Any, coherent: bool) -> tuple[Any, Any]:
        """Its own shade, and the weight of its mirror image."""
        diffuse, specular = lobes(at, wo)
        mirror = dr.select(at.alpha < MIRROR_ALPHA, specular, 0)
        sun = _shadowed(tables, at, *_sunlight(at, wo, *one_sun), coherent)
        return sun + (diffuse + specular - mirror) * _ambient(tables, at), mirror

    def follow(L: Any, weight: Any, origin: Any, ray: Any, depth: Any) -> tuple[Any, ...]:
        at = intersect(tables, origin, ray, dr.max(weight) > 0, coherent=False)
        shade, mirror = local(at, -ray, coherent=False)
        sky = sky_radiance(tables, ray, ~at.found)
        L = L + weight * dr.select(at.found, shade + at.glow * at.colour, sky)
        weight = dr.select(at.found, weight * mirror, 0)
        return L, weight, at.origin, mi.reflect(-ray, mi.Normal3f(at.normal)), depth + 1

    L, mirror = local(surface, wo, coherent=True)
    ray = mi.reflect(wo, mi.Normal3f(surface.normal))
    state = (L, dr.select(surface.found, mirror, 0), surface.origin, ray, mi.UInt32(0))
    return dr.while_loop(
        state, lambda L, w, o, r, depth: (dr.max(w) > 0) & (depth < bounces), follow
    )[0]


def _pathtrace(tables: Tables, surface: Surface, wo: Any, points: Points, bounces: Any) -> Any:
    """The sun is sampled at each vertex; the sky and glowing surfaces are found by scattering."""

    def bounce(L: Any, beta: Any, origin: Any, ray: Any, depth: Any) -> tuple[Any, ...]:
        at = intersect(tables, origin, ray, mi.Bool(True), coherent=False)
        L = L + beta * dr.select(
            at.found, at.glow * at.colour, sky_radiance(tables, ray, ~at.found)
        )
        # Roulette comes once a ray's worth is known, so a glint on dark glass is never boosted.
        beta = dr.select(at.found & (depth <= bounces), beta, 0)
        chance = points(3 * depth)
        wi, light = _sunlight(at, -ray, *sun_at(tables, points(3 * depth + 1)))
        L = L + _shadowed(tables, at, wi, _roulette(beta * light, faint, chance.x), coherent=False)
        ray, weight = scatter(at, -ray, points(3 * depth + 2))
        return L, _roulette(beta * weight, FAINT, chance.y), at.origin, ray, depth + 1

    faint = dr.maximum(FAINT * dr.max(tables.constants["ambient"]), 1e-30)
    L = _shadowed(
        tables, surface, *_sunlight(surface, wo, *sun_at(tables, points(1))), coherent=True
    )
    ray, weight = scatter(surface, wo, points(2))
    state = (L, dr.select(surface.found, weight, 0), surface.origin, ray, mi.UInt32(1))
    return dr.while_loop(state, lambda L, beta, *_: dr.max(beta) > 0, bounce)[0]


_ENGINES = {
    "lambert": _lambert,
    "cook-torrance": _cook_torrance,
    "raytrace": _raytrace,
    "pathtrace": _pathtrace,
}
