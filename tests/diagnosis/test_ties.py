"""Rows with one prediction stay tied, though leaving each out moves its score its own way."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import snugfit as sf
from snugfit.diagnosis.thresholds import Flagged

RATES = np.array([0.02, 0.07, 0.2])


def graded(count=1500):
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 3, count)
    return {"grade": np.array(["a", "b", "c"])[grade]}, rng.random(count) < RATES[grade]


@pytest.mark.parametrize("weights", [None, np.tile([1.0, 3.0], 750)], ids=["even", "weighted"])
@pytest.mark.parametrize("settings", [{}, {"degree": 1, "cv": 5}, {"penalty": "lasso"}])
def test_a_threshold_flags_whole_levels(settings, weights):
    X, y = graded()
    fit = sf.fit(X, y, weights=weights, **settings)
    chances = fit.predict_proba(X)[:, 1]
    assert len(np.unique(fit.held_out)) > len(np.unique(chances)) == 3
    levels = [chances >= each for each in np.unique(chances)]
    shares = np.array([np.average(each, weights=weights) for each in levels])
    table = pd.DataFrame(fit.thresholds(np.arange(1, 1000) / 1000))
    for row in table[table.flagged > 0].drop_duplicates("flagged").itertuples():
        given = {"y_pred": levels[np.abs(shares - row.flagged).argmin()], "sample_weight": weights}
        assert row.precision == pytest.approx(metrics.precision_score(y, **given))
        assert row.recall == pytest.approx(metrics.recall_score(y, **given))


def test_the_headline_and_the_curves_rank_levels_as_new_rows_would_be():
    X, y = graded()
    fit, top = sf.fit(X, y), X["grade"] == "c"
    chances = fit.predict_proba(X)[:, 1]
    assert f"hold {0.25 * y[top].mean() / y.mean():.0%} of them" in fit.overview.headline
    for kind, measure in (
        ("roc", metrics.roc_auc_score),
        ("precision-recall", metrics.average_precision_score),
    ):
        label = fit.plot(kind).axes[0].lines[1].get_label()
        assert f"{measure(y, chances):.3f}" in label
    assert metrics.roc_auc_score(y, fit.held_out) < metrics.roc_auc_score(y, chances) - 0.1


def test_the_checks_do_not_split_a_level_by_its_targets():
    X, y = graded(90)
    y = y | (np.arange(90) % 3 == 0)
    seen = sf.fit(X, y, degree=1, penalty=None).plot("calibration").axes[0].lines[1].get_ydata()
    assert 0.2 < seen.min() <= seen.max() < 0.7
    rng = np.random.default_rng(0)
    dose = np.repeat([0.0, 1.0], 150)
    fit = sf.fit(dose, dose + rng.normal(size=300), degree=1)
    assert np.abs(fit.plot("residuals").axes[0].lines[-1].get_ydata()).max() < 0.05


def test_small_ties_do_not_make_noise_look_ranked():
    rng, areas = np.random.default_rng(0), []
    ties = np.repeat(np.arange(300), 4)
    for y in rng.random((20, 1200)) < 0.3:
        totals = np.bincount(ties, y)[ties]
        areas.append(Flagged.of((totals - y) / 3, 1.0 * y, np.ones(1200), ties).area)
        assert metrics.roc_auc_score(y, totals) > 0.7  # Merely averaging each tie would leak.
    assert np.mean(areas) == pytest.approx(0.5, abs=0.02)


def test_the_auc_of_a_few_levels_is_that_of_new_rows():
    rng, levels = np.random.default_rng(0), np.arange(3_000) % 3
    table, chances = {"kind": np.array(list("abc"))[levels]}, np.array([0.02, 0.05, 0.15])[levels]
    fit = sf.fit(table, rng.random(3_000) < chances, degree=1)
    new = np.mean([fit.score(table, rng.random(3_000) < chances).auc for _ in range(10)])
    assert fit.auc == pytest.approx(new, abs=0.04)
