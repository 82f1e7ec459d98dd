"""Standard errors, importance and prediction intervals."""

import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

import snugfit as sf

PLAIN = {"degree": 1, "penalty": None}


def test_nist_standard_errors(shared):
    for known in ref.answers(shared / "data/nist/certified.json")["sets"].values():
        model = {"degree": known["degree"], "intercept": known["intercept"], "penalty": None}
        errors = sf.fit(shared / "data/nist" / known["file"], "y", **model).summary()["stderr"]
        expected = np.array(known["standard_deviations"], dtype=float)
        assert_allclose(
            errors[-len(expected) :], expected, rtol=1e-10, atol=1e-8 * (not expected.any())
        )


@pytest.mark.parametrize(
    ("file", "target", "columns", "degree", "entry"),
    [
        ("islr/Auto", "mpg", ["horsepower"], 2, ("Auto", "degree_2")),
        ("islr/Default", "default", None, 1, ("Default", "all_three_table_4_3")),
        (
            "esl/saheart",
            "chd",
            ["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"],
            1,
            ("saheart", "logistic_table_4_2"),
        ),
    ],
)
def test_published_tables(shared, file, target, columns, degree, entry):
    known = ref.answers(shared / "data" / file.split("/")[0] / "answers.json")[entry[0]][entry[1]]
    fit = sf.fit(shared / f"data/{file}.csv", target, columns=columns, degree=degree, penalty=None)
    table = fit.summary()
    names = [term.replace("=Present", "").replace("=", "") for term in table["term"]]
    order = [names.index(term) for term in known["terms"]]
    assert_allclose(table["coef"][order], known["coefficients"]["computed"], rtol=1e-8)
    assert_allclose(table["stderr"][order], known["standard_errors"]["computed"], rtol=1e-8)


def test_prostate_standard_errors(shared):
    known = ref.answers(shared / "data/esl/answers.json")["prostate"]["least_squares_table_3_2"]
    table = ref.read_csv(shared / "data/esl/prostate.csv")
    X, train = ref.columns(table, table.dtype.names[:8]), table["train"] == "T"
    Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    errors = sf.fit(Z[train], table["lpsa"][train], **PLAIN).summary()["stderr"]
    assert_allclose(errors, known["standard_errors"]["computed"], rtol=1e-9)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_penalised_standard_errors_are_the_spread_over_samples(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 2, size=(400, 2))
    scores = X @ [[0.5, 0, -0.3], [0, 0.4, 0]]

    def fit():
        y = (
            (scores + rng.gumbel(size=scores.shape))[:, :classes].argmax(axis=1)
            if classes
            else rng.normal(scores[:, 0])
        )
        return sf.fit(
            X, y, degree=1, penalty=sf.Ridge(8), task="classification" if classes else "auto"
        )

    tables = [fit().summary() for _ in range(150)]
    spread = np.std([table["coef"] for table in tables], axis=0)
    assert_allclose(np.mean([table["stderr"] for table in tables], axis=0), spread, rtol=0.2)
    assert "not confidence intervals" in tables[0].caption


def test_selection_claims_no_standard_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 6))
    table = sf.fit(X, 3 * X[:, 0] + rng.normal(size=100), degree=1, penalty=sf.Lasso(60)).summary()
    assert np.isnan(table["stderr"]).all()
    assert table["kept"].tolist() == [1, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("degree", [1, 2])
def test_importance_is_in_the_targets_units(degree):
    X = np.random.default_rng(0).normal(size=(3000, 3)) * [1, 100, 1]
    table = sf.fit(X, X @ [1, 0.02, 0], degree=degree).importance()
    assert table["column"].tolist() == ["x1", "x0", "x2"]
    assert_allclose(table["importance"], [2, 1, 0], atol=0.1)


@pytest.mark.parametrize("noise", ["even", "step", "ramp"])
def test_intervals_cover_in_the_quiet_and_the_noisy_half(noise, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (12_000, 3))
    spread = {"even": 1, "step": np.where(X[:, 1] > 0, 1.5, 0.3), "ramp": 1.05 + 0.95 * X[:, 1]}
    y = rng.normal(2 * X[:, 0], spread[noise])
    sf.fit(X[:2000], y[:2000]).save(tmp_path / "model.json")
    low, high = sf.load(tmp_path / "model.json").predict_interval(X[2000:]).T
    covered, noisy = (low <= y[2000:]) & (y[2000:] <= high), X[2000:, 1] > 0
    assert 0.88 <= covered.mean() <= 0.92
    assert min(covered[noisy].mean(), covered[~noisy].mean()) >= 0.85
    assert max(covered[noisy].mean(), covered[~noisy].mean()) <= 0.95


def test_scores_match_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)).round()
    y = X[:, 0] > rng.logistic(size=400)
    fit = sf.fit(X[:200], y[:200], degree=1, cv=sf.Holdout(X[200:], y[200:]))
    chances, held = fit.predict_proba(X[200:])[:, 1], y[200:]
    expected = (
        log_loss(held, chances),
        accuracy_score(held, chances > 0.5),
        roc_auc_score(held, chances),
    )
    assert fit.score(X[200:], held)[1:] == pytest.approx(expected)
    assert (fit.cv_error, fit.accuracy, fit.auc) == pytest.approx(expected)


def calibration_line(seed):
    amounts = np.repeat([0.5, 1, 2, 5, 10, 20, 50, 100], 3)
    return amounts, amounts * np.random.default_rng(seed).normal(1, 0.02, 24)


@pytest.mark.parametrize("unit", [1e-4, 1, 1.1e4])
def test_weights_that_cannot_be_counts_are_precisions(unit):
    x, y = calibration_line(0)
    covariance = np.polyfit(x, y, 1, w=1 / x, cov=True)[1]
    fit = sf.fit(x, y, weights=unit / x**2, **PLAIN)
    assert_allclose(fit.summary()["stderr"], np.sqrt(covariance.diagonal())[::-1], rtol=1e-9)
    assert (
        sf.fit(x, y, weights=unit / x**2, degree=range(1, 7), penalty=None, rule="bic").degree <= 2
    )


def test_intervals_of_a_weighted_calibration_line_hold_at_both_ends():
    covered = []
    for seed in range(40):
        (x, y), new = calibration_line(seed), calibration_line(100 + seed)[1]
        low, high = sf.fit(x, y, weights=1 / x**2, **PLAIN).predict_interval(x).T
        covered.append((low <= new) & (new <= high))
    assert np.mean(covered, axis=0).reshape(4, 6).mean(axis=1).min() > 0.75


def test_a_found_curves_linear_coefficient_is_its_slope_within_the_range():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 3, 500)
    table = sf.fit(x, rng.normal(2 * x - x**2, 0.1)).summary()
    tails = f"min(x0+{-x.min():.15g},0)", f"max(x0-{x.max():.15g},0)"
    assert table["term"].tolist() == ["intercept", "clip(x0)", "clip(x0)^2", *tails]
    assert abs(table["coef"][1] - 2) < 3 * table["stderr"][1] < 0.05


def rows_with_few_distinct_means(kind, count, rng):
    """Among such rows, a leave-one-out prediction falls exactly as its own target rises."""
    dose, noise = rng.integers(0, 3, count), rng.normal(size=count)
    if kind == "doses":
        return dose * 1.0, 2 * dose + noise, {"degree": 1}
    if kind == "uneven levels":
        return {"lot": np.array(["a", "b", "c"])[dose]}, 3 * dose + noise * (1 + 2 * dose), {}
    if kind == "no signal":
        return rng.normal(size=(count, 2)), noise, {}
    if kind == "wide":
        return rng.normal(size=(count, 600)), noise, {"degree": 1}
    return rng.normal(size=(count, 2)), rng.poisson(1, count), {"family": "poisson"}


@pytest.mark.filterwarnings("ignore::snugfit.FitWarning")
@pytest.mark.parametrize("kind", ["doses", "uneven levels", "no signal", "wide", "counts"])
def test_intervals_cover_where_a_held_out_prediction_gives_its_target_away(kind):
    shares = []
    for rng in map(np.random.default_rng, range(8)):
        X, y, settings = rows_with_few_distinct_means(kind, 200, rng)
        new_X, new_y, _ = rows_with_few_distinct_means(kind, 2_000, rng)
        low, high = sf.fit(X, y, **settings).predict_interval(new_X, level=0.9).T
        shares.append(np.mean((low <= new_y) & (new_y <= high)))
    assert min(shares) > 0.82
    assert 0.87 < np.mean(shares) < 0.94


def test_intervals_allow_for_a_wide_search_on_few_rows():
    rng, inside = np.random.default_rng(0), []
    for _ in range(50):
        X = rng.uniform(size=(600, 20))
        y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
        y += 2 * rng.normal(size=600)
        low, high = sf.fit(X[:80], y[:80]).predict_interval(X[80:]).T
        inside.append((low < y[80:]) & (y[80:] < high))
    assert 0.87 < np.mean(inside) < 0.93
