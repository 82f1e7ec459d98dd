"""What a sum of shapes finds, from every source of rows, and what it refuses."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import snugfit as sf
from snugfit.rows.reading import reading_route

TRUTHS = {
    "step": lambda X: 6.0 * (X.a > 0.3) + X.b,
    "spike": lambda X: 8 * np.exp(-((X.a / 0.08) ** 2)),
    "hinge": lambda X: 8 * np.maximum(X.a + X.b, 0),
    "codes": lambda X: np.random.default_rng(5).normal(0, 3, 30)[X.code],
    "level by curve": lambda X: np.where(X.kind == "u", 3 * np.sin(4 * X.a), 2 * X.a),
    "triple": lambda X: 3 * X.a * X.b + 9 * X.a * X.b * X.c,
}


def columns(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 4)), columns=list("abcd"))
    return X.assign(code=rng.integers(30, size=rows), kind=rng.choice(list("uvw"), rows))


def noisy(values, seed=1):
    return np.random.default_rng(seed).normal(values)


@pytest.mark.parametrize("truth", TRUTHS)
def test_the_default_comes_near_the_noise(truth):
    X, new = columns(2000), columns(4000, seed=2)
    fit = sf.fit(X, noisy(TRUTHS[truth](X)))
    assert (fit.kind, fit.degree) == ("shapes", None)
    assert np.mean((fit.predict(new) - TRUTHS[truth](new)) ** 2) < 0.2


def test_a_date_gives_a_trend_a_season_a_weekday_and_an_hour():
    rng = np.random.default_rng(0)
    hours = np.sort(rng.choice(4 * 365 * 24, 6000, replace=False))
    when = pd.Timestamp("2020-03-05") + pd.to_timedelta(hours, "h")
    truth = hours / 5000 + 3 * np.cos(when.day_of_year / 58.1) + 2 * (when.day_of_week == 5)
    truth = np.asarray(truth + 3 * np.exp(-((when.hour - 8) ** 2) / 4))
    X, early = pd.DataFrame({"when": when}), hours < 3 * 365 * 24
    fit = sf.fit(X[early], noisy(truth[early]))
    assert {"when", "season(when)", "weekday(when)", "hour(when)"} <= set(fit.effects())
    assert np.mean((fit.predict(X[~early]) - truth[~early]) ** 2) < 0.1


def test_a_cycle_joins_its_ends_alone_and_in_a_pair():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"angle": rng.uniform(-180, 180, 1500), "speed": rng.uniform(0, 2, 1500)})
    y = noisy(4 * X.speed * np.sin(np.radians(X.angle + 40)))
    fit = sf.fit(X, y, shapes={"angle": sf.Cycle(360)})
    assert "angle*speed" in fit.effects()
    around = fit.predict({"angle": [-1e-6, 1e-6, 360, 10, 730], "speed": [1.5] * 5})
    assert_allclose(around[:3], around[0], atol=1e-4)
    assert around[3] == pytest.approx(around[4]) == pytest.approx(6 * np.sin(np.radians(50)), 0.1)


def test_the_user_says_which_shapes_and_interactions():
    X = columns(800)
    y = noisy(np.sin(4 * X.a) + 3 * X.b**2 + 4 * X.c * X.d)
    fit = sf.fit(X, y, shapes={"b": "line", "code": "levels"}, interactions=[("kind", "a")])
    assert set(fit.effects()) == {*X, "a*kind"}
    along = pd.concat([X[:1]] * 5).assign(b=[-3, -0.5, 0, 0.5, 3], code=3)
    assert_allclose(
        np.diff(fit.predict(along)) / np.diff(along.b),
        np.diff(fit.predict(along))[1] * 2,
        atol=1e-4,
    )
    unseen = fit.explain(along.assign(code=3.5))["code"]
    assert_allclose(unseen, 0)
    assert set(sf.fit(X, y, shapes="curve", interactions=False).effects()) == set(X)


def test_shapes_are_centred_and_a_pair_holds_only_what_its_columns_cannot():
    X = columns(3000).assign(b=lambda X: (X.a + X.b > 0) * 1 + (X.b > 0.5))
    parts = pd.DataFrame(sf.fit(X, noisy(4 * (X.kind == "u") * X.b + X.a * X.b)).explain(X))
    assert_allclose(parts.drop(columns="base").mean(), 0, atol=1e-4)
    assert parts["b*kind"].std() > 1
    for column in ("b", "kind"):
        assert_allclose(parts["b*kind"].groupby(X[column]).mean(), 0, atol=0.01)


def test_thin_levels_are_shrunk_and_not_pooled():
    rng = np.random.default_rng(0)
    level, effects = rng.integers(3000, size=9000), rng.normal(0, 2, 3000)
    X = pd.DataFrame({"shop": [f"s{i}" for i in level], "x": rng.normal(size=9000)})
    y = noisy(effects[level] + X.x)
    once = np.bincount(level)[level] == 1
    shown, own = sf.fit(X, y).explain(X)["shop"][once], (y - X.x)[once]
    assert np.polyfit(own, shown, 1)[0] == pytest.approx(4 / 5, abs=0.03)


@pytest.mark.parametrize("classes", [False, True], ids=["numbers", "classes"])
def test_streamed_rows_and_dask_give_the_model_that_memory_does(classes, tmp_path):
    X = columns(24_000)
    y = noisy(TRUTHS["level by curve"](X) + X.b * X.c)
    frame = X.assign(y=y > 0 if classes else y)
    frame.to_parquet(path := tmp_path / "rows.parquet")
    with reading_route("streamed"):
        others = [sf.fit(path, "y"), sf.fit(dd.from_pandas(frame, npartitions=3), "y")]
    fit = sf.fit(frame, "y")
    for other in others:
        assert other.terms == fit.terms
        assert_allclose(other.coef, fit.coef, atol=1e-3)
        assert other.cv_error == pytest.approx(fit.cv_error, rel=1e-4)


def test_a_rare_level_is_fitted_though_an_even_sample_would_miss_it():
    X = columns(200_000)
    X.loc[[5, 70_001, 150_003], "kind"] = "rare"
    fit = sf.fit(X, noisy(TRUTHS["step"](X) + 30 * (X.kind == "rare") + 10 * (X.kind == "u")))
    assert fit.predict(X[5:6])[0] - TRUTHS["step"](X)[5] == pytest.approx(30, abs=2)


def test_groups_keep_shapes_from_memorising_their_subjects():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 25)
    X = pd.DataFrame(rng.normal(size=(40, 4))[subject]).add_prefix("trait")
    X["dose"] = rng.uniform(-1, 1, len(X))
    y = noisy(rng.normal(0, 2, 40)[subject] + 3 * np.sin(4 * X.dose))
    fit = sf.fit(X, y, cv=sf.Groups(subject))
    assert 3 < fit.cv_error < 7.5
    assert fit.dof < 25


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([1e-30, 1e-3, 1e30]), st.sampled_from([0, -1e6]))
def test_units_and_origins_change_nothing(seed, unit, origin):
    X = columns(300, seed)[["a", "b", "c"]]
    y = noisy(TRUTHS["step"](X) + 3 * X.b * X.c, seed)
    moved = (X + origin - 2) * unit
    fit, other = sf.fit(X - 2, y, shapes={}), sf.fit(moved, (y + origin) * unit, shapes={})
    assert_allclose(other.predict(moved) / unit - origin, fit.predict(X - 2), atol=0.02)


@pytest.mark.parametrize("asked", [{}, {"shapes": "curve"}, {"shapes": "levels"}], ids=str)
@pytest.mark.parametrize("classes", [False, True], ids=["numbers", "classes"])
@pytest.mark.parametrize(
    "case", ["constant column", "all constant", "two values", "five rows", "wide", "exact", "flat"]
)
def test_awkward_tables_just_work(case, classes, asked):
    rng = np.random.default_rng(0)
    X = rng.normal(size={"five rows": (5, 2), "wide": (20, 60)}.get(case, (80, 3)))
    X[:, 1] = {"constant column": 7, "two values": X[:, 1] > 0}.get(case, X[:, 1])
    y = X[:, 0] + (case != "exact") * rng.normal(size=len(X))
    X = np.ones_like(X) if case == "all constant" else X
    y = y > np.median(y) if classes else y * (case != "flat")
    fit = sf.fit(X, y, **asked)
    assert np.isfinite(fit.predict_proba(2 * X) if classes else fit.predict(2 * X)).all()
    assert np.isfinite(fit.cv_error)
    assert fit.verdict in str(fit)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"shapes": {"kimd": "levels"}}, "no column 'kimd'.*Did you mean 'kind'"),
        ({"shapes": "curvy"}, "no shape 'curvy'. Did you mean 'curve'"),
        ({"shapes": 3}, "shape must be"),
        ({"shapes": "cycle"}, "needs its period"),
        ({"shapes": "curve", "degree": 2}, "does not go with a given degree"),
        ({"interactions": [("a", "b")], "degree": 2}, "does not go with a given degree"),
        ({"shapes": "curve", "penalty": "lasso"}, "does not go with penalty='lasso'"),
        ({"shapes": {"kind": "curve"}}, "kind holds categories"),
        ({"shapes": {"kind": sf.Cycle(3)}}, "cannot be a cycle"),
        ({"interactions": [("a", "a")]}, "two or three different columns"),
        ({"interactions": ["a", "b"]}, "two or three different columns"),
        ({"interactions": [("a", "z")]}, "no column 'z'"),
        ({"interactions": [("a", "one")]}, "one is the same in every row"),
    ],
)
def test_bad_requests_are_refused(asked, message):
    X = columns(50).assign(one=1.0)
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(X, X.a + X.b, **asked)


@pytest.mark.parametrize("period", [0, -24, np.nan, np.inf, "24", True])
def test_a_period_must_be_positive(period):
    with pytest.raises(sf.SnugfitError, match="period must be a positive number"):
        sf.Cycle(period)


def test_lam_is_raised_past_a_plateau_where_the_levels_of_groups_are_memorised():
    rng, group = np.random.default_rng(0), np.arange(1500) % 300
    X = {"x": rng.normal(size=1500), "site": [f"g{each}" for each in group]}
    y = rng.gamma(9, np.exp(rng.normal(size=300)[group]) / 9)
    fit = sf.fit(X, y, family="gamma", cv=sf.Groups(group, 4))
    errors = dict(zip(fit.curve["lam"], fit.curve["cv_error"], strict=True))
    assert fit.cv_error < 1.01 * min(errors.values()) < 0.8 * errors[1.0]
