import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from simgap.measure.estimates import estimate, paired_difference
from simgap.measure.gaps import measure_gap, relative_gap
from simgap.measure.iou import PixelTally, pixel_counts
from simgap.measure.resampling import Units, choose_units

CLASSES = ("a", "b", "c")


def frames_with(accuracy):
    """Frames of three equal classes, each right by `accuracy`, whose IoU is a / (2 - a)."""
    right = np.rint(np.clip(accuracy, 0, 1) * 10_000)
    counts = np.stack([right, np.full_like(right, 10_000), np.full_like(right, 10_000)], axis=1)
    return PixelTally(np.repeat(counts[..., None], 3, axis=2))


def covers(limits, value):
    return limits[0] <= value <= limits[1]


@given(st.integers(0, 10**6))
def test_iou_equals_a_plain_reference(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.choice(np.uint8([0, 1, 2, 255]), (2, 4, 6, 5))
    tally = PixelTally(
        np.array([pixel_counts(*pair, 3) for pair in zip(truth, predicted, strict=True)])
    )
    (found,) = estimate([tally], CLASSES, [None] * 4, draws=0)
    known = truth != 255
    expected = [
        100
        * ((truth == k) & (predicted == k)).sum()
        / (known & ((truth == k) | (predicted == k))).sum()
        for k in range(3)
    ]
    assert list(found.score.per_class.values()) == pytest.approx(expected)
    assert found.score.score == pytest.approx(np.mean(expected))


def test_a_class_on_neither_side_is_left_out_and_listed():
    counts = pixel_counts(np.uint8([[0, 0, 0, 0]]), np.uint8([[0, 0, 0, 1]]), 3)
    (found,) = estimate([PixelTally(counts[None])], CLASSES, [None])
    assert (found.score.per_class, found.score.absent) == ({"a": 75, "b": 0}, ["c"])
    assert (found.score.score, found.score.interval) == (37.5, None)
    assert found.score.corrected == 75


def test_the_papers_check_value():
    sim, real = (
        estimate([frames_with(np.full(9, 2 * iou / (1 + iou)))], CLASSES, [None] * 9)[0]
        for iou in (0.907, 0.809)
    )
    gap = measure_gap(sim, real)
    assert (round(gap.gap_abs, 1), round(gap.gap_rel, 1)) == (9.8, 10.8)
    assert relative_gap(0, 5) is None


def clip_effects(rng, clips, length):
    noise = np.repeat(rng.normal(0, 0.06, clips), length) + rng.normal(0, 0.02, clips * length)
    return noise, [f"clip{i // length}" for i in range(clips * length)]


def drifting(rng, names):
    noise = signal.lfilter(
        [0.06 * np.sqrt(1 - 0.85**2)], [1, -0.85], rng.normal(size=len(names) + 50)
    )
    return noise[50:], names


WORLDS = {
    "30 clips": lambda rng: clip_effects(rng, 30, 10),
    "6 clips": lambda rng: clip_effects(rng, 6, 30),
    "2 long drives": lambda rng: drifting(rng, ["a"] * 70 + ["b"] * 170),
    "a video with no clip names": lambda rng: drifting(rng, [None] * 240),
    "12 independent images": lambda rng: (rng.normal(0, 0.06, 12), [None] * 12),
}


@pytest.mark.parametrize("world", WORLDS)
def test_intervals_cover_the_truth_with_correlated_frames(world):
    rng, hits = np.random.default_rng(1), []
    for _ in range(400):
        sides = []
        for mean, stream in ((0.8, "sim"), (0.6, "real")):
            noise, clips = WORLDS[world](rng)
            sides += estimate([frames_with(mean + noise)], CLASSES, clips, 200, stream)
        sim, real = 100 * 0.8 / 1.2, 100 * 0.6 / 1.4
        hits.append(
            [
                covers(sides[1].score.interval, real),
                covers(measure_gap(*sides).gap_interval, sim - real),
            ]
        )
    assert np.all((np.mean(hits, axis=0) >= 0.9) & (np.mean(hits, axis=0) <= 0.995))


def test_resampling_single_frames_would_not_have_covered():
    rng = np.random.default_rng(1)
    singles = [str(i) for i in range(300)]
    found = (
        estimate([frames_with(0.6 + clip_effects(rng, 30, 10)[0])], CLASSES, singles, 200)[0]
        for _ in range(100)
    )
    assert np.mean([covers(e.score.interval, 100 * 0.6 / 1.4) for e in found]) < 0.7


def test_pairing_tells_apart_models_whose_intervals_overlap():
    rng = np.random.default_rng(0)
    noise, clips = clip_effects(rng, 20, 5)
    jitter = rng.normal(0, 0.01, 100)
    accuracies = (0.71 + noise, 0.7 + noise, 0.7 + noise + jitter - jitter.mean())
    better, base, alike = estimate([frames_with(a) for a in accuracies], CLASSES, clips)
    assert covers(base.score.interval, better.score.score)
    verdicts = [
        paired_difference(("x", "y"), *pair).verdict
        for pair in ((better, base), (base, better), (alike, base))
    ]
    assert verdicts == ["better", "worse", "cannot tell"]


def test_few_clips_are_scored_one_by_one_and_cut_into_blocks():
    clips = ["a"] * 30 + ["b"] * 90
    (found,) = estimate([frames_with(np.repeat([1.0, 0.4], [30, 90]))], CLASSES, clips)
    assert found.score.per_clip == pytest.approx({"a": 100, "b": 25})
    assert "only for these 2 clips" in found.score.resampling
    assert choose_units(clips, []).of_frame.tolist() == np.repeat(np.arange(8), 15).tolist()


@pytest.mark.parametrize("count", [2, 3, 6, 8, 12, 50, 500])
def test_the_widening_is_students(count):
    expected = stats.t.ppf(0.975, count - 1) / stats.norm.ppf(0.975) * np.sqrt(count / (count - 1))
    assert Units(np.arange(count), "").widening() == pytest.approx(expected, rel=3e-3)
