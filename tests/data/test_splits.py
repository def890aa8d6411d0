from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import mask_dataset, photo, write

import simgap
from simgap import Dataset, Sample
from simgap.data.splits.clips import split_by_clip, with_clips

MASK = np.zeros((90, 120), np.uint8)


def dataset_of(names, rule="auto"):
    return with_clips(Dataset(Path(), "images", tuple(map(Sample, names))), rule)


@pytest.mark.parametrize(
    ("names", "rule", "clips"),
    [
        (["a_01", "a_02", "b_f01"], "auto", ["a", "a", "b"]),
        (["train/x/1", "val/x/2", "val/y/1"], "auto", ["x", "x", "y"]),
        (["2007_000027", "2007_000032", "2008_000001"], "auto", [None] * 3),
        (["img_1", "img_2", "img_3"], "auto", [None] * 3),
        (["cam1-x9", "cam1-y7", "cam2-z"], r"cam(\d)", ["1", "1", "2"]),
        (["a_01", "a_02", "b_01"], "none", ["a_01", "a_02", "b_01"]),
    ],
)
def test_clips_from_names(names, rule, clips):
    assert [sample.clip for sample in dataset_of(names, rule).samples] == clips


@given(st.lists(st.integers(2, 30), min_size=2, max_size=12), st.integers(0, 99))
def test_a_split_never_cuts_a_clip(lengths, seed):
    names = [f"clip{c}x_{i}" for c, length in enumerate(lengths) for i in range(length)]
    samples = split_by_clip(dataset_of(names), seed).samples
    assert len({(sample.clip, sample.split) for sample in samples}) == len(lengths)
    assert {"train", "test"} <= {sample.split for sample in samples}


def test_one_video_is_cut_into_stretches():
    samples = split_by_clip(dataset_of([f"frame_{i}" for i in range(10)])).samples
    assert [sample.split for sample in samples] == ["train"] * 6 + ["val"] + ["test"] * 3


def test_a_clip_on_both_sides_is_named_in_the_result(tmp_path):
    data = mask_dataset(
        tmp_path / "data",
        dict.fromkeys(["train/dawn_1", "train/dusk_1", "test/dusk_2", "test/noon_1"], MASK),
    )
    (note,) = simgap.eval(data, data / "masks/test", pred_names="road,car").notes
    assert "clip dusk is in both train and test (1 of 2 test frames)" in note


def test_a_near_duplicate_is_named_and_other_photos_are_not(tmp_path):
    data = mask_dataset(
        tmp_path / "data", dict.fromkeys(["train/a", "train/b", "test/c", "test/d"], MASK)
    )
    assert not [warning for warning in simgap.check(data).warnings if "leak" in warning]
    original = Image.fromarray(photo(size=(12, 9))).resize((120, 90))
    write(data / "images/train/b.png", original)
    (data / "images/test/d.png").unlink()
    original.point(lambda value: value * 0.8).save(data / "images/test/d.jpg", quality=60)
    (leak,) = [warning for warning in simgap.check(data).warnings if "leak" in warning]
    assert "1 of the test images are near-duplicates" in leak and "test/d = train/b" in leak
