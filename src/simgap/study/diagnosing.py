"""Testing a gap's findings, for `gap` and for a study's headline run."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from simgap.core.files import read_yaml
from simgap.core.results import Gap
from simgap.data.dataset import Dataset
from simgap.diagnose.advice import Adviser
from simgap.diagnose.attribution import attributed
from simgap.diagnose.explanation import Evidence
from simgap.diagnose.sides import Predict, Side
from simgap.render.sensor import Sensor
from simgap.study.scoring import Paired
from simgap.train.card import ModelCard


def adviser_for(sim: Dataset, real: Dataset, prefix: str = "") -> Adviser:
    """A rendered dataset tells its world, whose settings the advice then starts from."""
    manifest = read_yaml(sim.path / "dataset.yaml") if sim.format == "simgap" else {}
    world = manifest.get("world") or {"sensor": Sensor.with_changes({}, "world").model_dump()}
    return Adviser(world, str(real.path), prefix, bool(manifest.get("denoise")))


def tested(
    gap: Gap, pairs: list[Paired], evidence: list[Evidence], model: Path | None, prefix: str = ""
) -> Gap:
    """Each list has the sim side and then the real one. `model` made the predictions."""
    settings = ModelCard.read(model).settings if model else None
    can_look = model and settings and not settings.spec.is_own
    sim, real = (
        Side(
            paired.task,
            paired.truth,
            paired.predicted,
            known.tally,
            known.described(),
            _predictor(model, paired) if model and can_look else None,
        )
        for paired, known in zip(pairs, evidence, strict=True)
    )
    adviser = adviser_for(sim.truth, real.truth, prefix)
    return attributed(gap, sim, real, adviser, sees_all=not (settings and settings.crop))


def _predictor(folder: Path, paired: Paired) -> Predict:
    places = {name: place for place, name in enumerate(paired.classes)}
    names = ModelCard.read(folder).classes
    indices = np.array([places.get(paired.mapping.target(name) or "", -1) for name in names])

    @cache
    def model() -> Any:
        from simgap.train.model import Model

        return Model.load(folder)

    return lambda image: paired.task.relabelled(model().predict(image), indices)
