"""The analysis that each `question` adds to a study's results."""

from collections.abc import Callable
from typing import NamedTuple

from simgap.core.results import Results
from simgap.pipeline.steps import Step
from simgap.study.analysis import fidelity, labels, ladder, sweep
from simgap.study.analysis.groups import Outcome, Setting
from simgap.study.steps.model import Job
from simgap.study.steps.statistics import texture_step


class Question(NamedTuple):
    answer: Callable[[Results, Outcome], None]  # fills in its part of the results
    prepare: Callable[[list[Setting]], list[Setting]] = list  # before anything is compared
    steps: tuple[Callable[[Job, str], Step], ...] = ()  # further ones, for each test set
    needs_validation: bool = False  # it judges runs on real validation labels


QUESTIONS: dict[str | None, Question] = {
    None: Question(sweep.answer),
    "fidelity": Question(fidelity.answer, fidelity.with_repeats, (texture_step,)),
    "labels": Question(labels.answer, needs_validation=True),
    "ladder": Question(ladder.answer, needs_validation=True),
}
