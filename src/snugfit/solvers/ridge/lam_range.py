"""Choose ridge's lams where none are listed: an automatic range, or those that meet budgets."""

import numpy as np

from snugfit.solvers.ridge.spectrum import Spectrum
from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import values_of
from snugfit.spec.penalties import Penalty

LAMS_PER_DECADE = 6
MAX_LAMS = 100


def eigenvalue_range(roughness: Floats) -> tuple[float, float] | None:
    """The smallest and largest eigenvalue of the penalised directions, if there are any."""
    penalised = roughness[roughness > 0]
    return (1 / float(penalised.max()), 1 / float(penalised.min())) if len(penalised) else None


def descending(high: float, low: float, count: int) -> Floats:
    """Return `count` values from `high` to `low`, evenly spaced on a log scale."""
    return high * (low / high) ** (np.arange(count) / max(count - 1, 1))


def ridge_range(spectrum: Spectrum, rows: float, floor: float) -> Floats:
    """Return descending lams, from one that shrinks everything away to one that changes nothing.

    `floor` is the smallest penalty that can be computed accurately.
    """
    extremes = eigenvalue_range(spectrum.roughness)
    if extremes is None:
        return np.zeros(1)
    smallest, largest = extremes
    low = smallest / 100
    # With little noise even that shrinks too much. The best penalty is then near the noise
    # variance over the coefficients' mean square.
    spare, size = rows - len(spectrum.roughness), float(spectrum.target**2 @ spectrum.roughness)
    if spare > 0 and size > 0:
        low = max(min(low, spectrum.unexplained / spare / size / 30), smallest * 1e-16)
    high, low = largest * 1e3, max(low, floor)
    count = int(LAMS_PER_DECADE * (np.log10(high) - np.log10(low))) + 1
    return descending(high, low, min(count, MAX_LAMS))


def budget_lams(spectrum: Spectrum, budgets: Floats) -> Floats:
    """Find by bisection the lam that just meets each budget, or 0 if no penalty is needed."""
    low, high = np.full(len(budgets), -690.0), np.full(len(budgets), 690.0)
    for _ in range(64):
        middle = (low + high) / 2
        over = spectrum.penalty_size(np.exp(middle)) > budgets
        low, high = np.where(over, middle, low), np.where(over, high, middle)
    return np.where(spectrum.penalty_size(np.zeros(1)) > budgets, np.exp(high), 0.0)


def least_lam_of(penalty: Penalty) -> float | None:
    """The smallest penalty that a request needs, or None if it finds its own range."""
    if penalty.budget is not None:
        return 0.0
    return None if penalty.lam is None else float(values_of(penalty.lam).min())
