"""Seeded problems for the lasso's tests, and its optimality conditions written plainly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

import snugfit as sf


@dataclass(frozen=True)
class Data:
    X: object
    y: np.ndarray
    weights: np.ndarray
    classes: int

    @property
    def dense(self):
        return self.X.toarray() if sparse.issparse(self.X) else self.X

    def take(self, rows):
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def fit(self, penalty, **settings):
        task = "classification" if self.classes else "regression"
        settings = {"degree": 1, "weights": self.weights, "task": task} | settings
        return sf.fit(self.X, self.y, penalty=penalty, **settings)


# One shape for each route: by rows, by dense columns, and by sparse columns.
SHAPES = {"tall": (90, 8, 1), "wide": (45, 530, 1), "sparse": (150, 600, 0.02)}


def make(rows, columns, filled, classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, rng.uniform(0.5, 2, columns), (rows, columns))
    X[:, 3:] *= rng.random((rows, columns - 3)) < filled
    scores = (X[:, :4] - X[:, :4].mean(axis=0)) @ rng.normal(size=(4, max(classes, 1)))
    if classes:
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    else:
        y = 5 + scores[:, 0] + rng.normal(size=rows)
    return Data(X if filled == 1 else sparse.csr_array(X), y, rng.uniform(0.5, 2, rows), classes)


def losses_and_gradients(data, coef):
    """For each row. `coef` is (outputs, 1 + columns)."""
    scores = coef[:, 0] + data.dense @ coef[:, 1:].T
    if not data.classes:
        return (scores[:, 0] - data.y) ** 2 / 2, scores - data.y[:, None]
    logs = special.log_softmax(np.c_[0 * scores, scores] if data.classes == 2 else scores, axis=1)
    gradients = np.exp(logs) - np.eye(data.classes)[data.y]
    return -logs[np.arange(len(logs)), data.y], gradients[:, -len(coef) :]


def smooth_part(data, coef, l2):
    losses, gradients = losses_and_gradients(data, coef)
    weighted = gradients.T * data.weights
    gradient = np.c_[weighted.sum(axis=1), weighted @ data.dense] + l2 * coef
    return data.weights @ losses + np.sum(l2 * coef**2) / 2, gradient


def strengths(data, lam, mix, factors=1.0, standardize=True):
    mean = np.average(data.dense, axis=0, weights=data.weights)
    spread = np.average((data.dense - mean) ** 2, axis=0, weights=data.weights) ** 0.5
    spread = np.where(spread > 0, spread, 1) if standardize else np.ones_like(spread)
    return lam * mix * np.r_[0, factors * spread], lam * (1 - mix) * np.r_[0, factors * spread**2]


def coefficients(fit):
    return np.c_[np.atleast_1d(fit.intercept), np.atleast_2d(fit.coef)]


def violation(data, coef, l1, l2):
    """The largest breach of the optimality conditions, which a zero must meet as an exact zero."""
    gradient = smooth_part(data, coef, l2)[1]
    return np.where(coef, np.abs(gradient + l1 * np.sign(coef)), np.abs(gradient) - l1).max()


def column(fit, name):
    return np.asarray(fit.curve[name])


def refit(data, rows, lam, mix, factors=None):
    """One fit on these rows, scaled as all rows are, and proven by its optimality conditions."""
    spread = strengths(data, 1, 1)[0][1:]
    part = replace(data, X=data.dense / spread).take(rows)
    coef = coefficients(part.fit(sf.ElasticNet(lam, mix, factors=factors), standardize=False))
    coef[:, 1:] /= spread
    penalty = strengths(data, lam, mix, 1.0 if factors is None else factors)
    assert violation(data.take(rows), coef, *penalty) < 1e-7
    return coef


def refitted_error(data, splits, lam, *settings, scaled=True):
    total = weight = 0.0
    for train, test in splits:
        share = data.weights[train].sum() / data.weights.sum() if scaled else 1
        coef = refit(data, train, share * lam, *settings)
        total += data.weights[test] @ losses_and_gradients(data.take(test), coef)[0]
        weight += data.weights[test].sum()
    return total / weight * (1 if data.classes else 2)


def three_folds(rows):
    fold = np.arange(rows) % 3
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
