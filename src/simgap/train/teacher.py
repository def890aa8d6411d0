"""Self-training's teacher: an average of the student, whose confident answers serve as labels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from simgap.core.labels import IGNORE, Boxes
from simgap.models.device import device
from simgap.train.model import Model, build_network

TRUST = {"segment": 0.5, "detect": 0.4}
DOUBT = 0.5  # of the trust; a box that scores between the two is taught neither way


class Teacher:
    def __init__(self, student: Model) -> None:
        """The training loop keeps `network` at the average of the student's."""
        with torch.random.fork_rng():
            self.network = build_network(student.settings, len(student.classes), None)
        self.network.to(device()).eval().load_state_dict(student.network.state_dict())
        self._segments, trust = student.segments, student.settings.trust
        self._trust = TRUST[student.settings.spec.task] if trust is None else trust

    @torch.no_grad()
    def labels(self, inputs: Tensor, height: int, width: int) -> Any:
        """A mask or `Boxes` of that size, in which whatever it doubts is ignored."""
        inputs = inputs.to(device())
        if self._segments:
            scores = F.interpolate(self.network(inputs[None]), (height, width), mode="bilinear")
            confidence, classes = scores[0].softmax(dim=0).max(dim=0)
            return classes.masked_fill(confidence < self._trust, IGNORE).byte().cpu().numpy()
        xyxy, scores, labels = (t.cpu().numpy() for t in self.network.infer(inputs, height, width))
        return Boxes.of(xyxy, labels, scores < self._trust)[scores >= DOUBT * self._trust]
