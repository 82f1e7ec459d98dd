"""Wild targets are counted and named, and do not pass for a lack of signal."""

import re

import numpy as np
import pytest

import snugfit as sf
from snugfit.diagnosis.wild_targets import MAX_ROBUST_INDICATORS


def line(rows, slope=10):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, 100 + slope * X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize("degree", [1, "auto"])
@pytest.mark.parametrize("rows", [500, 20_000, 20_050])
def test_many_are_counted_and_a_robust_fit_is_compared(rows, degree):
    X, y = line(rows)
    y[7::50] *= 20
    fit = sf.fit(X, y, degree=degree)
    (doubt,) = fit.doubts
    assert doubt.startswith(f"{rows // 50} wild values of y make")
    assert [int(row) % 50 for row in re.findall(r"row (\d+)", doubt)] == [7] * 5
    robust, own = map(float, re.findall(r"off by ([\d.]+)", fit.verdict.evidence))
    assert 0.9 < robust < 1.2
    assert own > 20
    assert fit.verdict != "no signal"
    assert "Use it" not in fit.verdict.advice


@pytest.mark.parametrize("degree", [1, "auto"])
@pytest.mark.parametrize("levels", [MAX_ROBUST_INDICATORS - 2, MAX_ROBUST_INDICATORS + 4])
def test_the_robust_fit_is_as_good_beside_many_levels(levels, degree):
    (X, y), codes = line(2_000), np.arange(2_000) % levels
    y += 3 * np.sin(codes)
    y[7::101] *= 20
    fit = sf.fit({"x": X[:, 0], "site": [f"s{code}" for code in codes]}, y, degree=degree)
    robust, _ = map(float, re.findall(r"off by ([\d.]+)", fit.verdict.evidence))
    assert 0.9 < robust < 1.2


def test_with_no_signal_among_the_other_rows_the_verdict_still_says_so():
    X, y = line(500, slope=0)
    y[7::50] *= 20
    assert sf.fit(X, y).verdict == "no signal"


@pytest.mark.parametrize("degree", [1, "auto"])
@pytest.mark.parametrize("rows", [20_000, 20_001, 90_000])
def test_one_is_named_at_any_size(rows, degree):
    X, y = line(rows)
    y[12_345] = 1e5
    fit = sf.fit(X, y, degree=degree)
    assert re.match("One row makes 100%.*row 12345", fit.doubts[0])
    assert fit.verdict != "no signal"


def test_a_clean_row_that_a_swinging_curve_misses_is_told_from_a_typo():
    x = np.linspace(-1, 1, 60)
    y = np.sin(3 * x) + np.random.default_rng(1).normal(0, 0.2, 60)

    def doubt(degree):
        fit = sf.fit(x, y, degree=degree, penalty=None)
        assert fit.verdict  # A fixed model is validated on first use.
        (found,) = fit.doubts
        return found

    assert "too flexible" in doubt(25)
    y[30] += 20
    typo = doubt(3)
    assert "row 30" in typo
    assert "too flexible" not in typo
