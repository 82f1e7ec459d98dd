"""Each row's held-out prediction, against refits and against the reported error."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

import snugfit as sf
from snugfit.diagnosis import held_out
from snugfit.rows.source import SAMPLE_ROWS


def rows(count):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (count, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, count)


@pytest.mark.parametrize(("cv", "splitter"), [("loo", LeaveOneOut()), (KFold(4), KFold(4))])
def test_they_are_the_predictions_of_refits(cv, splitter):
    X, y = rows(40)
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(3.0), standardize=False, cv=cv)
    np.testing.assert_allclose(fit.held_out, cross_val_predict(Ridge(3.0), X, y, cv=splitter))
    assert not np.allclose(fit.held_out, fit.predict(X))


@pytest.mark.parametrize("count", [300, SAMPLE_ROWS + 3_000])
@pytest.mark.parametrize("settings", [{"degree": 3}, {"shapes": "curve", "interactions": False}])
@pytest.mark.parametrize("cv", ["auto", 3])
@pytest.mark.parametrize("classes", [False, True])
def test_every_row_has_one_and_they_give_the_error(count, settings, cv, classes, monkeypatch):
    monkeypatch.setattr(held_out, "VALUES_AT_ONCE", 1)
    X, y = rows(count)
    y = y > 0 if classes else y
    fit = sf.fit(X, y, cv=cv, **settings)
    error = log_loss(y, fit.held_out) if classes else np.mean((fit.held_out - y) ** 2)
    assert abs(error - fit.cv_error) < 0.1 * (fit.cv_error - fit.train_error)


def test_a_row_that_is_unused_or_never_tested_has_nan():
    X, y = rows(60)
    y[50] = np.nan
    found = sf.fit({"a": X[:, 0], "y": y}, "y", degree=1, cv=sf.TimeOrder(folds=2)).held_out
    assert np.flatnonzero(np.isnan(found)).tolist() == [*range(21), 50]


def test_many_classes_have_a_column_each_and_a_holdout_has_its_own_rows():
    X, y = rows(120)
    labels = np.array(["a", "b", "c"])[np.digitize(y, [-1, 1])]
    fit = sf.fit(X[:90], labels[:90], degree=1, cv=sf.Holdout(X[90:], labels[90:]))
    np.testing.assert_allclose(fit.held_out, fit.predict_proba(X[90:]))
