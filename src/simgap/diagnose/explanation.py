"""Why a gap is there: its diagnosis, and findings in order of weight."""

import math
import re
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from simgap.core.labels import things_among
from simgap.core.results import Diagnosis, Finding, Gap, Mistakes, Value
from simgap.diagnose.causes import findings_of
from simgap.diagnose.profiles import Profile
from simgap.diagnose.shifts import FALSE_ALARMS, shifts_between, sure_at
from simgap.diagnose.slices import slices_of
from simgap.measure.draws import interval_round, less
from simgap.measure.estimates import Estimate, Tally
from simgap.measure.gaps import measure_gap
from simgap.measure.label_statistics import SHARE
from simgap.measure.resampling import widening

MAX_CLASS_FINDINGS = 2
MIN_CLASS_LOSS = 2.0  # points


@dataclass(frozen=True)
class Evidence:
    """All that is known of one model on one side."""

    estimate: Estimate
    tally: Tally
    clips: list[str | None]
    profile: Profile
    mistakes: Mistakes
    box_scales: np.ndarray  # for the frames of the profile; empty for masks

    def described(self) -> Profile:
        scales = {"box scale": self.box_scales} if len(self.box_scales) else {}
        return replace(self.profile, statistics=self.profile.statistics | scales)


def as_stand_in(text: str) -> str:
    """A stand-in is never called real; a path or an option may be."""
    return re.sub(r"(?<= )real(?= (?!-))", "stand-in", text)


def for_stand_in(gap: Gap) -> Gap:
    for finding in (*gap.findings, *gap.checked):
        texts = map(as_stand_in, (finding.text, finding.evidence, finding.next_step))
        finding.text, finding.evidence, finding.next_step = texts
    gap.first_step = as_stand_in(gap.first_step)
    return gap


def explained_gap(sim: Evidence, real: Evidence, stand_in: bool, max_area: int | None) -> Gap:
    """The two estimates must come from separate streams of resamples. `max_area` is the most
    pixels that the model sees of an image, if that is known."""
    gap = measure_gap(sim.estimate, real.estimate)
    losses = _Losses(sim.estimate, real.estimate)
    shifts = shifts_between(sim.described(), real.described())
    slices = slices_of(real.tally, real.clips, real.profile, len(real.estimate.draws))
    things = things_among(tuple(losses.classes)) if gap.real.metric == "mIoU" else ()
    kinds = {"things": list(things), "stuff": [c for c in losses.classes if c not in things]}
    shares = [losses.mean(name, [name], len(losses.classes)) for name in losses.classes]
    gap.diagnosis = Diagnosis(
        sim=sim.mistakes,
        real=real.mistakes,
        shares=sorted(shares, key=lambda share: -share.value),
        kinds=[
            losses.mean(kind, names, len(names))
            for kind, names in kinds.items()
            if things and names
        ],
        shifts=shifts,
        slices=slices,
    )
    ours, theirs = (a and min(a, max_area or a) for a in (sim.profile.area, real.profile.area))
    causes = findings_of(shifts, (ours, theirs), slices)
    gap.findings = causes + losses.uneven() + losses.findings(real.mistakes)
    gap.stand_in = stand_in
    gap.unexplained = gap.gap_abs
    return for_stand_in(gap) if stand_in else gap


def _chance_of_none(name: str, having: Estimate, lacking: Estimate) -> float:
    """That of two like sets, one has all the units that hold a class (Fisher's exact test). The
    other is counted in units no smaller than that one's."""
    holders = having.class_units[name]
    others = min(lacking.units, having.units * lacking.score.images // having.score.images)
    return math.comb(having.units, holders) / math.comb(having.units + others, holders)


class _Losses:
    """What each class loses from sim to real."""

    def __init__(self, sim: Estimate, real: Estimate) -> None:
        self._sides = sim, real
        self._sim = sim.score.per_class
        self._real = real.score.per_class
        self.classes = [name for name in self._sim if name in self._real]
        self._draws = {n: less(sim.class_draws[n], real.class_draws[n]) for n in self.classes}

    def _loss(self, name: str) -> float:
        return self._sim[name] - self._real[name]

    def mean(self, label: str, names: list[str], count: int) -> Value:
        draws = np.sum([self._draws[name] for name in names], axis=0) / count
        value = sum(map(self._loss, names)) / count
        return Value(name=label, value=value, interval=interval_round(value, draws, -100, 100))

    def uneven(self) -> list[Finding]:
        """Classes that one side lacks, though it is large enough to have shown them."""
        unlikely = FALSE_ALARMS / 2 / len(self._sim | self._real)
        one_sided = sorted(
            name
            for having, lacking in permutations(self._sides)
            for name in having.class_units.keys() - lacking.class_units.keys()
            if _chance_of_none(name, having, lacking) < unlikely
        )
        if not one_sided or not self.classes:
            return []
        gap = self.mean("", self.classes, len(self.classes)).value
        return [
            Finding(
                cause="classes differ",
                text=f"Only one side scores {', '.join(one_sided)}, so the two means are over "
                "different classes.",
                evidence=f"Over the {len(self.classes)} that both have, the gap is {gap:.1f}.",
                next_step="List the classes that they share in a file, and pass it: --classes FILE",
            )
        ]

    def findings(self, mistakes: Mistakes) -> list[Finding]:
        """The classes that lose most, among those whose loss is beyond doubt."""
        sure = [name for name in self.classes if self._is_sure(name)]
        worst = sorted(sure, key=self._loss, reverse=True)[:MAX_CLASS_FINDINGS]
        return [self._finding(name, mistakes) for name in worst]

    def _is_sure(self, name: str) -> bool:
        draws = self._draws[name][np.isfinite(self._draws[name])]
        if not len(draws) or self._loss(name) <= MIN_CLASS_LOSS:
            return False
        # The draws are widened for a 95% interval; this far out, few units need that once more.
        few = widening(min(side.class_units[name] for side in self._sides))
        return bool(draws.mean() > few * sure_at(len(self.classes)) * draws.std())

    def _finding(self, name: str, mistakes: Mistakes) -> Finding:
        low, high = self.mean(name, [name], 1).interval or (0, 0)
        evidence = f"That is a loss of {self._loss(name):.1f} points ({low:.1f} to {high:.1f})."
        if taken := next((c for c in mistakes.confusions if c.true == name), None):
            evidence += f" {taken.share:.0f}% of its real pixels are taken for {taken.predicted}."
        return Finding(
            cause="class",
            text=f"{name} falls from {self._sim[name]:.1f} to {self._real[name]:.1f}.",
            evidence=evidence,
            next_step="Look at it in the worst frames, and give it more variety in the simulation.",
            statistic=SHARE + name,
        )
