"""The score on parts of a set: by object size, brightness, sharpness and clip."""

from collections.abc import Sequence

import numpy as np

from simgap.core.results import Slice
from simgap.diagnose.profiles import Profile
from simgap.measure.draws import interval_round, scattered
from simgap.measure.estimates import Tally, class_mean
from simgap.measure.resampling import choose_units

THIRDS = {
    "object size": ("smallest third", "middle third", "largest third"),
    "brightness": ("darkest third", "middle third", "brightest third"),
    "sharpness": ("blurriest third", "middle third", "sharpest third"),
}
MIN_FRAMES = 9
MAX_CLIPS = 8  # the worst are listed
MAX_DRAWS = 200


def slices_of(
    tally: Tally, clips: Sequence[str | None], profile: Profile, draws: int
) -> list[Slice]:
    parts = [*_thirds(profile), *_worst_clips(tally.quality(), clips)]
    columns = []
    widenings = []
    draws = min(draws, MAX_DRAWS)
    for by, name, members in parts:
        units = choose_units([clips[i] for i in members], [])
        weights = np.zeros((len(clips), 1 + draws), np.uint8)
        weights[members, 0] = 1
        weights[members, 1:] = units.weights(draws, by, name)
        columns.append(weights)
        widenings.append(units.widening() if units.count > 2 else np.nan)
    if not parts:
        return []
    scores = class_mean(tally.weighted(np.hstack(columns))[0]).reshape(len(parts), -1)
    return [
        Slice(
            by=by,
            name=name,
            images=len(members),
            value=row[0],
            interval=interval_round(row[0], scattered(row[0], row[1:], widening), 0, 100),
        )
        for (by, name, members), row, widening in zip(parts, scores, widenings, strict=True)
        if np.isfinite(row[0])
    ]


def _thirds(profile: Profile) -> list[tuple[str, str, np.ndarray]]:
    parts = []
    for by, names in THIRDS.items():
        values = profile.statistics.get(by, np.zeros(0))
        order = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
        if len(order) >= MIN_FRAMES and np.ptp(values[order]):
            thirds = np.array_split(np.array(profile.indices)[order], len(names))
            parts += [(by, name, np.sort(third)) for name, third in zip(names, thirds, strict=True)]
    return parts


def _worst_clips(
    quality: np.ndarray, clips: Sequence[str | None]
) -> list[tuple[str, str, np.ndarray]]:
    members: dict[str, list[int]] = {}
    for index, clip in enumerate(clips):
        members.setdefault(clip or "", []).append(index)
    if not 1 < len(members) < len(clips):
        return []
    ranked = sorted(
        members, key=lambda clip: np.nan_to_num(class_mean(quality[members[clip]]), nan=101)
    )
    return [("clip", clip, np.array(members[clip])) for clip in ranked[:MAX_CLIPS]]
