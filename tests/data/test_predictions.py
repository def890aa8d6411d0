import shutil

import numpy as np
import pytest
from samples import camvid_layout, coco, mask_dataset, photo, write

import simgap
from simgap import SimgapError

BOX = [0, 3, 20, 12]
LINE = "0.25 0.3 0.5 0.4"


@pytest.fixture
def truth(tmp_path):
    return write(
        tmp_path / "truth.json",
        coco({1: "x/a.jpg", 2: "x/b.jpg"}, {4: "car", 5: "bus"}, [(1, 4, BOX), (2, 5, BOX)]),
    )


def test_yolo_text_needs_its_names_against_another_format(truth, tmp_path, cli):
    write(tmp_path / "pred/labels/a.txt", f"1 {LINE} 0.9")
    assert "--pred-names" in cli("eval", truth, "--pred", "pred").refusal()
    score = simgap.eval(truth, "pred", pred_names="bus,car")
    assert (score.per_class, score.notes) == (
        {"car": 100, "bus": 0},
        ["1 of 2 images have no prediction"],
    )


def test_yolo_labels_score_without_their_photos(tmp_path):
    write(tmp_path / "data/data.yaml", "names: [car]")
    write(tmp_path / "data/labels/7.txt", f"0 {LINE}")
    write(tmp_path / "pred/7.txt", "0 0.25 0.3 0.5 0.31 0.9")
    alone = simgap.eval("data", "pred")
    write(tmp_path / "data/images/7.jpg", photo())
    with_photos = simgap.eval("data", "pred")
    assert (alone.score, alone.APs, with_photos.score, with_photos.APs) == pytest.approx(
        (60, None, 60, 60)
    )
    results = write(
        tmp_path / "r.json", [{"image_id": 7, "category_id": 1, "bbox": BOX, "score": 1}]
    )
    score = simgap.eval("data", results)
    assert score.score == 100 and "category ids from 1" in " ".join(score.notes)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([{"image_id": 9, "category_id": 4, "bbox": BOX, "score": 1}], "lacks: id 9"),
        (
            [{"image_id": 1, "category_id": 9, "bbox": BOX, "score": 1}],
            "category ids that it does not list: 9",
        ),
        ([{"image_id": 1, "category_id": 4, "bbox": BOX}], "has no score"),
        (coco({1: "c.jpg"}, {1: "car"}, [(1, 1, BOX, {"score": 1})]), "lacks: c"),
        (coco({1: "a.jpg"}, {1: "dog"}, [(1, 1, BOX, {"score": 1})]), "predicts dog"),
        (
            {
                **coco({}, {1: "car"}, []),
                "images": [{"id": 1, "file_name": "a.jpg", "width": 80, "height": 60}],
            },
            "80x60",
        ),
    ],
)
def test_no_prediction_is_dropped_silently(truth, tmp_path, cli, content, words):
    line = cli("eval", truth, "--pred", write(tmp_path / "pred.json", content)).refusal()
    assert "pred.json" in line and words in line


def test_a_confidence_in_the_second_column_is_noticed(truth, tmp_path):
    write(tmp_path / "pred/a.txt", f"0 0.95 {LINE}\n0 0.9 0.5 0.5 0.4 0.4")
    with pytest.raises(SimgapError, match="seems to come second"):
        simgap.eval(truth, "pred", pred_names="car,bus")


def test_a_mapping_file(tmp_path):
    mask_dataset(
        tmp_path / "data", {"a": np.uint8([[0, 1, 2, 3, 3]])}, ["Car", "van", "pole", "lane"]
    )
    write(tmp_path / "pred/a.png", np.uint8([[0, 0, 0, 1, 2]]))
    write(tmp_path / "pred/classes.json", ["vehicle", "road", "pole"])
    mapping = write(tmp_path / "map.yaml", "vehicle: [car, van]\nlane: road\npole: null\n")
    score = simgap.eval("data", "pred", classes=mapping)
    assert (score.per_class, score.left_out) == ({"vehicle": 100, "road": 50}, ["pole"])
    with pytest.raises(SimgapError, match="predicts vehicle, road"):
        simgap.eval("data", "pred")
    for text, words in (
        ("a: [car]\nb: [car]", "mapped twice"),
        ("car: van\nvan: bus", "mapped away"),
    ):
        with pytest.raises(SimgapError, match=words):
            simgap.eval("data", "pred", classes=write(mapping, text))


def test_masks_with_no_table_are_read_only_if_one_meaning_fits(tmp_path, cli):
    camvid = camvid_layout(tmp_path / "camvid")
    shutil.copytree(camvid / "testannot", "pred")
    assert simgap.eval(camvid, "pred", classes="street7").score == 100
    for file in (tmp_path / "pred").iterdir():
        write(file, np.full((42, 56), 4, np.uint8))  # pavement in CamVid, road in street7
    assert "--pred-names" in cli("eval", camvid, "--pred", "pred", "--classes", "street7").refusal()
    (tmp_path / "pred/drive4_0001.png").unlink()
    assert "no prediction for test/drive4_0001" in cli("eval", camvid, "--pred", "pred").refusal()


def test_equal_file_names_in_two_folders(tmp_path):
    data = mask_dataset(
        tmp_path / "data", {"day/0": np.uint8([[0, 1]]), "night/0": np.uint8([[1, 1]])}
    )
    assert simgap.eval(data, data / "masks").score == 100
    write(tmp_path / "flat/0.png", np.uint8([[0, 1]]))
    with pytest.raises(SimgapError, match="fits several images"):
        simgap.eval(data, "flat")


def test_gap_from_files_alone(truth, tmp_path, cli):
    both = [{"image_id": i, "category_id": i + 3, "bbox": BOX, "score": 1} for i in (1, 2)]
    files = [
        "--sim-pred",
        write(tmp_path / "s.json", both),
        "--real-pred",
        write(tmp_path / "r.json", both[:1]),
    ]
    result = cli("gap", "--sim", truth, "--real", truth, *files, "--out", "out", "--json").json()
    assert [
        result["sim"]["score"],
        result["real"]["AP50"],
        result["gap_abs"],
        result["gap_rel"],
    ] == [100, 50, 50, 50]
    assert "a gap of 50.0 points" in (tmp_path / "out/report.html").read_text()
    assert "a gap of 50.0 points" in cli("gap", "--sim", truth, "--real", truth, *files).out


def yolo_set(folder, names):
    write(folder / "data.yaml", f"names: {names}")
    for i in range(6):
        lines = f"{names.index('car')} {LINE}\n{names.index('person')} 0.8 0.8 0.2 0.2"
        write(folder / f"labels/{i}.txt", lines)
    return folder


def test_one_models_numbers_are_not_read_through_another_table(tmp_path):
    sim, real = (
        yolo_set(tmp_path / "sim", ["car", "person"]),
        yolo_set(tmp_path / "real", ["person", "bus", "car"]),
    )
    write(tmp_path / "few/0.txt", f"0 {LINE} 0.9")
    for i in range(6):
        write(tmp_path / f"pred/{i}.txt", f"0 {LINE} 0.9\n1 0.8 0.8 0.2 0.2 0.9")
    for attempt in (
        lambda: simgap.eval(real, "pred"),
        lambda: simgap.eval(real, "few", classes="street7"),
        lambda: simgap.gap(sim, real, sim_pred="few", real_pred="few"),
    ):
        with pytest.raises(SimgapError, match="--pred-names"):
            attempt()
    assert (
        simgap.gap(sim, real, sim_pred="pred", real_pred="pred", pred_names="car,person").gap_abs
        == 0
    )
    assert simgap.eval(sim, "few", pred_names="Car").per_class["car"] > 0


@pytest.mark.parametrize(
    ("box", "words"), [([22, 10, 38, 28], "two corners"), ([0.5, 0.3, 0.4, 0.6], "normalised")]
)
def test_coco_boxes_in_another_convention_are_refused(truth, tmp_path, box, words):
    results = [{"image_id": "a", "category_id": 4, "bbox": box, "score": 1}] * 10
    with pytest.raises(SimgapError, match=words):
        simgap.eval(truth, write(tmp_path / "r.json", results))


def test_a_frame_of_another_clip_is_not_this_one(tmp_path):
    data = mask_dataset(
        tmp_path / "data", {"day/0": np.uint8([[0, 1]]), "night/1": np.uint8([[1, 1]])}
    )
    write(tmp_path / "pred/dusk/0.png", np.uint8([[0, 1]]))
    with pytest.raises(SimgapError, match="lacks: dusk/0"):
        simgap.eval(data, "pred")


def test_binary_masks_and_their_background(tmp_path):
    data = mask_dataset(
        tmp_path / "data", {"a": np.uint8([[0, 0, 0, 255]])}, ["background", "crack"]
    )
    pred = write(tmp_path / "pred/a_leftImg8bit_pred.png", np.full((1, 4), 255, np.uint8)).parent
    with pytest.raises(SimgapError, match="'255 crack'"):
        simgap.eval(data, pred)
    write(data / "classes.json", {"0": "background", "255": "crack"})
    assert simgap.eval(data, pred, classes={"fault": ["crack"]}).per_class == {
        "fault": 25,
        "background": 0,
    }
    assert simgap.eval(data, pred, classes={"fault": ["crack"], "background": None}).score == 100
