"""A gap's findings, tested by intervention and ranked by the points that they explain."""

import math
from dataclasses import dataclass

import numpy as np

from simgap.core.results import Finding, Gap, Shift
from simgap.diagnose.advice import Adviser
from simgap.diagnose.causes import RESOLUTION, finding_of
from simgap.diagnose.changes import CHANGES, COLOUR, Amounts, Fit, fitted
from simgap.diagnose.conventions import amodal_cost, outline_gain, rescaling_gain
from simgap.diagnose.explanation import for_stand_in
from simgap.diagnose.frames import has_photo, shared_area
from simgap.diagnose.reweighting import reweighted, share_outside
from simgap.diagnose.shifts import LEAST
from simgap.diagnose.sides import Points, Side
from simgap.diagnose.trials import HARM, ZOOM, by_cause, tried
from simgap.measure.draws import interval_round

PREDICTIONS = 400  # that all the trials may take together
TRIAL_FRAMES = (24, 100)
FAR = 0.35  # a log ratio of sizes, beyond which weighting would rest on odd frames
SURE = 3.0  # standard errors, for a convention that no statistic pointed to


@dataclass
class Cost:
    finding: Finding
    points: Points
    how: str
    on_sim: bool = False  # it was measured as a fall of the sim score
    is_reweighted: bool = False

    @property
    def is_harm(self) -> bool:
        limits = interval_round(self.points.value, self.points.draws)
        return self.points.value >= HARM and (not limits or limits[0] > 0)


def attributed(gap: Gap, sim: Side, real: Side, adviser: Adviser, sees_all: bool) -> Gap:
    """`gap`, whose findings are differences as yet, with what can be tested of them. A model
    `sees_all` of a picture, or only a crop."""
    assert gap.diagnosis
    shifts = {shift.name: shift for shift in gap.diagnosis.shifts if shift.strength}
    area = shared_area(sim.profile.area, real.profile.area)
    fit = fitted(list(shifts.values()), sim.truth.samples, real.truth.samples, area)
    gap = gap.model_copy()
    gap.findings = [finding for finding in gap.findings if fit.stands_alone(finding.statistic)]
    found = _Candidates(gap, shifts, sim, real)
    found.test_conventions()
    can_look = bool(sim.predict) and all(map(has_photo, (*sim.truth.samples, *real.truth.samples)))
    found.test_content(can_zoom=can_look and sees_all)
    if can_look:
        found.test_pictures(found.with_framing(fit) if sees_all else fit, area)
    _share_overlap([cost for cost in found.costs if cost.is_harm and cost.on_sim], gap.sim.score)
    needed = needs(shifts, fit, sim.profile.area or area, area) | found.needed
    costs = sorted(found.costs, key=lambda cost: -cost.points.value)
    findings = [*(_stated(cost) for cost in costs if cost.is_harm), *found.untested]
    findings += [finding for finding in gap.findings if finding.cause == "class"]  # no causes
    gap.findings = [advised(finding, needed, adviser) for finding in findings]
    gap.checked = [_stated(cost) for cost in costs if not cost.is_harm]
    gap.unexplained = gap.gap_abs - sum(finding.points or 0 for finding in gap.findings)
    gap.first_step = _first_step(gap, adviser)
    return for_stand_in(gap) if gap.stand_in else gap


def needs(shifts: dict[str, Shift], fit: Fit, sim_area: int, area: int) -> Amounts:
    """How much more of each change the renders need, at their own size."""
    scale = math.sqrt(sim_area / area)
    amounts = fit.sim | {name: -amount for name, amount in fit.real.items()}
    content = {name: s.real - s.sim for name, s in shifts.items() if name not in CHANGES}
    if count := shifts.get("objects a frame"):
        content[count.name] = math.log((count.real + 0.1) / (count.sim + 0.1))
    return content | {n: a * (scale if CHANGES[n].in_pixels else 1) for n, a in amounts.items()}


def advised(finding: Finding, needed: Amounts, adviser: Adviser) -> Finding:
    names = COLOUR if finding.statistic in COLOUR else (finding.statistic,)
    return adviser.advised(finding, {name: needed[name] for name in needed if name in names})


def _stated(cost: Cost) -> Finding:
    value, draws = cost.points
    return cost.finding.model_copy(
        update={
            "evidence": f"{cost.finding.evidence} {cost.how}".strip(),
            "next_step": cost.finding.next_step if cost.is_harm else "",
            "points": value,
            "interval": interval_round(value, draws, -100, 100),
            "tested": True,
        }
    )


def _share_overlap(costs: list[Cost], score: float) -> None:
    """Changed pictures and changed content were tried apart. Each is taken to cost its share of
    what the other leaves."""
    pictures, content = (
        sum(cost.points.value for cost in costs if cost.is_reweighted == kind) for kind in (0, 1)
    )
    overlap = min(pictures * content / max(score, 1e-9), pictures, content)
    for cost in costs:
        cost.points = cost.points.times(1 - overlap / (pictures + content))


def _first_step(gap: Gap, adviser: Adviser) -> str:
    if gap.findings and gap.findings[0].tested:
        return gap.findings[0].next_step
    if not gap.gap_interval or gap.gap_interval[0] <= 0 or gap.stand_in:
        return ""
    return (
        "No cause that could be tested accounts for the gap. Train on a few labelled real frames "
        f"beside the renders: {adviser.labelling}"
    )


class _Candidates:
    """Findings move from `untested` to `costs` as they are tested."""

    def __init__(self, gap: Gap, shifts: dict[str, Shift], sim: Side, real: Side) -> None:
        assert gap.diagnosis
        self.untested = [finding for finding in gap.findings if finding.cause != "class"]
        self.costs: list[Cost] = []
        self.needed: Amounts = {}
        self._shifts = dict(shifts)
        self._slices = gap.diagnosis.slices
        self._metric = gap.sim.metric
        self._sim = sim
        self._real = real

    def _take(self, *statistics: str) -> Finding | None:
        taken = [finding for finding in self.untested if finding.statistic in statistics]
        self.untested = [finding for finding in self.untested if finding not in taken]
        return next(iter(taken), None)

    def test_conventions(self) -> None:
        if self._metric == "mIoU":
            self._test_outlines()
        elif self._metric == "mAP" and not self._test_amodal():
            self._test_looseness()

    def _test_amodal(self) -> bool:
        if not (points := amodal_cost(self._sim, self._real)):
            return False
        finding = Finding(
            cause="amodal boxes",
            text="The real boxes seem to take in the hidden parts of objects.",
            evidence="They overlap each other, and overhang the predictions, as the renders' "
            "amodal boxes do.",
            next_step="Train and score on those: --boxes amodal",
        )
        self._take("box scale")
        how = "Tested by scoring the renders on their amodal boxes."
        self.costs.append(Cost(finding, points, how, on_sim=True))
        return True

    def _test_looseness(self) -> None:
        scale = self._shifts.get("box scale")
        if not scale or not (points := rescaling_gain(self._real, scale.sim)):
            return
        self._take(scale.name)
        how = "Tested by rescaling the predicted boxes, by a factor fitted on other real frames."
        self.costs.append(Cost(finding_of(scale), points, how))
        if (size := self._shifts.get(ZOOM)) and self.costs[-1].is_harm:  # loose boxes look large
            size = size.model_copy(update={"real": size.real - (scale.real - scale.sim)})
            self._shifts[ZOOM] = size
            self.needed[ZOOM] = size.real - size.sim
            if abs(self.needed[ZOOM]) < LEAST[ZOOM]:
                self._take(ZOOM)

    def _test_outlines(self) -> None:
        if not (found := outline_gain(self._sim, self._real)):
            return
        outline, points = found
        if not len(points.draws) or points.value < max(HARM, SURE * points.draws.std()):
            return
        name = self._real.classes[outline.label]
        drawn = "with its gaps filled" if outline.way == "filled" else outline.way
        finding = Finding(
            cause="outlines",
            text=f"The real labels draw {name} {drawn}, beside the model's masks.",
            next_step="Draw both sets' masks in one way, or let the model learn the real one.",
            statistic=f"{outline.way} {name}",
        )
        self.needed[f"{outline.way} {name}"] = outline.reach
        how = f"Tested by redrawing it by {outline.reach:.1%} of the frame, fitted on other frames."
        self.costs.append(Cost(finding, points, how))

    def test_content(self, can_zoom: bool) -> None:
        names = [finding.statistic or "" for finding in self.untested]
        shown = self._sim.profile.statistics.keys() - CHANGES.keys() - {"box scale"}
        size = self._shifts.get(ZOOM)
        far = {ZOOM} if size and abs(size.real - size.sim) > FAR else set()
        if can_zoom:
            shown -= far
        shifts = [self._shifts[name] for name in names if name in shown]
        for name, points in reweighted(self._sim, shifts).items():
            finding = next(finding for finding in self.untested if finding.statistic == name)
            how = "Tested by weighting the sim frames to match."
            cost = Cost(finding, points, how, on_sim=True, is_reweighted=True)
            if name in far and not cost.is_harm:  # odd frames cannot clear it
                continue
            self._take(name)
            self.costs.append(cost)
        self.untested = [self._beyond(f) if f.statistic in shown else f for f in self.untested]

    def _beyond(self, finding: Finding) -> Finding:
        values = (
            side.profile.statistics[finding.statistic or ""] for side in (self._sim, self._real)
        )
        why = (
            f" Too few sim frames are like them to be reweighted; {share_outside(*values):.0%} of "
            "the real ones lie beyond them all."
        )
        return finding.model_copy(update={"evidence": finding.evidence + why})

    def test_pictures(self, fit: Fit, area: int) -> None:
        on_sim, on_real = fit
        trials = len(by_cause(on_sim)) + len(by_cause(on_real))
        allowed = min(PREDICTIONS, len(self._sim.truth) + len(self._real.truth))
        frames = int(np.clip(allowed // max(trials, 1), *TRIAL_FRAMES))
        ways = (
            (self._sim, on_sim, 1, "Tested by applying it to {} sim frames."),
            (self._real, on_real, -1, "Tested by undoing it in {} real frames."),
        )
        for side, amounts, harm, how in ways:
            for trial in tried(side, amounts, area, frames, harm):
                points = trial.fall.times(harm)
                finding = self._finding_for(trial.amounts)
                self.costs.append(Cost(finding, points, how.format(trial.frames), harm > 0))

    def _finding_for(self, amounts: Amounts) -> Finding:
        taken = self._take(*(COLOUR if amounts.keys() & COLOUR else amounts))
        if taken and RESOLUTION in amounts:
            return taken
        lead = max((self._shifts[name] for name in amounts), key=lambda shift: abs(shift.strength))
        return finding_of(lead, self._slices)

    def with_framing(self, fit: Fit) -> Fit:
        """With the zoom and the resolution that differ."""
        on_sim, on_real = dict(fit.sim), dict(fit.real)
        left = {finding.statistic for finding in self.untested}
        if ZOOM in left:
            on_sim[ZOOM] = self._shifts[ZOOM].real - self._shifts[ZOOM].sim
        if RESOLUTION in left:
            ratio = math.log((self._real.profile.area or 1) / (self._sim.profile.area or 1)) / 2
            (on_sim if ratio < 0 else on_real)[RESOLUTION] = -abs(ratio)
        return Fit(on_sim, on_real)
