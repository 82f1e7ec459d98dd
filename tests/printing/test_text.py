"""What `print(fit)` says, read back as a user would read it."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rentals import rentals

import snugfit as sf


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def words(fit):
    return " ".join(str(fit).split())


def plane(slope, rows=4000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    return X, 1000 * (slope * (X[:, 0] - X[:, 1] / 2) + rng.normal(size=rows))


def test_it_leads_with_the_error_on_new_rows_in_the_targets_units():
    X, y = plane(3, 60)
    fit = sf.fit(X, y)
    lead = re.match(
        r"y from .* Predictions of y .* about ([\d,]+)\. It explains (\d+)%", words(fit)
    )
    assert float(lead[1].replace(",", "")) == pytest.approx(fit.adjusted_error**0.5, rel=0.005)
    assert int(lead[2]) == pytest.approx(100 * (1 - fit.expected_error / y.var()), abs=1)
    assert re.search(
        r"x0 .* rises: \S+ more .* x1 .* falls: \S+ less .* Next: .* Model", words(fit)
    )


def test_a_well_tuned_model_that_explains_little_is_not_simply_recommended():
    weak, strong = (sf.fit(*plane(slope), degree=1) for slope in (0.15, 5))
    assert weak.verdict == strong.verdict == "good"
    assert "Usefulness: very low" in str(weak)
    assert "explains little" in weak.verdict.advice
    assert "Use it." not in weak.verdict.advice
    assert "Usefulness: high" in str(strong)
    assert strong.verdict.advice.startswith("Use it.")


def test_shapes_are_listed_without_refitting_the_dial(monkeypatch):
    fit = sf.fit(rentals(800)[0], "riders")
    with monkeypatch.context() as patch:
        patch.setattr("snugfit.diagnosis.study.on_dial", pytest.fail)
        text = fit.details()
    rows = re.findall(r"^  (\S+) +<?([\d.]+)% +([\d.]+)  ", text, re.MULTILINE)
    assert {name for name, _, _ in rows} == fit.effects().keys()
    assert sum(float(share) for _, share, _ in rows) == pytest.approx(100, abs=1)
    assert sum(float(dof) for _, _, dof in rows) == pytest.approx(fit.dof - 1, abs=0.6)
    assert re.search(r"dock .* highest for West: \S+ more than for East", text)
    assert "hour*sky" in fit._repr_html_()
    assert repr(fit).startswith("<Fit of 'riders': shapes, lam 1,")


def test_the_curve_of_shapes_has_the_whole_dial_and_no_degree():
    table = rentals(400)[0]
    fit = sf.fit(table, "riders", shapes="curve", interactions=False)
    curve = pd.DataFrame(pickle.loads(pickle.dumps(fit)).curve).set_index("lam")
    assert curve.degree.isna().all()
    assert len(curve) == len(fit.coef_path) > 10
    assert curve.cv_error[fit.lam] == fit.cv_error
    assert (np.diff(curve.dof) > 0).all()
    other = sf.fit(table, "riders", shapes="curve", interactions=False, penalty=sf.Ridge(100))
    assert curve.cv_error[100] == pytest.approx(other.cv_error, rel=1e-3)
    summary, effect = pd.DataFrame(fit.summary()).set_index("term"), fit.effects()["dock"]
    assert_allclose(summary.high[[f"dock={level}" for level in effect["dock"]]], effect["high"])
    assert len(fit.kept_shares) == len(fit.terms)
    for errors in fit.learning_curve()["cv_error"], fit.bias_variance()["error"]:
        assert errors[0] > 1.5 * errors.min() > 0


def test_a_slow_dial_has_fewer_stops_in_a_report_and_is_left_out_of_a_pickle(monkeypatch, tmp_path):
    monkeypatch.setattr("snugfit.diagnosis.study.QUICK_REFIT", 0)
    fit = sf.fit(rentals(200)[0], "riders", shapes="curve", interactions=False)
    assert pickle.loads(pickle.dumps(fit)).curve["cv_error"].tolist() == [fit.cv_error]
    fit.report(tmp_path / "r.html")
    stops = re.findall(
        r'data-text="shapes, lam ([\d.,]+)', (tmp_path / "r.html").read_text("utf-8")
    )
    assert stops == ["10,000", "100", "1", "0.01"]
    assert len(fit.curve) == len(pickle.loads(pickle.dumps(fit)).curve) > 10


@pytest.mark.parametrize("options", [{}, {"degree": 1, "penalty": "lasso"}, {"degree": 1}])
def test_it_fits_45_lines_on_a_wide_and_untidy_table(options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 40))).add_prefix("a rather long column name ")
    y = (table**2).sum(axis=1) + table.sum(axis=1)
    table = table.mask(rng.random(table.shape) < 0.02).assign(y=y.mask(y.index < 5), id=range(300))
    fit = sf.fit(table.assign(same=1, day=pd.date_range("2020", periods=300)), "y", **options)
    assert len(str(fit).splitlines()) <= 45 < len(fit.details().splitlines())
    assert "Left out 5 rows" in words(fit)
    assert all(note in " ".join(fit.details().split()) for note in fit.notes)


@pytest.mark.parametrize(
    "options", [{"degree": 12, "penalty": None}, {"degree": 9}, {"degree": 1}, {"penalty": "lasso"}]
)
@pytest.mark.parametrize("shift", [0, 2000])
def test_the_printed_formula_gives_the_prediction(options, shift):
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 60, 130)
    y = 50 * np.sin(x / 8) + rng.normal(size=130)
    fit = sf.fit({"x": x + shift}, y, **options)
    rows = re.search(r"  term +coefficient\n((?:  \S+ +\S+(?:\n|$))+)", fit.details())[1]
    terms = [line.replace("^", "**").split() for line in rows.splitlines()]
    scope = {"x": x + shift, "intercept": 1, "log": np.log}
    total = sum(float(coef) * eval(term, scope) for term, coef in terms)
    assert_allclose(total, fit.predict({"x": x + shift}), atol=2e-3)
    assert f" {len(terms) - 1} term" in words(fit)
    assert fit.size == len(terms) - 1


def test_a_log_link_is_not_said_to_log_the_target():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 9, (400, 3))
    fit = sf.fit(X, rng.gamma(200, np.exp(np.sin(X).sum(axis=1))))
    assert "shapes with a log link" in words(fit)
    assert "log(y)" not in fit.details() + fit.importance().caption


def test_the_first_sentences_agree_with_the_verdict():
    """Small tables of a weak effect, or of a few huge rows, are where they could part."""
    seen = set()
    for seed in range(18):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=50)
        y = rng.normal(0.45 * x)
        fit = sf.fit(x, y) if seed % 2 else sf.fit(np.exp(3 * x), np.exp(2.3 * x + 0.6 * y))
        text, verdict = words(fit), fit.verdict
        if verdict == "no signal":
            assert re.search("could be chance|explains (none|under 1%)", text)
            assert re.search("Usefulness: (unproven|very low)", text)
        if verdict == "good":
            assert "explains none" not in text
            assert ("explains little" in verdict.advice) == ("low Verdict" in text)
        seen |= {str(verdict), *re.findall("unproven|rests on a few rows", text)}
    assert seen >= {"good", "unproven", "rests on a few rows"}


def test_an_exact_fit_is_called_exact():
    X = np.random.default_rng(0).normal(size=(40, 2))
    assert "are exact, but for rounding" in words(sf.fit(X, X @ [3, 1], degree=1, penalty=None))


@pytest.mark.parametrize("seed", range(4))
def test_a_column_that_acts_through_its_gaps_is_described_by_them(seed):
    rng = np.random.default_rng(seed)
    x, absent = rng.normal(size=400), rng.random(400) < 0.2
    y = 10 * absent + rng.normal(0, 0.1, 400)
    fit = sf.fit({"x": np.where(absent, np.nan, x)}, y, degree=1, penalty=sf.Lasso(20))
    amount = re.search(r"highest at missing: (\S+) more", words(fit))
    assert float(amount[1]) == pytest.approx(10, abs=0.3)
