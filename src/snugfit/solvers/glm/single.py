"""One penalised logistic fit on many columns, with nothing to validate: no Hessian is formed."""

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import MAX_CACHED_CELLS, Block, MemoryRows
from snugfit.rows.threads import MIN_LENT_CELLS, lent_blas
from snugfit.solvers.glm.path import LogisticPath
from snugfit.solvers.newton import truncated
from snugfit.solvers.newton.truncated import Quadratic
from snugfit.solvers.ridge.canonical import live_terms
from snugfit.solvers.single_fit import Single, SingleFit
from snugfit.solvers.summaries import moments
from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.validation.path import Path, Problem
from snugfit.validation.scoring import mean_errors

# A fit seldom needs more products than this, and is tried only if the usual route costs as many.
USUAL_PRODUCTS = 150
# With more rows than this for each unknown, the usual route saves time by starting on a sample.
MAX_ROWS_PER_UNKNOWN = 160
# A weaker ridge, on columns of length 1, is lost in the rounding of float32 products.
MIN_RIDGE = 1e-7


class _Scaled:
    """The loss on a block's columns times `scale`. Curvature only steers, so is in float32."""

    def __init__(self, block: Block, family: Family, scale: Floats) -> None:
        self.block, self.family, self.scale = block, family, scale
        self.shares = block.counts / block.counts.sum()
        stretch, rounded = scale * block.counts.sum() ** 0.5, np.empty_like(block.X, np.float32)
        self.rounded = np.multiply(block.X, stretch, out=rounded)

    def __call__(self, coef: Floats) -> Quadratic:
        block, X = self.block, self.rounded
        coef = coef.reshape(-1, len(self.scale))
        values, chances = self.family.value_and_mean(block.scores(coef * self.scale), block.y)
        gradient = self.family.gradient(chances, block.y) * block.counts @ block.X * self.scale
        own = self.family.curvature(chances, block.y)
        # Without a floor, products of tiny chances are subnormal, and very slow.
        bends = np.maximum((own if len(own) == 1 else chances) * self.shares, 1e-20)
        chances, bends = np.maximum(chances, 1e-15).astype(np.float32), bends.astype(np.float32)

        def times(direction: Floats) -> Floats:
            moved = direction.reshape(coef.shape).astype(np.float32) @ X.T
            if len(moved) > 1:
                moved -= np.einsum("kr,kr->r", chances, moved)
            return ((moved * bends) @ X).ravel()

        return Quadratic(
            float(values @ block.counts), gradient.ravel(), times, own.mean(axis=0) @ self.shares
        )


def _usual_cost(rows: int, width: int, outputs: int) -> int:
    """The usual route's time, in products: a part for its passes, and one for its factorisations.

    Measured, within a factor of about 3. Wide data is read only once.
    """
    shorter, longer = sorted((rows, width))
    return int(
        shorter * ((0.7 * outputs if rows >= width else 0.1) + 2.5 * outputs * shorter / longer)
    )


def single_logistic(problem: Problem, design: Design) -> Path:
    """Falls back on the usual route wherever that is quicker or safer."""
    rows, outputs = problem.rows, problem.family.outputs
    lam = float(values_of(problem.penalty.lam)[0])
    held = isinstance(rows, MemoryRows) and rows.count * design.width <= MAX_CACHED_CELLS
    products = _usual_cost(rows.count, design.width, outputs)
    pays = (
        products >= USUAL_PRODUCTS and rows.count <= MAX_ROWS_PER_UNKNOWN * outputs * design.width
    )
    found = (
        _fit(problem, design, lam, products) if held and pays and problem.has_mild_weights else None
    )
    return found or LogisticPath(problem, design)


def _fit(problem: Problem, design: Design, lam: float, products: int) -> Path | None:
    block = problem.term_rows(design).whole()
    squares = np.einsum("ij,ij,i->j", block.X, block.X, block.counts)
    l2 = design.strengths(*moments(block.counts @ block.X, squares)).l2
    live = l2 < np.inf
    scale = np.where(live, squares, np.inf) ** -0.5
    ridge = np.where(live, lam * np.where(live, l2, 0) * scale**2, 1)
    if not (
        ridge[1:].min() >= MIN_RIDGE * max(problem.baseline(design).curvature, 1)
        and ridge.max() < 1 / MIN_RIDGE**2
    ):
        return None
    start = np.zeros((problem.family.outputs, design.width))
    start[:, 0] = problem.baseline(design).score / (scale[0] or 1)
    with lent_blas(block.X.size > MIN_LENT_CELLS):
        found = truncated.minimise(
            _Scaled(block, problem.family, scale),
            start.ravel(),
            np.tile(ridge, len(start)),
            products,
        )
    if found is None:
        return None
    coef, loss = found.coef.reshape(start.shape), float(found.loss[0])
    coef -= coef.mean(axis=0) * (len(coef) > 1)
    error = problem.family.error_scale * loss / problem.weight
    if not problem.family.reports_loss:
        error = float(mean_errors(MemoryRows(block), problem.family, (coef * scale)[None])[0])
    single = Single(coef * scale, lam, live_terms(l2), error)
    return SingleFit(problem, design, single, LogisticPath)
