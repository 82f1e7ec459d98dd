"""Slow, plain versions of snugfit's mathematics, which share no code with it."""

import json
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp


def read_csv(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def columns(table, names):
    return np.column_stack([table[name] for name in names]).astype(float)


def answers(path):
    return json.loads(path.read_text(encoding="utf-8"))


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    checks: list
    table: np.ndarray


def load_case(shared, name):
    case = next(c for c in answers(shared / "cases/cases.json")["cases"] if c["name"] == name)
    table = read_csv(shared / "cases" / case["file"])
    X, y = columns(table, case["features"]), table[case["target"]].astype(float)
    train = table["split"] == "train" if "split" in table.dtype.names else np.ones(len(y), bool)
    return Case(X[train], y[train], X[~train], y[~train], case["checks"], table[train])


def r_squared(y, predicted):
    return 1 - np.mean((y - predicted) ** 2) / np.var(y)


class Terms(NamedTuple):
    """Z has the constant first. The penalty is lam·Σ(l2·b²/2), or lam·Σ(l1·|b|)."""

    Z: np.ndarray
    l1: np.ndarray
    l2: np.ndarray


def terms(X, w, degree, standardize=True, intercept=True, factors=None, constant_factor=0.0):
    """`factors` has one entry per term, NaN where none is given."""
    X = np.asarray(X, dtype=float).reshape(len(X), -1)
    if standardize and intercept and not constant_factor:
        X = X - np.average(X, axis=0, weights=w)
    combos = [
        combo
        for total in range(1, degree + 1)
        for combo in combinations_with_replacement(range(X.shape[1]), total)
    ]
    Z = np.array([X[:, combo].prod(axis=1) for combo in combos]).reshape(-1, len(X)).T
    given = np.full(len(combos), np.nan) if factors is None else np.asarray(factors, dtype=float)
    l1 = l2 = np.nan_to_num(given, nan=1.0)
    if standardize:
        spread = np.sqrt(np.average((Z - np.average(Z, axis=0, weights=w)) ** 2, axis=0, weights=w))
        Z = Z / spread
        l2 = l2 * np.where(np.isnan(given), [10.0 ** (len(combo) - 1) for combo in combos], 1)
    first = [constant_factor]
    Z = np.column_stack([np.full(len(X), float(intercept)), Z])
    return Terms(Z, np.concatenate([first, l1]), np.concatenate([first, l2]))


def ridge(Z, y, w, penalty):
    stacked = np.vstack([Z * np.sqrt(w)[:, None], np.diag(np.sqrt(penalty))])
    return np.linalg.lstsq(stacked, np.append(y * np.sqrt(w), 0 * penalty), rcond=None)[0]


def log_losses(scores, y):
    """Scores have a column per class, or one column for two classes."""
    if scores.shape[1] == 1:
        scores = np.column_stack([0 * scores, scores])
    return logsumexp(scores, axis=1) - scores[np.arange(len(y)), y.astype(int)]


def logistic(Z, y, w, penalty, classes):
    """(width, outputs), by a general-purpose optimiser."""
    outputs = 1 if classes == 2 else classes

    def objective(flat):
        coef = flat.reshape(-1, outputs)
        scores = Z @ coef if outputs > 1 else np.column_stack([0 * y, Z @ coef])
        pull = np.exp(scores - logsumexp(scores, axis=1)[:, None]) - np.eye(classes)[y.astype(int)]
        gradient = Z.T @ (w[:, None] * pull[:, -outputs:]) + penalty[:, None] * coef
        return w @ log_losses(scores, y) + penalty @ (coef**2).sum(axis=1) / 2, gradient.ravel()

    start = np.zeros(Z.shape[1] * outputs)
    options = {"gtol": 1e-10, "ftol": 0, "maxiter": 10_000, "maxcor": 50}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(-1, outputs)


def errors_of_refit(Z, y, w, penalty, train, test, classes=0):
    if classes:
        return log_losses(
            Z[test] @ logistic(Z[train], y[train], w[train], penalty, classes), y[test]
        )
    return (y[test] - Z[test] @ ridge(Z[train], y[train], w[train], penalty)) ** 2


def cv_error(Z, y, w, penalty, splits, classes=0):
    errors = [errors_of_refit(Z, y, w, penalty, train, test, classes) for train, test in splits]
    return np.average(np.concatenate(errors), weights=np.concatenate([w[t] for _, t in splits]))


def leave_one_out(count):
    return [(np.delete(np.arange(count), row), np.array([row])) for row in range(count)]


def interleaved_folds(count, folds):
    rows = np.arange(count)
    return [(rows[rows % folds != fold], rows[rows % folds == fold]) for fold in range(folds)]
