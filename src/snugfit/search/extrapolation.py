"""Carry a polynomial that the search found on beyond its training range, in a straight line.

Its inputs are clamped to that range, since a polynomial swings wildly outside it. From each end it
then goes on with its own slope there, averaged over rows as they would be at that end, and damped
where it is unsure.
"""

import numpy as np

from snugfit.model.formula import Formula, Part
from snugfit.rows.source import sample_numbers
from snugfit.spec.arrays import Floats
from snugfit.terms.tails import Tails, damped
from snugfit.validation.choice import Choice

# A slope is averaged over this many rows, and taken over this share of the range.
ROWS, STEP = 64, 1e-5
# An input follows another if they correlate by more than this.
FOLLOWS = 0.5


def coef_deviations(choice: Choice) -> Floats:
    """Return a square root of the coefficients' covariance, (directions, outputs, width)."""
    (path, at), problem = choice, choice.path.problem
    if (factor := path.covariance_factor(at)) is not None:
        family = problem.family
        # For any other family, the mean deviance is near enough to the dispersion.
        noise = 1 if family.has_classes else choice.train_error
        spare = max(problem.observations - choice.dof, 1)
        return factor * (noise * problem.weight / spare) ** 0.5
    folds = problem.validation.given_folds.count
    if folds < 2:
        return path.coef(at)[None][:0]
    coefs = path.split_coefs(at)
    return (coefs - coefs.mean(axis=0)) * ((folds - 1) / folds) ** 0.5  # The jackknife.


def _carried(X: Floats, index: int, value: float, ends: Floats) -> Floats:
    """The rows with one input moved to `value`, and those that follow it closely moved along.

    Left behind, those would make rows unlike any in the data, where the products' slopes are wild.
    """
    centred = X - X.mean(axis=0, dtype=float)
    spreads = np.maximum(np.linalg.norm(centred, axis=0), 1e-150)
    correlations = centred[:, index] / spreads[index] @ (centred / spreads)
    slopes = np.where(np.abs(correlations) > FOLLOWS, correlations * spreads / spreads[index], 0)
    return np.clip(X + np.outer(value - X[:, index], slopes), *ends)


def with_tails(choice: Choice, formula: Formula, ends: Floats) -> Formula:
    """Add tails for each input that is clamped and has an effect. `ends` is (2, inputs)."""
    (path, at), rows = choice, choice.path.problem.rows
    polynomial = path.design.polynomial
    if (bounds := polynomial.variables.bounds) is None:
        return formula
    coef = path.coef(at)
    block = rows.pick(sample_numbers(rows.count, ROWS))
    used = polynomial.only(np.append(0, 1 + np.flatnonzero(coef[:, 1:].any(axis=0)))).inputs
    deviations, shares, parts = coef_deviations(choice), block.counts / block.counts.sum(), []
    bounded = path.problem.family.support == (0, np.inf)
    for index in used:
        clamped = np.isfinite(bounds[:, index])
        low, high = np.where(clamped, bounds[:, index], ends[:, index]).tolist()
        step = max(STEP * (high - low), 1e3 * np.spacing(max(abs(low), abs(high))))
        if not clamped.any() or 2 * step > high - low:
            continue
        X = np.vstack([_carried(block.X, index, end, ends) for end in (low, low, high, high)])
        X[:, index] = np.repeat([low + step, low, high, high - step], len(shares))
        means = shares @ polynomial.columns(X).reshape(2, 2, len(shares), -1)
        derivatives = ((means[:, 0] - means[:, 1]) / step).T * clamped
        slopes = damped(coef @ derivatives, ((deviations @ derivatives) ** 2).sum(axis=0))
        parts.append(Part(Tails(index, low, high, high - low if bounded else np.inf), slopes))
    return Formula((*formula.parts, *parts))
