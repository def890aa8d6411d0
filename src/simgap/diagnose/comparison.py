"""How two sets of images differ, with no model of the task and no need for labels."""

from pathlib import Path

from simgap.core.results import Comparison, Finding, Value
from simgap.data.dataset import Dataset
from simgap.diagnose.advice import Adviser
from simgap.diagnose.attribution import advised, needs
from simgap.diagnose.causes import findings_of
from simgap.diagnose.changes import fitted
from simgap.diagnose.content import feature_distance, gists, least_like
from simgap.diagnose.frames import shared_area, typical_area
from simgap.diagnose.profiles import profile
from simgap.diagnose.shifts import shifts_between
from simgap.diagnose.texture import gabor_divergence, texture_of
from simgap.measure.appearance import CYCLES
from simgap.measure.resampling import halves, some_frames
from simgap.tasks import Task

UNLIKE_FRAMES = 8
MIN_DISTANCE = 5.0  # percent, above the floor


def compare_sets(
    sim: Dataset, real: Dataset, task: Task | None, weights: Path | None, adviser: Adviser
) -> Comparison:
    """With a `task`, their labels are compared too; with a backbone's `weights`, their content."""
    areas = typical_area(sim.samples), typical_area(real.samples)
    area = shared_area(*areas)
    frames = [some_frames(d.samples) for d in (sim, real)]
    shifts = shifts_between(profile(sim, task, area), profile(real, task, area))
    ours, theirs = (texture_of(side, area) for side in frames)
    second = halves(theirs.clips.tolist())
    result = Comparison(
        sim=str(sim),
        real=str(real),
        images=(len(frames[0]), len(frames[1])),
        findings=findings_of(shifts, areas),
        shifts=shifts,
        gabor=gabor_divergence(ours, theirs),
        gabor_floor=gabor_divergence(theirs.part(~second), theirs.part(second))
        if second.any()
        else [],
        spectra={
            "cycles": ((CYCLES[1:] * CYCLES[:-1]) ** 0.5).tolist(),
            "sim": ours.spectra.mean(axis=0).tolist(),
            "real": theirs.spectra.mean(axis=0).tolist(),
        },
        distance=None,
        floor=None,
        least_like=[],
    )
    if weights:
        _add_content(result, frames, weights)
    sure = {shift.name: shift for shift in shifts if shift.strength}
    fit = fitted(shifts, sim.samples, real.samples, area)
    needed = needs(sure, fit, areas[0] or area, area)
    causes = [finding for finding in result.findings if fit.stands_alone(finding.statistic)]
    result.findings = [advised(finding, needed, adviser) for finding in causes]
    return result


def _add_content(result: Comparison, frames: list[list], weights: Path) -> None:
    ours, theirs = features = [gists(side, weights) for side in frames]
    sim_clips, clips = ([sample.clip for sample in side] for side in frames)
    result.distance = feature_distance("sim against real", ours, theirs, (sim_clips, clips))
    if (second := halves(clips)).any():
        parts = tuple(
            [c for c, s in zip(clips, second, strict=True) if s == half] for half in (0, 1)
        )
        result.floor = feature_distance("real against real", theirs[~second], theirs[second], parts)
    result.least_like = least_like(frames[0], frames[1], features, UNLIKE_FRAMES)
    result.findings += _content_findings(result.distance, result.floor)


def _content_findings(distance: Value | None, floor: Value | None) -> list[Finding]:
    base = max(0, floor.value) if floor else 0
    if not (distance and distance.interval and distance.interval[0] > base + MIN_DISTANCE):
        return []
    beside = f", where two halves of the real set are {floor.value:.1f} apart" if floor else ""
    return [
        Finding(
            cause="content",
            text="A pretrained backbone tells the two sets apart.",
            evidence=f"Their feature distance is {distance.value:.1f}{beside}.",
            next_step="Look at the real frames that are least like any rendered one.",
        )
    ]
