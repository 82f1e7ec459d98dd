"""Allow for the optimism of the default search's validation error, without repeating the search.

Every choice that was made on the validation rows takes some rows' worth of error off their score.
The amounts here were set on 34 real tables, cut to between 30 and 1,500 rows and tested on the rest.
"""

from snugfit.search.outcome import Outcome
from snugfit.search.rules import owed_to_luck

# In rows' worth of error: what choosing lam gains, and choosing a polynomial as well.
LINE, POLYNOMIAL = 2.0, 10.0
# Learned penalties gain this for each degree of freedom, times the share of the rows that those use.
PER_CROWDED_DOF = 2.5
# The allowance grows exponentially, up to this many rows' worth for each row.
MOST_PER_ROW = 1.5


def adjusted_error(outcome: Outcome, dof: float) -> float:
    """The validation error of a default search, plus what its choices are likely to have gained."""
    problem, path = outcome.problem, outcome.choice.path
    rows = {
        "linear": LINE,
        "polynomial": POLYNOMIAL,
        "shapes": path.flattery + PER_CROWDED_DOF * dof**2 / problem.observations,
    }[path.design.kind]
    rows = min(rows, MOST_PER_ROW * problem.observations)
    return outcome.cv_error + owed_to_luck(problem, outcome.cv_error, rows)
