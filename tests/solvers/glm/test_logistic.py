import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import snugfit as sf


def classes_data(rows, inputs, classes=2, strength=1.0, seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    scores = strength * X @ rng.normal(size=(inputs, classes)) / np.sqrt(inputs)
    scores[:, 0] += offset
    return X + 0.5, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def fit_classes(X, y, **settings):
    return sf.fit(X, y, **{"degree": 1, "task": "classification"} | settings)


def test_course_exercise_2(shared):
    known = ref.answers(shared / "data/course/answers.json")
    for name, key, degree, lam in (
        ("ex2data1", "optimum", 1, 0),
        ("ex2data2", "optimum_lambda_1", 6, 1),
    ):
        table, expected = ref.read_csv(shared / f"data/course/{name}.csv"), known[name][key]
        X, y = ref.columns(table, table.dtype.names[:2]), table[known[name]["target"]]
        fit = sf.fit(X, y, degree=degree, penalty=sf.Ridge(lam), standardize=False)
        assert_allclose([fit.intercept, *fit.coef], expected["theta"]["computed"], rtol=1e-6)
        accuracy = 100 * np.mean(fit.predict(X) == y)
        assert accuracy == pytest.approx(expected["training_accuracy_percent"]["computed"])


def test_timestamps(shared):
    case = ref.load_case(shared, "logistic_timestamp")
    fit = sf.fit(case.X, case.y, degree=1, penalty=None)
    assert fit.train_error == pytest.approx(case.checks[0]["value"], abs=1e-9)
    assert_allclose([fit.intercept, *fit.coef], list(case.checks[1]["value"].values()), rtol=1e-7)
    assert not fit.notes


def test_quasi_separation_names_its_column(shared):
    case = ref.load_case(shared, "quasi_separation")
    with pytest.warns(sf.FitWarning, match="separated by 'x2':"):
        fit = sf.fit(case.X, case.y, degree=1, penalty=None)
    assert_allclose(
        [fit.intercept, *fit.coef[:2]], list(case.checks[1]["value"].values()), atol=1e-6
    )
    chances = sf.fit(case.X, case.y).predict_proba(case.X)[case.X[:, 2] == 1, 1]
    assert 0.6 < chances.mean() < 0.9999


def test_rare_class(shared):
    case = ref.load_case(shared, "rare_class")
    chances = sf.fit(case.X, case.y).predict_proba(case.X_test)
    assert log_loss(case.y_test, chances) <= case.checks[0]["at_most"]


@pytest.mark.parametrize("classes", [2, 3])
def test_complete_separation(classes):
    X, _ = classes_data(90, 3)
    y = np.digitize(X[:, 1], [0.5] if classes == 2 else [0, 1])
    with pytest.warns(sf.FitWarning, match="separated by 'x1'"):
        fit_classes(X, y, penalty=None)
    fit = fit_classes(X, y, degree="auto")
    assert np.mean(fit.predict(X) == y) > 0.95
    assert 0 < fit.cv_error < 0.25


@pytest.mark.parametrize("lam", [1e-3, 1.0, 100.0])
@pytest.mark.parametrize(
    "shape", [(200, 5, 2), (40, 90, 2), (150, 6, 4), (30, 50, 3), (9000, 30, 2)]
)
def test_objective_is_no_worse_than_scikit_learns(shape, lam):
    X, y = classes_data(*shape)
    w = np.random.default_rng(1).uniform(0.5, 2, len(y))
    fit = fit_classes(X, y, penalty=sf.Ridge(lam), standardize=False, weights=w)
    peer = LogisticRegression(C=1 / lam, solver="newton-cg", tol=1e-12, max_iter=2000).fit(X, y, w)

    def objective(coef, intercept):
        return (
            w @ ref.log_losses(X @ np.atleast_2d(coef).T + intercept, y) + lam * (coef**2).sum() / 2
        )

    assert objective(fit.coef, fit.intercept) <= (1 + 1e-8) * objective(peer.coef_, peer.intercept_)
    assert_allclose(fit.predict_proba(X), peer.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    "shape", [(60, 2, 2, 2), (60, 2, 3, 1), (24, 40, 2, 1), (80, 1, 2, 5), (90, 12, 3, 1)]
)
def test_folds_match_refits(shape, standardize):
    *size, degree = shape
    X, y = classes_data(*size)
    w, lams = np.random.default_rng(1).uniform(0.5, 2, len(y)), [20, 0.5]
    splits = ref.interleaved_folds(len(y), 3)
    penalty = sf.Ridge(lams, factors={"x0": 0.1})
    fit = fit_classes(
        X, y, degree=degree, penalty=penalty, cv=splits, weights=w, standardize=standardize
    )
    factors = [0.1] + [np.nan] * (len(fit.terms) - 1)
    Z, _, l2 = ref.terms(X, w, degree, standardize, factors=factors)
    expected = [ref.cv_error(Z, y, w, lam * l2, splits, size[2]) for lam in lams]
    assert_allclose(fit.curve["cv_error"], expected, rtol=1e-5)


@pytest.mark.parametrize(
    "shape",
    [
        (rows, inputs, classes, strength, seed, offset)
        for seed, (rows, inputs, classes) in enumerate(
            [(40, 3, 2), (100, 10, 2), (50, 80, 2), (90, 5, 3)]
        )
        for strength, offset in [(0.5, 0), (2, 0), (2, 2.5), (12, 0)]
    ],
)
def test_the_approximation_is_close_or_gives_way_to_folds(shape):
    X, y = classes_data(*shape)
    fit = fit_classes(X, y)
    if any("stratified folds" in note for note in fit.notes):
        assert fit.cv_error == pytest.approx(
            fit_classes(X, y, penalty=sf.Ridge(fit.lam), cv=10).cv_error, rel=1e-2
        )
        return
    splits = ref.leave_one_out(len(y))
    exact = fit_classes(X, y, penalty=sf.Ridge(fit.lam), cv=splits).cv_error
    assert fit.cv_error == pytest.approx(exact, rel=0.02)


def test_a_dense_list_agrees_with_fitting_each_penalty():
    X, y = classes_data(400, 8)
    lams = np.geomspace(1e4, 1e-2, 70)
    listed = fit_classes(X, y, penalty=sf.Ridge(lams))
    each = fit_classes(X, y, penalty=sf.Ridge(lams), cv="loo")
    assert_allclose(listed.curve["train_error"], each.curve["train_error"], rtol=1e-4)
    assert_allclose(listed.curve["cv_error"], each.curve["cv_error"], rtol=2e-4)
    assert listed.cv_error == pytest.approx(each.cv_error, rel=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_budget(classes):
    X, y = classes_data(100, 4, classes)
    fit = fit_classes(X, y, penalty=sf.Ridge(budget=0.05), standardize=False)
    assert (fit.coef**2).sum() == pytest.approx(0.05)
    assert fit_classes(X, y, penalty=sf.Ridge(budget=1e6)).lam == 0


def test_a_huge_penalty_gives_the_mean_or_the_base_rate():
    X, y = classes_data(100, 3, offset=1)
    assert_allclose(
        fit_classes(X, y, penalty=sf.Ridge(1e10)).predict_proba(X)[:, 1], y.mean(), atol=1e-7
    )
    line = sf.fit(X, X[:, 0], degree=3, penalty=sf.Ridge(1e10))
    assert_allclose(line.predict(X), X[:, 0].mean(), atol=1e-6)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], ["a", "b", "c"]])
def test_labels_come_back_as_given(labels):
    X, y = classes_data(120, 2, len(labels), strength=4)
    fit = sf.fit(X, np.array(labels)[y])
    assert fit.classes.tolist() == labels
    assert fit.predict(X).tolist() == np.array(labels)[fit.predict_proba(X).argmax(axis=1)].tolist()


@pytest.mark.parametrize("cv", ["auto", "loo", 5, sf.TimeOrder()])
@pytest.mark.parametrize("classes", [1, 2])
def test_a_class_with_one_row_gives_a_finite_result_and_a_note(cv, classes):
    X, y = classes_data(60, 3)
    y = y * (classes - 1)
    y[-3] = 9
    with pytest.warns(sf.FitWarning, match="class 9"):
        fit = fit_classes(X, y, cv=cv)
    assert 0 <= fit.cv_error < 1.5
    assert np.isfinite(fit.predict_proba(X)).all()


@pytest.mark.parametrize(("penalty", "classes"), [("ridge", 2), ("ridge", 3), ("lasso", 2)])
def test_signal_in_the_difference_of_two_similar_columns_is_reached(penalty, classes):
    rng = np.random.default_rng(0)
    X, hidden = rng.normal(size=(900, 60)), rng.normal(size=900)
    X[:, 1] = X[:, 0] + 0.01 * hidden
    y = np.digitize(3 * hidden + rng.logistic(size=900), [0] if classes == 2 else [-1.5, 1.5])
    found, plain = fit_classes(X, y, penalty=penalty), fit_classes(X, y, penalty=None)
    assert found.cv_error < 1.05 * plain.cv_error < 0.8 * np.log(classes)
