import pytest
import torch
from samples import squares
from torch import nn

import simgap
from simgap import SimgapError
from simgap.models.heads.detectors import stock_detector


def test_a_segmenter_is_trained_in_place_and_loaded_into_its_like(streets, cli):
    trained, fresh = (nn.Conv2d(3, 7, 4, 4) for _ in range(2))
    simgap.train(streets, "model", model=trained, steps=4, unlabelled=f"{streets}@val")
    simgap.predict("model", streets, "out", network=fresh)
    assert torch.equal(fresh.weight, trained.weight)
    assert "code is not stored" in cli("eval", streets, "--model", "model").refusal()
    with pytest.raises(SimgapError, match="weights of another model"):
        simgap.predict("model", streets, "other", network=nn.Conv2d(3, 7, 2, 2))


def test_a_detector_in_torchvisions_form_gives_its_own_boxes(tmp_path):
    data, detector = squares(tmp_path / "data"), stock_detector("ssd-test_resnet", 1, None, 64)
    simgap.train(data, "model", model=detector, steps=2, batch=2)
    simgap.predict("model", data, "out", network=detector, draw=False)
    assert simgap.eval(data, pred="out", allow_seen=True).metric == "mAP"


def test_a_module_with_other_classes_is_refused(streets):
    with pytest.raises(SimgapError, match="7 classes"):
        simgap.train(streets, "model", model=nn.Conv2d(3, 5, 1), steps=1)
