"""The material model: a diffuse lobe blended with a GGX lobe.

`wo` points to the viewer and `wi` to the light, both away from the surface.
"""

from typing import Any

import drjit as dr
import mitsuba as mi

from simgap.render.hits import Surface

MIN_ALPHA = 0.005


def lobes(surface: Surface, wo: Any) -> tuple[Any, Any]:
    """The albedo of the diffuse lobe and of the GGX lobe, as seen from `wo`."""
    away = 1 - dr.clip(dr.dot(surface.normal, wo), 0, 1)
    share = dr.lerp(surface.facing, surface.grazing, dr.square(dr.square(away)) * away)
    return (1 - share) * surface.colour, share * dr.lerp(1, surface.colour, surface.metal)


def _smith_g1(cos_theta: Any, alpha: Any) -> Any:
    return 2 * cos_theta / (cos_theta + dr.sqrt(dr.lerp(dr.square(cos_theta), 1, dr.square(alpha))))


def reflected(surface: Surface, wo: Any, wi: Any) -> Any:
    """The BRDF times the cosine at `wi`."""
    diffuse, specular = lobes(surface, wo)
    n = surface.normal
    alpha = dr.maximum(surface.alpha, MIN_ALPHA)
    cos_o = dr.maximum(dr.dot(n, wo), 1e-4)
    cos_i = dr.maximum(dr.dot(n, wi), 0)
    half = wo + wi
    cos2_h = dr.minimum(dr.square(dr.dot(n, half)) / dr.maximum(dr.squared_norm(half), 1e-12), 1)
    D = dr.square(alpha / (cos2_h * dr.square(alpha) + (1 - cos2_h))) * dr.inv_pi
    G = _smith_g1(cos_o, alpha) * _smith_g1(cos_i, alpha)
    return diffuse * (cos_i * dr.inv_pi) + specular * (D * G / (4 * cos_o))


def scatter(surface: Surface, wo: Any, u: Any) -> tuple[Any, Any]:
    """Draw `wi` from the point `u` of the unit square; return it with its weight."""
    diffuse, specular = lobes(surface, wo)
    # A reflection mostly shows the sky, which outshines what a diffuse bounce finds.
    glint = 2 * dr.sum(specular)
    p_specular = glint / dr.maximum(glint + dr.sum(diffuse), 1e-12)
    is_specular = u.x < p_specular
    p_lobe = dr.select(is_specular, p_specular, 1 - p_specular)
    # Stretching the chosen part of u.x back to [0, 1) keeps the points stratified.
    radial = dr.select(is_specular, u.x, u.x - p_specular) / p_lobe
    sin_phi, cos_phi = dr.sincos(dr.two_pi * u.y)

    frame = mi.Frame3f(surface.normal)
    alpha = dr.maximum(surface.alpha, MIN_ALPHA)
    r = dr.sqrt(radial)
    cosine_weighted = mi.Vector3f(r * cos_phi, r * sin_phi, dr.safe_sqrt(1 - radial))
    mirrored = _ggx_reflection(frame.to_local(wo), alpha, radial, cos_phi, sin_phi)
    local = dr.select(is_specular, mirrored, cosine_weighted)
    weight = dr.select(is_specular, specular * _smith_g1(dr.abs(local.z), alpha), diffuse) / p_lobe
    wi = frame.to_world(local)
    return wi, dr.select((local.z > 0) & (dr.dot(wi, surface.face_normal) > 0), weight, 0)


def _ggx_reflection(wo: Any, alpha: Any, u: Any, cos_phi: Any, sin_phi: Any) -> Any:
    """Reflect about a visible normal, drawn as a spherical cap (Dupuy and Benyoub, 2023)."""
    stretch = mi.Vector3f(alpha, alpha, 1)
    view = dr.normalize(wo * stretch)
    z = (1 - u) * (1 + view.z) - view.z
    r = dr.safe_sqrt(1 - z * z)
    half = dr.normalize((mi.Vector3f(r * cos_phi, r * sin_phi, z) + view) * stretch)
    return 2 * dr.dot(wo, half) * half - wo
