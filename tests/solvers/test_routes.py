"""The table of routes: which route a problem takes, and that the route changes no answer."""

import numpy as np
import pytest
from lasso_reference import coefficients, make, three_folds
from scipy import sparse

import snugfit as sf
from snugfit.solvers import routes

FOLDS = three_folds(120)
RIDGES, LASSOS = sf.Ridge([30, 3]), sf.Lasso([8, 2])


def route_taken(monkeypatch, *given, **settings):
    taken, choose = [], routes.route_for
    monkeypatch.setattr(routes, "route_for", lambda *a: taken.append(choose(*a)) or taken[-1])
    sf.fit(*given, degree=1, **settings)
    return taken[0].name


@pytest.mark.parametrize(
    ("name", "shape", "classes", "penalty"),
    [
        ("subset by squares", (60, 5), 0, sf.Subset(2)),
        ("subset by likelihood", (60, 5), 2, sf.Subset(2)),
        ("lasso by summaries", (60, 5), 0, sf.Lasso(3)),
        ("lasso by passes", (60, 5), 2, sf.ElasticNet(3)),
        ("lasso by gradient steps", (60, 600), 0, sf.Lasso(30)),
        ("single ridge", (60, 5), 0, sf.Ridge(1)),
        ("float32 ridge", (9_000, 5), 0, "ridge"),
        ("ridge", (60, 5), 0, "ridge"),
        ("newton", (60, 5), 3, "ridge"),
    ],
)
def test_a_problem_takes_its_route(monkeypatch, name, shape, classes, penalty):
    data = make(*shape, 1, classes)
    task = "classification" if classes else "regression"
    assert route_taken(monkeypatch, data.X, data.y, penalty=penalty, task=task) == name


def test_ridge_leaves_a_large_sparse_matrix_sparse(monkeypatch):
    X = sparse.random_array((3_000, 3_000), density=1e-3, rng=0, format="csr")
    assert route_taken(monkeypatch, X, X.sum(axis=1), penalty=sf.Ridge(1)) == "sparse ridge"


@pytest.mark.parametrize(
    ("classes", "penalty", "cv", "names"),
    [
        (0, LASSOS, FOLDS, ["lasso by summaries", "lasso by gradient steps", "lasso by columns"]),
        (2, LASSOS, FOLDS, ["lasso by passes", "lasso by gradient steps", "lasso by columns"]),
        (3, LASSOS, FOLDS, ["lasso by passes", "lasso by gradient steps", "lasso by columns"]),
        (0, RIDGES, FOLDS, ["ridge", "sparse ridge", "newton"]),
        (2, RIDGES, FOLDS, ["newton", "sparse ridge"]),
        (0, RIDGES, "loo", ["ridge", "float32 ridge"]),
    ],
)
def test_routes_that_support_a_search_agree(classes, penalty, cv, names):
    data, fits = make(120, 8, 1, classes), []
    for name in names:
        with routes.using(name):
            fits.append(data.fit(penalty, cv=cv))
    for fit in fits[1:]:
        np.testing.assert_allclose(fit.curve["cv_error"], fits[0].curve["cv_error"], rtol=1e-4)
        np.testing.assert_allclose(coefficients(fit), coefficients(fits[0]), atol=1e-6)


def test_a_named_route_says_what_it_lacks():
    data = make(60, 5, 1, 2)
    lacks = "'lasso by summaries' needs a lasso or an elastic net and squared error"
    with routes.using("lasso by summaries"), pytest.raises(sf.SnugfitError, match=lacks):
        data.fit("ridge")
    assert data.fit("ridge").size == 5


def test_an_unknown_route_is_refused():
    with pytest.raises(sf.SnugfitError, match="Did you mean 'ridge'"), routes.using("rige"):
        pass


def test_what_no_route_supports_is_refused(monkeypatch):
    others = [route for route in routes.ROUTES if route.name != "subset by likelihood"]
    monkeypatch.setattr(routes, "ROUTES", others)
    with pytest.raises(sf.SnugfitError, match="No solver supports penalty='subset'"):
        make(60, 5, 1, 2).fit("subset")
