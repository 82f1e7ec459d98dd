"""The sampling covariance of a fit with one score a row: H⁻¹ V H⁻¹.

H is the expected Hessian, penalty included, and V is the variance of the gradient. In a likelihood
V is the information, for a dispersion of 1. Otherwise the rows' own gradients estimate it.
"""

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows
from snugfit.solvers.glm.curvature import weighted_grams
from snugfit.solvers.newton.hessians import invert
from snugfit.spec.arrays import Floats
from snugfit.validation.path import Problem


def sandwich(
    problem: Problem, rows: Rows, coef: Floats, ridge: Floats, posterior: bool = False
) -> Floats:
    """Return the sandwich covariance of one fit, (width, width).

    `coef` and the penalty's diagonal `ridge` are (1, width), on the columns of `rows`.

    posterior : add the penalty to V, as a prior's variance. In a likelihood that gives H⁻¹.
    """
    family, repeated = problem.family, problem.weighting == "counts"

    def of_block(block: Block) -> Floats:
        mean = family.mean(block.scores(coef))
        information = family.information(mean, block.y) * block.counts
        if family.is_likelihood:
            return weighted_grams(block.X, information)
        slopes = family.gradient(mean, block.y)
        if family.kink:  # The coefficients are those of the V itself, and not of its smoothing.
            slopes = np.where(block.y > mean, *family.kink)
        variance = slopes**2 * block.counts ** (1 if repeated else 2)
        return weighted_grams(block.X, np.vstack([information, variance]))

    grams = rows.reduce(of_block, block_rows(rows.width))
    inverse = invert(grams[:1], ridge)[0]
    # The ratio of the traces estimates the gradient's variance for each unit of information.
    prior = np.diag(ridge[0]) * grams[-1].trace() / grams[0].trace() if posterior else 0.0
    return inverse @ (grams[-1] + prior) @ inverse
