"""Exact labels, from one unfiltered ray through the centre of each pixel."""

from functools import partial
from typing import Any

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np

from simgap.core.camera import Camera
from simgap.core.silhouettes import Silhouette
from simgap.render.frame import Labels
from simgap.render.hits import camera_direction, intersect
from simgap.render.lens import project
from simgap.render.poses import NEAR, spatial_labels
from simgap.render.tables import Tables, on_device
from simgap.worlds.scene import Instance, Scene

MAX_LAYERS = 4096  # surfaces that one ray passes through on its way to a hidden object


def trace_labels(tables: Tables, scene: Scene) -> Labels:
    camera = scene.camera
    shape = (scene.camera.height, scene.camera.width)
    ray = _centre_rays(tables, camera, dr.arange(mi.UInt32, camera.width * camera.height))
    surface = intersect(tables, tables.constants["eye"], ray, mi.Bool(True), coherent=True)
    outputs = (
        dr.select(surface.found, surface.instance + 1, 0),
        dr.select(
            surface.found, surface.distance * dr.dot(ray, tables.constants["forward"]), dr.inf
        ),
        dr.select(surface.found, surface.normal, 0),
    )
    dr.eval(outputs)
    owner = outputs[0].numpy().reshape(shape)
    depth = outputs[1].numpy().reshape(shape)
    normals = outputs[2].numpy().T.reshape(*shape, 3)

    classes = np.array([scene.sky_label, *(item.label for item in scene.instances)], np.uint8)
    areas = np.bincount(owner.ravel(), minlength=len(classes))[1:]
    things = [i for i, item in enumerate(scene.instances) if item.thing and areas[i]]
    ids = np.zeros(len(classes), np.uint16)
    ids[np.array(things, int) + 1] = np.arange(1, len(things) + 1)
    instances = ids[owner]
    semantic = classes[owner]
    for label, share in scene.filled.items():
        semantic[
            _gaps(semantic == label, depth, round(share * camera.width)) & (instances == 0)
        ] = label
    return Labels(semantic, instances, _objects(tables, scene, things, instances), depth, normals)


def _gaps(region: np.ndarray, depth: np.ndarray, width: int) -> np.ndarray:
    """The pixels seen through gaps in `region` of up to `width`; not those of what is in front."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width | 1, width | 1))
    nearness = 1 / depth
    return cv2.morphologyEx(nearness * region, cv2.MORPH_CLOSE, disc) > nearness


def _centre_rays(tables: Tables, camera: Camera, pixel: Any) -> Any:
    width = dr.opaque(mi.UInt32, camera.width)
    row = pixel // width
    return camera_direction(tables, mi.Float(pixel - row * width) + 0.5, mi.Float(row) + 0.5)


def _objects(tables: Tables, scene: Scene, things: list[int], instances: np.ndarray) -> list[dict]:
    if not things:
        return []
    extents = [_extent(scene.instances[i], scene.camera) for i in things]
    windows = [_window(box, scene.camera) for box, _ in extents]
    pixel_ids = np.arange(instances.size, dtype=np.uint32).reshape(instances.shape)
    shown = [instances[window] == n for n, window in enumerate(windows, start=1)]
    # Only a pixel that shows some other surface can hide a part of the object.
    doubtful = [pixel_ids[window][~own] for window, own in zip(windows, shown, strict=True)]
    hidden = _hidden(tables, scene.camera, things, doubtful, [span for _, span in extents])
    size = scene.camera.width, scene.camera.height
    sight = partial(_first_surfaces, tables)
    objects = []
    for n, ((rows, columns), own) in enumerate(zip(windows, shown, strict=True)):
        whole = own.copy()
        whole[~own] = hidden[n]
        visible, amodal = (Silhouette.of(mask, columns.start, rows.start) for mask in (own, whole))
        item = scene.instances[things[n]]
        full_box = extents[n][0].round(2)
        fraction = round(int(own.sum()) / int(whole.sum()), 4)
        box = full_box.clip(0, size * 2) if scene.full_boxes else visible.corners.ravel()
        if fraction >= scene.min_visible:
            objects.append(
                {
                    "instance_id": n + 1,
                    "label": item.label,
                    "box": box.tolist(),
                    "area": int(own.sum()),
                    "full_box": full_box.tolist(),
                    "visible_fraction": fraction,
                    "segmentation": visible.coded(size),
                    "full_segmentation": amodal.coded(size),
                    "oriented_box": visible.oriented_box(size).round(2).tolist(),
                    **spatial_labels(item, scene.camera, sight),
                }
            )
    return objects


def _first_surfaces(tables: Tables, directions: np.ndarray) -> np.ndarray:
    """How far from the camera the first surface lies, along each of `directions` (N, 3)."""
    padded = np.vstack([directions, directions[:1]]).astype(np.float32)  # see `_hidden`
    ray = mi.Vector3f(*(on_device(axis.copy()) for axis in padded.T))
    surface = intersect(tables, tables.constants["eye"], ray, mi.Bool(True), coherent=True)
    return dr.select(surface.found, surface.distance, dr.inf).numpy()[:-1]


def _extent(item: Instance, camera: Camera) -> tuple[np.ndarray, tuple[float, float]]:
    """The box round the whole object, seen or not, and its least and greatest depth."""
    to_camera = np.linalg.inv(camera.to_world) @ item.to_world
    corners = item.mesh.corners.reshape(-1, 3)
    points = (to_camera[:3, :3] @ corners.T + to_camera[:3, 3:]).T
    if camera.distortion:
        points = _along_edges(points)
    if points[:, 2].min() < NEAR:
        ends = np.roll(points.reshape(-1, 3, 3), 1, axis=1).reshape(-1, 3)
        crossing = (points[:, 2] < NEAR) != (ends[:, 2] < NEAR)
        a = points[crossing]
        b = ends[crossing]
        cuts = a + (b - a) * (NEAR - a[:, 2:]) / (b[:, 2:] - a[:, 2:])
        points = np.concatenate([points[points[:, 2] >= NEAR], cuts])
    x, y = project(camera, points).T
    return np.array([x.min(), y.min(), x.max(), y.max()]), (points[:, 2].min(), points[:, 2].max())


def _along_edges(points: np.ndarray) -> np.ndarray:
    """A lens bends straight edges, so long ones are cut up; each piece is a thin triangle."""
    ends = np.roll(points.reshape(-1, 3, 3), 1, axis=1).reshape(-1, 3)
    long = np.linalg.norm(ends - points, axis=1) > 0.05 * np.abs(points[:, 2])
    cuts = np.linspace(points[long], ends[long], 17, axis=1)
    return np.vstack(
        [points, np.stack([cuts[:, :-1], cuts[:, 1:], cuts[:, 1:]], axis=2).reshape(-1, 3)]
    )


def _window(box: np.ndarray, camera: Camera) -> tuple[slice, slice]:
    x0, y0, x1, y1 = np.clip(np.add(box, (-1, -1, 2, 2)), 0, (camera.width, camera.height) * 2)
    return slice(int(y0), int(y1)), slice(int(x0), int(x1))


def _hidden(
    tables: Tables,
    camera: Camera,
    things: list[int],
    pixels: list[np.ndarray],
    spans: list[tuple[float, float]],
) -> list[np.ndarray]:
    """For each thing, which of its `pixels` would show it if nothing else were there.

    Each ray walks from surface to surface through the thing's span of depths.
    """
    # Two idle lanes keep the arrays longer than one, which would compile as another kernel.
    counts = [*map(len, pixels), 2]
    ray = _centre_rays(tables, camera, on_device(np.concatenate([*pixels, np.zeros(2, np.uint32)])))
    wanted = on_device(np.repeat(np.array([*things, 0], np.uint32), counts))
    depths = np.repeat(np.array([*spans, (1, 0)], np.float32).T, counts, axis=1)
    per_depth = 1 / dr.dot(ray, tables.constants["forward"])
    start = on_device(depths[0]) * per_depth * 0.999
    stop = on_device(depths[1]) * per_depth

    def step(t: Any, reached: Any, layers: Any) -> tuple[Any, Any, Any]:
        origin = tables.constants["eye"] + t * ray
        at = intersect(tables, origin, ray, mi.Bool(True), coherent=True)
        onward = dr.select(at.found, (t + at.distance) * (1 + 1e-5), dr.inf)
        return onward, at.found & (at.instance == wanted), layers + 1

    _, reached, _ = dr.while_loop(
        (start, mi.Bool(False), mi.UInt32(0)),
        lambda t, reached, layers: ~reached & (t <= stop) & (layers < MAX_LAYERS),
        step,
    )
    return np.split(reached.numpy(), np.cumsum(counts[:-1]))[:-1]
