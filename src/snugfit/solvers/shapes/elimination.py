"""A penalised Hessian, reduced to the terms that inequalities bound (a Schur complement).

The other terms are taken to be at their best for any values of those. That includes the levels of
the largest category, whose overlap with the dense terms the fit's own Hessian leaves out.
"""

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.hessian import JITTER, inverse_root
from snugfit.spec.arrays import Floats, Ints


def penalised_gram(fit: Posterior) -> Floats:
    """The Hessian of the dense terms, with their penalties."""
    (gram,), precision = fit.hessian.grams, fit.hessian.precision
    return gram + np.diag(fit.penalties[: len(gram)] + JITTER * precision * gram.diagonal())


class Elimination:
    """The Hessian `metric` on the `bound` terms, and the `root` of its inverse."""

    def __init__(self, fit: Posterior, bound: Ints) -> None:
        objective, gram = fit.objective, penalised_gram(fit)
        self.bound, self.dense, self.diagonal = bound, len(gram), fit.covariance.diagonal[0]
        # Each level's shrunk mean of each dense term: how far it gives way as that term grows.
        self.levels, self.means = bound[:0], gram[:, :0]
        if objective.levels:
            found = (np.unique(at, return_inverse=True) for at in objective.levels)
            levels, codes = max(found, key=lambda pair: len(pair[0]))
            self.levels, (weights,) = levels + len(gram), fit.hessian.weights
            totals = np.bincount(codes, weights) + fit.penalties[self.levels]
            sums = np.array([np.bincount(codes, term * weights) for term in objective.terms])
            self.means = sums / totals
            gram -= self.means @ sums.T
        self.free = np.setdiff1d(np.arange(len(gram)), bound)
        self.free_root = inverse_root(gram[np.ix_(self.free, self.free)])
        self.side = self.free_root @ gram[np.ix_(self.free, bound)]
        self.metric = gram[np.ix_(bound, bound)] - self.side.T @ self.side
        self.root = inverse_root(self.metric)

    def completed(self, moves: Floats) -> Floats:
        """(width,): these moves of the bound terms, and the others' response to them."""
        step = np.zeros(self.dense + len(self.diagonal))
        step[self.bound], step[self.free] = moves, -(self.side @ moves) @ self.free_root
        step[self.levels] = -step[: self.dense] @ self.means
        return step

    def newton_step(self, gradient: Floats) -> Floats:
        """(width,): the step to the quadratic model's minimum, with no constraint."""
        slopes = gradient[: self.dense] - self.means @ gradient[self.levels]
        whitened = self.free_root @ slopes[self.free]
        step = self.completed(
            -(self.root @ (slopes[self.bound] - whitened @ self.side)) @ self.root
        )
        own = whitened @ self.free_root
        step[self.free] -= own
        step[self.levels] += own @ self.means[self.free]
        step[self.dense :] -= self.diagonal * gradient[self.dense :]
        return step
