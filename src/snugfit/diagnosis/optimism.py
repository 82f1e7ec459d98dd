"""Allow for the optimism of the default search's validation error, without repeating the search.

Every choice that was made on the validation rows takes some rows' worth of error off their score.
The amounts here were set on real and simulated tables, cut short and tested on their other rows.
"""

import numpy as np

from snugfit.search.outcome import Outcome
from snugfit.search.rules import owed_to_luck
from snugfit.spec.arrays import Floats

# In rows' worth of error: what choosing lam gains, and choosing a polynomial as well.
LINE, POLYNOMIAL = 2.0, 10.0
# Luck gains more where errors have long tails, by this power of their unevenness, up to a limit.
TAILS, MAX_UNEVENNESS = 0.75, 20.0
# The allowance grows exponentially, up to this many rows' worth for each row.
MOST_PER_ROW = 1.5
# The usual residual grows by this power of the allowance. It is under a half, since the worst rows
# take much of the allowance.
RESIDUAL_POWER = 0.3
# So few rows rule a table if they hold this share of the target's variation.
RULING_ROWS, RULING_SHARE = 2, 0.6


def _unevenness(errors: Floats) -> float:
    """The relative variance of the rows' errors, over that of squared normal residuals."""
    relative = errors / max(float(errors.mean()), 1e-300)
    return float(np.clip(relative.var() / 2, 1, MAX_UNEVENNESS))


def adjusted_error(outcome: Outcome, dof: float) -> float:
    """The validation error of a default search, plus what its choices are likely to have gained."""
    problem, path = outcome.problem, outcome.choice.path
    rows = LINE if path.design.kind == "linear" else POLYNOMIAL
    if path.design.kind == "shapes":
        # `selection_bias` takes every pick for luck. Learned penalties add more as the fit uses up
        # the rows.
        rows = path.selection_bias / 2 + dof**2 / problem.observations
        rows *= _unevenness(outcome.held_out.errors) ** TAILS
    rows = min(rows, MOST_PER_ROW * problem.observations)
    return outcome.cv_error + owed_to_luck(problem, outcome.cv_error, rows)


def residual_growth(outcome: Outcome, dof: float) -> float:
    """How many times larger a default search's residuals are on new rows than on held-out ones."""
    if not outcome.cv_error > 0:
        return 1.0
    return float((adjusted_error(outcome, dof) / outcome.cv_error) ** RESIDUAL_POWER)


def is_ruled_by_few_rows(outcome: Outcome) -> bool:
    """Whether a row or two may have decided the search, which no usual allowance would cover."""
    y = outcome.held_out.y
    squares = np.sort((y - y.mean()) ** 2)
    numeric = not outcome.problem.family.has_classes
    return bool(numeric and squares[-RULING_ROWS:].sum() > RULING_SHARE * squares.sum())
