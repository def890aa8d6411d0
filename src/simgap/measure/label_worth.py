"""How many real labels a model would need, alone, to score as well as another."""

from collections.abc import Mapping

import numpy as np

from simgap.measure.seeds import Seeded


def labels_needed(frames: np.ndarray, scores: np.ndarray, score: float) -> float:
    """Read off the curve of `scores` over rising `frames`, straight in the log of the frames.
    It is 0 below the curve and infinite above it."""
    rising = np.maximum.accumulate(scores)
    return float(np.exp(np.interp(score, rising, np.log(frames), -np.inf, np.inf)))


def worth(model: Seeded, alone: Mapping[int, Seeded]) -> str:
    """In words: the number of real frames, with its 95% interval, or what can be said instead."""
    frames = np.array(sorted(alone))
    curve = [alone[count] for count in frames]
    margins = np.array([model.margins(point) for point in curve]).T
    draws = [labels_needed(frames, -drawn, 0) for drawn in margins if np.isfinite(drawn).all()]
    low, high = np.quantile(draws, (0.025, 0.975), method="nearest") if draws else (0, np.inf)
    if not low and high == np.inf:
        return "a number of real frames that this study cannot tell"
    middle = labels_needed(frames, np.array([point.score for point in curve]), model.score)

    def said(count: float) -> str:
        return (
            f"under {frames[0]}"
            if not count
            else f"over {frames[-1]}"
            if count == np.inf
            else f"{count:.0f}"
        )

    limits = "" if said(low) == said(high) else f" ({said(low)} to {said(high)})"
    return f"{('about ' if 0 < middle < np.inf else '')}{said(middle)} real frames{limits}"
