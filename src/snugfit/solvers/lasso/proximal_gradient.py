"""Proximal gradient steps for many elastic nets on the same dense columns.

Where hundreds of terms are non-zero, each fit's own factor is dear and is read from memory at
every step. Here the fits share two matrix products a step, in single precision, with the step
lengths of Barzilai and Borwein. That suits loose tolerances and well-conditioned columns.
Nothing guarantees descent, so the caller checks the answers and has another method in reserve.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import add, linear_predictor, part
from snugfit.rows.threads import check_interrupt, in_order
from snugfit.solvers.compiled import kernel
from snugfit.solvers.lasso.optimality import Tolerance
from snugfit.solvers.lasso.restricted import Solved, Training
from snugfit.spec.arrays import Bools, Floats, Ints, Singles
from snugfit.spec.penalties.weighted import WeightedPenalty

# A factor is cheaper after this many steps, and one more for so many terms, up to MAX_STEPS.
TRIAL_STEPS = 25
TERMS_PER_STEP = 10
MAX_STEPS = 150
# The share of the tolerance to aim for, which leaves room for rounding.
AIM = 0.95
# The first step's length, as a share of what would suit one term alone.
FIRST_LENGTH = 0.3
# This last share of the fits is left unfinished: a product costs nearly as much for a few as all.
STRAGGLERS = 0.3
# Single precision cannot be relied on to meet a tolerance below this.
MIN_TOLERANCE = 2e-6
# Rows are taken in tiles of this size, which the first product leaves in cache for the second.
# Threads can share the tiles, which are the same however many threads there are.
TILE_CELLS, MIN_TILE_ROWS = 2**19, 256


class Batch(NamedTuple):
    """Fits on the same terms. `training.weights` and `tolerance.share` have a row for each.

    needed : the fits that are never left as stragglers.
    """

    training: Training
    lams: Floats
    penalty: WeightedPenalty
    tolerance: Tolerance
    needed: Ints


class _State(NamedTuple):
    """Each fit's coefficients and step length, and its coefficients and slopes one step earlier."""

    coefs: Singles
    lengths: Floats
    last_coefs: Singles
    last_pulls: Singles


def descend(terms: Floats, chosen: Ints, batch: Batch, starts: Floats) -> Solved:
    """Minimise over every output's coefficients of `terms[chosen]`, from `starts`."""
    (loss, y, weights, offset), lams, penalty, tolerance, _ = batch
    aims = AIM * np.broadcast_to(tolerance.share, len(lams))
    units = 1 / tolerance.norms  # The steps are on columns of norm 1, and a term kept out has none.
    columns = _scaled(terms, chosen, units)
    scores = np.empty((len(lams), loss.outputs, len(y)), np.float32)
    fits, converged = np.arange(len(lams)), np.zeros(len(lams), np.bool_)
    with np.errstate(all="ignore"):
        coefs = np.where(units > 0, starts / units, 0).astype(np.float32)
        state = _State(coefs, np.full(len(lams), FIRST_LENGTH), coefs.copy(), np.zeros_like(coefs))
        scaled = np.stack([penalty.l1 * units, penalty.l2 * units**2]).astype(np.float32)
        short = Training(loss, y.astype(np.float32), weights.astype(np.float32), offset)
        curvature = (tolerance.steepness or loss.max_curvature) * tolerance.weight
        for _ in range(min(TRIAL_STEPS + len(units) // TERMS_PER_STEP, MAX_STEPS)):
            check_interrupt()
            found, losses, slopes = _evaluate(columns, short, coefs[fits])
            allowed = tolerance._replace(share=aims[fits], norms=np.ones(1)).allowed(losses)
            done = _step(state, fits, slopes, lams, scaled, curvature, allowed[:, 0])
            converged[fits], scores[fits] = done, found
            if done.any():
                fits, short = fits[~done], short._replace(weights=short.weights[~done])
                if len(fits) <= STRAGGLERS * len(lams) and converged[batch.needed].all():
                    break
    lost = ~(np.isfinite(coefs).all(axis=1) & np.isfinite(scores).all(axis=(1, 2)))
    scores[lost], coefs[lost], converged[lost] = 0, 0, False
    errors, means = loss.value_and_mean(scores.astype(float), y)
    return Solved(coefs * units, errors, -weights[:, None] * loss.gradient(means, y), converged)


def _evaluate(
    columns: Singles, training: Training, coefs: Singles
) -> tuple[Floats, Floats, Singles]:
    """Each fit's scores, loss and slopes."""
    (loss, y, weights, offset), count = training, len(coefs)
    scores = np.empty((count, loss.outputs, len(y)), np.float32)
    size = max(-(-len(y) // (1 + columns.size // TILE_CELLS)), MIN_TILE_ROWS)
    # With many classes it is the scores, and not the columns, that must stay in cache.
    size = min(size, max(TILE_CELLS // (count * loss.outputs), MIN_TILE_ROWS // 4))

    def of_tile(start: int) -> tuple[Floats, Floats]:
        rows = slice(start, start + size)
        tile = columns[:, rows]
        found = (coefs.reshape(-1, len(tile)) @ tile).reshape(count, loss.outputs, -1)
        errors, means = loss.value_and_mean(linear_predictor(found, part(offset, rows)), y[rows])
        residuals = loss.gradient(means, y[rows]) * weights[:, None, rows]
        scores[..., rows] = found
        return np.vecdot(errors, weights[:, rows]), tile @ residuals.reshape(-1, tile.shape[1]).T

    losses, gradients = reduce(add, in_order(of_tile, range(0, len(y), size)))
    return scores, losses.astype(float), np.negative(gradients.T, order="C").reshape(count, -1)


@kernel
def _scaled(terms: Floats, chosen: Ints, units: Floats) -> Singles:
    columns = np.empty((len(chosen), terms.shape[1]), np.float32)
    for place in range(len(chosen)):
        source, column, unit = terms[chosen[place]], columns[place], units[place]
        for row in range(len(source)):
            column[row] = source[row] * unit
    return columns


@kernel
def _step(
    state: _State,
    fits: Ints,
    slopes: Singles,
    lams: Floats,
    penalty: Singles,
    curvature: float,
    allowed: Floats,
) -> Bools:
    """Say which of these fits meet the optimality conditions, and move the others."""
    l1, l2, zero = penalty[0], penalty[1], np.float32(0)
    done = np.zeros(len(fits), np.bool_)
    for row in range(len(fits)):
        fit, slope = fits[row], slopes[row]
        coef, last_coef, last_pull = state.coefs[fit], state.last_coefs[fit], state.last_pulls[fit]
        lam, bar, base = np.float32(lams[fit]), np.float32(allowed[row]), np.float32(curvature)
        breaches, products, changes = 0, zero, zero
        for term in range(len(coef)):
            value, size, limit = coef[term], base + lam * l2[term], lam * l1[term]
            pull = slope[term] - lam * l2[term] * value
            low, high = limit if value > 0 else -limit, -limit if value < 0 else limit
            breaches += not ((low - bar <= pull) & (pull <= high + bar))
            move = value - last_coef[term]
            change = last_pull[term] - pull
            change = change if move != 0 else zero
            products += move * change
            changes += change * change / size
            last_coef[term], last_pull[term] = value, pull
        done[row] = breaches == 0
        if done[row]:
            continue
        if products > 0:
            state.lengths[fit] = products / changes
        length = np.float32(state.lengths[fit])
        for term in range(len(coef)):
            step = length / (base + lam * l2[term])
            target, limit = coef[term] + step * last_pull[term], step * lam * l1[term]
            coef[term] = target - min(max(target, -limit), limit)
    return done
