import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import snugfit as sf


@parametrize_with_checks([sf.Regressor(), sf.Classifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=200), "shop": rng.choice(list("abc"), 200)})
    return frame, frame["size"] ** 2 + (frame["shop"] == "b") + rng.normal(0, 0.1, 200)


def test_frames_with_categories_in_a_grid_search(table):
    search = GridSearchCV(sf.Regressor(), {"degree": [1, 2], "penalty": [sf.Ridge(0.1)]}).fit(
        *table
    )
    best = search.best_estimator_
    assert best.feature_names_in_.tolist() == ["size", "shop"]
    assert best.coef_[best.terms_.index("size^2")] == pytest.approx(1, abs=0.05)
    assert clone(best).get_params() == best.get_params()


def test_a_classifier_in_a_pipeline(table):
    X, labels = table[0][["size"]], np.where(table[1] > 1, "high", "low")
    pipeline = make_pipeline(StandardScaler(), sf.Classifier())
    assert cross_val_score(pipeline, X, labels, scoring="roc_auc").mean() > 0.75
    assert pipeline.fit(X, labels).classes_.tolist() == ["high", "low"]


def test_groups_and_weights_reach_the_fit(table):
    groups, weights = np.arange(200) // 10, np.linspace(1, 3, 200)
    splits = list(GroupKFold(4).split(*table, groups))
    for given, same in (4, sf.Groups(groups, 4)), (GroupKFold(4), splits):
        estimator = sf.Regressor(degree=2, cv=given).fit(*table, weights, groups)
        assert (
            estimator.result_.cv_error
            == sf.fit(*table, degree=2, cv=same, weights=weights).cv_error
        )


def test_a_pickle_carries_results_but_no_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    estimator = sf.Regressor(degree=1).fit(X, X[:, 0] + rng.normal(size=5000))
    data = pickle.dumps(estimator)
    assert len(data) < 30_000
    assert X[7, 1].tobytes() not in data
    result = pickle.loads(data).result_
    assert pickle.loads(data).feature_importances_.argmax() == 0
    assert result.verdict == "good"
    assert_allclose(result.predict_interval(X), estimator.result_.predict_interval(X))
    with pytest.raises(sf.SnugfitError, match="training rows"):
        result.learning_curve()


def test_a_mask_is_not_dropped():
    X, y = np.arange(20.0).reshape(10, 2) ** 2, np.arange(10.0)
    for given in (np.ma.masked_equal(X, 9), y), (X, np.ma.masked_equal(y, 1)):
        with pytest.raises(sf.SnugfitError, match="masked values, the first in row 1"):
            sf.Regressor().fit(*given)


def test_a_refit_on_an_array_forgets_the_frames_names(table):
    frame, y = table[0][["size"]], table[1]
    estimator = sf.Regressor(degree=1).fit(frame, y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        estimator.predict(frame.to_numpy())
    assert not hasattr(estimator.fit(frame.to_numpy(), y), "feature_names_in_")


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_a_missing_extra_is_named():
    ran = run_python("import sys; sys.modules['sklearn'] = None; import snugfit; snugfit.Regressor")
    assert "SnugfitError: sf.Regressor and sf.Classifier need scikit-learn" in ran.stderr


def test_a_ridge_fit_loads_no_heavy_library():
    ran = run_python(
        "import sys, snugfit; print(snugfit.fit([1, 2, 3, 5, 8, 9], [2, 4, 5, 9, 17, 18]).degree);"
        "print(*{'numba', 'matplotlib', 'sklearn', 'pandas', 'polars', 'dask'} & set(sys.modules))"
    )
    assert ran.stdout.split() == ["1"]


def test_a_pickled_fit_scores_new_rows_without_carrying_its_own():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=30_000), "shop": rng.choice([*"abc"], 30_000)})
    table["y"] = table["x"] + (table["shop"] == "a") + rng.normal(size=30_000)
    table["who"] = [f"person {row}" for row in table.index]
    fit = sf.fit(table[100:], "y", degree=1)
    stored = pickle.dumps(fit)
    assert len(stored) < 30_000
    assert b"person 2" not in stored
    expected = np.mean((fit.predict(table[:100]) - table["y"][:100]) ** 2)
    assert pickle.loads(stored).score(table[:100]).error == pytest.approx(expected)


def test_a_lazy_frame_has_feature_names():
    X = pl.LazyFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 7})
    y = 2 * np.arange(30.0)
    estimator = sf.Regressor(degree=1, penalty=None).fit(X, y)
    # Older versions of scikit-learn find no names in any Polars frame.
    names = getattr(StandardScaler().fit(X.collect()), "feature_names_in_", [])
    assert list(getattr(estimator, "feature_names_in_", [])) == list(names)
    assert (estimator.n_features_in_, estimator.terms_) == (2, ["a", "b"])
    assert_allclose(estimator.predict(X), y, atol=1e-9)


def wide_frame():
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(150, 4)), columns=list("pqrs"))
    y = 3 * X.s - X.p + 0.1 * np.sin(np.arange(150))
    X.insert(0, "id", range(150))
    X.insert(2, "same", 1.0)
    return X, y


def test_coefficients_line_up_with_the_features():
    X, y = wide_frame()
    expected = LinearRegression().fit(X[["p", "r", "s"]], y).coef_
    for given, drop in (X, ["q"]), (X.to_numpy(), [0, 2, 3]):
        estimator = sf.Regressor(degree=1, penalty=None, drop=drop).fit(given, y)
        assert_allclose(estimator.coef_, [0, expected[0], 0, 0, *expected[1:]], atol=1e-12)
    assert sf.Regressor(degree=1).fit(X, y).terms_ == list(X)


def test_shapes_can_be_asked_for_and_their_terms_follow_the_features():
    X, y = wide_frame()
    X = X[list("pqrs")]
    settings = {"shapes": {"q": sf.Cycle(3), "p": "line"}, "interactions": [("p", "s")]}
    estimator = pickle.loads(pickle.dumps(clone(sf.Regressor(**settings)).fit(X, y)))
    fit = sf.fit(X, y, **settings)
    assert estimator.terms_ == [*X, *fit.terms]
    assert_allclose(estimator.coef_, [0, 0, 0, 0, *fit.coef])
    assert_allclose(estimator.explain(X)["p*s"], fit.explain(X)["p*s"])
    assert estimator.feature_importances_.argmax() == 3
    with pytest.raises(sf.SnugfitError, match="no shape 'curv'"):
        sf.Classifier(shapes="curv").fit(X, y > 0)


def test_a_found_polynomials_slope_is_in_its_features_place():
    x = np.random.default_rng(0).uniform(-1, 3, (300, 1))
    estimator = sf.Regressor().fit(x, 2 * x[:, 0] - x[:, 0] ** 2)
    assert estimator.terms_[0] == "clip(x0)"
    assert_allclose(estimator.coef_[:2], [2, -1], atol=1e-4)


def test_further_terms_follow_the_features(table):
    estimator = sf.Regressor(degree=2).fit(*table)
    assert estimator.terms_[:2] == ["size", "shop=a"]
    own = zip(estimator.result_.terms, estimator.result_.coef, strict=True)
    assert dict(zip(estimator.terms_, estimator.coef_, strict=True)) == dict(own)


@pytest.mark.parametrize("form", [pd.DataFrame.copy, pd.DataFrame.to_numpy])
def test_selectors_pick_the_columns_that_matter_despite_gaps(form):
    X, y = wide_frame()
    X.loc[:5, "s"] = np.nan
    curved = {"importance_getter": "feature_importances_"}
    for selector, target in [
        (SelectFromModel(sf.Regressor(degree=1), threshold=0.5), y),
        (SelectFromModel(sf.Classifier(degree=1), max_features=2, threshold=-np.inf), y > 0),
        (RFE(sf.Regressor(degree=1), n_features_to_select=2), y),
        (RFE(sf.Regressor(degree=2), n_features_to_select=2, **curved), y),
    ]:
        assert selector.fit_transform(form(X), target).shape == (150, 2)
        assert X.columns[selector.get_support()].tolist() == ["p", "s"]


def test_gaps_in_an_array_are_treated_as_in_a_frame():
    X, y = wide_frame()
    X = X[list("pqrs")]
    holed = X.mask(np.arange(600).reshape(150, 4) % 37 == 0)
    for training in X, holed:
        expected = sf.Regressor(degree=1).fit(training, y).predict(holed)
        estimator = sf.Regressor(degree=1).fit(training.to_numpy(), y)
        assert_allclose(estimator.predict(holed.to_numpy()), expected)
    with pytest.warns(sf.FitWarning, match="17 gaps"):
        sf.Regressor(degree=1).fit(X.to_numpy(), y).predict(holed.to_numpy())


@pytest.mark.parametrize("library", [pd, pl])
def test_new_rows_need_no_weights_or_groups(library):
    rng = np.random.default_rng(2)
    columns = {"w": rng.uniform(1, 2, 60), "a": rng.normal(size=60), "g": np.arange(60) % 6}
    X = library.DataFrame(columns | {"b": rng.normal(size=60)})
    y = columns["a"] + rng.normal(size=60)
    estimator = sf.Regressor(degree=1, weights="w", cv=sf.Groups("g")).fit(X, y)
    expected = estimator.predict(X)
    for names in ["a", "b"], ["w", "a", "b"], ["b", "g", "a"]:
        assert_allclose(estimator.predict(X[names]), expected)
    with warnings.catch_warnings(action="ignore"):
        assert_allclose(estimator.predict(X.to_numpy()), expected)
    with pytest.raises(sf.SnugfitError, match="feature"):
        estimator.predict(X[["w", "a", "g"]])


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("silent", [0, 1, 2])
def test_a_class_of_weight_zero_is_listed_and_never_predicted(classes, silent):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(120, 2)), np.array(list("abcd"))[np.arange(120) % classes]
    used = y != "abc"[silent]
    estimator = sf.Classifier(degree=1, penalty=None).fit(X, y, sample_weight=1.0 * used)
    assert estimator.classes_.tolist() == list("abcd")[:classes]
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(X[used], y[used])
    expected = np.insert(peer.predict_proba(X), silent, 0, axis=1)
    assert_allclose(estimator.predict_proba(X), expected, atol=1e-5)
    odds = np.exp(X @ estimator.coef_.T + estimator.intercept_)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-5)


def test_a_target_in_another_order_is_refused_in_fit_and_in_score():
    X, y = pd.DataFrame({"x": np.arange(30.0)}), pd.Series(np.arange(30.0) % 7, name="y")
    with pytest.raises(sf.SnugfitError, match="index of y differs"):
        sf.Regressor().fit(X, y[::-1].to_frame())
    for estimator in sf.Regressor(degree=1), sf.Classifier(degree=1):
        with pytest.raises(sf.SnugfitError, match="index of y differs"):
            estimator.fit(X, y).score(X, y[::-1])
