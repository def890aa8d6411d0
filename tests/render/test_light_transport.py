import drjit as dr
import mitsuba as mi
import numpy as np
import pytest
from samples import GREY, box, scene
from scipy import stats

from simgap.render.hits import Surface
from simgap.render.sampler import sobol_2d
from simgap.render.scattering import reflected, scatter
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source
from simgap.render.tracer import Tracer
from simgap.worlds.scene import Material, Texture, glossy, metal

ENGINES = ("lambert", "raytrace", "pathtrace")
FLOOR = ((-500, -500, -1), (500, 500, 0))


@pytest.fixture(scope="module")
def tracer():
    return Tracer()


def radiance(tracer, scene, noise_seed=0, **settings):
    return tracer.trace(scene, TraceSettings(**settings), noise_seed).radiance


def test_white_objects_vanish_in_a_furnace(tracer):
    white = Material((1, 1, 1))
    corner = [box((3, -2, 0), (4, 2, 3), white), box((0, -2, -1), (4, 2, 0), white)]
    assert radiance(tracer, scene(corner, sky=0.7), bounces=64) == pytest.approx(0.7, rel=1e-4)


@pytest.mark.parametrize("bounces", [0, 1, 3, 40])
def test_a_closed_glowing_room_sums_the_geometric_series(tracer, bounces):
    room = box((-2, -2, -1), (2, 2, 3), Material((0.5, 0.5, 0.5), glow=2))
    # The last scattered ray still finds emission, so there are bounces + 2 terms.
    expected = sum(0.5**k for k in range(bounces + 2))
    assert radiance(tracer, scene([room]), bounces=bounces, spp=64).mean() == pytest.approx(
        expected, rel=3e-3
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sunlit_plane(tracer, engine):
    albedo, irradiance = np.array([0.2, 0.4, 0.6]), np.array([3.0, 2.0, 1.0])
    light = {"sun_direction": (0.6, 0, 0.8), "sun_irradiance": tuple(irradiance)}
    plane = scene([box(*FLOOR, Material(tuple(albedo)))], sky=0.25, pitch=-60, **light)
    expected = albedo * (irradiance * 0.8 / np.pi + 0.25)
    assert radiance(tracer, plane, engine=engine).mean(axis=(0, 1)) == pytest.approx(
        expected, rel=2e-3
    )


def test_only_lambert_ignores_a_shadow_and_a_mirror(tracer):
    sun = {"sky": 0, "pitch": -80, "sun_irradiance": (np.pi,) * 3}
    shaded = scene([box(*FLOOR), box((-9, -9, 2), (9, 9, 3), Material((0, 0, 0)))], **sun)
    assert [radiance(tracer, shaded, engine=e).mean() for e in ENGINES] == pytest.approx(
        [0.5, 0, 0], abs=1e-5
    )
    lamp = box((-3, -50, -50), (-2, 50, 50), Material((1, 1, 1), glow=4))
    mirror = scene([box((2, -50, -50), (3, 50, 50), metal((0.5, 0.5, 0.5), 0.005)), lamp], sky=0)
    seen = [radiance(tracer, mirror, engine=engine, bounces=1).mean() for engine in ENGINES]
    assert seen == pytest.approx([0, 2, 2], abs=0.01)


def test_haze_follows_beers_law(tracer):
    wall = box((50, -99, -99), (51, 99, 99), Material((0, 0, 0)))
    hazy = scene([wall], size=(33, 25), haze=0.02, haze_colour=(1, 1, 1))
    assert radiance(tracer, hazy)[12, 16] == pytest.approx(1 - np.exp(-1), rel=1e-3)


def test_a_texture_lies_upright_and_repeats(tracer):
    stripes = Texture(np.float32([[[1, 0, 0]], [[0, 0.25, 0]]]), span=1)
    wall = box((2, -9, -9), (3, 9, 9), Material((1, 1, 1), stripes))
    column = radiance(tracer, scene([wall]), spp=4)[:, 16]
    # Heights 1.25, 0.75 and 1.75 on the wall.
    assert column[[8, 15, 1]] == pytest.approx(
        np.array([[1, 0, 0], [0, 0.25, 0], [0, 0.25, 0]]), abs=2e-3
    )


def mitsuba_bsdf(material):
    colour = {"type": "rgb", "value": list(material.colour)}
    diffuse = {"type": "diffuse", "reflectance": colour}
    rough = {
        "type": "roughconductor",
        "material": "none",
        "distribution": "ggx",
        "alpha": material.alpha,
    }
    if material.metal:
        return {**rough, "specular_reflectance": colour}
    return {"type": "blendbsdf", "weight": material.facing, "a": diffuse, "b": rough}


def test_snapshots_equal_renders_of_their_own(tracer):
    view = scene([box((3, -1, 0), (4, 1, 2), GREY), box((-9, -9, -1), (9, 9, 0), GREY)], 0.5)
    for count, frame in zip(
        (3, 8), tracer.snapshots(view, TraceSettings(), 0, [3, 8]), strict=True
    ):
        assert frame.radiance == pytest.approx(radiance(tracer, view, spp=count), rel=1e-5)


def test_highlights_add_a_glint_to_gloss_alone(tracer):
    def lit(material, highlights):
        floor = [box((-90, -90, -1), (90, 90, 0), material)]
        view = scene(floor, 0.1, pitch=-37, sun_direction=(0.8, 0, 0.6), sun_irradiance=(3, 3, 3))
        return radiance(tracer, view, engine="lambert", highlights=highlights)

    shiny = GREY._replace(facing=0.04, grazing=1, alpha=0.1)
    assert lit(GREY, True) == pytest.approx(lit(GREY, False), rel=1e-4)
    assert lit(shiny, True).max() > 2 * lit(shiny, False).max()


def test_agrees_with_mitsubas_path_integrator(tracer):
    plastic = Material((0.1, 0.3, 0.7), None, 0.3, 0.3, 0.25)
    blocks = [
        ((-9, -9, -1), (9, 9, 0), GREY),
        ((3, 0.2, -0.5), (4, 1.4, 1.6), Material((0.8, 0.15, 0.1))),
        ((3.5, -1.6, -0.5), (4.5, -0.4, 1.2), metal((0.9, 0.7, 0.3), 0.3)),
        ((2.2, -0.5, -0.5), (2.8, 0.1, 0.5), plastic),
    ]
    sun = (-0.48, 0.6, 0.64)
    own = scene(
        [box(*block) for block in blocks],
        0.4,
        pitch=-10,
        sun_direction=sun,
        sun_irradiance=(3, 3, 3),
    )
    ours = radiance(tracer, own, spp=1024, bounces=3)

    transform, forward = mi.ScalarTransform4f, own.camera.to_world[:3, 2]
    film = {"type": "hdrfilm", "width": 32, "height": 24, "rfilter": {"type": "box"}}
    look = transform().look_at([0, 0, 1], np.add(forward, [0, 0, 1]).tolist(), [0, 0, 1])
    described = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 5},
        "sensor": {"type": "perspective", "fov": 60, "to_world": look, "film": film},
        "sky": {"type": "constant", "radiance": {"type": "rgb", "value": 0.4}},
        "sun": {
            "type": "directional",
            "direction": [-x for x in sun],
            "irradiance": {"type": "rgb", "value": 3},
        },
    }
    for i, (low, high, material) in enumerate(blocks):
        place = (
            transform()
            .translate((np.add(low, high) / 2).tolist())
            .scale((np.subtract(high, low) / 2).tolist())
        )
        described[f"block{i}"] = {"type": "cube", "to_world": place, "bsdf": mitsuba_bsdf(material)}
    # A compiled variant would build in every mesh that other tests left alive, for minutes.
    with mi.variant_context("scalar_rgb"):
        stock = mi.load_dict(described)
        first, second = (np.array(mi.render(stock, spp=1024, seed=seed)) for seed in (1, 2))
    noise = np.sqrt(np.mean((first - second) ** 2))
    assert np.sqrt(np.mean((ours - first) ** 2)) < noise
    assert ours.mean(axis=(0, 1)) == pytest.approx((first + second).mean(axis=(0, 1)) / 2, rel=3e-3)


def surface_of(material):
    up = mi.Vector3f(0, 0, 1)
    values = (mi.Float(float(value)) for value in material[2:])
    return Surface(True, 0, 0, up, up, up, mi.Vector3f(*material.colour), *values)


@pytest.mark.parametrize(
    "material", [GREY, glossy((0.3, 0.3, 0.3), 0.2), metal((0.8, 0.8, 0.8), 0.4)]
)
def test_sampled_directions_follow_the_brdf(tracer, material):
    surface, wo, count = surface_of(material), mi.Vector3f(0.8, 0, 0.6), 400_000
    wi, weight = scatter(surface, wo, mi.Point2f(np.random.default_rng(0).random((2, count))))
    (x, y, z), weight = wi.numpy(), np.broadcast_to(weight.x.numpy(), count)
    cells = ((z, np.arctan2(y, x)), 8, ((0, 1), (-np.pi, np.pi)))
    observed, variance = (np.histogramdd(*cells, weights=w)[0] for w in (weight, weight**2))

    z, phi = np.meshgrid(*((np.arange(400) + 0.5) / 400,) * 2, indexing="ij")
    r, phi = np.sqrt(1 - z**2), (phi - 0.5) * 2 * np.pi
    grid = mi.Vector3f(np.float32([r * np.cos(phi), r * np.sin(phi), z]).reshape(3, -1))
    values = reflected(surface, wo, grid).x.numpy().reshape(8, 50, 8, 50)
    expected = values.mean(axis=(1, 3)) * 2 * np.pi / 64 * count
    assert stats.chi2.sf(((observed - expected) ** 2 / variance).sum(), 64) > 0.001


def test_sobol_points_fill_every_elementary_interval(tracer):
    x, y = sobol_2d(dr.arange(mi.UInt32, 64), mi.UInt32(12345), mi.UInt32(3)).numpy()
    for bits in range(7):
        cells = (x * 2**bits).astype(int) * 2 ** (6 - bits) + (y * 2 ** (6 - bits)).astype(int)
        assert sorted(cells) == list(range(64))


def test_a_frame_in_many_launches_equals_one_launch(tracer, monkeypatch):
    street = load_source("street").world.sample(0, 0, (64, 48))
    whole = radiance(tracer, street, spp=8)
    monkeypatch.setattr("simgap.render.tracer.MAX_LANES", 5000)
    assert np.array_equal(radiance(tracer, street, spp=8), whole)


@pytest.mark.parametrize("engine", ENGINES)
def test_new_scenes_compile_no_new_kernel(tracer, engine):
    def kernels(frames):
        with dr.kernel_history() as history:
            for frame in frames:
                radiance(tracer, world.sample(5, frame, (48, 36)), frame, engine=engine)
        return {entry.hash for entry in history if entry.type == dr.KernelType.JIT}

    world = load_source("street").world
    first = kernels(range(2))
    assert first
    assert kernels(range(2, 8)) <= first
