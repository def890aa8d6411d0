"""From a cause and its size to a change that can be pasted."""

import json
import math
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simgap.core.priors import parse_prior
from simgap.core.results import Finding
from simgap.core.settings import flattened
from simgap.diagnose.changes import Amounts, jpeg_quality

FRAMES_TO_LABEL = 10
SIM_TO_REAL = 3  # in a batch
# A change to a run.
LABELLING = {"mix": {"sim": SIM_TO_REAL, "real": 1}, "real_frames": FRAMES_TO_LABEL}
STOPS = 2.2 / math.log(2)  # of light, in a log ratio of sRGB levels
GREY_NOISE = 0.89 / 255  # linear light in one 8-bit level, at a middle grey of 0.2
Move = Callable[[float, float], float]  # from a prior's value and the amount to its new value
_CROWNS = {"labels.crown_gap": (lambda value, by: value + 2 * by, 0.0, 0.1)}
# By statistic: the settings that move it, of which the first that a world has is used.
MOVES: dict[str, dict[str, tuple[Move, float, float]]] = {
    "brightness": {"sensor.exposure": (lambda value, by: value + STOPS * by, -12, 12)},
    "warmth": {"sensor.warmth": (lambda value, by: value + STOPS * by / 2, -3, 3)},
    "tint": {"sensor.tint": (lambda value, by: value + STOPS * by, -3, 3)},
    "saturation": {"sensor.saturation": (lambda value, by: value * math.exp(by), 0, 3)},
    "contrast": {"sensor.contrast": (lambda value, by: (2 + value) * math.exp(by) - 2, 0, 1)},
    "sharpness": {"sensor.blur": (lambda value, by: max(0, value**2 + by * abs(by)) ** 0.5, 0, 30)},
    "noise": {
        "sensor.shot_noise": (lambda value, by: value + by * abs(by) * GREY_NOISE**2 / 0.2, 0, 1)
    },
    "blockiness": {
        "sensor.jpeg_quality": (
            lambda value, by: value * jpeg_quality(by) / 80 if by > 0 else 100,
            1,
            100,
        )
    },
    "object size": {
        "camera.range": (lambda value, by: value / math.exp(by), 0, 1000),
        "pose.range": (lambda value, by: value / math.exp(by), 0, 1000),
        "camera.part_size": (lambda value, by: value * math.exp(by), 0.02, 1),
        "pose.size": (lambda value, by: value * math.exp(by), 0.02, 1),
        "camera.fov": (lambda value, by: value / math.exp(by), 10, 120),
    },
    "objects a frame": {"parts.count": (lambda value, by: value * math.exp(by), 1, 200)},
    "visibility": {"surroundings.clutter": (lambda value, by: value * math.exp(-4 * by), 0, 80)},
    "filled vegetation": _CROWNS,
    "wider vegetation": _CROWNS,
}


@dataclass(frozen=True)
class Adviser:
    world: dict[str, Any]  # as written; for renders made elsewhere, just the default sensor
    real: str  # the real set, as a command would name it
    prefix: str = ""  # of a world's keys: "world." in a study
    is_denoised: bool = False

    def advised(self, finding: Finding, amounts: Amounts) -> Finding:
        """`amounts` are what the renders need more of, by statistic."""
        change = {key: new for item in amounts.items() for key, new in self._moved(*item).items()}
        pasted = [f"--set {shlex.quote(f'{self.prefix}{k}={_text(v)}')}" for k, v in change.items()]
        if change and "world" not in self.world:
            pasted.insert(0, "With simgap's sensor, that is")
        if amounts.get("noise", 0) < 0 and self.prefix and not self.is_denoised:
            change["denoise"] = True
            pasted.append("--set 'sweep.denoise=[true]'")
        if not pasted and " --" not in finding.next_step:
            pasted.append(self._command(finding))
        next_step = " ".join([finding.next_step, *pasted])
        if self.prefix:  # a study takes these as settings
            next_step = re.sub(r"--(size|classes) ", r"--set \1=", next_step)
        return finding.model_copy(update={"change": change, "next_step": next_step})

    @property
    def labelling(self) -> str:
        if self.prefix:
            return " ".join(
                f"--set {shlex.quote(f'sweep.{k}=[{_text(v)}]')}" for k, v in LABELLING.items()
            )
        return f"simgap select {shlex.quote(self.real)} -n {FRAMES_TO_LABEL} --out to-label"

    def _command(self, finding: Finding) -> str:
        if finding.cause in ("position", "object count", "class balance") and "world" in self.world:
            tune = shlex.join(["simgap", "tune", self.world["world"], "--real", self.real])
            if not self.world.get("assets", {}).get("meshes") and not self.prefix:
                return f"To fit that to the photos: {tune} --out tuned.yaml"
        return f"To train on a few labelled real frames too: {self.labelling}"

    def _moved(self, statistic: str, amount: float) -> dict[str, Any]:
        settings = flattened(self.world)
        for key, (move, least, most) in MOVES.get(statistic, {}).items():
            if key not in settings or (key.endswith(".range") and not settings[key]):
                continue
            prior = parse_prior(settings[key], float)
            draws = [prior.at(u) for u in np.linspace(0.02, 0.98, 25).tolist()]
            old = [min(draws), max(draws)]
            new = np.clip([move(v, amount) for v in old], min(least, old[0]), max(most, old[1]))
            low, high = (float(f"{value:.3g}") for value in new)
            kind = "loguniform" if prior.kind == "loguniform" and low > 0 else "uniform"
            is_same = np.allclose((low, high), old, rtol=0.02)
            return {} if is_same else {key: {kind: [low, high]} if low < high else low}
        return {}


def _text(value: Any) -> str:
    return json.dumps(value).replace('"', "")
