from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from samples import box, scene, write

from simgap import SimgapError
from simgap.render.settings import TraceSettings
from simgap.render.tracer import Tracer
from simgap.worlds.calibration import Calibration, read_calibration

MATRIX = np.array([[150.0, 0, 163.5], [0, 145, 115.25], [0, 0, 1]])
PLUMB_BOB = [-0.25, 0.07, 0.002, -0.003, -0.002]
ROS = """image_width: 320
image_height: 240
camera_matrix: {rows: 3, cols: 3, data: [150, 0, 163.5, 0, 145, 115.25, 0, 0, 1]}
distortion_model: %s
distortion_coefficients: {rows: 1, data: %s}
"""


def saved_by_opencv(path):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in (("image_width", 320), ("image_height", 240), ("camera_matrix", MATRIX)):
        storage.write(key, value)
    storage.write("distortion_coefficients", np.array([PLUMB_BOB]))
    storage.release()
    return path


def test_calibration_files_of_opencv_and_ros_agree(tmp_path):
    expected = read_calibration(write(tmp_path / "ros.yaml", ROS % ("plumb_bob", PLUMB_BOB)))
    assert (expected["fy"], expected["cx"], expected["distortion"]) == (145, 163.5, PLUMB_BOB)
    for suffix in ("yml", "xml", "json"):
        assert read_calibration(saved_by_opencv(tmp_path / f"a.{suffix}")) == expected
    with pytest.raises(SimgapError, match="it needs camera_matrix"):
        read_calibration(write(tmp_path / "b.yaml", "fx: 3"))


@pytest.mark.parametrize(
    ("model", "coefficients"),
    [("plumb_bob", PLUMB_BOB), ("plumb_bob", [0] * 5), ("fisheye", [0.08, -0.01, 0.002, 0])],
)
def test_points_projected_by_opencv_land_on_the_labels(tmp_path, model, coefficients):
    def by_opencv(points):
        project = cv2.fisheye.projectPoints if model == "fisheye" else cv2.projectPoints
        return project(
            np.array([points], float),
            np.zeros(3),
            np.zeros(3),
            MATRIX,
            np.array(coefficients, float),
        )[0].reshape(-1, 2)

    spots = [(x, y, 4.0) for x in (-3.6, -1, 0.3, 3.4) for y in (-2.6, 0.2, 2.7)]
    markers = [
        box((z, -x - 0.15, -y - 0.15), (z + 1e-4, -x + 0.15, -y + 0.15), thing=True)
        for x, y, z in spots
    ]
    view = scene(
        markers,
        size=(320, 240),
        position=(0, 0, 0),
        sky=0,
        sun_direction=(-1, 0, 0),
        sun_irradiance=(3, 3, 3),
    )
    optics = Calibration(
        **read_calibration(write(tmp_path / "a.yaml", ROS % (model, coefficients)))
    )
    frame = Tracer().trace(
        replace(view, camera=optics.applied(view.camera)), TraceSettings(engine="lambert", spp=16)
    )
    for item, (x, y, z), expected in zip(
        frame.labels.objects, spots, by_opencv(spots), strict=True
    ):
        rows, columns = np.nonzero(frame.labels.instances == item["instance_id"])
        assert [columns.mean(), rows.mean()] == pytest.approx(expected, abs=0.5)
        assert frame.labels.depth[rows, columns] == pytest.approx(4, abs=1e-3)
        assert frame.radiance[rows, columns].mean() > 0.8 * 0.5 * 3 / np.pi
        corners = (
            by_opencv([(x + dx, y + dy, z) for dx in (-0.15, 0, 0.15) for dy in (-0.15, 0, 0.15)])
            + 0.5
        )
        assert item["full_box"] == pytest.approx(
            [*corners.min(axis=0), *corners.max(axis=0)], abs=0.05
        )
        assert item["box"] == pytest.approx(item["full_box"], abs=1)


def test_the_camera_option(tmp_path, cli):
    command = (
        "render",
        "street",
        "-n",
        1,
        "--engine",
        "lambert",
        "--camera",
        saved_by_opencv(tmp_path / "a.yml"),
    )
    assert (
        cli(*command, "--out", "own").code
        == cli(*command, "--out", "half", "--size", "160x120").code
        == 0
    )
    own, half = (np.array(Image.open(f"{name}/semantic/000000.png")) for name in ("own", "half"))
    assert own.shape == (240, 320) and (own[::2, ::2] == half).mean() > 0.9
    assert "another shape" in cli(*command, "--out", "square", "--size", "99x99").refusal()
    folding = write(tmp_path / "b.yaml", ROS % ("plumb_bob", [-0.9, 0, 0, 0, 0]))
    assert "folds over" in cli(*command[:-1], folding, "--out", "folded").refusal()
