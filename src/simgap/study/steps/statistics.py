"""Steps that describe a dataset, whatever model is scored on it."""

from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from simgap.diagnose.frames import shared_area
from simgap.diagnose.profiles import Profile, profile
from simgap.diagnose.texture import Texture, texture_of
from simgap.pipeline.steps import Stage, Step
from simgap.study.datasets.refs import SplitRef
from simgap.study.steps.model import Job
from simgap.tasks import Task

PROFILE = Stage("profile", 2)
TEXTURE = Stage("texture", 1)


def profile_step(job: Job, side: str) -> Step:
    data = job.tests[side]
    area = _area(job)
    work = partial(_profile, data, job.task, area)
    label = f"describing {data.name}"
    return job.runner.step(PROFILE, label, (data.identity, job.task.name, area), work, data.needs)


def profile_of(job: Job, side: str) -> Profile:
    return Profile.load(job.runner.folder(profile_step(job, side)) / "profile.json")


def texture_step(job: Job, side: str) -> Step:
    data = job.tests[side]
    area = _area(job)
    work = partial(_texture, data, area)
    label = f"filtering {data.name}"
    return job.runner.step(TEXTURE, label, (data.key, data.split, area), work, data.needs)


def stored_texture(job: Job, side: str) -> Texture:
    with np.load(job.runner.folder(texture_step(job, side)) / "texture.npz") as stored:
        return Texture(**stored)


def _area(job: Job) -> int:
    return shared_area(*(prod(job.tests[side].size) for side in ("sim", "real")))


def _profile(data: SplitRef, task: Task, area: int, folder: Path) -> None:
    profile(data.mapped(task), task, area).save(folder / "profile.json")


def _texture(data: SplitRef, area: int, folder: Path) -> None:
    np.savez(folder / "texture.npz", **texture_of(data.load().samples, area)._asdict())
