"""On degenerate data every result is finite, or is refused clearly. No RuntimeWarning escapes."""

import pickle
import re

import numpy as np
import pytest
from combinations.draws import predictions

import snugfit as sf

ROWS = 24
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(ROWS, 2)), RNG.normal(size=ROWS)
ONE_ROW = np.arange(ROWS) == 3
CASES = {
    "three rows": {"X": X[:3]},
    "six rows": {"X": X[:6]},
    "constant inputs": {"X": 0 * X + 2.5},
    "nothing to fit": {"X": 0 * X, "intercept": False},
    "binary inputs": {"X": 1.0 * (X > 0)},
    "repeated rows": {"X": X[np.arange(ROWS) % 3]},
    "repeated column": {"X": X[:, [0, 0]]},
    "wild row": {"X": X + 1e15 * ONE_ROW[:, None]},
    "tiny weights": {"weights": np.full(ROWS, 1e-15)},
    "huge weights": {"weights": np.full(ROWS, 1e12)},
    "degree 0": {"degree": 0},
    "degree 0 without intercept": {"degree": 0, "intercept": False},
    "degree above the rows": {"X": X[:6, :1], "degree": 9},
}
NUMBERS = ["coef", "intercept", "train_error", "cv_error", "dof", "kept_shares"]
TABLES = ["curve", "coef_path", "importance", "learning_curve", "bias_variance", "summary"]
# Where no standard error is valid, a summary leaves these blank.
MAY_BE_BLANK = {"stderr", "low", "high", "p_value", "ratio_low", "ratio_high"}


def check_every_result(fit, X, folder):
    for name in NUMBERS:
        assert np.isfinite(getattr(fit, name)).all(), name
    for name in TABLES:
        if fit.rows >= 6 or name not in ("learning_curve", "bias_variance"):
            table = getattr(fit, name)
            table = table() if callable(table) else table
            for column in set(table) - MAY_BE_BLANK:
                assert table[column].dtype.kind != "f" or np.isfinite(table[column]).all(), name
    assert not re.search(r"\b(nan|inf)\b", " ".join([fit.verdict.evidence, *fit.notes]))
    if fit.classes is None:
        assert np.isfinite(fit.predict_interval(X)).all()
        assert not re.search(r"\b(nan|inf)\b", str(fit))
    fit.save(folder / "model.json")
    for copy in sf.load(folder / "model.json"), pickle.loads(pickle.dumps(fit)):
        np.testing.assert_array_equal(predictions(copy, X), predictions(fit, X))
    exported = {}
    exec(fit.export("python"), exported)
    assert np.isfinite(exported["predict"](X[0]))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("penalty", [None, "ridge", "lasso", "subset"])
def test_numbers(case, penalty, tmp_path):
    settings = {"X": X, "degree": 2, "penalty": penalty} | CASES[case]
    fit = sf.fit(y=(X[:, 0] + NOISE)[: len(settings["X"])], **settings)
    check_every_result(fit, settings["X"], tmp_path)


@pytest.mark.parametrize(("at", "case"), list(enumerate(CASES)))
def test_classes(at, case, tmp_path):
    penalty = ["ridge", sf.Lasso(1), sf.Subset()][at % 3]
    settings = {"X": X, "degree": 1, "penalty": penalty} | CASES[case]
    fit = sf.fit(y=np.arange(len(settings["X"])) % 2, **settings)
    check_every_result(fit, settings["X"], tmp_path)


@pytest.mark.parametrize("penalty", [sf.Ridge, sf.Lasso, sf.ElasticNet])
@pytest.mark.parametrize("y", [NOISE, NOISE > 0, 0 * NOISE + 7], ids=["numbers", "classes", "flat"])
def test_an_overwhelming_penalty_leaves_the_mean(penalty, y, tmp_path):
    fit = sf.fit(X, y, degree=2, penalty=penalty(1e300))
    np.testing.assert_allclose(predictions(fit, X)[:, -1], y.mean())
    check_every_result(fit, X, tmp_path)
