"""What must hold for every row of the table of tasks."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import simgap
from simgap.core.images import read_image
from simgap.core.warp import Warp
from simgap.data.predictions.locate import locate
from simgap.measure.estimates import overall
from simgap.models.catalogue import HEADS, model_spec
from simgap.tasks import TASKS, task_named
from simgap.tasks.base import Prediction, ScoreSettings

SIZE = (112, 84)
WHOLE = (0, 0, *SIZE)


@pytest.fixture(params=TASKS)
def task(request):
    return TASKS[request.param]


@pytest.fixture
def dataset(streets, task):
    return simgap.load_dataset(streets).with_only(task.labels)


def as_predicted(labels):
    if isinstance(labels, simgap.Boxes):
        return replace(labels, scores=np.ones(len(labels)))[~labels.ignore]
    return labels


def score(task, dataset, predict):
    truths = [task.truth(sample) for sample in dataset.samples]
    pairs = [(true, as_predicted(predict(true)), WHOLE) for true in truths]
    return overall(task.tally_labels(pairs, len(dataset.classes(task.labels))))


def test_an_unknown_task_is_an_error(cli, streets):
    assert (
        "did you mean 'detect'" in cli("train", streets, "--out", "m", "--task", "detekt").refusal()
    )


def test_its_models_are_for_it(task):
    assert model_spec(task.default_model).task == model_spec(task.own_model).task == task.name


def test_every_head_has_a_task():
    assert {task_named(head.task) for head in HEADS.values()} == set(TASKS.values())


def test_the_truth_written_as_predictions_reads_back_with_a_full_score(task, dataset, tmp_path):
    classes = dataset.classes(task.labels)
    predictions = (
        Prediction(place, sample, as_predicted(task.truth(sample)))
        for place, sample in enumerate(dataset.samples)
    )
    (out := tmp_path / "predictions").mkdir()
    task.write_predictions(out, predictions, dataset, classes)
    kind, path = locate(out)
    found = task.read_predictions(path, dataset)
    tally = task.tally(dataset, found.samples, ScoreSettings())
    assert (kind, overall(tally)) == (task.labels, pytest.approx(100))
    assert overall(task.load_tally(vars(tally))) == pytest.approx(100)


def test_labels_survive_an_array(task, dataset):
    assert score(task, dataset, lambda true: task.from_array(task.to_array(true))) == 100


def test_a_second_mirroring_undoes_the_first(task, dataset):
    def mirrored(labels):
        return task.warped(labels, Warp(mirror=True), SIZE)

    kept = score(task, dataset, lambda true: task.resized(true, WHOLE, SIZE))
    assert score(task, dataset, lambda true: mirrored(mirrored(true))) == pytest.approx(kept)
    assert score(task, dataset, mirrored) < 0.7 * kept


def test_drawing_changes_a_copy_of_the_photo(task, dataset):
    sample = max(dataset.samples, key=lambda sample: len(sample.boxes))
    photo = Image.fromarray(read_image(sample.image))
    drawn = task.draw(photo, sample, SIZE, dataset.classes(task.labels), 0)
    assert (np.asarray(photo) == read_image(sample.image)).all()
    assert (np.asarray(drawn) != np.asarray(photo)).any()


def test_optional_columns_go_with_their_boxes():
    boxes = replace(
        simgap.Boxes.of([[0, 0, 4, 4], [10, 10, 14, 12]], [0, 1]),
        full_xyxy=np.array([[0.0, 0, 8, 4], [10, 10, 30, 12]]),
        visibility=np.array([0.5, 0.2]),
        instance_ids=np.array([7, 9]),
    )
    kept = boxes.moved((2, 2), (1, 0)).within((15, 0, 50, 50))
    assert kept.xyxy.tolist() == [[21, 20, 29, 24]]
    assert kept.full_xyxy.tolist() == [[21, 20, 50, 24]]
    assert (kept.visibility.tolist(), kept.instance_ids.tolist()) == ([0.2], [9])
