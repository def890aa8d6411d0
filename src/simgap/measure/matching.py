"""COCO's greedy matching and its average precision, as compiled loops."""

import numpy as np
from numba import njit

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREA_RANGES = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])  # all, S, M, L
FALSE = 0
TRUE = 1
IGNORED = 2


@njit(cache=True, nogil=True)
def box_matches(
    found: np.ndarray,  # (P, 5) x0, y0, x1, y1, area
    first: np.ndarray,  # (P,) where the truths of its image and class start
    last: np.ndarray,  # (P,) and where they end
    truths: np.ndarray,  # (G, 5) as `found`
    is_region: np.ndarray,  # (G,)
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that overlap enough to match: each one's detection, truth and IoU."""
    detections, near, overlaps = [0][:0], [0][:0], [0.0][:0]
    for p in range(len(found)):
        for g in range(first[p], last[p]):
            width = min(found[p, 2], truths[g, 2]) - max(found[p, 0], truths[g, 0])
            height = min(found[p, 3], truths[g, 3]) - max(found[p, 1], truths[g, 1])
            if width > 0 and height > 0:
                both = width * height
                union = found[p, 4] if is_region[g] else found[p, 4] + truths[g, 4] - both
                if union > 0 and both / union >= IOU_THRESHOLDS[0]:
                    detections.append(p)
                    near.append(g)
                    overlaps.append(both / union)
    return np.array(detections), np.array(near), np.array(overlaps)


@njit(cache=True, nogil=True)
def match(
    starts: np.ndarray,  # (P + 1,) each detection's pairs; the best score of a group is first
    near: np.ndarray,  # (pairs,) the truth of each
    overlap: np.ndarray,  # (pairs,)
    areas: np.ndarray,  # (P,)
    is_region: np.ndarray,  # (G,)
    uncounted: np.ndarray,  # (G, ranges): a region, or outside that range of areas
) -> np.ndarray:
    """The outcome of each detection (ranges, P, thresholds)."""
    outcomes = np.zeros((len(AREA_RANGES), len(areas), len(IOU_THRESHOLDS)), np.uint8)
    taken = np.zeros((len(is_region), len(AREA_RANGES), len(IOU_THRESHOLDS)), np.bool_)
    for p in range(len(areas)):
        for a in range(len(AREA_RANGES)):
            outside = not AREA_RANGES[a, 0] <= areas[p] <= AREA_RANGES[a, 1]
            for t in range(len(IOU_THRESHOLDS)):
                best = -1
                best_overlap = 0.0
                for i in range(starts[p], starts[p + 1]):
                    g = near[i]
                    if overlap[i] < IOU_THRESHOLDS[t] or (taken[g, a, t] and not is_region[g]):
                        continue
                    # A truth that counts beats any that does not; among equals, the closer wins.
                    alike = best >= 0 and uncounted[g, a] == uncounted[best, a]
                    if best < 0 or (overlap[i] >= best_overlap if alike else uncounted[best, a]):
                        best = g
                        best_overlap = overlap[i]
                if best >= 0:
                    taken[best, a, t] = True
                    outcomes[a, p, t] = IGNORED if uncounted[best, a] else TRUE
                elif outside:
                    outcomes[a, p, t] = IGNORED
    return outcomes


@njit(cache=True, nogil=True, error_model="numpy")
def average_precision(
    outcomes: np.ndarray,  # (P, thresholds) of one class, by falling score
    images: np.ndarray,  # (P,)
    weights: np.ndarray,  # (N, D) how many times each image counts in each draw
    positives: np.ndarray,  # (D,) the weighted number of truths
) -> np.ndarray:
    """Precision averaged over COCO's 101 recalls (thresholds, D). The inner loops run across
    draws, which vectorises, and a detection that is false at every threshold costs one addition."""
    thresholds = outcomes.shape[1]
    draws = weights.shape[1]
    seen = np.zeros(draws, np.int32)
    by_outcome = np.zeros((3, thresholds, draws), np.int32)
    for p in range(len(images)):
        _add(seen, weights[images[p]], 1)
        for t in range(thresholds):
            if outcomes[p, t] != FALSE:
                _add(by_outcome[outcomes[p, t], t], weights[images[p]], 1)
    # Walking back from the lowest score, `best` is the precision envelope.
    best = np.zeros((thresholds, draws))
    total = np.zeros((thresholds, draws))
    for p in range(len(images) - 1, -1, -1):
        weight = weights[images[p]]
        for t in range(thresholds):
            if outcomes[p, t] == TRUE:
                _step_back(
                    best[t],
                    total[t],
                    by_outcome[TRUE, t],
                    by_outcome[IGNORED, t],
                    seen,
                    weight,
                    positives,
                )
            if outcomes[p, t] != FALSE:
                _add(by_outcome[outcomes[p, t], t], weight, -1)
        _add(seen, weight, -1)
    return (total + best) / 101  # `best` is now the precision at recall 0


@njit(cache=True, nogil=True)
def precision_sums(
    outcomes: np.ndarray,  # (P, thresholds) of one class, by falling score
    units: np.ndarray,  # (P,) numbered from 0
    unopposed: np.ndarray,  # (thresholds,) the precision where no other unit has a detection yet
) -> np.ndarray:
    """(2, thresholds): over the true detections, the sum of the precision at each, and of the
    precision among the other units' detections above it. In the first, a detection vouches for
    itself, which flatters a rare class; the second is unbiased."""
    sums = np.zeros((2, outcomes.shape[1]))
    counts = np.zeros((2, outcomes.shape[1]))
    by_unit = np.zeros((len(units), 2, outcomes.shape[1]), np.int32)
    for p in range(len(units)):
        own = by_unit[units[p]]
        for t in range(outcomes.shape[1]):
            if outcomes[p, t] == TRUE:
                true = counts[TRUE, t] - own[TRUE, t]
                seen = true + counts[FALSE, t] - own[FALSE, t]
                sums[0, t] += (counts[TRUE, t] + 1) / (counts[TRUE, t] + counts[FALSE, t] + 1)
                sums[1, t] += true / seen if seen else unopposed[t]
            if outcomes[p, t] != IGNORED:
                counts[outcomes[p, t], t] += 1
                own[outcomes[p, t], t] += 1
    return sums


@njit(cache=True, nogil=True)
def _add(counts: np.ndarray, weight: np.ndarray, sign: int) -> None:
    for d in range(len(counts)):
        counts[d] += np.int32(sign) * np.int32(weight[d])


@njit(cache=True, nogil=True, error_model="numpy")
def _step_back(
    best: np.ndarray,
    total: np.ndarray,
    true: np.ndarray,
    ignored: np.ndarray,
    seen: np.ndarray,
    weight: np.ndarray,
    positives: np.ndarray,
) -> None:
    """Credit the recall levels that one true detection is the first to reach."""
    for d in range(len(best)):
        best[d] = max(best[d], true[d] / max(seen[d] - ignored[d], 1))
        truths = max(positives[d], 1.0)
        total[d] += best[d] * (_levels(true[d] / truths) - _levels((true[d] - weight[d]) / truths))


@njit(cache=True, nogil=True, inline="always")
def _levels(recall: float) -> float:
    """How many of 0.01, 0.02, ... 1 are reached, with the rounding of COCO's `linspace`."""
    nearest = np.floor(recall * 100 + 0.5)
    return nearest - (nearest * 0.01 > recall)
