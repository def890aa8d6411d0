"""Shifts in plain words, ranked so that a cause comes before its side effects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simgap.core.results import Finding, Shift, Slice
from simgap.measure.label_statistics import SHARE

MAX_CAUSES = 5
MIN_RESOLUTION_RATIO = 1.4  # of sides


class Cause(NamedTuple):
    name: str
    text: str
    next_step: str
    explains: tuple[str, ...] = ()  # statistics that it moves as well
    weight: float = 1.0  # what is in a set matters less to a model than how it looks


def _sensor(verb: str, key: str) -> str:
    return f"{verb} sensor.{key}, or let 'simgap tune' fit it; sweep it in a study to be sure."


_DETAIL = ("sharpness", "noise", "contrast")
_TONE = ("contrast", "saturation", "warmth", "tint", "noise")
_LAYOUT = (*_DETAIL, "object x", "object y", "objects a frame", SHARE)
_FRAMING = "Match the simulated camera's height, pitch and field of view to the real one's."
_COUNT = "Change how many objects the simulation places."
# For each statistic: the cause when the real side is lower, and when it is higher.
CAUSES = {
    "sharpness": (
        Cause("blur", "The real images are blurrier.", _sensor("Raise", "blur"), _DETAIL),
        Cause("sharpness", "The real images are sharper.", _sensor("Lower", "blur")),
    ),
    "brightness": (
        Cause("darkness", "The real images are darker.", _sensor("Lower", "exposure"), _TONE),
        Cause("brightness", "The real images are brighter.", _sensor("Raise", "exposure"), _TONE),
    ),
    "noise": (
        Cause(
            "grain",
            "The simulated images are grainier.",
            "Raise --spp, denoise, or lower the sensor's noise.",
        ),
        Cause(
            "noise", "The real images are noisier.", _sensor("Raise", "shot_noise"), ("sharpness",)
        ),
    ),
    "contrast": (
        Cause("contrast", "The real images have less contrast.", _sensor("Lower", "contrast")),
        Cause("contrast", "The real images have more contrast.", _sensor("Raise", "contrast")),
    ),
    "saturation": (
        Cause("colour", "The real images are less colourful.", _sensor("Lower", "saturation")),
        Cause("colour", "The real images are more colourful.", _sensor("Raise", "saturation")),
    ),
    "warmth": (
        Cause("colour", "The real images are bluer.", _sensor("Lower", "warmth")),
        Cause("colour", "The real images are redder.", _sensor("Raise", "warmth")),
    ),
    "tint": (
        Cause("colour", "The real images are more magenta.", _sensor("Lower", "tint")),
        Cause("colour", "The real images are greener.", _sensor("Raise", "tint")),
    ),
    "object size": (
        Cause(
            "smaller objects",
            "The real objects are smaller in size.",
            "Simulate objects farther away, or a wider lens; or give the model larger images.",
            _LAYOUT,
        ),
        Cause(
            "larger objects",
            "The real objects are larger in size.",
            "Simulate objects nearer, or a longer lens; check that both sets label alike.",
            _LAYOUT,
        ),
    ),
    "box scale": (
        Cause(
            "tighter boxes",
            "The real boxes are drawn tighter than the simulated ones.",
            "Agree on one way of drawing boxes before changing the renders.",
        ),
        Cause(
            "looser boxes",
            "The real boxes are drawn looser than the simulated ones.",
            "Agree on one way of drawing boxes before changing the renders.",
        ),
    ),
    "object x": (
        Cause("position", "The real objects lie further left.", _FRAMING, weight=0.5),
        Cause("position", "The real objects lie further right.", _FRAMING, weight=0.5),
    ),
    "object y": (
        Cause("position", "The real objects lie higher in the frame.", _FRAMING, weight=0.5),
        Cause("position", "The real objects lie lower in the frame.", _FRAMING, weight=0.5),
    ),
    "objects a frame": (
        Cause("object count", "The real frames hold fewer objects.", _COUNT, weight=0.5),
        Cause("object count", "The real frames hold more objects.", _COUNT, weight=0.5),
    ),
    SHARE: (
        Cause("class balance", "The real frames hold less {}.", "Simulate less of it.", weight=0.5),
        Cause("class balance", "The real frames hold more {}.", "Simulate more of it.", weight=0.5),
    ),
}


def _kind(shift: Shift) -> str:
    return SHARE if shift.name.startswith(SHARE) else shift.name


def _cause(shift: Shift) -> Cause:
    return CAUSES[_kind(shift)][shift.strength > 0]


def _explains(leader: Shift, other: Shift) -> bool:
    if {leader.name, other.name} == {"box scale", "object size"}:
        # Looser boxes also look like larger objects; and a model misjudges objects of a new size.
        scale, size = (leader, other) if leader.name == "box scale" else (other, leader)
        is_convention = (scale.real - scale.sim) / (size.real - size.sim) > 0.5
        return is_convention == (leader is scale)
    # A slight shift does not account for a vast one.
    return (
        _kind(other) in _cause(leader).explains and abs(leader.strength) > abs(other.strength) / 4
    )


def ranked(shifts: Sequence[Shift]) -> list[Shift]:
    """The sure ones, strongest first, with the strongest of each cause alone."""
    sure = [shift for shift in shifts if shift.strength]
    own = {shift.name: abs(shift.strength) * _cause(shift).weight for shift in sure}

    def merit(shift: Shift) -> tuple[bool, float]:
        is_effect = any(_explains(other, shift) for other in sure if other is not shift)
        return is_effect, -own[shift.name]

    first: dict[str, Shift] = {}
    for shift in sorted(sure, key=merit):
        first.setdefault(_cause(shift).name, shift)
    return list(first.values())[:MAX_CAUSES]


def finding_of(shift: Shift, slices: Sequence[Slice] = ()) -> Finding:
    cause = _cause(shift)
    evidence = (
        f"{shift.name.capitalize()}: {shift.shown(shift.real)} against {shift.shown(shift.sim)} in "
        f"simulation, {abs(shift.strength):.1f} standard deviations apart."
    )
    if len(thirds := [part for part in slices if part.by == shift.name]) > 1:
        evidence += (
            f" Of the real frames, the {thirds[0].name} scores {thirds[0].value:.1f} and the "
            f"{thirds[-1].name} {thirds[-1].value:.1f}."
        )
    text = cause.text.format(shift.name.removeprefix(SHARE))
    return Finding(cause=cause.name, text=text, evidence=evidence, next_step=cause.next_step)


def resolution_findings(sim_area: int | None, real_area: int | None) -> list[Finding]:
    if not (sim_area and real_area):
        return []
    ratio = math.sqrt(real_area / sim_area)
    if 1 / MIN_RESOLUTION_RATIO < ratio < MIN_RESOLUTION_RATIO:
        return []
    cause, word = ("smaller objects", "smaller") if ratio < 1 else ("resolution", "larger")
    return [
        Finding(
            cause=cause,
            text=f"The real images are {word}, and so is the size of their objects in pixels.",
            evidence=f"Their sides are {ratio:.2g} times the simulated ones'.",
            next_step="Render at the size at which the model sees the real images.",
        )
    ]


def findings_of(
    shifts: Sequence[Shift], areas: tuple[int | None, int | None], slices: Sequence[Slice] = ()
) -> list[Finding]:
    """Small real images lose detail for good, so they come first; large ones can be shrunk."""
    found = [finding_of(s, slices) for s in ranked(shifts)]
    sizes = resolution_findings(*areas)
    return sizes + found if sizes and sizes[0].cause != "resolution" else found + sizes
