"""What each format version stored must open, whole. Never remake an archive; add one.

`stored/v1.tar.xz` has a rendered dataset, both default models and a study. Weights are coarsely
rounded, so that they pack small, and the frozen backbone is left out.
"""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import simgap
from simgap.core.files import read_yaml


@pytest.fixture(
    params=sorted((Path(__file__).parents[1] / "stored").glob("*.xz")), ids=lambda p: p.name
)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_dataset_has_all_its_frames_boxes_and_pixels(stored):
    found, coco = simgap.check("dataset"), COCO("dataset/annotations.json")
    masks = np.array([Image.open(file) for file in stored.glob("dataset/semantic/*.png")])
    classes = read_yaml(stored / "dataset/dataset.yaml")["classes"]
    assert (found.format, found.images) == ("simgap", 10)
    assert sum(found.objects.values()) == len(coco.anns) > 0
    assert found.pixels == {name: (masks == i).sum() for i, name in enumerate(classes)}
    assert [len(simgap.load_dataset(f"dataset@{s}")) for s in ("train", "val", "test")] == [7, 1, 2]


@pytest.mark.parametrize(("name", "metric"), [("segmenter", "mIoU"), ("detector", "mAP")])
def test_a_default_model_loads_and_knows_what_it_trained_on(stored, weights, name, metric):
    shutil.copyfile(Path(weights, "model.safetensors"), stored / name / "backbone.safetensors")
    with pytest.raises(simgap.SimgapError, match="trained on 7"):
        simgap.eval("dataset@train", model=name)
    assert simgap.eval("dataset@all", model=name, allow_seen=True).metric == metric


def test_a_studys_model_predicts_what_it_did(stored):
    simgap.predict("study/models/sim", "dataset", "again")
    before, now = (
        np.array([Image.open(file) for file in sorted(stored.glob(f"{folder}/*.png"))])
        for folder in ("predictions", "again")
    )
    assert len(np.unique(before)) > 2 and (before == now).mean() > 0.97
    assert simgap.eval("dataset", pred="predictions").images == 2


def test_a_study_gives_its_report_and_can_be_run_again(stored):
    (run,) = json.loads((stored / "study/results.json").read_text())["runs"]
    assert f"{run['real']['score']:.1f}" in simgap.report("study").read_text("utf-8")
    assert [again.name for again in simgap.run("study/study.yaml").runs] == [run["name"]]
