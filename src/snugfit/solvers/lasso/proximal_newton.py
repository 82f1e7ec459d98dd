"""Proximal Newton for many elastic nets at once, so that each evaluation is a matrix product.

Each step minimises a quadratic model of the loss plus the exact penalty. The model may be rough,
because a step is kept only if the objective falls, and the test for stopping uses true slopes.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.lasso.active_set import ActiveSet, threads_for
from snugfit.solvers.lasso.optimality import Penalties
from snugfit.spec.arrays import Bools, Floats, Ints

MAX_STEPS = 200
# A step that leaves more than this share of the violation asks for a better model.
SLOW = 0.4
# A refused step is cut by this factor, and given up at MIN_SHARE of its length.
BACKTRACK = 4.0
MIN_SHARE = 1e-12
# An objective may rise by this share through rounding alone.
ROUNDING = 1e-12
# A model is solved until this share of the violation is left: more would be lost on a rough one.
FORCING = 0.03
# The most memory that one step's new Hessians may take.
HESSIAN_BYTES = 2**27


class Evaluation(NamedTuple):
    """losses : (fits,). slopes, and the violation `allowed` in each : (fits, terms)."""

    losses: Floats
    slopes: Floats
    allowed: Floats


class Points(NamedTuple):
    """The unfinished fits, by number, and where they stand. `slow` ones want a better model."""

    fits: Ints
    coefs: Floats
    slopes: Floats
    allowed: Floats
    slow: Bools


class Method(NamedTuple):
    """evaluate : at the fits with these numbers, and their coefficients.
    propose : returns the minimum of each fit's model, and may overwrite its `Points`.
    """

    evaluate: Callable[[Ints, Floats], Evaluation]
    propose: Callable[[Points], Floats]
    steps: int = MAX_STEPS


def minimise(
    method: Method, coefs: Floats, lams: Floats, penalties: Penalties
) -> tuple[Evaluation, Bools]:
    """Move each row of `coefs` to its minimum, in place. Also says whether each met the test."""
    (evaluate, propose, steps), count = method, len(lams)
    losses, slopes, allowed = evaluate(np.arange(count), coefs)
    costs = losses + lams * penalties.values(coefs)
    shares, excess = np.ones(count), np.full(count, np.inf)
    fits: Ints = np.arange(count)
    for _ in range(steps):
        check_interrupt()
        before = excess.copy()
        violations = penalties.violations(coefs[fits], slopes[fits], lams[fits])
        excess[fits] = (np.maximum(violations, 0) / allowed[fits]).max(axis=1, initial=0)
        fits = np.flatnonzero((excess > 1) & (shares > MIN_SHARE))
        if not len(fits):
            break
        here, slow = coefs[fits], excess[fits] > SLOW * before[fits]
        enough = allowed[fits] * np.maximum(FORCING * excess[fits], 0.5)[:, None]
        targets = propose(Points(fits, here.copy(), slopes[fits], enough, slow))
        trials = here + shares[fits, None] * (targets - here)
        found = evaluate(fits, trials)
        new_costs = found.losses + lams[fits] * penalties.values(trials)
        better = new_costs <= costs[fits] * (1 + ROUNDING)
        shares[fits] = np.minimum(1, shares[fits] * np.where(better, BACKTRACK, 1 / BACKTRACK))
        kept = fits[better]
        coefs[kept], costs[kept] = trials[better], new_costs[better]
        losses[kept], slopes[kept], allowed[kept] = (part[better] for part in found)
    return Evaluation(losses, slopes, allowed), excess <= 1


class SharedHessians:
    """Proposes steps from Hessians that similar fits share, and keep while they serve.

    compute : returns the Hessians of these fits at these coefficients.
    circles : (levels, fits). Fits with the same number in a row share a Hessian. Each time a fit
        is slow it moves down a row, to a smaller circle and a new Hessian.
    """

    def __init__(
        self,
        compute: Callable[[Ints, Floats], Iterable[Floats]],
        circles: Ints,
        lams: Floats,
        penalties: Penalties,
    ) -> None:
        self.compute, self.circles, self.lams, self.penalties = compute, circles, lams, penalties
        self.levels = np.full(len(lams), -1)
        self.models: dict[int, ActiveSet] = {}

    def __call__(self, points: Points) -> Floats:
        if points.slow.any() or not self.models:
            self._renew(points)
        users: dict[ActiveSet, list[int]] = {}
        for row, fit in enumerate(points.fits.tolist()):
            users.setdefault(self.models[fit], []).append(row)

        def step(model: ActiveSet) -> None:
            rows = users[model]
            coefs, lams = points.coefs[rows], self.lams[points.fits[rows]]
            model.solve(coefs, points.slopes[rows], lams, self.penalties, points.allowed[rows])
            points.coefs[rows] = coefs

        list(threads_for(points.coefs.shape[1])(step, list(users)))
        return points.coefs

    def _renew(self, points: Points) -> None:
        circles: dict[tuple[int, int], list[int]] = {}
        wanting = np.flatnonzero(points.slow | (not self.models))
        levels = np.minimum(self.levels[points.fits[wanting]] + 1, len(self.circles) - 1)
        numbers = self.circles[levels, points.fits[wanting]]
        for row, level, number in np.transpose([wanting, levels, numbers]).tolist():
            circles.setdefault((level, number), []).append(row)
        chosen = list(circles.items())
        if self.models:
            chosen = chosen[: 1 + HESSIAN_BYTES // (8 * points.coefs.shape[1] ** 2)]
        middles = [rows[len(rows) // 2] for _, rows in chosen]
        hessians = self.compute(points.fits[middles], points.coefs[middles])
        for ((level, _), rows), hessian in zip(chosen, hessians, strict=True):
            self.levels[points.fits[rows]] = level
            self.models |= dict.fromkeys(points.fits[rows].tolist(), ActiveSet(hessian))


def extrapolate(known_lams: Floats, known: Floats, lams: Floats) -> Floats:
    """Starts for `lams`, (..., lams, terms), along the line through the last two of `known`.

    The line runs in log lam, no further than a few of its own lengths, and stops at zero.
    """
    last = known[..., -1:, :]
    if len(known_lams) < 2 or not 0 < known_lams[-1] < known_lams[-2]:
        return np.repeat(last, len(lams), axis=-2)
    with np.errstate(divide="ignore"):
        lengths = np.log(lams / known_lams[-1]) / np.log(known_lams[-1] / known_lams[-2])
    starts = last + np.minimum(lengths, len(lams))[:, None] * (last - known[..., -2:-1, :])
    return np.where(starts * last > 0, starts, 0)
