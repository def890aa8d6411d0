"""Runs that differ only in their seed, taken together."""

import re
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from simgap.core.results import Effect, Group, Score
from simgap.core.settings import flattened
from simgap.measure.draws import interval_round
from simgap.measure.estimates import Estimate
from simgap.measure.seeds import Seeded
from simgap.render.settings import ENGINE_KEYS
from simgap.study.config import Study
from simgap.study.halving import setting_of
from simgap.study.steps.model import Job

Estimates = dict[str, dict[str, Estimate]]  # by side, then by run


@dataclass(frozen=True)
class Setting:
    jobs: list[Job]
    real: Seeded
    val: Seeded | None

    @property
    def name(self) -> str:
        return self.real.name

    @property
    def job(self) -> Job:
        return self.jobs[0]

    def per_class(self) -> dict[str, float]:
        return self._means([score.per_class for score in self._scores()])

    def record(self) -> Group:
        validated = [s for s in (job.val_score() for job in self.jobs) if s is not None]
        return Group(
            name=self.name,
            runs=[job.name for job in self.jobs],
            score=self.real.score,
            interval=interval_round(self.real.score, self.real.draws, 0, 100),
            seed_spread=self.real.scores.std(ddof=1) if len(self.real.by_seed) > 1 else None,
            val_score=self.val.score if self.val else fmean(validated) if validated else None,
            per_class=self.per_class(),
            per_clip=self._means([score.per_clip for score in self._scores()]),
        )

    def _scores(self) -> list[Score]:
        return [estimate.score for estimate in self.real.by_seed.values()]

    @staticmethod
    def _means(rows: list[dict[str, float]]) -> dict[str, float]:
        return {name: fmean(row[name] for row in rows if name in row) for name in rows[0]}


@dataclass(frozen=True)
class Outcome:
    """A finished study, as an analysis sees it."""

    study: Study
    jobs: list[Job]
    settings: list[Setting]  # of the jobs that trained to their end
    estimates: Estimates
    has_real_labels: bool  # or a stand-in's, to learn from


def settings_of(jobs: list[Job], estimates: Estimates) -> list[Setting]:
    grouped = defaultdict(list)
    for job in jobs:
        grouped[setting_of(job)].append(job)
    settings: dict[str, Setting] = {}
    for members in grouped.values():
        name = re.sub(r"(^|_)seed\d+", "", members[0].name).strip("_")
        name = name if name and name not in settings else members[0].name
        seeded = {
            side: Seeded(name, {job.settings.seed: found[job.name] for job in members})
            for side, found in estimates.items()
        }
        settings[name] = Setting(members, seeded["real"], seeded.get("val"))
    return list(settings.values())


def effects(settings: list[Setting]) -> list[Effect]:
    """Each setting against the first that differs from it in one setting of the world, the
    engine or the sensor, and in nothing else."""
    rivals: dict[tuple[str, str], list[tuple[Setting, dict]]] = defaultdict(list)
    found = []
    for setting in settings:
        run = setting.job.run
        others = (
            run.model_dump_json(exclude={*ENGINE_KEYS, "world", "train"}),
            setting_of(setting.job)[1],
        )
        own: dict[str, Any] = run.model_dump(include={*ENGINE_KEYS}) | flattened(run.world)
        for base, theirs in rivals[others]:
            keys = [key for key in own | theirs if own.get(key) != theirs.get(key)]
            if change := _one_change(keys, theirs, own):
                found.append(Effect(**dict(setting.real.less(base.real)), **change))
                break
        rivals[others].append((setting, own))
    return found


def _one_change(keys: list[str], before: dict, after: dict) -> dict[str, str] | None:
    """Several keys of the sensor count as one change, as in turning its effects off."""
    if len(keys) == 1:
        (key,) = keys
        return {
            "parameter": key,
            "before": _shown(before.get(key)),
            "after": _shown(after.get(key)),
        }
    if keys and all(key.startswith("sensor.") and key not in before for key in keys):
        return {"parameter": "sensor", "before": _shown(None), "after": f"{len(keys)} changes"}
    return None


def _shown(value: Any) -> str:
    return "its default" if value is None else str(value).replace("'", "")
