"""Estimate how far the truth may drift from a model beyond the range of its training rows.

Three things are allowed for. The slope at the end is unsure. A curve or its residuals may go on
bending as they do within the range, though its tail is straight. And a polynomial of a given
degree swings.
"""

import numpy as np

from snugfit.diagnosis.effects import Effect, Effects
from snugfit.model.drift import Drift, swing_growth
from snugfit.rows.source import Block, sample_numbers
from snugfit.search.extrapolation import coef_deviations
from snugfit.spec.arrays import Floats, Ints, is_sparse
from snugfit.terms.shapes.tabulation import END_SHARE
from snugfit.validation.scoring import HeldOut

# The slope at an end is taken to have this many times the overall slope's standard error, since a
# slight bend could go unseen.
END_SLOPE = 2.0
# Bends and swings are measured this share of the range ahead, from so many places or rows.
AHEAD, PLACES = 0.25, 16
# Over that distance a bend may tighten by this factor at most.
MAX_GROWTH = 2.0
# With more inputs than this, some would show a bend in the residuals by chance alone.
MAX_BENT_INPUTS = 50


def _score_residuals(held: HeldOut) -> Floats:
    """Return the working residuals, whose mean square is the sandwich estimate of variance."""
    family, mean, weights = held.family, held.mean, held.weights / held.weights.mean()
    information = max(float(np.mean(weights * family.information(mean, held.y))), 1e-300)
    return -weights * family.gradient(mean, held.y)[0] / information


def _missed(places: Floats, residuals: Floats) -> Floats:
    """Return the bend that the residuals show beyond each end, shape (2,).

    That is the value `AHEAD` of the end of a cubic fitted to them, less its standard error. A bend
    too slight to be worth fitting within the range still matters beyond it.
    """
    columns, ahead = np.vander(2 * places - 1, 4), np.vander([-1 - 2 * AHEAD, 1 + 2 * AHEAD], 4)
    inverse = np.linalg.pinv(columns.T @ columns, hermitian=True)
    variances = np.vecdot(ahead @ inverse, ahead) * np.mean(residuals**2)
    return np.sqrt(np.maximum((ahead @ inverse @ (residuals @ columns)) ** 2 - variances, 0))


def _end_bend(places: Floats, values: Floats) -> tuple[float, float]:
    """Return a curve's slope at its high end, and the likely error of that tangent `AHEAD`.

    The `places` run from 0 to 1. The error is judged from tangents within the upper half.
    """
    starts = np.append(np.linspace(1 - 2 * AHEAD, 1 - AHEAD, PLACES), 1)
    before, here, ahead = (np.interp(starts + by, places, values) for by in (-END_SHARE, 0, AHEAD))
    slopes = (here - before) / END_SHARE
    misses = np.abs(ahead - here - AHEAD * slopes)[:-1]
    # A bend that tightens toward the end is taken to go on tightening.
    growth = misses[-1] / max(misses[0], misses[-1] / MAX_GROWTH, 1e-300)
    return float(slopes[-1]), float(max(np.sqrt(np.mean(misses**2)), growth * misses[-1]))


def _bends(effect: Effect, block: Block) -> Floats:
    """Return (2, 2): at each end, the curve's slope less the tail's, and the bend."""
    axis = effect.grids[0].axis
    knots, values, found = axis.knots, effect.values[0, : len(axis.knots)], []
    span, places = np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    X = block.X[[0] * 4].astype(float)
    X[:, axis.input] = np.repeat(knots[[0, -1]], 2) + 1e-3 * span * np.array([0, -1, 0, 1])
    X[:, axis.inputs[1:]] = 0
    tails = np.diff(effect.shape.values(X).reshape(2, 2))[:, 0] / 1e-3
    for tail, curve in zip(
        tails, [(1 - places[::-1], values[::-1]), (places, values)], strict=True
    ):
        slope, miss = _end_bend(*curve)
        found.append([abs(slope - tail), miss / AHEAD**1.5])
    return np.transpose(found)


def _swings(effects: Effects, inputs: Ints, ends: Floats, power: int) -> Floats:
    """Return `Drift.swing`, (2, inputs), from the standard error of the fit's change `AHEAD`."""
    choice, sample = effects.outcome.choice, effects.sample
    deviations, basis = coef_deviations(choice)[:, 0], choice.path.design.basis
    rows, found = sample.X[sample_numbers(len(sample.y), PLACES)].astype(float), []
    for index, own in zip(inputs.tolist(), ends.T, strict=True):
        X = np.tile(rows, (4, 1))
        places = np.append(own, own + AHEAD * (own - own[::-1]))
        X[:, index] = np.repeat(places, len(rows))
        changes = np.subtract(*basis.columns(X).reshape(2, 2, len(rows), -1))
        found.append(np.sqrt(((changes @ deviations.T) ** 2).sum(axis=2).mean(axis=1)))
    return np.transpose(found) / swing_growth(np.array(AHEAD), power)


def measure_drift(effects: Effects, held: HeldOut, block: Block) -> Drift | None:
    """Estimate the drift. `block` has the rows of `held`. Sparse input has no range, so None."""
    model, sample, problem = effects.model, effects.sample, effects.outcome.problem
    if is_sparse(sample.X):
        return None
    encoding, (first, *others) = model.encoding, model.formula.parts
    ends = np.array([sample.X.min(axis=0), sample.X.max(axis=0)], dtype=float)
    ends = ends if model.ranges is None else model.ranges
    slope, bend = np.zeros((2, *ends.shape))
    if first.basis.centres is not None and not others:
        used = first.coef[0, 1:] != 0
    else:
        used = np.zeros(ends.shape[1], bool)
        alone = (shape for shape in model.decomposition.shapes if len(shape.sides) == 1)
        for effect in map(effects.of, alone):
            axis = effect.grids[0].axis
            if not axis.discrete and axis.period is None and len(axis.knots) > 1:
                used[axis.input] = True
                slope[:, axis.input], bend[:, axis.input] = _bends(effect, sample)
    inputs = np.flatnonzero(used & ~encoding.indicator & (ends[0] < ends[1]))
    if not len(inputs):
        return None
    ends, power = ends[:, inputs], max(part.basis.outer_power for part in model.formula.parts)
    # A column that varies only outside the sample has about one row's share of its range.
    spreads = sample.X[:, inputs].std(axis=0, dtype=float) / np.ptp(ends, axis=0)
    information = np.maximum(spreads**2 * problem.observations, 0.5)
    # Under a penalty, each of very many slopes has less than one degree of freedom.
    freedom = min(effects.outcome.dof / len(inputs), 1)
    residuals, bend = _score_residuals(held), bend[:, inputs]
    unsure = END_SLOPE * np.sqrt(np.mean(residuals**2) * freedom / information)
    if len(inputs) <= MAX_BENT_INPUTS:
        places = np.clip((block.X[:, inputs] - ends[0]) / np.ptp(ends, axis=0), 0, 1).T
        bend = bend + np.transpose([_missed(own, residuals) for own in places]) / AHEAD**1.5
    swing = _swings(effects, inputs, ends, power) if power > 1 else np.zeros_like(ends)
    sizes = np.nan_to_num([np.hypot(slope[:, inputs], unsure), bend, swing])
    # They are rough, and their further digits would triple a wide model's file.
    sizes = np.reshape([float(f"{size:.3g}") for size in sizes.ravel().tolist()], sizes.shape)
    return Drift(inputs, ends, sizes[0], sizes[1], sizes[2], power)
