"""Steps that describe a dataset, whatever model is scored on it."""

from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from simgap.core.labels import Task
from simgap.diagnose.frames import shared_area
from simgap.diagnose.profiles import Profile, profile
from simgap.diagnose.texture import Texture, texture_of
from simgap.study.model_steps import Arm
from simgap.study.sides import Data
from simgap.study.steps import Stage, Step

PROFILE, TEXTURE = Stage("profile", 1), Stage("texture", 1)


def profiling(arm: Arm, side: str) -> Step:
    data, area = arm.tests[side], _area(arm)
    work, label = partial(_profile, data, arm.task, area), f"describing {data.name}"
    return arm.runner.step(PROFILE, label, (data.identity, arm.task, area), work, data.needs)


def profile_of(arm: Arm, side: str) -> Profile:
    return Profile.load(arm.runner.folder(profiling(arm, side)) / "profile.json")


def filtering(arm: Arm, side: str) -> Step:
    data, area = arm.tests[side], _area(arm)
    work, label = partial(_texture, data, area), f"filtering {data.name}"
    return arm.runner.step(TEXTURE, label, (data.key, data.split, area), work, data.needs)


def stored_texture(arm: Arm, side: str) -> Texture:
    with np.load(arm.runner.folder(filtering(arm, side)) / "texture.npz") as stored:
        return Texture(**stored)


def _area(arm: Arm) -> int:
    return shared_area(*(prod(arm.tests[side].size) for side in ("sim", "real")))


def _profile(data: Data, task: Task, area: int, folder: Path) -> None:
    profile(data.mapped(task), task, area).save(folder / "profile.json")


def _texture(data: Data, area: int, folder: Path) -> None:
    np.savez(folder / "texture.npz", **texture_of(data.load().samples, area)._asdict())
