"""From a study's runs to the models that they train, each with its data."""

import math
from dataclasses import replace
from functools import partial

from simgap.core.seeds import generator
from simgap.pipeline.steps import Runner
from simgap.study.analysis import QUESTIONS
from simgap.study.config import REAL_RUN, RunSpec, Study
from simgap.study.datasets.inputs import Inputs
from simgap.study.datasets.refs import SplitRef
from simgap.study.steps.command import CommandJob
from simgap.study.steps.model import Job
from simgap.study.steps.selection import selection_order

FINE_TUNING_RATE = 0.2  # of the learning rate, so that a few frames do not wipe out the rest


class Planner:
    def __init__(self, study: Study, inputs: Inputs, runner: Runner) -> None:
        self._study = study
        self._inputs = inputs
        self._runner = runner
        self.left_out: dict[str, list[str]] = {}  # the names of runs, by what they lack

    def jobs(self) -> list[Job]:
        runs = self._study.expanded()
        real = self._inputs.reals["real"].splits.get("train")
        is_photos = real and not real.needs and not real.load().simulated
        if self._study.train_on_real and is_photos:  # the control trains as the last run does
            plain = {"real_frames": None, "pretrain": 0, "self_training": False}
            control = runs[-1][1].model_copy(update={"mix": ["real"], **plain})
            if all(run != control for _, run in runs):
                runs.append((REAL_RUN, control))
        jobs = []
        for name, run in runs:
            if missing := self._missing_data(name, run):
                self.left_out.setdefault(missing, []).append(name)
            else:
                jobs.append(self._job(name, run))
        return jobs

    def _missing_data(self, name: str, run: RunSpec) -> str | None:
        if (run.tuned or run.self_training) and not self._inputs.unlabelled:
            return "unlabelled images outside the test set"
        for source in sorted(run.mix, key=lambda source: not source.startswith("real")):
            dataset = self._inputs.dataset(source, name, run)
            if not dataset or "train" not in dataset.splits:
                return f"training labels in '{source}'"
            most = dataset.splits["train"].images - max(map(len, self._inputs.folds), default=0)
            if source == "real" and isinstance(run.real_frames, int) and run.real_frames > most:
                return "that many real training frames"
        return None

    def _job(self, name: str, run: RunSpec) -> Job:
        if not self._inputs.folds or "real" not in run.mix:
            return self._fold(name, run, None)
        first, *others = (self._fold(name, run, fold) for fold in self._inputs.folds)
        first.other_folds = others
        return first

    def _fold(self, name: str, run: RunSpec, held_out: list[int] | None) -> Job:
        study = self._study
        inputs = self._inputs
        settings = self._study.training(run)
        datasets = {source: inputs.dataset(source, name, run) for source in run.mix}
        train = {s: dataset.splits["train"] for s, dataset in datasets.items() if dataset}
        if "real" in train:
            kept = sorted(set(range(train["real"].images)) - set(held_out or ()))
            train["real"] = self._within_budget(train["real"].only(kept), run, settings.seed)
        sim = inputs.sim(name, run)
        real = inputs.reals["real"]
        tests = {"sim": sim.splits["test"]} | {n: s.splits["test"] for n, s in inputs.reals.items()}
        if QUESTIONS[study.question].needs_validation and "val" in real.splits:
            tests["val"] = real.splits["val"]
        val = (
            (sim if study.validate_on == "sim" else real).splits["val"]
            if study.validate_on
            else None
        )
        shares = run.mix if isinstance(run.mix, dict) else {}
        weights = [shares[source] for source in train] if len(shares) > 1 else None
        settings = settings.model_copy(update={"mix": weights})
        photos = inputs.unlabelled_photos if study.predictions else None
        kind = partial(CommandJob, photos=photos) if settings.trainer else Job
        job = kind(self._runner, name, run, settings, train, val, tests)
        job.held_out = held_out
        job.unlabelled = inputs.unlabelled if run.self_training else None
        return _fine_tuning(job, sim.splits["train"]) if run.pretrain else job

    def _within_budget(self, data: SplitRef, run: RunSpec, seed: int) -> SplitRef:
        """A smaller budget's frames are among a larger one's."""
        budget = run.real_frames or data.images
        if isinstance(budget, str):
            budget = math.ceil(round(float(budget.removesuffix("%")) * data.images / 100, 6))
        if run.choose == "select" and budget < data.images and not self._inputs.is_dry_run:
            self._inputs.render_stand_in()
            weights = self._study.tuning.weights
            return data.only(selection_order(self._runner, data.load(), budget, weights))
        return data.only(generator(seed, "labelled").permutation(data.images)[:budget].tolist())


def _fine_tuning(job: Job, sim: SplitRef) -> Job:
    """The two stages together take the steps that one would."""
    steps = job.settings.steps_for(sim.images)
    first = max(1, round(job.run.pretrain * steps))
    start = job.settings.model_copy(update={"steps": first, "mix": None, "crf": False})
    rate = FINE_TUNING_RATE * job.settings.learning_rate
    rest = job.settings.model_copy(update={"steps": max(1, steps - first), "learning_rate": rate})
    earlier = replace(job, settings=start, train={"sim": sim}, val=None, unlabelled=None)
    return replace(job, settings=rest, pretrained=earlier)
