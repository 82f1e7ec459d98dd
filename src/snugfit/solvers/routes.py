"""The table of routes: every way to solve a problem, and which problems each one supports.

A design goes to the first route that supports it and expects to be the quickest. A route may
change how long a fit takes, but not its answer, so tests can name any that supports their problem:

    with routes.using("lasso by columns"):
        fit = sf.fit(X, y, degree=1, penalty="lasso")
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from snugfit.rows.source import MemoryRows, Rows
from snugfit.solvers.glm.blockwise import blockwise_path, blockwise_pays
from snugfit.solvers.glm.class_shares import ClassShares
from snugfit.solvers.glm.diagonal import diagonal_path, diagonal_pays
from snugfit.solvers.glm.interpolated import interpolated_path, interpolation_pays
from snugfit.solvers.glm.likelihood import MAX_HESSIAN_CLASSES
from snugfit.solvers.glm.search import newton_path
from snugfit.solvers.glm.single import truncated_path, truncated_pays
from snugfit.solvers.glm.tall import tall_path, tall_pays
from snugfit.solvers.lasso.suitability import (
    has_sparse_terms,
    is_quicker_by_rows,
    require_room_for_bounds,
    require_room_for_columns,
)
from snugfit.solvers.limits import require_factorisable, require_room
from snugfit.solvers.quantile.path import ExactPath
from snugfit.solvers.ridge.canonical import is_wide
from snugfit.solvers.ridge.float32 import MIN_ROWS
from snugfit.solvers.ridge.path import float32_ridge_paths, ridge_paths
from snugfit.solvers.ridge.single import single_ridge
from snugfit.spec import progress
from snugfit.spec.arrays import is_sparse
from snugfit.spec.errors import SnugfitError, listed, unknown
from snugfit.spec.spelling import setting_as
from snugfit.terms.design import Design
from snugfit.validation.path import Path, Problem

Test = Callable[[Problem, Design], bool]
Solve = Callable[[Problem, Sequence[Design]], Sequence[Path]]

# Ridge treats sparse input as dense, a block at a time, while that takes no more operations.
MAX_DENSE_WORK = 2e10


class Need(NamedTuple):
    """What a route needs of the family, the penalty or the data, in words and as a test."""

    words: str
    holds: Test


@dataclass(frozen=True)
class Route:
    """One way to solve.

    needs : what must all hold for its answer to be right.
    solve : fits designs that are degrees of one another, and returns a path for each.
    pays : whether it is expected to be quicker than the routes after it.
    limit : refuses a problem that is too large for it.
    """

    name: str
    needs: tuple[Need, ...]
    solve: Solve
    pays: Test = lambda problem, design: True
    limit: Callable[[Problem, Design], None] = lambda problem, design: None

    def lacks(self, problem: Problem, design: Design) -> list[str]:
        """The needs that this problem does not meet. With none, the route supports it."""
        return [need.words for need in self.needs if not need.holds(problem, design)]


def is_large_sparse(rows: Rows) -> bool:
    """Whether these rows are too large a sparse matrix for a factorisation."""
    if not (isinstance(rows, MemoryRows) and is_sparse(rows.block.X)):
        return False
    return rows.count * rows.width * min(rows.count, rows.width) > MAX_DENSE_WORK


def _one_by_one(solve: Callable[[Problem, Design], Path]) -> Solve:
    """Adapt a solver of one design, whose degrees share no work, to take several."""

    def solve_each(problem: Problem, designs: Sequence[Design]) -> list[Path]:
        paths = []
        for done, design in enumerate(designs):
            if len(designs) > 1:
                progress.report("Fitting degrees", done, len(designs))
            paths.append(solve(problem, design))
        return paths

    return solve_each


def _imported_late(module: str, function: str) -> Solve:
    """Adapt a solver that is imported on first use, so that other routes never load Numba."""

    def solve(*given: Any) -> Any:
        return getattr(import_module(f"snugfit.solvers.{module}"), function)(*given)

    return _one_by_one(solve)


SQUARED_ERROR = Need("squared error", lambda p, _: p.family.quadratic)
OTHER_LOSS = Need("a loss other than squared error", lambda p, _: not p.family.quadratic)
RIDGE = Need("ridge or no penalty", lambda p, _: p.penalty.quadratic)
L1 = Need("a lasso or an elastic net", lambda p, _: p.penalty.selects and p.penalty.shrinks)
BY_TERM = Need("selection by term", lambda p, _: p.penalty.by == "term")
SUBSET = Need("a subset", lambda p, _: p.penalty.counts_terms)
SHAPES = Need("a sum of shapes", lambda _, d: d.prior is not None)
BOUNDED = Need("bounds on the slopes", lambda p, d: p.slope_signs(d) is not None)
OWN_TERMS = Need("terms that are penalised as they stand", lambda _, d: d.penalised_terms is None)
ONE_FIT = Need(
    "one given lam and no validation",
    lambda p, _: p.validation.kind == "none" and isinstance(p.penalty.lam, float),
)
LEAVE_ONE_OUT = Need("leave-one-out validation", lambda p, _: p.validation.kind == "loo")
DENSE = Need("dense terms", lambda p, d: not has_sparse_terms(p, d))
TALL = Need("more rows than terms", lambda p, d: not is_wide(p, d))
IN_MEMORY = Need("rows in memory", lambda p, _: isinstance(p.rows, MemoryRows))
ONE_SCORE = Need("one score for each row", lambda p, _: p.family.outputs == 1)
MANY_SCORES = Need("three or more classes", lambda p, _: p.family.outputs > 1)
RANGE = Need("an automatic range of lam", lambda p, _: p.penalty.lam is p.penalty.budget is None)
CONSTANT = Need(
    "a free intercept and no terms", lambda _, d: d.width == 1 and d.intercept == "free"
)
FOLDS = Need("validation in folds", lambda p, _: p.validation.kind == "folds")
LISTED = Need("given values of lam", lambda p, _: p.penalty.lam is not None)
VALIDATED = Need("validation", lambda p, _: p.validation.kind != "none")
APPROXIMATE_LOO = Need(
    "approximate leave-one-out validation of every row",
    lambda p, _: p.validation.kind == "loo" and p.validation.shortcut and not p.validation.unscored,
)

ROUTES = (
    Route("shapes", (SHAPES, RIDGE), _imported_late("shapes.path", "shapes_path")),
    Route(
        "bounded",
        (BOUNDED,),
        _imported_late("lasso.path", "path_within_bounds"),
        limit=require_room_for_bounds,
    ),
    Route(
        "subset by squares",
        (SUBSET, SQUARED_ERROR),
        _imported_late("subset.path", "path_by_squares"),
    ),
    Route(
        "subset by likelihood",
        (SUBSET, OTHER_LOSS),
        _imported_late("subset.path", "path_by_likelihood"),
    ),
    Route(
        "lasso by summaries",
        (L1, SQUARED_ERROR),
        _imported_late("lasso.path", "path_by_summaries"),
        pays=is_quicker_by_rows,
    ),
    Route(
        "lasso by passes",
        (L1, OTHER_LOSS),
        _imported_late("lasso.path", "path_by_passes"),
        pays=is_quicker_by_rows,
    ),
    Route(
        "lasso by gradient steps",
        (L1, BY_TERM, DENSE),
        _imported_late("lasso.path", "path_by_gradient_steps"),
        limit=require_room_for_columns,
    ),
    Route(
        "lasso by columns",
        (L1,),
        _imported_late("lasso.path", "path_by_columns"),
        limit=require_room_for_columns,
    ),
    Route(
        "sparse ridge",
        (RIDGE,),
        _imported_late("lasso.path", "path_by_columns"),
        pays=lambda problem, _: is_large_sparse(problem.rows),
    ),
    Route(
        "single ridge",
        (RIDGE, SQUARED_ERROR, ONE_FIT, OWN_TERMS),
        _one_by_one(single_ridge),
        limit=require_factorisable,
    ),
    Route(
        "float32 ridge",
        (RIDGE, SQUARED_ERROR, LEAVE_ONE_OUT, TALL),
        float32_ridge_paths,
        pays=lambda problem, _: problem.rows.count >= MIN_ROWS,
        limit=require_factorisable,
    ),
    Route("ridge", (RIDGE, SQUARED_ERROR), ridge_paths, limit=require_factorisable),
    Route(
        "truncated newton",
        (RIDGE, OTHER_LOSS, ONE_FIT, OWN_TERMS, IN_MEMORY),
        _one_by_one(truncated_path),
        pays=truncated_pays,
        limit=require_factorisable,
    ),
    Route(
        "diagonal newton",
        (RIDGE, ONE_SCORE, APPROXIMATE_LOO, IN_MEMORY),
        _one_by_one(diagonal_path),
        pays=diagonal_pays,
        limit=require_factorisable,
    ),
    Route(
        "class shares",
        (RIDGE, MANY_SCORES, CONSTANT, FOLDS),
        _one_by_one(ClassShares),
        pays=lambda problem, _: problem.family.outputs > MAX_HESSIAN_CLASSES,
    ),
    Route(
        "blockwise newton",
        (RIDGE, MANY_SCORES, RANGE, VALIDATED),
        _one_by_one(blockwise_path),
        pays=blockwise_pays,
        limit=require_factorisable,
    ),
    Route(
        "interpolated newton",
        (RIDGE, LISTED, VALIDATED),
        _one_by_one(interpolated_path),
        pays=interpolation_pays,
        limit=require_factorisable,
    ),
    Route(
        "tall newton", (RIDGE,), _one_by_one(tall_path), pays=tall_pays, limit=require_factorisable
    ),
    Route("newton", (RIDGE,), _one_by_one(newton_path), limit=require_factorisable),
)

_named: ContextVar[Route | None] = ContextVar("route", default=None)


@contextmanager
def using(name: str) -> Iterator[None]:
    """Send every fit inside this block by one route, whether or not it is the quickest."""
    by_name = {route.name: route for route in ROUTES}
    if name not in by_name:
        raise unknown("route", name, by_name)
    token = _named.set(by_name[name])
    try:
        yield
    finally:
        _named.reset(token)


def route_for(problem: Problem, design: Design) -> Route:
    """The route that was named by `using`, or else the first that supports the problem and pays."""
    if (named := _named.get()) and design.prior is None and problem.signs is None:
        if lacking := named.lacks(problem, design):
            raise SnugfitError(f"The route {named.name!r} needs {listed(lacking)}.")
        return named
    for route in ROUTES:
        if all(need.holds(problem, design) for need in route.needs) and route.pays(problem, design):
            return route
    raise SnugfitError(
        f"No solver supports {setting_as('penalty', problem.penalty.name)} with this family. "
        "Use another penalty, such as 'ridge'."
    )


def fit_paths(problem: Problem, designs: Sequence[Design]) -> list[Path]:
    """Fit and score designs that are degrees of one another. Returns a path for each."""
    widest = max(designs, key=lambda design: design.width)
    if widest.prior is None:  # A sum of shapes has kept within limits of its own.
        require_room(problem, widest)
    by_route: dict[Route, list[Design]] = {}
    for design in designs:
        route = route_for(problem, design)
        route.limit(problem, design)
        by_route.setdefault(route, []).append(design)
    paths: dict[Design, Path] = {}
    for route, own in by_route.items():
        paths.update(zip(own, route.solve(problem, own), strict=True))
    return [ExactPath(paths[each]) if problem.family.kink else paths[each] for each in designs]
