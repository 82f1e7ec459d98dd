"""Seeded draws of data and settings, and the ways to hand the same numbers to `fit`."""

import re
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import reference
from scipy import sparse
from sklearn.model_selection import KFold

import snugfit as sf

TABLES = ["pandas", "polars", "arrow", "csv", "parquet"]
AXES = {
    "classes": [0, 0, 2, 3],
    "penalty": ["none", "ridge", "budget", "lasso", "elastic-net", "subset"],
    "setting": ["fixed", "listed", "found"],
    "cv": ["auto", "loo", "folds", "pairs", "splitter", "groups", "time", "holdout"],
    "weights": ["none", "real", "counts"],
    "factors": ["none", "none", "named", "listed", "intercept"],
    "kind": ["array", "float32", "fortran", "list", "sparse", *TABLES],
    "degree": [0, 1, 1, 2, 2, 3, (1, 2), "auto", "auto"],
    "standardize": [True, True, False],
    "intercept": [True, True, False],
}
GROUPS, TIME_FOLDS, HELD_ROWS = 4, 3, 20


def in_kind(kind, X, folder=None, **others):
    """X as an input of this kind. A table also gets the `others` as columns."""
    if kind not in TABLES:
        makers = {
            "array": np.array,
            "float32": np.float32,
            "fortran": np.asfortranarray,
            "list": np.ndarray.tolist,
            "sparse": sparse.csr_array,
        }
        return makers[kind](X)
    table = {f"x{at}": column for at, column in enumerate(X.T)} | others
    if kind in ("csv", "parquet"):
        path = folder / f"{len(X)}.{kind}"
        getattr(pl.DataFrame(table), f"write_{kind}")(path)
        return path
    return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}[kind](table)


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    y: np.ndarray
    w: np.ndarray


def _rows(rng, count, inputs, classes):
    """Off-centre and curved, in 64ths, which float32 and text hold exactly."""
    X = rng.uniform(-1.5, 1.5, (count, inputs))
    X[:, 1] += X[:, 0] / 3
    signal = X[:, 0] - 0.6 * X[:, 1] + 0.7 * X[:, 0] ** 2 - 0.5
    if classes:
        scores = np.column_stack([0 * signal, signal, X[:, 1]])[:, :classes] * 0.6
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    else:
        y = 3 + signal + 0.5 * rng.normal(size=count)
    return np.round((X * [1, 2, 0.5][:inputs] + [0.5, -1, 1][:inputs]) * 64) / 64, y


@dataclass(frozen=True)
class Draw:
    seed: int
    classes: int
    penalty: str
    setting: str
    cv: str
    weights: str
    factors: str
    kind: str
    degree: object
    standardize: bool
    intercept: bool

    @classmethod
    def of(cls, seed, **fixed):
        rng = np.random.default_rng(seed)
        drawn = {axis: values[rng.integers(len(values))] for axis, values in AXES.items()} | fixed
        draw = cls(seed, **drawn)
        return replace(draw, factors="none") if draw.penalty == "none" else draw

    @property
    def inputs(self):
        return 2 if self.classes or self.degree == 3 else 3

    def data(self):
        """The training rows, and others."""
        rng = np.random.default_rng([self.seed, 1])
        count = 24 if self.cv == "loo" and not self.classes else 40 * max(self.classes, 1)
        X, y = _rows(rng, count + HELD_ROWS, self.inputs, self.classes)
        w = {
            "none": np.ones(count),
            "real": rng.uniform(0.3, 3, count),
            "counts": rng.choice([0.0, 1, 2, 3], count, p=[0.1, 0.5, 0.2, 0.2]),
        }[self.weights]
        return Rows(X[:count], y[:count], w), Rows(X[count:], y[count:], np.ones(HELD_ROWS))

    def term_factors(self, degree):
        """One for each term, NaN where none is given."""
        count = len(monomials(self.inputs, degree))
        if self.factors == "listed" and self.penalty != "subset":
            return 0.5 * (np.arange(count) % 4)
        return np.array([0.0, *[np.nan] * count][:count] if self.names_x0 else [np.nan] * count)

    @property
    def names_x0(self):
        return self.factors == "named" or (self.penalty == "subset" and self.factors != "none")

    @property
    def constant_factor(self):
        return 2.0 if self.factors == "intercept" and self.penalty != "subset" else 0.0

    @property
    def mix(self):
        return {"lasso": 1.0, "elastic-net": 0.3}.get(self.penalty, 0.0)

    @property
    def top_degree(self):
        return 1 if self.degree == "auto" else int(np.max(self.degree))

    def chosen_penalty(self):
        def setting(*values):
            return {"fixed": values[1], "listed": values, "found": None}[self.setting]

        if self.penalty == "none":
            return None
        if self.penalty == "subset":
            return sf.Subset(setting(1, 2), keep=["x0"] * self.names_x0)
        factors = {
            "none": None,
            "named": {"x0": 0},
            "listed": self.term_factors(self.top_degree).tolist() or None,
            "intercept": {"intercept": self.constant_factor},
        }[self.factors]
        if self.penalty == "budget":
            return sf.Ridge(budget=setting(0.05, 0.3, 1.0) or 0.1, factors=factors)
        lam = setting(0.4, 1.5, 6.0)
        if self.penalty == "elastic-net":
            return sf.ElasticNet(lam, self.mix, factors=factors)
        return (sf.Ridge if self.penalty == "ridge" else sf.Lasso)(lam, factors=factors)

    def sides(self, count):
        """Each row's group and time."""
        return np.arange(count) % GROUPS, np.random.default_rng(self.seed).permutation(count)

    def splits(self, w):
        """The splits that `cv` stands for, or None where snugfit deals the rows out itself."""
        count, used = len(w), np.flatnonzero(w)
        if self.cv == "time":
            order = used[np.argsort(self.sides(count)[1][used])]
            step = len(used) // (TIME_FOLDS + 1)
            starts = len(used) - step * np.arange(1, TIME_FOLDS + 1)
            return [(order[:start], order[start : start + step]) for start in starts]
        if self.cv == "loo":
            return [(used[a], used[b]) for a, b in reference.leave_one_out(len(used))]
        return {
            "pairs": reference.interleaved_folds(count, 3),
            "splitter": list(KFold(3, shuffle=True, random_state=0).split(w)),
            "groups": reference.interleaved_folds(count, GROUPS),
        }.get(self.cv)

    def fit(self, folder=None, data=None, **changes):
        train, held = data or self.data()
        groups, times = self.sides(len(train.y))
        given = {"y": train.y, "w": train.w, "group": groups, "time": times}
        wanted = ["y", *["w"] * (self.weights != "none"), *{"groups": ["group"]}.get(self.cv, [])]
        given = {name: given[name] for name in wanted + ["time"] * (self.cv == "time")}
        X = in_kind(self.kind, train.X, folder, **given)
        if self.kind in TABLES:
            given = {name: name for name in given}
        cv = {
            "folds": lambda: 5,
            "pairs": lambda: self.splits(train.w),
            "splitter": lambda: KFold(3, shuffle=True, random_state=0),
            "groups": lambda: sf.Groups(given["group"]),
            "time": lambda: sf.TimeOrder(given["time"], TIME_FOLDS),
            "holdout": lambda: sf.Holdout(in_kind(self.kind, held.X, folder), held.y),
        }.get(self.cv, lambda: self.cv)()
        settings = {
            "degree": self.degree,
            "penalty": self.chosen_penalty(),
            "cv": cv,
            "task": "classification" if self.classes else "regression",
            "weights": given.get("w"),
            "standardize": self.standardize,
            "intercept": self.intercept,
        }
        return sf.fit(X, given["y"], **settings | changes)

    @property
    def refusal(self):
        """Words of the refusal that these settings deserve, if they contradict each other."""
        if self.constant_factor and not self.intercept:
            return "factors names the intercept, but intercept=False"
        if self.degree == 0 and self.penalty == "subset" and self.setting != "found":
            return "the model of degree 0 has only 0 terms"
        return None


def monomials(inputs, degree):
    return [
        combo
        for total in range(1, degree + 1)
        for combo in combinations_with_replacement(range(inputs), total)
    ]


def predictions(fit, X):
    """(rows, columns): the numbers, or the probability of each class."""
    return fit.predict(X)[:, None] if fit.classes is None else fit.predict_proba(X)


def from_names(fit, X):
    """`predictions`, from nothing but `terms`, `coef` and `intercept`. X must need no clamps."""
    scope = {f"x{at}": column for at, column in enumerate(X.T)} | {"log": np.log, "clip": np.array}
    scope |= {"min": np.minimum, "max": np.maximum}
    terms = [eval(re.sub(r"\^", "**", term), {}, scope) for term in fit.terms]
    scores = fit.intercept + np.reshape(terms, (-1, len(X))).T @ np.atleast_2d(fit.coef).T
    return scores if fit.classes is None else chances(scores)


def chances(scores):
    scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)
