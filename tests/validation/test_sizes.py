"""The same data gets the same conclusion on both sides of each size at which a route changes."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import snugfit as sf
from snugfit.rows.samples import class_sample, draw
from snugfit.rows.source import SAMPLE_ROWS, Block, MemoryRows, sample_numbers
from snugfit.validation.schemes import MANY_ROWS, MAX_AUTOMATIC_LOO_ROWS, MAX_STRATIFIED_ROWS


@pytest.mark.parametrize("degree", [1, "auto"])
@pytest.mark.parametrize("rows", [SAMPLE_ROWS, SAMPLE_ROWS + 1, 10 * SAMPLE_ROWS])
def test_a_class_of_some_forty_rows_is_seen(rows, degree):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y = rng.random(rows) < expit(np.log(40 / rows) - 2 + 2 * X[:, 0])
    fit = sf.fit(X, y, degree=degree)
    assert (fit.verdict, fit.doubts) == ("good", [])
    assert fit.auc == pytest.approx(roc_auc_score(y, fit.held_out), abs=0.003)
    assert fit.accuracy == pytest.approx(np.mean((fit.held_out > 0.5) == y), abs=2e-5)


def test_a_sample_keeps_a_rare_class_and_stands_for_all_the_rows():
    y = (np.arange(300_000) % 3_000 == 5) + 2.0 * (np.arange(300_000) % 100 == 7)
    rows = MemoryRows(Block(y[:, None], y))
    numbers, chances = class_sample(rows, 3)
    assert np.isin([*sample_numbers(len(y), SAMPLE_ROWS), *np.flatnonzero(y == 1)], numbers).all()
    estimated = np.bincount(y[numbers].astype(int), 1 / chances)
    np.testing.assert_allclose(estimated, np.bincount(y.astype(int)), rtol=0.1)
    assert np.isin(numbers, draw(rows, {None: np.array([0.1, 1, 0.9])}).numbers).all()


@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize(("limit", "cv"), [(MAX_AUTOMATIC_LOO_ROWS, "auto"), (MANY_ROWS, 10)])
def test_sorted_rows_get_their_true_error(limit, cv, past):
    rows = limit + past
    X = np.zeros((rows, 2), np.float32)
    X[:900, 0] = X[-700:, 1] = 1
    y = X @ [40, -40] + np.random.default_rng(0).normal(size=rows)
    assert sf.fit(X, y, degree=1, cv=cv).cv_error == pytest.approx(1, abs=0.01)


def test_folds_give_a_rare_class_the_same_error_whether_stratified_or_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=MAX_STRATIFIED_ROWS + 1)
    y = rng.random(len(x)) < expit(2 * x - 12)
    fits = [sf.fit(x[skip:], y[skip:], degree=1, penalty=None, cv=3) for skip in (0, 1)]
    assert fits[0].cv_error == pytest.approx(fits[1].cv_error, rel=0.03)
    assert fits[0].auc == pytest.approx(fits[1].auc, abs=0.005)
    assert fits[0].doubts == fits[1].doubts == []
