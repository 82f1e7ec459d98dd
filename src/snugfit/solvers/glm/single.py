"""The route for one ridge fit on many columns, with nothing to validate: no Hessian is formed."""

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import MAX_CACHED_CELLS, Block, MemoryRows
from snugfit.rows.threads import MIN_LENT_CELLS, lent_blas
from snugfit.solvers.glm.tall import SAMPLE_PER_COLUMN, tall_path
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

# A fit seldom needs more Hessian products than this.
USUAL_PRODUCTS = 150
# A weaker ridge, on columns of length 1, is lost in the rounding of float32 products.
MIN_RIDGE = 1e-7


def truncated_pays(problem: Problem, design: Design) -> bool:
    """Whether the terms fit in memory, and full Hessians would cost more than the products."""
    rows, unknowns = problem.rows, problem.family.outputs * design.width
    held = rows.count * design.width <= MAX_CACHED_CELLS
    # With more rows, full Hessians save time by starting on a sample.
    short = rows.count <= 4 * SAMPLE_PER_COLUMN * unknowns
    return held and short and _cost_of_hessians(problem, design) >= USUAL_PRODUCTS


def _cost_of_hessians(problem: Problem, design: Design) -> int:
    """Estimate the time of a fit by full Hessians, as a number of Hessian products.

    One part is for its passes, and one for its factorisations. It is measured, within a factor
    of about 3. Wide data is read only once.
    """
    rows, outputs = problem.rows.count, problem.family.outputs
    shorter, longer = sorted((rows, design.width))
    passes = 0.7 * outputs if rows >= design.width else 0.1
    return int(shorter * (passes + 2.5 * outputs * shorter / longer))


def truncated_path(problem: Problem, design: Design) -> Path:
    """Fit by truncated Newton or, where that is unsafe or proves slow, by full Hessians."""
    fit = _fit(problem, design) if problem.has_mild_weights else None
    return SingleFit(problem, design, fit, tall_path) if fit else tall_path(problem, design)


def _fit(problem: Problem, design: Design) -> Single | None:
    family, baseline = problem.family, problem.baseline(design)
    block, lam = problem.term_rows(design).whole(), float(values_of(problem.penalty.lam)[0])
    squares = np.einsum("ij,ij,i->j", block.X, block.X, block.counts)
    l2 = design.strengths(*moments(block.counts @ block.X, squares)).l2
    live = l2 < np.inf
    scale = np.where(live, squares, np.inf) ** -0.5
    ridge = np.where(live, lam * np.where(live, l2, 0) * scale**2, 1)
    least = MIN_RIDGE * max(baseline.curvature, 1)
    if not (ridge[1:].min() >= least and ridge.max() < 1 / MIN_RIDGE**2):
        return None
    start = np.zeros((family.outputs, design.width))
    start[:, 0] = baseline.score / (scale[0] or 1)
    loss = _ScaledLoss(block, family, scale)
    products = max(_cost_of_hessians(problem, design), USUAL_PRODUCTS)
    with lent_blas(block.X.size > MIN_LENT_CELLS):
        found = truncated.minimise(loss, start.ravel(), np.tile(ridge, len(start)), products)
    if found is None:
        return None
    coef = found.coef.reshape(start.shape) * scale
    coef -= coef.mean(axis=0) * (len(coef) > 1)
    error = family.error_scale * float(found.loss[0]) / problem.weight
    if not family.reports_loss:
        error = float(mean_errors(MemoryRows(block), family, coef[None])[0])
    return Single(coef, lam, live_terms(l2), error)


class _ScaledLoss:
    """The loss on a block's columns times `scale`.

    Hessian products only choose the direction, so they are taken in float32.
    """

    def __init__(self, block: Block, family: Family, scale: Floats) -> None:
        self.block, self.family, self.scale = block, family, scale
        self.shares = block.counts / block.counts.sum()
        factors, rounded = scale * block.counts.sum() ** 0.5, np.empty_like(block.X, np.float32)
        self.rounded = np.multiply(block.X, factors, out=rounded)

    def __call__(self, flat: Floats) -> Quadratic:
        block, X, coef = self.block, self.rounded, flat.reshape(-1, len(self.scale))
        losses, mean = self.family.value_and_mean(block.scores(coef * self.scale), block.y)
        gradient = self.family.gradient(mean, block.y) * block.counts @ block.X * self.scale
        curvature = self.family.curvature(mean, block.y)
        # With many classes a row's Hessian is diag(p) - pp', which is applied as p·(v - p'v).
        weights = (curvature if len(coef) == 1 else mean) * self.shares
        # Without floors, products of tiny probabilities are subnormal, and very slow.
        hessian_weights = np.maximum(weights, 1e-20).astype(np.float32)
        probabilities = np.maximum(mean, 1e-15).astype(np.float32) if len(coef) > 1 else None

        def product(vector: Floats) -> Floats:
            change = vector.reshape(coef.shape).astype(np.float32) @ X.T
            if probabilities is not None:
                change -= np.einsum("kr,kr->r", probabilities, change)
            return ((change * hessian_weights) @ X).ravel()

        diagonal = curvature.mean(axis=0) @ self.shares
        return Quadratic(float(losses @ block.counts), gradient.ravel(), product, diagonal)
