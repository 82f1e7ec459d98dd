"""`sf.compare` and `snugfit compare`."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import snugfit as sf
from snugfit import cli

LINE = {"degree": 1, "penalty": None}


def rows(count=150, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (count, 2))
    return X, 6 + np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, count)


def test_the_gap_is_that_of_a_paired_t_test():
    X, y = rows()
    fits = {"line": sf.fit(X, y, **LINE), "shapes": sf.fit(X, y, shapes="curve")}
    table = sf.compare(fits)
    errors = [(fits[name].held_out - y) ** 2 for name in ("shapes", "line")]
    assert table["model"].tolist() == ["shapes", "line"]
    assert table["worse"].tolist() == [False, True]
    np.testing.assert_allclose(table["error"], np.mean(errors, axis=1))
    statistic = stats.ttest_rel(errors[1], errors[0]).statistic
    assert table["gap"][1] / table["gap_se"][1] == pytest.approx(statistic)
    assert (table["gap"][0], table["gap_se"][0]) == (0, 0)


def test_fits_with_other_splits_are_validated_again_on_the_same_ones():
    X, y = rows()
    fits = {
        "line": sf.fit(X, y, **LINE),
        "lasso": sf.fit(X, y, degree=3, penalty="lasso", cv=KFold(5)),
        "shapes": sf.fit(X, y, shapes="curve"),
        "subset": sf.fit(X, y, degree=1, penalty=sf.Subset(2)),
    }
    table = sf.compare(fits)
    errors = dict(zip(table["model"], table["error"], strict=True))
    expected = np.mean((cross_val_predict(LinearRegression(), X, y, cv=KFold(5)) - y) ** 2)
    assert errors["line"] == pytest.approx(expected) != fits["line"].cv_error
    assert errors["subset"] == pytest.approx(expected)
    assert errors["lasso"] == pytest.approx(fits["lasso"].cv_error)
    in_folds = sf.fit(X, y, shapes="curve", cv=KFold(5)).cv_error
    assert errors["shapes"] == pytest.approx(in_folds, rel=0.05)


def test_groups_are_the_units_of_the_standard_error():
    (X, y), groups = rows(), np.arange(150) // 10
    fits = [sf.fit(X[:, :width], y, cv=sf.Groups(groups), **LINE) for width in (1, 2)]
    gaps = ((fits[0].held_out - y) ** 2 - (fits[1].held_out - y) ** 2).reshape(-1, 10).mean(axis=1)
    table = sf.compare({"shuffled": sf.fit(X[:, :1], y, **LINE), "grouped": fits[1]})
    assert table["gap_se"][1] == pytest.approx(stats.sem(gaps))


def test_different_families_meet_on_squared_error_and_one_family_on_its_deviance():
    X, y = rows()
    gamma, line = sf.fit(X, y, family="gamma", degree=1), sf.Regressor(degree=3).fit(X, y)
    table = sf.compare({"gamma": gamma, "cubic": line})
    assert table["error"][1] == pytest.approx(np.mean((gamma.held_out - y) ** 2))
    table = sf.compare({"gamma": gamma, "cubic": sf.fit(X, y, family="gamma", degree=3)})
    assert table["error"][1] == pytest.approx(gamma.cv_error)


@pytest.mark.parametrize("models", [2, 3])
def test_equal_models_are_called_different_as_often_as_the_level_says(models):
    rng, called = np.random.default_rng(0), []
    for _ in range(300):
        X = rng.normal(size=(100, models))
        y = X.sum(axis=1) + rng.normal(size=100)
        fits = {str(at): sf.fit(X[:, at], y, **LINE) for at in range(models)}
        called.append(sf.compare(fits, level=0.9)["worse"].any())
    assert 0.04 < np.mean(called) < 0.14


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda X, y: sf.fit(X[1:], y[1:], **LINE), "150 and 149 rows"),
        (lambda X, y: sf.fit(X[::-1], y[::-1], **LINE), "different targets, first in row 0"),
        (lambda X, y: sf.fit(X, y > 6, degree=1), "classes"),
        (lambda X, y: sf.fit(X, y, degree=1, family=sf.Quantile(0.9)), "quantiles"),
        (lambda X, y: sf.fit(X, y, cv=sf.Holdout(*rows(20, 1)), **LINE), "holdout set"),
        (lambda X, y: sf.fit(X, y, **LINE).model, "'other' is a Model"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, message):
    X, y = rows()
    with pytest.raises(sf.SnugfitError, match=message):
        sf.compare({"line": sf.fit(X, y, **LINE), "other": other(X, y)})


def patients(seed, count=200):
    """Cases and then controls, so that every such table has the same targets."""
    rng, ill = np.random.default_rng(seed), np.arange(count) < count // 2
    columns = {"age": rng.normal(50 + 8 * ill, 8), "dose": rng.lognormal(ill, 1), "ill": ill}
    return pd.DataFrame(columns | {"ward": rng.choice(list("abcd"), count)})


@pytest.mark.parametrize("settings", [{"degree": 1}, {"shapes": "line"}])
@pytest.mark.parametrize("columns", [["age", "dose", "ward"], ["age"], ["ward"]])
def test_other_rows_with_the_same_targets_are_refused(columns, settings):
    table = patients(0)
    shuffled = table.sample(frac=1, random_state=0).sort_values("ill", ascending=False)
    for other in patients(1), shuffled:
        fits = {
            "one": sf.fit(table, "ill", degree=1),
            "other": sf.fit(other[[*columns, "ill"]], "ill", **settings),
        }
        with pytest.raises(sf.SnugfitError, match=f"unrelated values of {columns[0]}"):
            sf.compare(fits)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("dose", np.log),
        ("dose", lambda v: 1 / v),
        ("dose", lambda v: v.where(v.index % 5 > 0)),
        ("dose", lambda v: v.where(v.index % 50 > 0, 1.0)),
        ("age", lambda v: v > 55),
        ("age", lambda v: pd.cut(v, 4).astype(str)),
        ("ward", lambda v: v.map({"a": "z", "b": "y", "c": "z", "d": "x"})),
    ],
)
def test_the_same_rows_may_have_a_column_in_another_form(name, change):
    table = patients(0)
    changed = pd.DataFrame({name: change(table[name]), "ill": table["ill"]})
    fits = {"one": sf.fit(table, "ill", degree=1), "other": sf.fit(changed, "ill", shapes="line")}
    assert len(sf.compare(fits)) == 2


def test_the_same_rows_may_share_no_column_or_have_one_replaced():
    table = patients(0)
    tables = table[["age", "ill"]], table[["dose", "ill"]]
    for pair in tables, (table, table.assign(dose=patients(1)["dose"])):
        fits = {str(at): sf.fit(each, "ill", degree=1) for at, each in enumerate(pair)}
        assert len(sf.compare(fits)) == 2


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = rows()
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv("d.csv", index=False)
    return lambda line: (cli.run(shlex.split(line)), *capsys.readouterr())


def test_the_command_gives_the_librarys_table(command):
    models = "--model 'b=--degree 1 --drop a' --model 'cubic=--degree 3'"
    _, out, _ = command(f"compare d.csv --target y --cv 5 --penalty none {models} --json")
    fits = {
        "b": sf.fit("d.csv", "y", drop="a", cv=5, **LINE),
        "cubic": sf.fit("d.csv", "y", degree=3, penalty=None, cv=5),
    }
    for name, values in sf.compare(fits).items():
        assert json.loads(out)[name] == values.tolist()
    command("fit d.csv --target y --degree 3 --penalty none --cv 5 --table held-out=h.csv")
    np.testing.assert_allclose(pd.read_csv("h.csv")["prediction"], fits["cubic"].held_out)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("--model a=", "two or more"),
        ("--model a= --model a=", "a new name"),
        ("--model a= --model 'b=--cv 3'", "In the model 'b': There is no option --cv"),
        ("--model 'b=--drop c' --model a=", "In the model 'b': There is no column"),
    ],
)
def test_the_command_refuses_clearly(command, models, message):
    status, out, error = command(f"compare d.csv --target y {models}")
    assert status
    assert not out
    assert message in error


def test_a_model_is_not_worse_for_a_gap_smaller_than_one_term_costs():
    rng = np.random.default_rng(0)
    x, noise, idle = rng.normal(size=(3, 500))
    known = np.column_stack([np.ones(500), x, noise])
    # A column that explains nothing at all raises every held-out error a little.
    X = np.column_stack([x, idle - known @ np.linalg.lstsq(known, idle)[0]])
    fits = {name: sf.fit(X[:, :k], x + noise, degree=1) for name, k in [("one", 1), ("two", 2)]}
    table = sf.compare(fits)
    assert table["gap"][1] > 3 * table["gap_se"][1]
    assert table["gap"][1] < 0.01 * table["error"][0]
    assert not table["worse"].any()
