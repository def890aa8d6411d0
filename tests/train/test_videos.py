import json

import cv2
import numpy as np
import pytest
from PIL import Image
from samples import photo, squares, video, write

import simgap
from simgap.data import videos


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    small = {"weights": "random", "batch": 2, "steps": 1, "random_crop": 64}
    return simgap.train(squares(folder / "data"), folder / "m", model="masks-test_resnet", **small)


def decoded(path):
    capture = cv2.VideoCapture(str(path))
    return [capture.retrieve()[1][..., ::-1] for _ in iter(capture.grab, False)]


def test_a_video_gives_what_the_folder_of_its_frames_gives(detector, tmp_path):
    film = video(tmp_path / "film.mp4", 5)
    for number, frame in enumerate(decoded(film)):
        write(tmp_path / f"frames/film_{number:07d}.png", frame)
    simgap.predict(detector, film, "of-film", draw=False)
    simgap.predict(detector, "frames", "of-frames", draw=False)
    first, second = (
        json.loads((tmp_path / name / "predictions.json").read_text())
        for name in ("of-film", "of-frames")
    )
    assert first["annotations"]
    assert first["annotations"] == second["annotations"]


def test_each_video_of_a_folder_is_drawn_whole_and_keeps_its_length(cli, detector, tmp_path):
    video(tmp_path / "mixed/take.mp4", 7)
    video(tmp_path / "mixed/take_2.mp4", 3)  # by name, its frames fall among the other's
    write(tmp_path / "mixed/still.png", photo())
    assert cli("predict", detector, "mixed", "--out", "found", "--every", 2).code == 0
    drawn = tmp_path / "found/drawn"
    assert [len(decoded(drawn / name)) for name in ("take.mp4", "take_2.mp4")] == [4, 2]
    assert videos.frame_rate(drawn / "take.mp4") == 5
    assert Image.open(drawn / "still.jpg").size == (40, 30)


def test_a_segmenter_writes_a_mask_for_each_frame(model, tmp_path):
    simgap.predict(model, video(tmp_path / "film.mp4", 7), "found", every=3)
    names = sorted(path.stem for path in (tmp_path / "found").glob("*.png"))
    assert names == ["film_0000000", "film_0000003", "film_0000006"]


def test_the_frames_are_those_that_their_names_say(tmp_path):
    samples = videos.frame_samples("film", video(tmp_path / "film.mp4", 100), 30)
    blues = [picture[9, 9, 2] for picture in videos.pictures(samples)]
    assert np.array(blues) == pytest.approx([0, 30, 60, 90], abs=7)


def test_a_video_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(videos, "MAX_PREDICTED", 4)
    with pytest.raises(simgap.SimgapError, match="raise --every"):
        videos.frame_samples("film", video(tmp_path / "film.mp4", 9), 2)
