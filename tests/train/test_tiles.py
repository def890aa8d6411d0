import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import simgap
from simgap import SimgapError
from simgap.core.labels import Boxes, Sample
from simgap.core.tiles import merged, tile_windows
from simgap.train.card import ModelCard
from simgap.train.settings import TrainSettings
from simgap.train.tiling import with_tiles


@given(st.integers(0, 10**6), st.integers(300, 4000), st.integers(300, 3000), st.floats(1.2, 8))
def test_a_perfect_detector_finds_each_object_once_through_tiles(seed, width, height, across):
    rng = np.random.default_rng(seed)
    size = np.array([width, height])
    sides = size * np.exp(rng.uniform(-5, -0.5, (12, 1)))
    corners = rng.random((12, 2)) * (size - sides)
    objects = Boxes.of(np.hstack([corners, corners + sides]), range(12), scores=rng.random(12))
    windows = tile_windows((width, height), across)
    by_tile = [objects.within(window).moved(1, np.negative(window[:2])) for window in windows]
    found = merged(objects, by_tile, windows, (width, height))
    assert found.xyxy[np.argsort(found.labels)] == pytest.approx(objects.xyxy)


@pytest.mark.parametrize(
    ("size", "side", "tiles"),
    [((3840, 2160), 24, 6), ((3840, 2160), 50, 3), ((3840, 2160), 200, 1), ((640, 480), 8, 1)],
)
def test_tiles_are_chosen_only_where_shrinking_loses_objects(tmp_path, size, side, tiles):
    Image.new("L", size).save(tmp_path / "a.png")
    boxes = Boxes.of([(0, 0, side, side), (0, 0, 400, 400)], [0, 1])
    samples = [Sample("a", tmp_path / "a.png", boxes=boxes)]
    assert with_tiles(TrainSettings(model="centres-dinov2-s"), samples).tiles == tiles


def specks(folder, rng):
    for split, count in (("train", 5), ("val", 2)):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number in range(count):
            pixels = np.full((320, 480, 3), rng.integers(90, 130, 3), np.uint8)
            places = np.column_stack(
                [np.arange(4) * 115 + rng.integers(90), rng.integers(300, size=4)]
            )
            for x, y in places:
                pixels[y : y + 20, x : x + 20] = (255, 0, 0)
            Image.fromarray(pixels).save(folder / f"images/{split}/{split}{number}.png")
            rows = [f"0 {(x + 10) / 480} {(y + 10) / 320} {20 / 480} {20 / 320}" for x, y in places]
            (folder / f"labels/{split}/{split}{number}.txt").write_text("\n".join(rows))
    (folder / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [speck]\n")
    return folder


def test_objects_that_shrinking_would_lose_are_found(tmp_path, weights):
    data = specks(tmp_path / "specks", np.random.default_rng(0))
    simgap.train(data, "model", weights=weights, max_patches=48, steps=120, views=1)
    assert ModelCard.read(tmp_path / "model").settings.tiles == 5
    assert simgap.eval(data, model="model").AP50 > 70
    with pytest.raises(SimgapError, match="allow-seen"):
        simgap.eval(f"{data}@train", model="model")
