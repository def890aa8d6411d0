"""What a ray meets: camera rays, surfaces with their materials, and the sky."""

from typing import Any, NamedTuple

import drjit as dr
import mitsuba as mi

from simgap.render.tables import HOLE, INSTANCE_WORDS, MATERIAL_WORDS, TRIANGLE_WORDS, Tables

MAX_HOLES = 256  # that one ray passes through


class Surface(NamedTuple):
    found: Any
    distance: Any
    instance: Any  # its position in the scene's list
    origin: Any  # just off the surface, on the side that the ray came from
    face_normal: Any  # towards the ray's origin
    normal: Any  # for shading, on the same side
    colour: Any
    facing: Any
    grazing: Any
    alpha: Any
    metal: Any
    glow: Any


def camera_direction(tables: Tables, x: Any, y: Any) -> Any:
    """The unit vector through the image position (x, y), in pixels."""
    c = tables.constants
    u = (x - c["centre"].x) / c["focal"].x
    v = (y - c["centre"].y) / c["focal"].y
    if tables.ray_slopes is not None:
        u, v = _through_lens(tables, x, y)
    return dr.normalize(c["forward"] + u * c["right"] + v * c["down"])


def _through_lens(tables: Tables, x: Any, y: Any) -> Any:
    """Interpolate between the rays through the pixel's corners."""
    width = tables.constants["width"]
    height = tables.constants["height"]
    left = dr.minimum(dr.floor(x), width - 1)
    top = dr.minimum(dr.floor(y), height - 1)

    def corner(dx: int, dy: int) -> Any:
        index = mi.UInt32(top + dy) * mi.UInt32(width + 1) + mi.UInt32(left + dx)
        return mi.Vector2f(*_row(tables.ray_slopes, index, 2, True))

    above, below = (dr.lerp(corner(0, dy), corner(1, dy), x - left) for dy in (0, 1))
    return dr.lerp(above, below, y - top)


def sun_at(tables: Tables, u: Any) -> tuple[Any, Any]:
    """A direction to one of the suns, from a point of the unit square, and its irradiance."""
    scaled = u.x * tables.constants["suns"]
    number = dr.minimum(dr.floor(scaled), tables.constants["suns"] - 1)
    sun = _row(tables.suns, mi.UInt32(number), 8, True)
    disc = mi.warp.square_to_uniform_disk(mi.Point2f(scaled - number, u.y)) * sun[3]
    direction = mi.Frame3f(mi.Vector3f(*sun[:3])).to_world(mi.Vector3f(disc.x, disc.y, 1))
    return dr.normalize(direction), mi.Vector3f(*sun[4:7])


def _row(table: Any, index: Any, words: int, active: Any) -> list[Any]:
    array = getattr(dr, "cuda" if dr.backend_v(table) == dr.JitBackend.CUDA else "llvm").ad
    kind = array.ArrayXf if dr.is_float_v(table) else array.ArrayXu
    return list(dr.gather(kind, table, index, active, shape=(words, dr.width(index))))


def _floats(words: list[Any]) -> list[Any]:
    return [dr.reinterpret_array(mi.Float, word) for word in words]


def _unpack(word: Any) -> Any:
    return mi.Vector3f(*(mi.Float((word >> shift) & 1023) for shift in (0, 10, 20)))


def intersect(tables: Tables, origin: Any, direction: Any, active: Any, coherent: bool) -> Surface:
    """The first solid surface. Colour, shadows and labels all pass through holes here."""
    if not tables.has_holes:
        return _first_surface(tables, origin, direction, active, coherent)[0]

    def pass_hole(skipped: Any, going: Any, layers: Any) -> tuple[Any, Any, Any]:
        at, is_hole = _first_surface(
            tables, origin + skipped * direction, direction, going, coherent
        )
        beyond = (skipped + at.distance) * (1 + 1e-5) + 1e-5 * dr.max(dr.abs(at.origin)) + 1e-6
        return dr.select(is_hole, beyond, skipped), is_hole, layers + 1

    start = (mi.Float(0), mi.Bool(active), mi.UInt32(0))
    skipped = dr.while_loop(
        start, lambda _, going, layers: going & (layers < MAX_HOLES), pass_hole
    )[0]
    solid, _ = _first_surface(tables, origin + skipped * direction, direction, active, coherent)
    return solid._replace(distance=dr.select(solid.found, solid.distance + skipped, 0))


def _first_surface(
    tables: Tables, origin: Any, direction: Any, active: Any, coherent: bool
) -> tuple[Surface, Any]:
    """The first surface, and whether the ray meets it at a hole."""
    ray = mi.Ray3f(mi.Point3f(origin), direction)
    hit = tables.accelerator.ray_intersect_preliminary(ray, coherent=coherent, active=active)
    found = active & hit.is_valid()
    instance = _row(tables.instances, hit.instance_index, INSTANCE_WORDS, found)
    triangle = _row(tables.triangles, instance[9] + hit.prim_index, TRIANGLE_WORDS, found)
    material = _row(tables.materials, instance[10] + triangle[12], MATERIAL_WORDS, found)

    b1, b2 = dr.select(found, hit.prim_uv, 0)
    weights = (1 - b1 - b2, b1, b2)
    face_normal, normal = _normals(instance, triangle, weights, direction)
    uv = _floats(triangle[6:12])
    u, v = (sum(w * x for w, x in zip(weights, uv[axis::2], strict=True)) for axis in (0, 1))
    texel = _texel(tables, material, u, v, found)
    colour = mi.Vector3f(*_floats(material[:3])) * dr.square(_unpack(texel) / 1023)

    distance = dr.select(found, hit.t, 0)
    point = origin + distance * direction
    clearance = 2e-4 + 1e-5 * (distance + dr.max(dr.abs(point)))  # above float32's error
    lifted = point + clearance * face_normal
    return Surface(
        found, distance, instance[11], lifted, face_normal, normal, colour, *_floats(material[3:8])
    ), (texel & HOLE) != 0


def _normals(instance: list[Any], triangle: list[Any], weights: Any, direction: Any) -> Any:
    matrix = _floats(instance[:9])

    def to_world(normal: Any) -> Any:
        rows = (dr.dot(mi.Vector3f(*matrix[i : i + 3]), normal) for i in (0, 3, 6))
        world = mi.Vector3f(*rows)
        return world * dr.rsqrt(dr.maximum(dr.squared_norm(world), 1e-30))

    face = to_world(mi.Vector3f(*_floats(triangle[:3])))
    face = dr.select(dr.dot(face, direction) > 0, -face, face)
    smooth = to_world(
        sum(w * (_unpack(n) - 511) for w, n in zip(weights, triangle[3:6], strict=True))
    )
    smooth = dr.select(dr.dot(smooth, face) < 0, -smooth, smooth)
    # Near a silhouette a smooth normal can point away from the viewer.
    return face, dr.select(dr.dot(smooth, direction) < -1e-3, smooth, face)


def _texel(tables: Tables, material: list[Any], u: Any, v: Any, active: Any) -> Any:
    """The nearest texel; the spread of samples over a pixel does the filtering."""
    width, height, per_span = _floats(material[9:12])
    u = u * per_span
    v = v * per_span
    column = dr.minimum(dr.floor((u - dr.floor(u)) * width), width - 1)
    row = dr.minimum(dr.floor((v - dr.floor(v)) * height), height - 1)
    index = material[8] + mi.UInt32(row) * mi.UInt32(width) + mi.UInt32(column)
    return dr.gather(mi.UInt32, tables.texels, index, active)


def unblocked(tables: Tables, origin: Any, direction: Any, active: Any, coherent: bool) -> Any:
    if tables.has_holes:
        return active & ~intersect(tables, origin, direction, active, coherent).found
    ray = mi.Ray3f(mi.Point3f(origin), direction)
    return active & ~tables.accelerator.ray_test(ray, coherent=coherent, active=active)


def sky_radiance(tables: Tables, direction: Any, active: Any, whole: bool = False) -> Any:
    """The sky along `direction`, less what the suns carry; or `whole` and smooth, to be seen."""
    rows = tables.constants["sky_rows"]
    columns = tables.constants["sky_columns"]
    x = dr.atan2(direction.y, direction.x) * dr.inv_two_pi * columns
    y = dr.safe_acos(direction.z) * dr.inv_pi * rows

    def at(x: Any, y: Any) -> Any:
        column = dr.clip(dr.floor(x - columns * dr.floor(x / columns)), 0, columns - 1)
        index = mi.UInt32(dr.clip(dr.floor(y), 0, rows - 1)) * mi.UInt32(columns) + mi.UInt32(
            column
        )
        *radiance, share = _row(tables.sky, index, 4, active)
        return mi.Vector3f(*radiance) * (1 if whole else share)

    if not whole:
        return at(x, y)
    left = dr.floor(x - 0.5) + 0.5
    top = dr.floor(y - 0.5) + 0.5
    above, below = (dr.lerp(at(left, row), at(left + 1, row), x - left) for row in (top, top + 1))
    return dr.lerp(above, below, y - top)
