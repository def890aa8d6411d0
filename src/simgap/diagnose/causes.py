"""Shifts in plain words, ranked so that a cause comes before its side effects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simgap.core.results import Finding, Shift, Slice
from simgap.measure.label_statistics import SHARE

RESOLUTION = "resolution"  # it stands for a statistic, though it is one of a whole set
MIN_RESOLUTION_RATIO = 1.4  # of sides


class Cause(NamedTuple):
    name: str
    text: str
    next_step: str
    explains: tuple[str, ...] = ()  # statistics that it moves as well
    weight: float = 1.0  # what is in a set matters less to a model than how it looks


_DETAIL = ("sharpness", "noise", "contrast", "blockiness")
_TONE = ("contrast", "saturation", "warmth", "tint", "noise", "sharpness")
_LAYOUT = (*_DETAIL, "object x", "object y", "objects a frame", "visibility", SHARE)
_FRAMING = "Match the simulated camera's height, pitch and field of view to the real one's."
_COUNT = "Change how many objects the simulation places."
_CONVENTION = "Draw both sets' boxes in one way, or let the model learn the real one."
_BALANCE = "Match the renders' white balance to theirs."
# For each statistic: the cause when the real side is lower, and when it is higher.
CAUSES = {
    "sharpness": (
        Cause("blur", "The real images are blurrier.", "Blur the renders more.", _DETAIL),
        Cause("sharpness", "The real images are sharper.", "Blur the renders less."),
    ),
    "brightness": (
        Cause("darkness", "The real images are darker.", "Expose the renders less.", _TONE),
        Cause("brightness", "The real images are brighter.", "Expose the renders more.", _TONE),
    ),
    "noise": (
        Cause("grain", "The simulated images are grainier.", "Denoise the renders."),
        Cause(
            "noise",
            "The real images are noisier.",
            "Add noise.",
            ("sharpness", "blockiness", "saturation", "contrast"),
        ),
    ),
    "blockiness": (
        Cause("compression", "The simulated images are more compressed.", "Compress them less."),
        Cause("compression", "The real images are more compressed.", "Compress the renders more."),
    ),
    "contrast": (
        Cause(
            "contrast",
            "The real images have less contrast.",
            "Give the renders less.",
            ("saturation", "noise"),
        ),
        Cause("contrast", "The real images have more contrast.", "Give the renders more."),
    ),
    "saturation": (
        Cause("colour", "The real images are less colourful.", "Saturate the renders less."),
        Cause("colour", "The real images are more colourful.", "Saturate the renders more."),
    ),
    "warmth": (
        Cause("colour", "The real images are bluer.", _BALANCE),
        Cause("colour", "The real images are redder.", _BALANCE),
    ),
    "tint": (
        Cause("colour", "The real images are more magenta.", _BALANCE),
        Cause("colour", "The real images are greener.", _BALANCE),
    ),
    "object size": (
        Cause(
            "smaller objects",
            "The real objects are smaller in size.",
            "Simulate objects farther away, or a wider lens.",
            _LAYOUT,
        ),
        Cause(
            "larger objects",
            "The real objects are larger in size.",
            "Simulate objects nearer, or a longer lens.",
            _LAYOUT,
        ),
    ),
    "box scale": (
        Cause(
            "tighter boxes",
            "The real boxes are drawn tighter than the simulated ones.",
            _CONVENTION,
        ),
        Cause(
            "looser boxes", "The real boxes are drawn looser than the simulated ones.", _CONVENTION
        ),
    ),
    "visibility": (
        Cause("occlusion", "More of the real objects is hidden.", "Simulate more clutter."),
        Cause("occlusion", "Less of the real objects is hidden.", "Simulate less clutter."),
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


def is_side_effect(shift: Shift, sure: Sequence[Shift]) -> bool:
    """Whether another of the `sure` shifts could have brought it about."""
    return any(_explains(other, shift) for other in sure if other is not shift)


def ranked(shifts: Sequence[Shift]) -> list[Shift]:
    """The sure ones, strongest first, with the strongest of each cause alone."""
    sure = [shift for shift in shifts if shift.strength]
    own = {shift.name: abs(shift.strength) * _cause(shift).weight for shift in sure}

    def merit(shift: Shift) -> tuple[bool, float]:
        return is_side_effect(shift, sure), -own[shift.name]

    first: dict[str, Shift] = {}
    for shift in sorted(sure, key=merit):
        first.setdefault(_cause(shift).name, shift)
    return list(first.values())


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
    return Finding(
        cause=cause.name,
        text=text,
        evidence=evidence,
        next_step=cause.next_step,
        statistic=shift.name,
    )


def resolution_findings(sim_area: int | None, real_area: int | None) -> list[Finding]:
    if not (sim_area and real_area):
        return []
    ratio = math.sqrt(real_area / sim_area)
    if 1 / MIN_RESOLUTION_RATIO < ratio < MIN_RESOLUTION_RATIO:
        return []
    cause, word = ("smaller objects", "smaller") if ratio < 1 else ("resolution", "larger")
    width = 4 * round(math.sqrt(real_area / 12))
    return [
        Finding(
            cause=cause,
            text=f"The real images are {word}, and so is the size of their objects in pixels.",
            evidence=f"Their sides are {ratio:.2g} times the simulated ones'.",
            next_step=f"Render at the size that the model sees. --size {width}x{width * 3 // 4}",
            statistic=RESOLUTION,
        )
    ]


def findings_of(
    shifts: Sequence[Shift], areas: tuple[int | None, int | None], slices: Sequence[Slice] = ()
) -> list[Finding]:
    """Small real images lose detail for good, so they come first; large ones can be shrunk."""
    found = [finding_of(s, slices) for s in ranked(shifts)]
    sizes = resolution_findings(*areas)
    return sizes + found if sizes and sizes[0].cause != "resolution" else found + sizes
