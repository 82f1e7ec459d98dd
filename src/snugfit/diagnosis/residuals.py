"""How closely a model follows its training rows: R², and the worst residual."""

from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, block_rows
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats


class Closeness(NamedTuple):
    """How closely a fit follows its training rows.

    r_squared : the share of the target's weighted variance that the fit removes.
    worst : the residual, actual less predicted, that is largest in size.
    row : that residual's number among the rows in use.
    """

    r_squared: float
    worst: float
    row: int


_Sums = tuple[Floats, float, int]


def _merged(one: _Sums, other: _Sums) -> _Sums:
    worse = one if abs(one[1]) >= abs(other[1]) else other
    return one[0] + other[0], worse[1], worse[2]


def closeness(outcome: Outcome) -> Closeness:
    """Measure the fit in one pass. R² is NaN for a target that never varies."""
    rows, family, formula = outcome.problem.rows, outcome.problem.family, outcome.formula
    centre = outcome.problem.y_mean

    def of_block(block: Block) -> _Sums:
        residuals = block.y - family.mean(formula.linear_predictor(block))[0]
        at = int(np.abs(residuals).argmax())
        squares = np.square([residuals, block.y - centre]) @ block.counts
        return squares, float(residuals[at]), block.first + at

    (left, total), worst, row = rows.reduce(of_block, 8 * block_rows(rows.width), _merged)
    varies = total > 1e-28 * centre**2 * rows.weight
    return Closeness(float(1 - left / total) if varies else np.nan, worst, row)
