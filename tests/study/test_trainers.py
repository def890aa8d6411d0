"""A user's command in a model's place."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from samples import squares, write

import simgap
from simgap import SimgapError

# It boxes the bright pixels of each image, as many pixels off as it is told.
TRAINER = """
import json, os, subprocess, sys, time
from pathlib import Path
import numpy as np
from PIL import Image
mode, data, images, predictions, model, shift = sys.argv[1:7]
print("my last words", flush=True)
if mode == "fail":
    sys.exit(3)
if mode == "hang":
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"])
    Path("child").write_text(str(child.pid))
    time.sleep(99)
given = sorted(p.name for folder in (data, images) for p in Path(folder).rglob("*.*"))
listing = json.loads(Path(images, "images.json").read_text())
Path(model, "given.json").write_text(json.dumps([given, listing["annotations"], sys.argv[7:]]))
results = []
for image in listing["images"] if mode != "idle" else ():
    y, x = (np.array(Image.open(Path(images, image["file_name"])).convert("L")) > 127).nonzero()
    if not len(x):
        continue
    box = np.array([x.min() + int(shift), y.min(), np.ptp(x) + 1, np.ptp(y) + 1], float)
    results.append({"image_id": image["id"], "category_id": 1, "bbox": box.tolist(), "score": 0.9})
    row = np.append(box[:2] + box[2:] / 2, box[2:]) / ([image["width"], image["height"]] * 2)
    if mode == "yolo":
        file = Path(predictions, image["file_name"]).with_suffix(".txt")
        np.savetxt(file, [[0, *row, 0.9]], "%g")
if mode == "coco":
    Path(predictions, "results.json").write_text(json.dumps(results))
"""
PLACES = ["{data}", "{images}", "{predictions}", "{model}", "{shift}"]


def run(mode, *further, **settings):
    command = [sys.executable, "trainer.py", mode, *PLACES, *further]
    return {"train": {"trainer": {"command": command, "options": {"shift": 0}, **settings}}}


@pytest.fixture
def study(tmp_path):
    def make(runs, **more):
        for name, seed in (("sim", 0), ("real", 1)):
            squares(tmp_path / "job" / name, count=10, size=(70, 60), seed=seed)
        write(tmp_path / "job/trainer.py", TRAINER)
        content = {"task": "detect", "sim": "sim", "real": "real", "train_on_real": False}
        text = yaml.safe_dump(content | {"draws": 20, "runs": runs} | more)
        return write(tmp_path / "job/study.yaml", text)

    return make


def test_it_is_scored_swept_and_cached_and_sees_no_test_label(study):
    runs = {"coco": run("coco", "$(touch x); {seed}"), "yolo": run("yolo", format="yolo")}
    file = study(runs, sweep={"trainer.options.shift": [0, 40]})
    results = simgap.run(file, out="out", allow_commands=True)
    scores = {found.name: round(found.real.score) for found in results.runs}
    assert scores == {"coco_shift0": 100, "coco_shift40": 0, "yolo_shift0": 100, "yolo_shift40": 0}
    names, labels, further = json.loads(Path("out/models/coco_shift0/model/given.json").read_text())
    assert [name for name in names if name.endswith("json")] == [
        "annotations_train.json",
        "images.json",
    ]
    assert (labels, further) == ([], ["$(touch x); 0"])
    assert Path("out/report.html").is_file()
    assert simgap.run("out/study.yaml", dry_run=True).to_do == []
    write(file.with_name("trainer.py"), f"{TRAINER}\n# changed")
    assert "coco_shift0: running its trainer" in simgap.run(file, dry_run=True).to_do


def test_it_runs_only_when_asked(study, cli):
    assert "--allow-commands" in cli("run", study({"a": run("coco")})).refusal()


def test_a_command_that_goes_wrong_costs_no_other_run(study):
    runs = {mode: run(mode) for mode in ("fail", "idle", "coco")} | {"hang": run("hang", timeout=2)}
    runs["absent"] = {"train": {"trainer": {"command": ["no-such-program"]}}}
    with pytest.raises(SimgapError, match="the runs that did not need it"):
        simgap.run(study(runs), out="out", allow_commands=True)
    results = json.loads(Path("out/results.json").read_text())
    assert [found["name"] for found in results["runs"]] == ["coco"]
    failures = dict(line.split(":", 1) for line in results["failures"])
    assert "failed with status 3 (my last words)" in failures["fail"]
    assert "wrote nothing" in failures["idle"] and "cannot start" in failures["absent"]
    assert "timeout of 2 seconds" in failures["hang"]
    if (child := Path("job/child")).exists() and sys.platform == "linux":
        status = Path(f"/proc/{child.read_text()}/stat")
        assert not status.exists() or status.read_text().split()[2] == "Z"


@pytest.mark.parametrize(
    ("trainer", "words"),
    [
        ({"command": "python train.py"}, "write a list"),
        ({"command": ["python", {"data": None}]}, "in quotes"),
        ({"command": ["python", "{dta}"]}, "did you mean 'data'"),
        ({"command": ["python"], "format": "kitti"}, "unknown format"),
    ],
)
def test_a_mistake_is_named_before_any_work(study, trainer, words):
    with pytest.raises(SimgapError, match=words):
        simgap.run(study({"a": {"train": {"trainer": trainer}}}), dry_run=True)
