"""Calibrate prediction intervals on held-out residuals, as conformal prediction does.

A small model predicts the size of the residuals, so intervals widen where the noise is larger.
"""

import numpy as np

from snugfit.model.intervals import (
    NO_MASS,
    Intervals,
    Mixture,
    NoiseModel,
    end_chances,
    noise_features,
)
from snugfit.rows.source import Block, sample_numbers, scramble
from snugfit.spec.arrays import Bools, Floats, Matrix
from snugfit.validation.scoring import HeldOut

KNOTS = 9
# The noise may depend on this many features, out of this many that look likeliest.
MAX_FEATURES = 3
SCREENED_INPUTS = 12
ROWS_PER_KNOT = 7
# A ridge penalty, in rows' worth, that pulls each knot's height toward constant noise.
FLATNESS = 0.1
MAX_NOISE_ROWS = 5_000
MAX_QUANTILES = 399


def _likely_inputs(X: Matrix, sizes: Floats) -> list[int]:
    """The inputs whose value or square goes with the size of the residuals."""
    if X.shape[1] <= SCREENED_INPUTS:
        return list(range(X.shape[1]))
    if not isinstance(X, np.ndarray) or X.size > 2**24:
        return []
    centred, evidence = X - X.mean(axis=0, dtype=np.float64), np.zeros(X.shape[1])
    for shape in centred, np.abs(centred) - np.abs(centred).mean(axis=0):
        evidence += ((sizes - sizes.mean()) @ shape) ** 2 / ((shape**2).sum(axis=0) + 1e-300)
    return np.argsort(-evidence)[:SCREENED_INPUTS].tolist()


def _piecewise_linear(values: Floats, knots: Floats, sizes: Floats) -> Floats:
    """Fit the log of the mean of `sizes` by a line that bends at `knots`. Return its heights."""
    hats = np.array([np.interp(values, knots, hat) for hat in np.eye(len(knots))])
    inverse = np.linalg.inv(hats @ hats.T + FLATNESS * np.eye(len(knots)))
    heights = np.zeros(len(knots))
    for _ in range(12):
        step = inverse @ (hats @ (sizes * np.exp(-heights @ hats) - 1) - FLATNESS * heights)
        heights += np.clip(step, -1, 1)
    return heights


def _gain(logs: Floats, sizes: Floats) -> float:
    """Twice the gain in log likelihood over constant noise, if the sizes have these `logs`."""
    left = sizes * np.exp(-logs)
    return float(2 * (sizes - left - logs).sum() / max(float(left.var()), 0.5))


def _best_line(values: Floats, knots: Floats, sizes: Floats) -> tuple[float, Floats]:
    """Choose how many of the knots to use by the Bayesian information criterion.

    Return the gain in that criterion over constant noise, and the line's heights at all the knots.
    """
    best = 0.0, 0 * knots
    # Interpolate by rank, so that one line serves a feature that spans several factors of ten.
    steps = np.arange(KNOTS, dtype=float)
    values, knots = np.interp(values, knots, steps), np.interp(knots, knots, steps)
    for stride in (8, 4, 2, 1):
        corners = np.unique(knots[::stride])
        if 1 < len(corners) <= len(sizes) // ROWS_PER_KNOT:
            line = _piecewise_linear(values, corners, sizes)
            gain = _gain(np.interp(values, corners, line), sizes)
            gain -= (len(corners) - 1) * np.log(len(sizes))
            if gain > best[0]:
                best = float(gain), np.interp(knots, corners, line)
    return best


def fit_noise(X: Matrix, fitted: Floats, held: Floats, sizes: Floats) -> NoiseModel:
    """Model the residuals' `sizes` by forward selection of piecewise linear functions.

    Each round tries the feature between whose quartiles the sizes differ most.

    Either kind of prediction can give a row's residual away: among rows with the same inputs, the
    `held` one falls as the row's target rises, and a flexible model's `fitted` one rises with it.
    So a line is learned on the fitted ones, and kept only if it also gains on the held-out ones.
    """
    inputs = _likely_inputs(X, sizes)
    features = noise_features(X, fitted, inputs)
    knots = np.sort(features)[:, np.linspace(0, len(sizes) - 1, KNOTS).round().astype(int)]
    # Which of all the features' quartiles each row is in.
    cells = sum(features > knots[:, [at]] for at in (2, 4, 6)) + 4 * np.arange(len(knots))[:, None]
    counts = np.maximum(np.bincount(cells.ravel(), minlength=4 * len(knots)), 1)
    heights, left, choosing = np.zeros_like(knots), sizes, 2 * np.log(len(knots))
    allowed = np.ones(len(knots))
    for _ in range(MAX_FEATURES):
        # Cap the sizes, so that one outlier cannot get a feature selected.
        capped = np.minimum(left / left.mean(), 8)
        sums = np.bincount(cells.ravel(), np.tile(capped - 1, len(knots)), len(counts))
        evidence = allowed * (sums**2 / counts).reshape(-1, 4).sum(axis=1) / max(capped.var(), 0.5)
        at = int(evidence.argmax())
        if evidence[at] < choosing + np.log(len(sizes)):
            break
        gain, line = _best_line(features[at], knots[at], capped)
        if gain <= choosing:
            break
        logs = np.interp(features[at] if at else held, knots[at], line)
        if at == 0 and _gain(logs, capped) <= choosing:
            allowed[0] = 0
            continue
        heights[at] += line
        left = left * np.exp(-logs)
    used = [0, *(1 + np.flatnonzero(heights[1:].any(axis=1)))]
    return NoiseModel(tuple(inputs[at - 1] for at in used[1:]), knots[used], heights[used])


def _end_line(scores: Floats, at_end: Bools, sign: int) -> Floats:
    """The intercept and slope of `end_chances` that best tell which rows are at one end.

    sign : that of a slope which makes the end likelier as the score nears it. The other sign would
        only reflect that leaving a row out moves its score away from its target.
    """
    if not at_end.any():
        return np.array(NO_MASS)
    centre, spread = scores.mean(), scores.std() or 1.0
    columns = np.array([np.ones(len(scores)), (scores - centre) / spread])
    flat = np.array([np.log(-np.log((at_end.sum() + 0.5) / (len(at_end) + 1))), 0])
    line = flat.copy()
    # Fisher scoring. A weak ridge on the slope keeps it finite where the scores separate the rows.
    ridge = np.diag([1e-9, 0.1])
    for _ in range(30):
        chance = np.clip(end_chances(line[None], columns[1])[0], 1e-12, 1 - 1e-12)
        slope = np.log(chance) / (1 - chance)
        information = (columns * (slope * chance * np.log(chance))) @ columns.T + ridge
        step = np.linalg.solve(information, columns @ (slope * (at_end - chance)) - ridge @ line)
        line += step / max(2 * np.abs(step).max(), 1)
    if sign * line[1] < 0:
        return flat
    return np.array([line[0] - line[1] * centre / spread, line[1] / spread])


def calibrate(
    held: HeldOut, block: Block, fitted: Floats, repeated: bool, growth: float
) -> Intervals | None:
    """Intervals from the held-out predictions of the rows in `block`, or None for too few.

    fitted : the same rows' scores under the final model.
    repeated : whether the weights count rows. Otherwise each residual has been seen once.
    growth : how many times larger the residuals of new rows are expected to be.
    """
    family, X, y, scores, counts = held.family, block.X, held.y, held.scores[0], held.weights
    whole, ends = family.is_bounded and not (y % 1).any(), None
    at_ends = [y == end for end in family.support]
    if np.any(at_ends):
        ends = np.array([_end_line(scores, at_ends[0], 1), _end_line(scores, at_ends[1], -1)])
        inner = np.flatnonzero(~np.any(at_ends, axis=0))
        X, y, scores, counts = X[inner], y[inner], scores[inner], counts[inner]
        fitted = fitted[inner]
    if (count := len(y)) < 3:
        return None
    if whole:
        # Jitter whole numbers by up to half a unit, so that their quantiles are continuous.
        y = y + scramble(np.arange(count)) / 2**63 - 0.5
    predictions = Mixture.of(family, ends, scores).centre
    residuals = family.stabilised(y) - family.stabilised(predictions)
    some = sample_numbers(count, MAX_NOISE_ROWS)
    own = Mixture.of(family, ends, fitted[some]).centre
    noise = fit_noise(X[some], own, predictions[some], np.abs(residuals[some]) + 1e-300)
    scaled = growth * residuals / noise.size(X, predictions)
    # Inflate the residuals, since the noise model was fitted to these same ones.
    scaled *= 1 + KNOTS / 2 * np.count_nonzero(noise.heights.any(axis=1)) / count
    # A new residual falls below the k-th smallest of n with a chance of k / (n + 1).
    order = np.argsort(scaled)
    weights = counts[order] / counts.mean() if repeated else np.ones(count)
    below = (np.cumsum(weights) - weights / 2 + 0.5) / (count + 1)
    points = min(count, MAX_QUANTILES)
    shares = np.arange(1, points + 1) / (points + 1)
    return Intervals(noise, shares, np.interp(shares, below, scaled[order]), ends, whole)
