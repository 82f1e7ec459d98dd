"""Decide when a linear model's indicators are better held as a sparse matrix."""

from snugfit.columns.dataset import Dataset
from snugfit.rows.source import MemoryRows
from snugfit.solvers.lasso.suitability import SPARSE_FILL
from snugfit.solvers.routes import MAX_DENSE_WORK
from snugfit.spec.request import Request

# Ridge least squares stays dense up to this many inputs, where it is quick enough, since that
# gives leave-one-out and standard errors.
MAX_DENSE_FOR_RIDGE = 2_000
# With more inputs than this, the default search of a lasso tries no curves in any case.
MAX_CURVED_INPUTS = 1_200
# Past this many inputs, a lasso that needs many Hessians is quicker on sparse indicators.
MAX_DENSE_FOR_HESSIANS = 200


def suits_sparse_indicators(data: Dataset, request: Request) -> bool:
    """Whether many levels would make dense indicators the main cost of a penalised line."""
    if not (data.indicators and isinstance(data.rows, MemoryRows)):
        return False
    rows, width, family = data.rows, len(data.indicators.rough_centre), data.target.family
    penalties = [each.penalty for each in request.singly]
    ridge = any(penalty.quadratic for penalty in penalties)
    if request.degrees is None:
        linear = not (ridge or request.shapes) and width > MAX_CURVED_INPUTS
    else:
        linear = max(request.degrees) == 1
    by_hessians = not (ridge or family.quadratic) and family.outputs == 1
    plain = not (request.monotone or any(penalty.by == "column" for penalty in penalties))
    is_dear = by_hessians and plain and width > MAX_DENSE_FOR_HESSIANS
    return bool(
        linear
        and all(penalty.shrinks and penalty.budget is None for penalty in penalties)
        and not (request.solver or family.kink)
        and not (ridge and family.quadratic and width <= MAX_DENSE_FOR_RIDGE)
        and rows.width < SPARSE_FILL * width
        and (is_dear or rows.count * width * min(rows.count, width) > MAX_DENSE_WORK)
    )
