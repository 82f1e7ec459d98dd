"""Choose the method that minimises a quadratic plus a penalty: a proximal Newton step's core."""

from collections.abc import Callable
from functools import singledispatch

from snugfit.solvers.lasso.active_set import ActiveSet
from snugfit.solvers.lasso.block_descent import BlockDescent
from snugfit.solvers.lasso.signed_set import SignedSet
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.penalties.grouped import GroupPenalty
from snugfit.spec.penalties.signed import SignedPenalty
from snugfit.spec.penalties.weighted import WeightedPenalty

# Takes coefs, slopes, lams and the violations allowed, as `BlockDescent.solve` does.
QuadraticSolver = Callable[[Floats, Floats, Floats, Floats], Bools]


@singledispatch
def quadratic_solver(penalty: WeightedPenalty, gram: Floats, live: Bools) -> QuadraticSolver:
    """Return a solver of the problems with this Hessian. Only `live` terms may be non-zero."""
    method = ActiveSet(gram)
    return lambda coefs, slopes, lams, allowed: method.solve(coefs, slopes, lams, penalty, allowed)


@quadratic_solver.register
def _by_blocks(penalty: GroupPenalty, gram: Floats, live: Bools) -> QuadraticSolver:
    return BlockDescent(gram, penalty, live).solve


@quadratic_solver.register
def _within_bounds(penalty: SignedPenalty, gram: Floats, live: Bools) -> QuadraticSolver:
    return SignedSet(gram, penalty).solve
