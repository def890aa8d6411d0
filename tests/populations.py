"""Large simulated test sets with one model's results, from which small sets are drawn.

A population's own score is the truth that a small set's interval should cover.
"""

from dataclasses import dataclass

import numpy as np

from simgap.core.labels import Boxes
from simgap.core.results import Mistakes
from simgap.diagnose.explanation import Evidence, explained_gap
from simgap.diagnose.profiles import Profile
from simgap.measure.ap import tally_boxes
from simgap.measure.estimates import estimate
from simgap.measure.iou import PixelTally
from simgap.measure.label_statistics import SHARE, box_statistics

PIXELS = 100_000
LOOKS = (
    "brightness",
    "contrast",
    "saturation",
    "warmth",
    "tint",
    "sharpness",
    "noise",
)


@dataclass
class Population:
    frames: list | np.ndarray  # (truth, prediction) pairs, or pixel counts (N, 3, K)
    classes: tuple[str, ...]
    clip_length: int

    def draw(self, rng, images):
        """The indices of whole clips, and each frame's clip."""
        length = self.clip_length
        starts = rng.choice(len(self.frames) // length, images // length, replace=False) * length
        indices = (starts[:, None] + np.arange(length)).ravel()
        return indices, [f"clip{i // length}" if length > 1 else None for i in indices]

    def tally(self, indices=None):
        indices = np.arange(len(self.frames)) if indices is None else indices
        if isinstance(self.frames, np.ndarray):
            return PixelTally(self.frames[indices])
        truths, found = zip(*(self.frames[i] for i in indices), strict=True)
        return tally_boxes(truths, found, len(self.classes))

    def evidence(self, rng, images, side, draws):
        """All that `gap` knows of a small set. Its pictures have skewed statistics."""
        indices, clips = self.draw(rng, images)
        tally = self.tally(indices)
        (found,) = estimate([tally], self.classes, clips, draws, side)
        rows = [self._statistics(index) for index in indices]
        statistics = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        for name in LOOKS:
            values = [_shared(rng, self.clip_length) for _ in range(images // self.clip_length)]
            statistics[name] = 0.5 * np.exp(0.5 * np.concatenate(values))
        names = [f"{side}{index}" for index in indices]
        profile = Profile(list(range(len(names))), names, clips, None, statistics)
        return Evidence(found, tally, clips, profile, Mistakes(images=images), np.zeros(0))

    def _statistics(self, index):
        if isinstance(self.frames, np.ndarray):
            shares = self.frames[index, 1] / PIXELS
            return {SHARE + name: share for name, share in zip(self.classes, shares, strict=True)}
        return box_statistics(self.frames[index][0], self.classes, (2000, 1000))


def trial(population, truth, rng, images, sim_images, draws=200):
    """For two small sets from a population that scores `truth`: what simgap says of them."""
    sim = population.evidence(rng, sim_images, "sim", draws)
    real = population.evidence(rng, images, "real", draws)
    gap = explained_gap(sim, real, False, None)
    low, high = gap.real.interval
    return {
        "score covered": low <= truth <= high,
        "gap covered": gap.gap_interval[0] <= 0 <= gap.gap_interval[1],
        "any finding": bool(gap.findings),
        "bias": gap.real.score - truth,
        "bias left": gap.real.corrected - truth,
        "gap bias": gap.gap_abs,
        "gap bias left": gap.gap_corrected,
        "width": high - low,
    }


def _names(classes):
    return tuple(f"class{k}" for k in range(classes))


def _sigmoid(values):
    return 1 / (1 + np.exp(-values))


def _skills(rng, classes, mean):
    """In logits. Rare classes tend to be harder."""
    return rng.normal(mean, 0.7, classes) - rng.uniform(0, 1.5) * np.linspace(-0.5, 0.5, classes)


def _shared(rng, clip_length, *shape):
    """Standard normal values (frames, ...), most of whose variance a clip's frames share."""
    return 0.9 * rng.normal(size=shape) + 0.44 * rng.normal(size=(clip_length, *shape))


def detections(rng, classes, clip_length=1, images=12_000):
    """A random detector. The kth class is up to k ** 1.5 times as rare as the first."""
    frequency = np.arange(1, classes + 1.0) ** -rng.uniform(0.5, 1.5)
    frequency /= frequency.sum()
    skill = _skills(rng, classes, rng.uniform(-0.5, 3))
    jitter = rng.uniform(1, 4) * rng.lognormal(0, 0.25, classes)
    crowding, alarms = rng.uniform(0, 5), np.exp(rng.uniform(-1.5, 2))
    confusion = rng.choice([0, 1, 4])  # noise on the scores, which spoils their ranking
    alarm_frequency = frequency ** rng.uniform(0, 1)
    alarm_frequency /= alarm_frequency.sum()
    frames = []
    for _ in range(images // clip_length):
        labels = rng.choice(classes, 1 + rng.poisson(crowding), p=frequency)
        true = np.add.outer(100.0 * np.arange(len(labels)), (0, 0, 50, 50))
        ease = skill[labels] + 0.7 * rng.normal() + _shared(rng, clip_length, len(labels))
        errors = _shared(rng, clip_length, len(labels), 4) * jitter[labels, None]
        false = rng.choice(classes, rng.poisson(alarms), p=alarm_frequency)
        lures = _shared(rng, clip_length, len(false)) - 0.3
        elsewhere = np.tile((0, 900, 50, 950), (len(false), 1))
        for logits, error, false_logits in zip(ease, errors, lures, strict=True):
            scores = _sigmoid(np.append(logits, false_logits))
            kept = scores > 0.4
            scores = _sigmoid(rng.normal(np.append(logits, false_logits), confusion))
            found = Boxes.of(
                np.vstack([true + error, elsewhere]), np.append(labels, false), scores=scores
            )
            frames.append((Boxes.of(true, labels), found[kept]))
    return Population(frames, _names(classes), clip_length)


def segmentations(rng, classes, clip_length=1, images=12_000):
    """A random segmenter, of a background and classes that grow rarer and smaller."""
    rank = np.arange(1, classes + 2.0)
    presence = rank ** -rng.uniform(0.3, 1.2)
    skill = _skills(rng, len(rank), rng.uniform(0, 3))
    spread, strays = rng.uniform(0.3, 1), rng.uniform(0, 0.3)
    frames = []
    for _ in range(images // clip_length):
        shown = rng.random(len(rank)) < presence
        areas = shown / rank * np.exp(spread * _shared(rng, clip_length, len(rank)))
        true = np.rint(PIXELS * areas / areas.sum(axis=1, keepdims=True))
        ease = skill + 0.5 * rng.normal() + _shared(rng, clip_length, len(rank))
        agreed = np.rint(true * _sigmoid(ease))
        # Wrong pixels go mostly to classes that the frame shows, and at times to others.
        lures = areas + (rng.random(len(rank)) < strays * presence**0.5) * 0.1 / rank
        wrong = (true - agreed).sum(axis=1, keepdims=True) * lures / lures.sum(1, keepdims=True)
        frames.append(np.stack([agreed, true, agreed + np.rint(wrong)], axis=1))
    return Population(np.concatenate(frames).astype(np.int64), _names(len(rank)), clip_length)
