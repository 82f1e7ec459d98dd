"""Effects, explanations, and intervals beyond the training range."""

import pickle
import re
from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from rentals import rentals
from scipy import sparse, stats
from scipy.special import expit, softmax

import snugfit as sf

KINDS = {
    "shapes": {},
    "line": {"degree": 1},
    "polynomial": {"degree": 2, "penalty": sf.Ridge(1)},
    "raw": {"degree": 3, "penalty": None, "columns": ["hour", "warmth", "sky"]},
    "lasso": {"degree": 1, "penalty": sf.Lasso(300)},
}


@pytest.fixture(scope="module")
def shapes():
    return sf.fit(rentals()[0], "riders")


def total(table):
    return pd.DataFrame(table).drop(columns="class", errors="ignore").sum(axis=1)


def fallback_rows():
    rows = rentals(40, seed=1)[0]
    rows = rows.assign(warmth=3 * rows.warmth - 30, day=rows.day + pd.Timedelta(days=700))
    rows.loc[:3, "dock"] = ["Moon", None, "park", "Moon"]
    return rows


@pytest.mark.parametrize("kind", KINDS)
def test_explanations_are_centred_add_up_and_survive_saving(kind, shapes, tmp_path):
    table, new = rentals()[0], fallback_rows()
    fit = shapes if kind == "shapes" else sf.fit(table, "riders", **KINDS[kind])
    explained = fit.explain(new)
    assert explained.columns == ["base", *fit.effects()]
    assert_allclose(total(explained), fit.predict(new), atol=1e-7)
    assert_allclose(pd.DataFrame(fit.explain(table)).mean()[1:], 0, atol=1e-4)
    fit.save(tmp_path / "m.json")
    for other in sf.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(pd.DataFrame(other.explain(new)), pd.DataFrame(explained), atol=1e-12)
        assert_allclose(other.predict_interval(new), fit.predict_interval(new))


@pytest.mark.parametrize("kind", ["shapes", "line", "polynomial"])
def test_an_effect_is_what_explain_gives_at_its_values(kind, shapes):
    table = rentals()[0]
    fit = shapes if kind == "shapes" else sf.fit(table, "riders", **KINDS[kind])
    checked = 0
    for name, effect in fit.effects().items():
        assert pl.DataFrame(effect).columns == [*name.split("*"), "effect", "low", "high"]
        assert (effect["low"] <= effect["effect"]).all()
        if "(" not in name:
            values = {column: effect[column] for column in name.split("*")}
            rows = table.iloc[[0] * len(effect)].assign(**values)
            assert_allclose(fit.explain(rows)[name], effect["effect"], atol=1e-6)
            checked += 1
    assert checked >= 5
    assert np.isnan(fit.effects()["wind"]["wind"][-1])


def test_shapes_recover_the_truth_in_the_users_terms(shapes):
    effects, warm = shapes.effects(), rentals()[1]
    curve, week = effects["warmth"], effects["weekday(day)"]
    truth = 6 * np.sin(curve["warmth"] / 6) - warm.mean()
    assert np.mean((curve["low"] <= truth) & (truth <= curve["high"])) > 0.8
    assert np.median(curve["high"] - curve["low"]) < 0.7
    assert set(week["weekday(day)"][week["effect"] > 0]) == {"Saturday", "Sunday"}
    assert effects["dock"]["dock"][effects["dock"]["effect"].argmax()] == "West"
    assert {"season(day)", "hour*sky"} <= effects.keys()


def term_values(terms, rows, first_day):
    """Each term's column, from its name and the manual alone."""
    days = (rows.day - pd.Timestamp("1970-01-01")).dt.days.to_numpy()
    values = {name: rows[name].to_numpy() for name in rows} | {
        "day": (rows.day - first_day).dt.days.to_numpy(),
        "season(day)": days % 365.2425,
        "weekday(day)": rows.day.dt.day_name().to_numpy(),
    }
    cells = {
        term: [re.split("([@=])", f) for f in term.split("*")] for term in terms if "," not in term
    }
    knots = defaultdict(set)
    for factors in cells.values():
        for name, sign, value in factors:
            if sign == "@":
                knots[tuple(factor[0] for factor in factors), name].add(float(value))

    def factor(shape, name, sign, value):
        if sign == "=":
            return pd.isna(values[name]) if value == "missing" else values[name] == value
        places = np.array(sorted(knots[shape, name]))
        return np.nan_to_num(np.interp(values[name], places, places == float(value)))

    for term in terms:
        if factors := cells.get(term):
            shape = tuple(each[0] for each in factors)
            yield np.prod([factor(shape, *each) for each in factors], axis=0)
        else:
            yield np.nan_to_num(eval(term, values | {"min": np.minimum, "max": np.maximum}))


@pytest.mark.parametrize("family", ["auto", "gamma"])
def test_the_names_of_terms_and_their_coefficients_give_the_prediction(family):
    table, new = rentals()[0], fallback_rows()[4:]
    table["riders"] += 20 + table.day.dt.year - 2020
    fit = sf.fit(table, "riders", family=family, shapes={"warmth": "curve"})
    assert all(mark in " ".join(fit.terms) for mark in ("@", "*", "max(", "season(", "=missing"))
    scores = fit.intercept + fit.coef @ np.array(list(term_values(fit.terms, new, table.day.min())))
    assert_allclose(scores if family == "auto" else np.exp(scores), fit.predict(new), rtol=1e-9)


def test_a_lines_band_is_the_classical_one():
    rng = np.random.default_rng(0)
    x = rng.uniform(3, 9, 12)
    y = x + rng.normal(size=12)
    line = stats.linregress(x, y)
    effect = sf.fit(x, y, degree=1, penalty=None).effects(0.9)["x0"]
    away = effect["x0"] - x.mean()
    assert_allclose(effect["effect"], line.slope * away)
    assert_allclose(
        effect["high"] - effect["effect"], stats.t.ppf(0.95, 10) * line.stderr * abs(away)
    )
    assert np.isnan(sf.fit(x, y, degree=1, penalty="lasso").effects()["x0"]["low"]).all()


@pytest.mark.parametrize("standardize", [True, False])
def test_a_polynomials_pair_holds_only_what_its_columns_do_together(standardize):
    a, b = np.array(np.meshgrid(np.arange(1.0, 8), np.arange(5.0) ** 2)).reshape(2, -1)
    fit = sf.fit({"a": a, "b": b}, a**2 * b, degree=3, penalty=None, standardize=standardize)
    found = fit.explain({"a": a, "b": b})
    squares, centred = a**2 - np.mean(a**2), b - b.mean()
    assert_allclose(found["a"], squares * b.mean(), atol=1e-7)
    assert_allclose(found["b"], centred * np.mean(a**2), atol=1e-7)
    assert_allclose(found["a*b"], squares * centred, atol=1e-7)


@pytest.mark.parametrize("options", [{"degree": 1}, {"shapes": "curve"}])
def test_classes_and_links(options):
    table = rentals(500)[0][["warmth", "dock", "riders"]]
    X, y, new = table[["warmth", "dock"]], table.riders, fallback_rows()
    two = sf.fit(X, y > 5, **options)
    assert_allclose(expit(total(two.explain(new))), two.predict_proba(new)[:, 1])
    many = sf.fit(X, np.array(["low", "mid", "top"])[np.digitize(y, [2, 8])], **options)
    scores = [total(many.explain(new, of=label)) for label in many.classes]
    assert_allclose(softmax(scores, axis=0).T, many.predict_proba(new))
    assert_allclose(total(many.explain(new)), np.max(scores, axis=0))
    assert (many.explain(new)["class"] == many.predict(new)).all()
    assert many.effects()["dock"].columns == ["dock", "class", "effect", "low", "high"]
    with pytest.raises(sf.SnugfitError, match="of must be one of 'low', 'mid' and 'top'"):
        many.explain(new, of="high")
    with pytest.raises(sf.SnugfitError, match="three or more classes"):
        two.explain(new, of=True)
    years = np.linspace(1, 3, 500)
    claims = np.random.default_rng(0).poisson(years * np.exp(y / 10))
    counts = sf.fit(X.assign(years=years), claims, family="poisson", exposure="years", **options)
    new = new.assign(years=2.0)
    assert_allclose(counts.explain(new)["log(years)"], np.log(2))
    assert_allclose(np.exp(total(counts.explain(new))), counts.predict(new))


def test_sparse_input_and_names_that_clash():
    X = sparse.random_array((200, 6), density=0.3, rng=0).tocsr()
    y = X @ np.arange(6.0)
    fit = sf.fit(X, y, degree=1)
    assert_allclose(total(fit.explain(X)), fit.predict(X), atol=1e-12)
    rows = dict(zip(["base", "effect"], X.toarray().T[4:], strict=True))
    fit = sf.fit(rows, y, degree=1)
    assert fit.explain(rows).columns == ["base", "base_2", "effect"]
    assert fit.effects()["effect"].columns == ["effect_2", "effect", "low", "high"]


def test_importance_leaves_out_effects_that_cancel():
    rng = np.random.default_rng(0)
    a, gap, c = rng.normal(size=(3, 1000))
    X = np.column_stack([a, a + 0.01 * gap, c])
    table = sf.fit(X, gap + 2 * c, degree=1, penalty=None).importance()
    assert table["column"][0] == "x2"
    assert_allclose(table["share"], [0.8, 0.1, 0.1], atol=0.03)


CURVES = {
    "line": (lambda x: 2 * x, {}),
    "parabola": (lambda x: (x - 6.5) ** 2, {}),
    "log": (lambda x: 20 * np.log(x + 6), {}),
    "growth": (lambda x: 3 * np.exp(x / 5), {}),
    "wave": (lambda x: 4 * np.sin(x), {}),
    "wave as shapes": (lambda x: 4 * np.sin(x), {"shapes": "curve"}),
    "saturation as shapes": (lambda x: 20 * x / (abs(x) + 8), {"shapes": "curve"}),
    "too high a degree": (lambda x: 2 * x, {"degree": 6, "penalty": None}),
}


def coverage(truth, low, high):
    return stats.norm.cdf(high - truth) - stats.norm.cdf(low - truth)


def test_intervals_widen_beyond_the_edge_and_still_cover():
    beyond, shares, unwidened = np.array([-2.5, -1, 11, 12.5]), {}, []
    for name, (truth, options) in CURVES.items():
        covered, rng = [], np.random.default_rng(0)
        for _ in range(10):
            x = rng.uniform(0, 10, 150)
            fit = sf.fit(x, truth(x) + rng.normal(size=150), **options)
            covered.append(coverage(truth(beyond), *fit.predict_interval(beyond).T))
            widths = np.ptp(fit.predict_interval([x.max(), 11, 13, 20]), axis=1)
            assert (np.diff(widths) > 0).all()
            assert widths[1] < (2 if name in ("line", "log") else 8) * widths[0]
            level = fit.predict(beyond) + widths[0] / 2 * np.array([[-1], [1]])
            unwidened.append(coverage(truth(beyond), *level))
        shares[name] = np.mean(covered)
    assert 0.87 < np.mean(list(shares.values())) < 0.95
    assert min(shares.values()) > 0.7
    assert 0.88 < shares["line"] < 0.95
    assert np.mean(unwidened) < 0.6


def test_intervals_beyond_the_edge_keep_to_a_familys_range_and_widen_with_known_sigmas():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 60)
    counts = sf.fit(x, rng.poisson(np.exp(2 - x)), family="poisson", degree=2, penalty=None)
    ends = counts.predict_interval([-3, 6, 1e6])
    assert (ends >= 0).all()
    assert np.isfinite(ends).all()
    known = sf.fit(x, rng.normal(x), weights=sf.Sigma(np.ones(60)), degree=1)
    near, far = np.ptp(known.predict_interval([1, 30], sigma=1), axis=1)
    assert far > 2 * near
