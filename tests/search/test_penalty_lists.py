"""A list of penalties searches each on the same splits."""

import pickle

import numpy as np
import pytest

import snugfit as sf
from snugfit import cli


def problem(matter, rows=80, columns=40):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, 3 * X[:, :matter].sum(axis=1) / matter**0.5 + rng.normal(size=rows)


@pytest.mark.parametrize(("matter", "winner"), [(2, "lasso"), (40, "ridge")])
@pytest.mark.parametrize("rule", ["auto", "bic"])
def test_the_better_penalty_wins_with_its_own_fit(matter, winner, rule):
    X, y = problem(matter)
    fit = sf.fit(X, y, degree=1, penalty=["ridge", "lasso"], rule=rule)
    alone = {p: sf.fit(X, y, degree=1, penalty=p, cv=10, rule=rule) for p in ("ridge", "lasso")}
    assert fit.model.penalty == winner
    np.testing.assert_allclose(fit.coef, alone[winner].coef)
    for name, each in alone.items():
        own = fit.curve["penalty"] == name
        np.testing.assert_allclose(fit.curve["cv_error"][own], each.curve["cv_error"])
        assert f"{name} {each.cv_error:.4g}" in str(fit)
    assert pickle.loads(pickle.dumps(fit)).verdict == alone[winner].verdict


@pytest.mark.parametrize("degree", [1, "auto"])
def test_fixed_penalties_are_compared_and_diagnosed(degree, tmp_path):
    X, y = problem(1, 60, 3)
    fit = sf.fit(X, y, degree=degree, penalty=[sf.Ridge(300), None, sf.Subset(1), sf.Lasso(90)])
    assert fit.model.penalty in ("none", "subset")
    assert fit.cv_error < 1.2 * fit.curve["cv_error"].min()
    assert list(dict.fromkeys(fit.curve["penalty"])) == ["ridge", "none", "subset", "lasso"]
    assert fit.expected_error < 1.5
    fit.report(tmp_path / "report.html")


def test_estimators_take_lists_and_groups():
    X, y = problem(2)
    penalty = ["ridge", sf.Lasso(by="column")]
    assert sf.Regressor(degree=1, penalty=penalty).fit(X, y).result_.model.penalty == "lasso"
    assert sf.Classifier(degree=1, penalty=penalty).fit(X, y > 0).score(X, y > 0) > 0.85


def test_the_command_line_gives_each_penalty_the_settings_that_it_takes(tmp_path, capsys):
    X, y = problem(1, 80, 3)
    np.savetxt(tmp_path / "a.csv", np.c_[X, y], delimiter=",", header="a,b,c,y", comments="")
    command = ["fit", str(tmp_path / "a.csv"), "--target", "y", "--degree", "2", "--by", "column"]

    def run(penalties):
        cli.run([*command, "--penalty", penalties])
        return capsys.readouterr()

    assert "lasso by column" in run("ridge,lasso").out
    assert "ridge,subset does not take --by" in run("ridge,subset").err
    assert "takes one or more of ridge, lasso" in run("ridge,laso").err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": []}, "must list from 1 to 100"),
        ({"penalty": ["ridge", "laso"]}, "Did you mean 'lasso'"),
        ({"penalty": [0.1, 1]}, "must be None, a name"),
        ({"penalty": ["ridge", "lasso"], "solver": sf.GradientDescent()}, "needs a smooth cost"),
    ],
)
def test_bad_lists_are_refused(settings, message):
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(*problem(2), degree=1, **settings)
