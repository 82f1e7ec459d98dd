"""The lasso and the elastic net by column, against their optimality conditions written plainly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lasso_reference import (
    Data,
    coefficients,
    losses_and_gradients,
    smooth_part,
    strengths,
    three_folds,
)

import snugfit as sf
from snugfit.solvers import routes

LEVELS = {"a": 3, "b": 6, "c": 4, "d": 9}


def table(classes, rows=240, seed=0):
    """A frame in which `a` and `x` matter, and the same rows as indicators, with their groups."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(k, size=rows) for name, k in LEVELS.items()})
    frame["c"] = np.where(rng.random(rows) < 0.7, frame["a"], frame["c"])
    x, z = rng.normal(3, 2, (2, rows))
    signal = np.c_[frame["a"] == 1, x / 2] - [0.3, 1.5]
    scores = signal @ (2 * np.array([[1, -1, 0], [0.5, 0.5, -1]])[:, : max(classes, 1)])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y = y if classes else scores[:, 0] + rng.normal(size=rows)
    X = np.column_stack([*(np.eye(k)[frame[name]] for name, k in LEVELS.items()), x, z])
    frame = frame.map("level {}".format).assign(x=x, z=z)
    groups = np.repeat(range(6), [*LEVELS.values(), 1, 1])
    return frame, Data(X, y, rng.uniform(0.5, 2, rows), classes), groups


def in_order(fit, frame):
    """The coefficients, with each column's levels sorted."""
    keys = [(list(frame).index(term[0]), term) for term in fit.terms]
    return coefficients(fit)[:, [0, *(1 + keys.index(key) for key in sorted(keys))]]


def violation(data, coef, groups, lam, mix=1.0, standardize=True):
    l1, l2 = strengths(data, lam, mix, standardize=standardize)
    roots = np.sqrt(len(coef) * np.r_[1, np.bincount(groups)[groups]])
    gradient = smooth_part(data, coef, roots * l2)[1]
    breaches = [np.abs(gradient[:, 0]).max()]
    for group in np.unique(groups):
        own = 1 + np.flatnonzero(groups == group)
        weights = (roots * l1)[own]
        pull, scaled = gradient[:, own] / weights, weights * coef[:, own]
        size = np.linalg.norm(scaled)
        breaches.append(np.linalg.norm(pull + scaled / size) if size else np.linalg.norm(pull) - 1)
    return max(breaches)


def route(classes, by_rows):
    names = ["lasso by columns", "lasso by passes" if classes else "lasso by summaries"]
    return routes.using(names[by_rows])


@pytest.mark.parametrize("by_rows", [True, False])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(("lam", "mix"), [(22, 1), (0.05, 1), (9, 0.4)])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_fit_meets_the_optimality_conditions(by_rows, classes, lam, mix, standardize):
    frame, data, groups = table(classes)
    with route(classes, by_rows):
        penalty = sf.ElasticNet(lam, mix, by="column")
        fit = replace(data, X=frame).fit(penalty, standardize=standardize)
    coef = in_order(fit, frame)
    assert violation(data, coef, groups, lam, mix, standardize) < 1e-5
    assert violation(data, coef, groups, 1.01 * lam, mix, standardize) > 1e-3
    kept = np.bincount(groups, (coef[:, 1:] != 0).mean(axis=0)) / np.bincount(groups)
    assert set(kept) == ({0, 1} if lam > 10 else set(kept) & {0, 1})
    assert not fit.doubts


@pytest.mark.parametrize("by_rows", [True, False])
@pytest.mark.parametrize("classes", [0, 3])
def test_cross_validation_equals_refitting(by_rows, classes):
    frame, data, _ = table(classes)
    splits, total = three_folds(len(frame)), 0
    for train, test in splits:
        lam = 3 * data.weights[train].sum() / data.weights.sum()
        part = replace(data.take(train), X=frame.iloc[train])
        coef = in_order(part.fit(sf.Lasso(lam, by="column"), standardize=False), frame)
        total += data.weights[test] @ losses_and_gradients(data.take(test), coef)[0]
    with route(classes, by_rows):
        penalty = sf.Lasso([20, 3], by="column")
        fit = replace(data, X=frame).fit(penalty, cv=splits, standardize=False)
    expected = total / data.weights.sum() * (1 if classes else 2)
    assert fit.curve["cv_error"][1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("by_rows", [True, False])
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("rule", ["one-se", "bic"])
def test_a_search_starts_at_no_columns_and_keeps_those_that_matter(by_rows, classes, rule):
    frame, data, _ = table(classes, rows=900)
    data = replace(data, X=frame)
    with route(classes, by_rows):
        fit = data.fit(sf.Lasso(by="column"), rule=rule)
    top = fit.curve["lam"][0]
    assert fit.curve["size"][0] == 0 < data.fit(sf.Lasso(0.999 * top, by="column")).size
    kept = {term[0] for term, coef in zip(fit.terms, fit.coef, strict=True) if coef}
    assert {"a"} <= kept <= {"a", "c", "x"}
    assert 1 < fit.dof <= 1 + fit.size


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_a_path_on_few_rows_equals_that_from_the_hessian(classes, scale):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (60, 40))
    y = X[:, 0] ** 2 + X[:, 1] - X[:, 2] + rng.normal(0, 0.3, 60)
    penalty, fits = sf.Lasso(np.geomspace(10, 0.3, 20) * scale ** (not classes), by="column"), []
    for by_rows in (True, False):
        with route(classes, by_rows):
            target = y > 0.3 if classes else scale * y
            fits.append(sf.fit(X, target, degree=3, interactions=False, penalty=penalty, cv=3))
    np.testing.assert_allclose(*(fit.curve["cv_error"] for fit in fits), rtol=2e-3)
    np.testing.assert_allclose(*(fit.coef for fit in fits), atol=1e-6 * abs(fits[0].coef).max())


def test_powers_go_with_their_column_and_products_with_their_pair():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 4))
    y = X[:, 0] ** 2 + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, 400)
    fit = sf.fit(X, y, degree=3, penalty=sf.Lasso(8, by="column"))
    kept = {}
    for term, coef in zip(fit.terms, fit.coef, strict=True):
        kept.setdefault(tuple(k for k in range(4) if f"x{k}" in term), set()).add(coef != 0)
    assert all(len(each) == 1 for each in kept.values())
    assert {columns for columns, each in kept.items() if True in each} == {(0,), (1, 2)}


def test_a_free_column_stays_and_no_penalty_is_least_squares():
    frame, data, _ = table(0)
    data = replace(data, X=frame)
    fit = data.fit(sf.Lasso(1e6, by="column", factors={"b": 0}))
    plain = replace(data, X=frame[["b"]]).fit(None)
    np.testing.assert_allclose(fit.predict(frame), plain.predict(frame[["b"]]), atol=1e-8)
    unpenalised = data.fit(sf.Lasso(0, by="column"))
    np.testing.assert_allclose(unpenalised.predict(frame), data.fit(None).predict(frame), atol=1e-7)


def test_columns_of_one_term_make_the_plain_lasso():
    _, data, _ = table(2)
    np.testing.assert_allclose(data.fit(sf.Lasso(5, by="column")).coef, data.fit(sf.Lasso(5)).coef)


def test_an_unknown_unit_is_refused():
    with pytest.raises(sf.SnugfitError, match="by must be 'term' or 'column', not 'group'"):
        sf.Lasso(by="group")
    assert repr(sf.Lasso(2, by="column")) == "Lasso(lam=2.0, by='column')"


@pytest.mark.parametrize(("rows", "settings"), [(14, {"degree": 2}), (200, {"intercept": False})])
def test_a_repeated_category_does_not_stall_the_search(rows, settings):
    frame, data, _ = table(0, rows)
    frame = frame[["a", "x", "z"]].assign(copy=frame["a"], x=frame["x"] + 2000)
    fit = replace(data, X=frame).fit(sf.Lasso(by="column"), cv=7, **settings)
    assert not any("optimality" in note for note in fit.notes)
