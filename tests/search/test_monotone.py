import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression, linprog, lsq_linear, minimize

import snugfit as sf
from snugfit.solvers.shapes import monotone as monotone_shapes

SIGNS = np.array([1, -1, 1, -1, 0])
MONOTONE = {0: "rising", 1: "falling", 2: "rising", 3: "falling"}
LOW, HIGH = np.append(-np.inf, np.where(SIGNS > 0, 0, -np.inf)), np.append(np.inf, [np.inf] * 5)
HIGH[1:][SIGNS < 0] = 0


def correlated(seed, rows=200):
    """Two of the four constrained slopes truly go the wrong way."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5)) + rng.normal(size=(rows, 1))
    return X, X @ [0.5, -0.4, -0.3, 0.1, -0.3], rng


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def all_coef(fit):
    return np.append(fit.intercept, fit.coef)


@pytest.mark.parametrize("lam", [0, 30.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_line_equals_bounded_least_squares(seed, lam):
    X, score, rng = correlated(seed)
    X, y = X * [1e3, 1, 1e-3, 1, 1], score + rng.normal(size=len(X))
    weights = rng.uniform(0.5, 2, len(X))
    settings = {"degree": 1, "standardize": False, "weights": weights}
    fit = sf.fit(X, y, penalty=sf.Ridge(lam), monotone=MONOTONE, **settings)
    system = np.vstack([with_ones(X) * weights[:, None] ** 0.5, lam**0.5 * np.eye(6)[1:]])
    target = np.append(y * weights**0.5, np.zeros(5))
    expected = lsq_linear(system, target, (LOW, HIGH), method="bvls", tol=1e-14).x
    np.testing.assert_allclose(all_coef(fit), expected, rtol=1e-7, atol=1e-12)
    assert fit.coef[2] == 0


def test_each_fold_of_a_line_keeps_the_bounds():
    X, score, rng = correlated(5)
    y, rows = score + rng.normal(size=len(X)), np.arange(len(X))
    splits = [(rows[rows % 4 != at], rows[rows % 4 == at]) for at in range(4)]
    fit = sf.fit(X, y, degree=1, penalty=None, monotone=MONOTONE, cv=splits)
    for train, test in splits:
        coef = lsq_linear(with_ones(X[train]), y[train], (LOW, HIGH), method="bvls").x
        np.testing.assert_allclose(fit.held_out[test], with_ones(X[test]) @ coef, atol=1e-4)


@pytest.mark.parametrize("mix", [0, 0.5, 1])
@pytest.mark.parametrize("family", ["auto", "binomial", "poisson"])
def test_a_penalised_line_equals_a_general_optimiser(family, mix):
    X, score, rng = correlated(6)
    X, lam = X[:, :4], 4.0
    y, loss = {
        "auto": (score + rng.normal(size=len(X)), lambda s, y: (s - y) ** 2 / 2),
        "binomial": (rng.logistic(score) > 0, lambda s, y: np.logaddexp(0, s) - y * s),
        "poisson": (rng.poisson(np.exp(score)), lambda s, y: np.exp(s) - y * s),
    }[family]
    penalty = sf.ElasticNet(lam, mix=mix) if mix else sf.Ridge(lam)
    named = "auto" if family == "binomial" else family
    fit = sf.fit(
        X, y, degree=1, penalty=penalty, family=named, monotone=MONOTONE, standardize=False
    )

    def objective(b):
        shrinkage = mix * SIGNS[:4] @ b[1:] + (1 - mix) * b[1:] @ b[1:] / 2
        return loss(with_ones(X) @ b, y).sum() + lam * shrinkage

    bounds = list(zip(LOW[:5], HIGH[:5], strict=True))
    best = minimize(objective, np.zeros(5), bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-9})
    np.testing.assert_allclose(all_coef(fit), best.x, atol=1e-5)


def test_a_quantile_line_equals_a_linear_programme():
    X, score, rng = correlated(7, rows=120)
    y, identity = score + rng.normal(size=len(X)), np.eye(len(X))
    fit = sf.fit(X, y, degree=1, penalty=None, family=sf.Quantile(0.8), monotone=MONOTONE)
    costs = np.concatenate([np.zeros(6), np.repeat([0.8, 0.2], len(X))])
    bounds = [*zip(LOW, HIGH, strict=True), *[(0, None)] * (2 * len(X))]
    best = linprog(
        costs, A_eq=np.hstack([with_ones(X), identity, -identity]), b_eq=y, bounds=bounds
    )
    np.testing.assert_allclose(all_coef(fit), best.x[:6], atol=1e-6)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", sf.Ridge(3.0), ["ridge", "elastic-net"]])
def test_a_search_keeps_the_bounds_along_its_path(penalty):
    X, score, rng = correlated(8)
    fit = sf.fit(X, score + rng.normal(size=len(X)), penalty=penalty, monotone=MONOTONE)
    assert fit.kind != "polynomial"
    assert fit.coef[0] > 0 or fit.kind == "shapes"
    for column, sign in enumerate(SIGNS[:4]):
        assert (sign * (fit.predict(X + np.eye(5)[column] / 9) - fit.predict(X)) >= 0).all()


def loans(seed, rows=700):
    """The truth turns in `income`, and in `debt` its direction depends on the other columns."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(0, 0.5, rows),
            "debt": rng.uniform(0, 1, rows),
            "age": rng.uniform(-1, 1, rows),
            "region": rng.choice(list("abc"), rows),
        }
    )
    score = np.cos(3 * table.income) + table.debt * (
        0.5 + 2 * table.age + 2 * (table.region == "a")
    )
    for name in ("income", "debt", "age"):
        table.loc[rng.random(rows) < 0.05, name] = np.nan
    return table, score.to_numpy(), rng


def assert_monotone(predict, table, monotone, rng):
    for name, direction in monotone.items():
        rows = table.sample(40, random_state=0).reset_index(drop=True)
        rows["region"] = rng.choice(["a", "b", "c", "unseen", None], len(rows))
        rows["age"] *= rng.choice([1, 3], len(rows))
        low, high = table[name].min(), table[name].max()
        values = np.sort(np.append(rng.uniform(low, high, 300), high * np.linspace(-3, 4, 30)))
        swept = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, 40)})
        steps = np.diff(predict(swept).reshape(len(rows), -1), axis=1)
        assert (steps * (1 if direction == "rising" else -1)).min() >= 0


@pytest.mark.filterwarnings("ignore::snugfit.spec.errors.FitWarning")
@pytest.mark.parametrize(
    ("seed", "family", "settings"),
    [
        (0, "auto", {"interactions": False}),
        (1, "auto", {"interactions": [("debt", "age", "region"), ("income", "debt")], "cv": 3}),
        (2, "binomial", {"interactions": [("debt", "region"), ("debt", "age")]}),
        (3, "poisson", {}),
        (4, "huber", {"shapes": "line"}),
        (5, sf.Quantile(0.8), {"shapes": "curve", "penalty": sf.Ridge([0.01, 1.0])}),
    ],
)
def test_no_row_ever_steps_the_wrong_way(seed, family, settings):
    table, score, rng = loans(seed)
    y = score + rng.normal(0, 0.3, len(score))
    if family == "binomial":
        y = rng.logistic(2 * score) > 0
    elif family == "poisson":
        y = rng.poisson(np.exp(score))
    monotone, named = {"income": "falling", "debt": "rising"}, family != "binomial"
    fit = sf.fit(table, y, family=family if named else "auto", monotone=monotone, **settings)
    assert fit.kind == "shapes"
    predict = fit.predict if named else lambda rows: fit.predict_proba(rows)[:, 1]
    assert_monotone(predict, table, monotone, rng)


def test_a_curve_that_turns_is_near_the_isotonic_fit():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 1, 1500))
    y = 2 * x + np.sin(9 * x) + rng.normal(0, 0.1, len(x))
    fit = sf.fit(x, y, shapes="curve", monotone={0: "rising"})
    least = np.mean((y - isotonic_regression(y).x) ** 2)
    assert least < np.mean((y - fit.predict(x)) ** 2) < 1.05 * least
    assert fit.train_error == pytest.approx(np.mean((y - fit.predict(x)) ** 2), rel=1e-3)
    refitted = sf.fit(x, y, shapes="curve", monotone={0: "rising"}, cv=10)
    assert fit.cv_error == pytest.approx(refitted.cv_error, rel=0.01)
    assert fit.verdict == "good"
    assert "rising with x0 raises the held-out error" in fit.verdict.evidence
    assert fit.expected_error > least
    assert fit.curve["train_error"].min() > least
    assert pickle.loads(pickle.dumps(fit)).verdict.evidence == fit.verdict.evidence


@pytest.mark.parametrize(
    "truth",
    [
        lambda a, b, c: np.tanh(12 * (a - 0.5)) - np.maximum(b - 0.5, 0) * (1 + 4 * c),
        lambda a, b, c: (a > 0.5) + np.exp(-5 * b) + np.sin(6 * c),
        lambda a, b, c: 2 * a**0.5 - b**2 * (1 + 2 * c),
    ],
)
def test_a_true_constraint_costs_no_accuracy(truth):
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 1, (4000, 3))
        mean = truth(*X.T)
        y = mean[:2000] + rng.normal(0, 0.3, 2000)
        fits = [sf.fit(X[:2000], y, monotone=m) for m in ({0: "rising", 1: "falling"}, None)]
        errors.append([np.mean((fit.predict(X[2000:]) - mean[2000:]) ** 2) for fit in fits])
    constrained, free = np.mean(errors, axis=0)
    assert constrained <= free
    assert "no clear cost" in fits[0].verdict.evidence


def test_a_curve_that_goes_wholly_the_other_way_is_flat():
    x = np.linspace(0, 1, 200)
    fit = sf.fit(x, x**2, shapes="curve", monotone={0: "falling"})
    np.testing.assert_allclose(fit.predict(x), np.mean(x**2), rtol=1e-6)
    assert fit.dof == pytest.approx(1, abs=1e-3)
    assert fit.verdict == "no signal"
    assert "falling with x0 raises the held-out error" in fit.verdict.evidence


@pytest.mark.parametrize("settings", [{}, {"shapes": "curve"}, {"degree": 1}])
def test_a_column_that_is_held_flat_is_named_and_not_listed(settings):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(600, 2)), columns=["a", "b"])
    y = np.sin(5 * table.a) + 2 * table.b + rng.normal(0, 0.3, 600)
    fit = sf.fit(table, y, monotone={"b": "falling"}, **settings)
    assert list(fit.effects()) == ["a"]
    np.testing.assert_array_equal(fit.predict(table), fit.predict(table.assign(b=0.5)))
    assert "does not change with b at all" in fit.verdict.evidence


@pytest.mark.parametrize(
    "settings",
    [
        {"penalty": None},
        {"penalty": sf.Ridge(20.0)},
        {"penalty": sf.Ridge(20.0), "intercept": False},
        {"penalty": None, "family": "huber"},
        {"penalty": sf.Ridge(2.0), "family": "poisson"},
    ],
)
def test_a_bound_that_is_slack_leaves_a_lines_uncertainty_as_it_was(settings):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.uniform(size=300), "group": rng.choice(list("abc"), 300)})
    y = rng.normal(3 + table.x + (table.group == "a"), 0.3)
    bounded, free = (
        sf.fit(table, y, degree=1, monotone=each, **settings) for each in ({"x": "rising"}, None)
    )
    assert bounded.dof == pytest.approx(free.dof, abs=1e-4)
    np.testing.assert_allclose(bounded.summary()["stderr"], free.summary()["stderr"], atol=1e-7)
    np.testing.assert_allclose(bounded.confidence_band(table), free.confidence_band(table), 1e-6)


def test_a_bounded_line_of_copied_columns_has_no_band():
    X, score, _ = correlated(11)
    fit = sf.fit(X[:, [0, 0]], score, degree=1, penalty=None, monotone={0: "rising"})
    with pytest.raises(sf.SnugfitError, match="not a unique"):
        fit.confidence_band(X[:, :2])


def test_a_bounded_line_is_not_called_underfit_for_its_bounds():
    X, score, rng = correlated(9, rows=600)
    fit = sf.fit(X, score + rng.normal(0, 0.2, len(X)), degree=1, penalty=None, monotone=MONOTONE)
    assert fit.verdict == "good"
    assert "raises the held-out error" in fit.verdict.evidence


def test_a_monotone_date_has_no_cycles():
    days = pd.date_range("2020-01-01", periods=800)
    y = np.arange(800) / 200 + np.sin(np.arange(800) / 58.1) + (days.day_of_week > 4)
    table = pd.DataFrame({"day": days})
    fit = sf.fit(table, y, monotone={"day": "rising"})
    assert np.diff(fit.predict(table)).min() >= 0
    assert np.ptp(fit.predict(table)) > 2


def test_a_fit_beside_a_large_category_reaches_its_minimum(monkeypatch):
    rng = np.random.default_rng(0)
    x, codes = rng.uniform(size=2000), rng.integers(150, size=2000)
    table = pd.DataFrame({"x": x, "site": [f"s{code}" for code in codes]})
    y = rng.poisson(np.exp(3 + np.sin(6 * x) + rng.normal(size=150)[codes]))
    settings = {"shapes": "curve", "family": "poisson", "monotone": {"x": "rising"}}
    found = sf.fit(table, y, **settings).train_error
    # Plain projected steps get there too, but need many more.
    monkeypatch.setattr(monotone_shapes, "MEMORY", 0)
    monkeypatch.setattr(monotone_shapes, "MAX_STEPS", 1000)
    assert found == pytest.approx(sf.fit(table, y, **settings).train_error, rel=1e-3)


def test_one_projection_is_exact_beside_a_large_category():
    rng = np.random.default_rng(0)
    codes = rng.integers(120, size=1500)
    x = codes / 120 + rng.normal(0, 0.1, 1500)
    table = pd.DataFrame({"x": x, "z": rng.normal(x), "site": [f"s{code}" for code in codes]})
    y = rng.normal(table["z"] - x + rng.normal(size=120)[codes], 0.3)
    fit = sf.fit(table, y, shapes="line", monotone={"x": "rising"})
    path, at = fit._study.outcome.choice
    found = path.fits[at].fit
    objective, roots = found.objective, np.sqrt(found.penalties)
    design = np.hstack([objective.terms.T, np.eye(120)[objective.levels[0]]])
    # The bound holds x's slope at 0, so the answer is ridge on the other terms.
    free = np.setdiff1d(np.arange(len(roots)), found.constraint.bound)
    stacked = np.vstack([design, np.diag(roots)])[:, free]
    coef = np.linalg.lstsq(stacked, np.append(y, 0 * roots))[0]
    np.testing.assert_allclose(fit.predict(table), design[:, free] @ coef, atol=2e-3)


def test_a_slope_held_at_its_bound_does_not_prolong_the_range_of_lam():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    y = rng.logistic(2 * X[:, 0] + X[:, 1]) > 0
    fit = sf.fit(X, y, degree=1, monotone={0: "falling"})
    assert fit.curve["lam"].min() > fit.lam / 100


def test_a_report_counts_the_cost_of_projections():
    table, score, rng = loans(0)
    y = rng.normal(score, 0.3)
    study = sf.fit(table, y, monotone={"income": "falling", "debt": "rising"})._study
    assert study.quick_stride == 4 > sf.fit(table, y)._study.quick_stride


def graded(rows=1500):
    """The truth rises with `grade` but for a dip, and in `insured` its direction depends on x."""
    rng, grades = np.random.default_rng(0), ["poor", "fair", "good", "fine", "best"]
    codes, x, insured = rng.integers(5, size=rows), rng.uniform(size=rows), rng.random(rows) < 0.5
    y = np.array([0, 1, 0.4, 2, 3])[codes] * (1 + x) + insured * (3 * x - 1)
    grade = pd.Categorical.from_codes(np.where(np.arange(rows) < 50, -1, codes), grades, True)
    return pd.DataFrame({"grade": grade, "x": x, "insured": insured}), rng.normal(y, 0.3), grades


@pytest.mark.parametrize("settings", [{}, {"shapes": "line"}, {"reference": {"grade": "good"}}])
def test_an_ordered_category_and_a_truth_value_can_be_monotone(settings):
    table, y, grades = graded()
    fit = sf.fit(table, y, monotone={"grade": "rising", "insured": "rising"}, **settings)
    by_grade = np.array([fit.predict(table.assign(grade=each)) for each in grades])
    assert np.diff(by_grade, axis=0).min() >= 0
    np.testing.assert_allclose(by_grade.mean(axis=1)[1:3], 0.7 * 1.5 + 0.28, atol=0.15)
    gain = fit.predict(table.assign(insured=True)) - fit.predict(table.assign(insured=False))
    assert gain.min() >= 0
    assert gain.max() > 1
    assert "raises the held-out error" in fit.verdict.evidence


@pytest.mark.parametrize("reference", [None, {"insured": True}])
def test_a_line_bounds_a_truth_value_and_refuses_more_levels(reference):
    table, y, _ = graded()
    for direction, effect in ("rising", 0.5), ("falling", 0):
        fit = sf.fit(table, y, degree=1, monotone={"insured": direction}, reference=reference)
        gain = fit.predict(table.assign(insured=True)) - fit.predict(table.assign(insured=False))
        np.testing.assert_allclose(gain, effect, atol=0.2 * effect)
    with pytest.raises(sf.SnugfitError, match="Only a sum of shapes"):
        sf.fit(table, y, degree=1, monotone={"grade": "rising"})


def test_the_estimators_take_it():
    X, score, _ = correlated(10)
    assert sf.Regressor(degree=1, monotone=MONOTONE).fit(X, score).result_.coef[2] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"region": "rising"}}, "region holds categories, which have no order"),
        ({"monotone": {"region": "rising"}, "degree": 1}, "region holds categories"),
        ({"monotone": {"incme": "rising"}}, "must name the model's input columns.*income"),
        ({"monotone": {"debt": "up"}}, "rising"),
        ({"monotone": {"debt": 1}}, "must be 'rising' or 'falling'"),
        ({"monotone": ["debt"]}, "must map columns"),
        ({"degree": [1, 2]}, "degree above 1"),
        ({"penalty": ["ridge", "subset"]}, "subset"),
        ({"penalty": sf.Lasso(by="column")}, "by='column'"),
        ({"solver": sf.GradientDescent()}, "gradient descent"),
        ({"shapes": "levels"}, "debt cannot be monotone as levels"),
        ({"shapes": {"debt": sf.Cycle(1)}}, "debt cannot be monotone as a cycle"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    table, score, _ = loans(0, rows=60)
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(table, score, **{"monotone": {"debt": "rising"}} | settings)


def test_many_classes_are_refused():
    table, _, _ = loans(0, rows=60)
    with pytest.raises(sf.SnugfitError, match="3 classes"):
        sf.fit(table, "region", monotone={"debt": "rising"})


def test_a_fit_that_runs_out_of_steps_says_so_and_is_still_monotone(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 300)
    y = x + 2 * np.sin(2 * x) + rng.normal(0, 0.3, 300)
    settings = {"shapes": "curve", "family": sf.Quantile(0.9), "monotone": {0: "rising"}}
    assert not any("stopped short" in v for v in sf.fit(x, y, **settings).notes)
    monkeypatch.setattr(monotone_shapes, "MAX_STEPS", 1)
    fit = sf.fit(x, y, **settings)
    assert any("stopped short" in note for note in fit.notes)
    assert np.diff(fit.predict(np.sort(x))).min() >= 0


def test_a_monotone_column_that_was_set_aside_is_not_just_called_absent():
    X, y, _ = correlated(0)
    table = {"id": np.arange(len(y)), "x": X[:, 0]}
    with pytest.raises(sf.SnugfitError, match="set aside as an identifier, name it"):
        sf.fit(table, y, degree=1, monotone={"id": "rising"})
    assert "id" in sf.fit(table, y, degree=1, columns=["id", "x"], monotone={"id": "rising"}).terms
