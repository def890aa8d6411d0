"""A teacher, whose confident answers serve as labels.

In self-training it is the average of the student's weights at the end of the burn-in, and then
stays as it is: one that follows the student drifts with it, and wears away thin things such as
people and branches.
"""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from simgap.core.labels import IGNORE
from simgap.models.device import device, own_randomness
from simgap.train.model import Model, build_network

DOUBT = 0.5  # of the trust; a box that scores between the two is learnt neither way
CRF_ITERATIONS = 5


class Teacher:
    def __init__(self, model: Model, trust: float) -> None:
        self._model = model
        self._trust = trust
        self.network = model.network

    @staticmethod
    def like(student: Model) -> Teacher:
        """The training loop gives its `network` the weights."""
        model = copy(student)
        with own_randomness():
            network = build_network(
                student.settings, len(student.classes), None, own=deepcopy(student.own)
            )
        model.network = network.to(device()).eval()
        return Teacher(model, student.settings.trust)

    def labels(self, image: np.ndarray) -> Any:
        """A mask or `Boxes`, in which whatever it doubts is ignored. Masks go through the dense
        CRF, which is what lets them teach the student something that it does not know."""
        model = self._model
        if model.task.labels == "boxes":
            found = model.predict(image)
            doubted = replace(found, ignore=found.scores < self._trust, scores=None)
            return doubted[found.scores >= DOUBT * self._trust]
        from simgap.models.crf.inference import dense_crf

        shown = model.resize_input(image)
        unary = model.probabilities(model.class_scores(image), shown)
        refined = dense_crf(shown, unary, iterations=CRF_ITERATIONS)
        return np.where(refined.max(axis=0) < self._trust, IGNORE, refined.argmax(axis=0)).astype(
            np.uint8
        )
