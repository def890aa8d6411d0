"""The values of a simulator's parameters at which its frames look like the real ones.

A ridge regression learns to read each parameter from a frame's features, and is then shown the real
frames. Its readings are shrunken and bleed into each other, but the rendered frames show exactly
how, so that can be undone: this is indirect inference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simgap.diagnose.shifts import sure_at
from simgap.measure.resampling import mean_and_error

MIN_READABLE = 0.12  # the share of a parameter's variance that the features must account for
MIN_MOVE = 0.3  # standard deviations; less is not worth a change
USUAL_MOVE = 5.0  # standard deviations; it holds back parameters that undo each other
BIAS = 0.12  # of a reading's spread: the error that stays however many frames there are
_PENALTIES = np.geomspace(1e-3, 30, 10)
_FOLDS = 5
_BLIND_DIRECTIONS = 6


class Batch(NamedTuple):
    features: np.ndarray  # (N, F)
    positions: np.ndarray  # (N, D)
    scenes: np.ndarray  # (N,) frames of one scene have one number


def standardised(features: np.ndarray, like: np.ndarray, blocks: Sequence[int]) -> np.ndarray:
    """Against the frames `like`, with the same weight for each block of columns."""
    spread = like.std(axis=0) + 1e-6
    weights = np.concatenate([np.full(size, (size * len(blocks)) ** -0.5) for size in blocks])
    return (features - like.mean(axis=0)) / spread * weights


def distance(sim: np.ndarray, real: np.ndarray) -> float:
    """Between the means of standardised features, less what sampling alone would give."""
    luck = sum(side.var(axis=0).sum() / len(side) for side in (sim, real))
    return float(np.sqrt(max(0, ((sim.mean(axis=0) - real.mean(axis=0)) ** 2).sum() - luck)))


def blind_to(differences: np.ndarray) -> np.ndarray:
    """(F, k): the main directions in which features differ between a quick render and a full one
    of the same scene. They would be read as parameters: an overcast render is noisier."""
    powers, axes = np.linalg.eigh(differences @ differences.T)
    kept = np.flatnonzero(powers > 1e-9)[-_BLIND_DIRECTIONS:]
    return differences.T @ axes[:, kept] / np.sqrt(powers[kept])


def fit_positions(
    batches: Sequence[Batch], real: np.ndarray, clips: Sequence[str | None]
) -> np.ndarray:
    """(D,), with 0 for each parameter that fits as it first stood or that cannot be read. The last
    batch should be the nearest to the real frames."""
    # Each batch is centred, or parameters that were moved together could not be told apart.
    features = np.concatenate([b.features - b.features.mean(axis=0) for b in batches])
    known = [np.nan_to_num(batch.positions) for batch in batches]
    positions = np.concatenate([p - p.mean(axis=0) for p in known])
    last = batches[-1]
    scenes = np.concatenate([batch.scenes for batch in batches])
    on_sim, on_real = _readings(features, positions, scenes, real - last.features.mean(axis=0))
    missed = ((on_sim - positions) ** 2).mean(axis=0)
    readable = np.flatnonzero(missed < (1 - MIN_READABLE) * positions.var(axis=0))
    found = np.zeros(positions.shape[1])
    if not len(readable):
        return found
    params, on_sim, on_real = (values[:, readable] for values in (positions, on_sim, on_real))
    response = np.linalg.lstsq(params, on_sim, rcond=1e-3)[0]
    rest = (on_sim - params @ response)[-len(last.scenes) :]
    doubt = _covariance_of_mean(on_real, clips) + _covariance_of_mean(
        rest, [*map(str, last.scenes)]
    )
    doubt += np.diag((BIAS * on_sim.std(axis=0)) ** 2)
    offset = on_real.mean(axis=0) + known[-1].mean(axis=0)[readable] @ response
    found[readable] = _fewest_moves(response.T, offset, doubt)
    return found


def _readings(
    features: np.ndarray, positions: np.ndarray, scenes: np.ndarray, real: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each rendered frame is read by a regression that did not see its scene. Every parameter takes
    the penalty that reads it best."""
    on_sim = np.zeros((len(_PENALTIES), *positions.shape))
    on_real = np.zeros((len(_PENALTIES), len(real), positions.shape[1]))
    features, real = _in_own_span(features, real)
    folds = np.unique(scenes, return_inverse=True)[1] % _FOLDS
    for fold in range(_FOLDS):
        held = folds == fold
        centre = features[~held].mean(axis=0)
        mean = positions[~held].mean(axis=0)
        known = features[~held] - centre
        powers, axes = np.linalg.eigh(known.T @ known)
        pulls = axes.T @ (known.T @ (positions[~held] - mean))
        ours = (features[held] - centre) @ axes
        theirs = (real - centre) @ axes
        for i, penalty in enumerate(_PENALTIES):
            weights = pulls / (powers[:, None] + penalty)
            on_sim[i, held] = mean + ours @ weights
            on_real[i] += (mean + theirs @ weights) / _FOLDS
    best = ((on_sim - positions) ** 2).sum(axis=1).argmin(axis=0)
    params = np.arange(positions.shape[1])
    return on_sim[best, :, params].T, on_real[best, :, params].T


def _in_own_span(features: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With no more columns than frames, which changes no regression."""
    if features.shape[1] <= len(features):
        return features, real
    powers, axes = np.linalg.eigh(features @ features.T)
    basis = axes[:, powers > 1e-6] / np.sqrt(powers[powers > 1e-6])
    return axes[:, powers > 1e-6] * np.sqrt(powers[powers > 1e-6]), real @ features.T @ basis


def _covariance_of_mean(values: np.ndarray, clips: Sequence[str | None]) -> np.ndarray:
    """Errors come from whole clips, and their correlations from frames, of which there are more."""
    errors = np.array([mean_and_error(column, clips)[1] for column in values.T]).clip(1e-6, 1e3)
    scaled = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    alike = 0.8 * scaled.T @ scaled / len(values) + 0.2 * np.eye(len(errors))
    return alike * np.outer(errors, errors)


def _fewest_moves(response: np.ndarray, offset: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Solve `response @ moves = offset` with as few moves as will do: take up the parameter that
    explains most while that is beyond doubt, and let go of any that has become needless."""
    whiten = np.linalg.inv(np.linalg.cholesky(doubt))
    response = whiten @ response
    offset = whiten @ offset
    price = sure_at(len(offset)) ** 2

    def solved(moving: frozenset[int]) -> tuple[float, np.ndarray]:
        params = sorted(moving)
        moves = np.zeros(len(offset))
        normal = response[:, params].T @ response[:, params] + np.eye(len(params)) / USUAL_MOVE**2
        moves[params] = np.linalg.solve(normal, response[:, params].T @ offset)
        misfit = ((response @ moves - offset) ** 2).sum() + ((moves / USUAL_MOVE) ** 2).sum()
        return misfit + price * len(params), moves

    moving = frozenset[int]()
    while True:
        best = min(
            [moving, *(moving ^ {parameter} for parameter in range(len(offset)))],
            key=lambda s: solved(s)[0],
        )
        if best == moving:
            moves = solved(moving)[1]
            return np.where(np.abs(moves) < MIN_MOVE, 0, moves)
        moving = best
