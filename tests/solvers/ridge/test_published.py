"""Least squares and ridge against published tables and high-precision answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import answers, columns, load_case, r_squared, read_csv

import snugfit as sf

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


@pytest.fixture(scope="module")
def lesson(shared):
    points = read_csv(shared / "data/lesson/points.csv")
    held = sf.Holdout(points["x"], points["y_test"])
    return points["x"], points["y_train"], held, answers(shared / "data/lesson/answers.json")


def check_lesson_table(curve, rows):
    found = np.column_stack([curve["train_error"], curve["cv_error"]])
    for errors, row in zip(found, rows, strict=True):
        assert_allclose(errors, [row["computed"]["e_in"], row["computed"]["e_out"]], atol=1e-6)
        if row["published"]:
            assert errors.round(4).tolist() == row["published"]


def test_lesson_by_order(lesson):
    x, y, held, known = lesson
    fit = sf.fit(x, y, degree=[row["degree"] for row in known["by_order"]], penalty=None, cv=held)
    check_lesson_table(fit.curve, known["by_order"])
    assert fit.degree + 1 == 9


def test_lesson_by_c(lesson):
    x, y, held, known = lesson
    penalty = sf.Ridge([1 / row["C"] for row in known["by_C"]], factors={"intercept": 1})
    fit = sf.fit(x, y, degree=29, standardize=False, penalty=penalty, cv=held)
    check_lesson_table(fit.curve, known["by_C"])
    assert fit.lam == 1 / 200


@pytest.mark.parametrize("row", [0, 3, 9, 11, 13])
def test_lesson_budget_is_the_same_fit(lesson, row):
    x, y, held, known = lesson
    row = known["by_C"][row]
    penalty = sf.Ridge(budget=row["computed"]["squared_norm"], factors={"intercept": 1})
    fit = sf.fit(x, y, degree=29, standardize=False, penalty=penalty, cv=held)
    assert fit.lam == pytest.approx(1 / row["C"], rel=1e-5)
    assert fit.coef @ fit.coef + fit.intercept**2 == pytest.approx(row["computed"]["squared_norm"])
    assert fit.cv_error == pytest.approx(row["computed"]["e_out"], abs=1e-6)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", NIST)
def test_nist_digits(shared, name, standardize):
    known = answers(shared / "data/nist/certified.json")["sets"][name]
    table = read_csv(shared / "data/nist" / known["file"])
    model = {"degree": known["degree"], "intercept": known["intercept"], "penalty": None}
    fit = sf.fit(columns(table, known["predictors"]), table["y"], standardize=standardize, **model)
    found = [fit.intercept, *fit.coef] if known["intercept"] else fit.coef
    assert_allclose(found, np.array(known["coefficients"], dtype=float), rtol=1e-13)


def test_auto_leave_one_out(shared):
    known = answers(shared / "data/islr/answers.json")["Auto"]
    table = read_csv(shared / "data/islr/Auto.csv")
    fit = sf.fit(table["horsepower"], table["mpg"], degree=range(1, 11), penalty=None)
    expected = known["leave_one_out"]["mean_squared_error"]["computed"]
    assert_allclose(fit.curve["cv_error"], expected, rtol=1e-10)
    assert fit.degree == 7


def test_prostate(shared):
    known = answers(shared / "data/esl/answers.json")["prostate"]
    table = read_csv(shared / "data/esl/prostate.csv")
    X, train = columns(table, table.dtype.names[:8]), table["train"] == "T"
    Z, y = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), table["lpsa"]
    for entry in known["least_squares_table_3_3"], known["ridge_df5_free_intercept"]:
        penalty = sf.Ridge(entry.get("lambda", {"computed": 0})["computed"])
        held = sf.Holdout(Z[~train], y[~train])
        fit = sf.fit(Z[train], y[train], degree=1, penalty=penalty, standardize=False, cv=held)
        assert_allclose([fit.intercept, *fit.coef], entry["coefficients"]["computed"], atol=1e-10)
        assert fit.cv_error == pytest.approx(entry["test_mse"]["computed"])
        assert fit.curve["cv_se"][0] == pytest.approx(entry["test_mse_standard_error"]["computed"])
    assert fit.curve["dof"][0] == pytest.approx(1 + 5)


def test_course_exercise_1(shared):
    known = answers(shared / "data/course/answers.json")["ex1data2"]
    table = read_csv(shared / "data/course/ex1data2.csv")
    fit = sf.fit(columns(table, ["size_sqft", "bedrooms"]), table["price"], degree=1, penalty=None)
    assert_allclose(
        [fit.intercept, *fit.coef], known["least_squares_theta"]["computed"], rtol=1e-10
    )
    assert fit.predict([[1650, 3]])[0] == pytest.approx(293081.464335)


def test_course_exercise_5(shared):
    known = answers(shared / "data/course/answers.json")["ex5data1"]["degree_8"]
    train, held = (
        read_csv(shared / f"data/course/ex5data1_{s}.csv") for s in ("train", "validation")
    )
    Z, held_Z = (t["water_level_change"][:, None] ** np.arange(1, 9) for t in (train, held))
    mean, spread = Z.mean(axis=0), Z.std(axis=0, ddof=1)
    cv = sf.Holdout((held_Z - mean) / spread, held["outflow"])
    settings = {"degree": 1, "penalty": sf.Ridge(known["lambda_grid"]), "standardize": False}
    fit = sf.fit((Z - mean) / spread, train["outflow"], cv=cv, **settings)
    assert_allclose(fit.curve["train_error"] / 2, known["training_error"]["computed"], rtol=1e-8)
    assert_allclose(fit.curve["cv_error"] / 2, known["validation_error"]["computed"], rtol=1e-8)
    assert_allclose([fit.intercept, *fit.coef], known["theta_at_lambda_3"]["computed"], rtol=1e-9)


@pytest.mark.parametrize("standardize", [True, False])
def test_mixed_units(shared, standardize):
    case = load_case(shared, "mixed_units")
    fit = sf.fit(case.X, case.y, degree=1, penalty=None, standardize=standardize)
    assert_allclose([fit.intercept, *fit.coef], list(case.checks[1]["value"].values()), rtol=1e-8)


def test_quintic_years(shared):
    case = load_case(shared, "quintic_years")
    fit, known = sf.fit(case.X, case.y, degree=5, penalty=None), case.checks[1]["value"]
    assert_allclose(fit.predict([float(year) for year in known]), list(known.values()), atol=1e-7)


@pytest.mark.parametrize("degree", [1, "auto"])
@pytest.mark.parametrize("name", ["ridge_raw_powers", "penalty_beyond_grid"])
def test_automatic_range_reaches_the_minimum(shared, name, degree):
    case = load_case(shared, name)
    fit = sf.fit(case.X, case.y, degree=degree)
    assert r_squared(case.y_test, fit.predict(case.X_test)) >= case.checks[0]["at_least"]


def test_best_at_the_edge_of_a_list_is_a_warning(shared):
    case = load_case(shared, "penalty_beyond_grid")
    with pytest.warns(sf.FitWarning, match="lam, 10, is at the upper edge"):
        assert sf.fit(case.X, case.y, degree=1, penalty=sf.Ridge([0.1, 1, 10])).lam == 10


def test_wide_leave_one_out(shared):
    case = load_case(shared, "wide_leave_one_out")
    fit = sf.fit(case.X, case.y, degree=1, penalty=sf.Ridge(0.01), standardize=False)
    assert fit.cv_error == pytest.approx(case.checks[0]["value"], rel=1e-8)
