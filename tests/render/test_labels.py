from dataclasses import replace

import numpy as np
import pytest
from samples import box, scene

from simgap.render.settings import TraceSettings
from simgap.render.source import load_source
from simgap.render.tables import Pool
from simgap.render.tracer import Tracer
from simgap.worlds.meshes import MeshBuilder

SIZE = (200, 100)
FOCAL = 100 / np.tan(np.radians(30))


@pytest.fixture(scope="module")
def tracer():
    return Tracer()


def labels_of(tracer, instances):
    return tracer.trace(
        scene(instances, size=SIZE, position=(0, 0, 0)), TraceSettings(spp=1)
    ).labels


def panel(x0, y0, x1, y1, depth, **more):
    """A thin box whose front covers exactly these pixel bounds."""
    y, z = (100 - np.array([x1, x0])) * depth / FOCAL, (50 - np.array([y1, y0])) * depth / FOCAL
    return box((depth, y[0], z[0]), (depth + 1e-3, y[1], z[1]), **more)


def test_depth_and_normals_of_a_sphere(tracer):
    mesh = MeshBuilder()
    mesh.ellipsoid((0, 0, 0), (1, 1, 1), sides=200)
    to_world = np.diag([2.0, 2, 2, 1])
    to_world[0, 3] = 10
    labels = labels_of(
        tracer, [box((0,) * 3, (1,) * 3)._replace(mesh=mesh.build(), to_world=to_world)]
    )
    v, u = (np.mgrid[:100, :200] + 0.5 - np.array([50, 100])[:, None, None]) / FOCAL
    a = 1 + u**2 + v**2
    inside = 100 - 96 * a > 0.5
    depth = (10 - np.sqrt(np.where(inside, 100 - 96 * a, 0))) / a
    assert labels.depth[inside] == pytest.approx(depth[inside], abs=3e-3)
    normals = np.stack([depth - 10, -u * depth, -v * depth], axis=-1) / 2
    assert labels.normals[inside] == pytest.approx(normals[inside], abs=0.01)
    assert np.isinf(labels.depth[100 - 96 * a < 0]).all()


def test_edge_pixels_are_never_a_blend(tracer):
    labels = labels_of(
        tracer, [panel(20.3, 10.7, 60.6, 40.2, 5, label=1), panel(-9, -9, 150, 120, 20, label=4)]
    )
    assert np.unique(labels.depth.round(2)).tolist() == [5, 20, np.inf]
    assert np.unique(labels.semantic).tolist() == [1, 4, 9]
    assert (labels.semantic == 1).sum() == (labels.semantic[11:40, 20:61] == 1).sum() == 29 * 41


def test_hidden_and_subpixel_objects_get_no_box_and_a_half_hidden_one_says_so(tracer):
    things = [
        panel(20, 20, 60, 40, 10, thing=True),
        panel(45, 22, 55, 30, 12, thing=True),
        panel(150.6, 50.6, 150.9, 50.9, 8, thing=True),
    ]
    (seen,) = labels_of(tracer, [*things, panel(30, 0, 100, 100, 5)]).objects
    assert (seen["box"], seen["area"], seen["visible_fraction"]) == ([20, 20, 30, 40], 200, 0.25)
    assert seen["full_box"] == pytest.approx([20, 20, 60, 40], abs=0.02)


def test_an_object_that_passes_the_camera_has_a_finite_full_box(tracer):
    (seen,) = labels_of(tracer, [box((-2, 1, -0.5), (4, 2, 0.5), thing=True)]).objects
    assert seen["full_box"][2] == pytest.approx(100 - FOCAL / 4, abs=0.01)
    assert (seen["box"][0], seen["visible_fraction"]) == (0, 1)


def test_copies_of_one_mesh_each_get_an_id(tracer):
    first = panel(10, 10, 30, 30, 10, thing=True)
    shifted = np.eye(4)
    shifted[1, 3] = -50 * 10 / FOCAL
    labels = labels_of(tracer, [first, first._replace(to_world=shifted)])
    assert [item["box"] for item in labels.objects] == [[10, 10, 30, 30], [60, 10, 80, 30]]
    assert (labels.instances[20, 20], labels.instances[20, 70]) == (1, 2)


def test_an_empty_scene_is_all_sky(tracer):
    labels = labels_of(tracer, [])
    assert (labels.semantic == 9).all() and not labels.objects


def test_visible_fractions_equal_those_of_objects_traced_alone(tracer):
    street = load_source("street").world.sample(0, 4, (160, 120))
    settings = TraceSettings(engine="lambert", spp=1)
    objects = tracer.trace(street, settings).labels.objects
    alone = {}
    for item in (item for item in street.instances if item.thing):
        for own in tracer.trace(
            type(street)((item,), street.camera, street.light), settings
        ).labels.objects:
            alone[tuple(own["full_box"])] = own["area"]
    assert min(item["visible_fraction"] for item in objects) < 0.9
    for item in objects:
        assert item["visible_fraction"] == pytest.approx(
            item["area"] / alone[tuple(item["full_box"])], abs=0.01
        )


def test_labels_are_the_same_under_every_engine(tracer):
    street = load_source("street").world.sample(0, 1, (160, 120))
    first, *others = (
        tracer.trace(street, TraceSettings(engine=e, spp=2))
        for e in ("lambert", "raytrace", "pathtrace")
    )
    assert first.labels.objects
    for other in others:
        assert not np.array_equal(first.radiance, other.radiance)
        np.testing.assert_equal(vars(first.labels), vars(other.labels))


def test_a_full_pool_starts_afresh_and_keeps_what_is_asked_for(tracer, monkeypatch):
    class Item:
        def __init__(self, value):
            self.words = np.full(30, value, np.uint32)

    monkeypatch.setattr("simgap.render.tables.POOL_WORDS", 100)
    pool, lasting = Pool(lambda item: item.words), Item(999)
    for value in range(20):
        passing = Item(value)
        starts, words = pool.offsets([lasting, passing]), pool.words.numpy()
        assert [words[starts[item] + 29] for item in (lasting, passing)] == [999, value]
        assert len(words) <= 180


def test_gaps_in_a_crown_are_filled_but_not_what_stands_before_it(tracer):
    twigs = [panel(x, 20, x + 2, 60, 10, label=3) for x in range(20, 80, 5)]
    view = scene([*twigs, panel(52, 0, 54, 100, 5, label=255)], size=SIZE, position=(0, 0, 0))
    exact, filled = (
        tracer.trace(replace(view, filled={3: share}), TraceSettings(spp=1)).labels
        for share in (0, 0.03)
    )
    assert (exact.semantic[40, 20:77] == 3).sum() == 24
    assert np.flatnonzero(filled.semantic[40] != 9).tolist() == list(range(20, 77))
    assert np.flatnonzero(filled.semantic[40] == 255).tolist() == [52, 53]
    assert np.array_equal(exact.depth, filled.depth)


def test_boxes_by_another_convention(tracer):
    things = [panel(-10, 20, 70, 40, 10, thing=True), panel(95, 60, 101, 80, 10, thing=True)]
    view = scene([*things, panel(35, 0, 100, 100, 5)], size=SIZE, position=(0, 0, 0))
    (kept,) = tracer.trace(
        replace(view, full_boxes=True, min_visible=0.2), TraceSettings(spp=1)
    ).labels.objects
    assert (kept["box"], kept["visible_fraction"]) == (
        pytest.approx([0, 20, 70, 40], abs=0.02),
        0.5,
    )
