"""The event, its thresholds and plots, and reference levels."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import snugfit as sf
from snugfit import cli

KINDS = [{"degree": 1}, {"degree": 2}, {"shapes": "curve"}]


def loans(count=1200):
    rng = np.random.default_rng(0)
    x, grade = rng.normal(size=count), rng.choice(["A", "B", "C"], count)
    bad = rng.random(count) < 1 / (1 + np.exp(3.3 - 1.3 * x - (grade == "C")))
    return pd.DataFrame({"x": x, "grade": grade, "status": np.where(bad, "bad", "good")})


@pytest.mark.parametrize("settings", KINDS)
def test_the_event_comes_second_and_its_tables_name_it(settings):
    rows = loans()
    usual, fit = (sf.fit(rows, "status", positive=v, **settings) for v in (None, "bad"))
    assert (usual.positive, fit.positive, fit.classes.tolist()) == ("good", "bad", ["good", "bad"])
    np.testing.assert_allclose(fit.predict_proba(rows), usual.predict_proba(rows)[:, ::-1], 1e-2)
    assert fit.score(rows).auc == pytest.approx(usual.score(rows).auc, abs=1e-3)
    tables = [fit.summary(), fit.importance(), fit.coef_path, fit.thresholds(), fit.explain(rows)]
    assert all("bad" in table.caption for table in [*tables, *fit.effects().values()])


@pytest.mark.parametrize(
    ("labels", "positive"),
    [((1, 2), 1), ((1, 2), "1"), ((0, 1), 0), ((False, True), "false"), (("no", "yes"), "No")],
)
def test_any_kind_of_label_can_be_the_event(labels, positive):
    rows = loans()
    y = np.where(rows.status == "bad", *labels)
    for X in rows.x.to_numpy(), rows[["x"]]:
        fit = sf.fit(X, y, degree=1, positive=positive)
        assert fit.positive == labels[0]
        assert fit.coef[0] > 1


@pytest.mark.parametrize("settings", KINDS)
def test_the_table_agrees_with_scikit_learn(settings):
    rows, weights = loans(), np.tile([1.0, 3.0], 600)
    fit = sf.fit(rows, "status", positive="bad", weights=weights, **settings)
    table, bad = pd.DataFrame(fit.thresholds(miss_cost=9, alarm_cost=2)), rows.status == "bad"
    for row in table[table.flagged > 0].itertuples():
        given = {"y_true": bad, "y_pred": fit.held_out > row.threshold, "sample_weight": weights}
        (_, alarms), (misses, _) = metrics.confusion_matrix(**given) / weights.sum()
        assert row.precision == pytest.approx(metrics.precision_score(**given))
        assert row.recall == pytest.approx(metrics.recall_score(**given))
        assert row.lift == pytest.approx(row.precision / np.average(bad, weights=weights))
        assert row.cost == pytest.approx(9 * misses + 2 * alarms)
    others = fit.thresholds(np.arange(1, 100) / 100, 9, 2)
    assert table.cost.min() <= others["cost"].min()


def test_the_plots_draw_the_held_out_curves():
    rows = loans()
    fit, bad = sf.fit(rows, "status", positive="bad", degree=1, threshold=0.2), rows.status == "bad"
    _, curve, mark = fit.plot("roc").axes[0].lines
    area = np.trapezoid(curve.get_ydata(), curve.get_xdata())
    assert area == pytest.approx(metrics.roc_auc_score(bad, fit.held_out), abs=2e-3)
    assert mark.get_ydata() == pytest.approx(fit.thresholds(0.2)["recall"])
    _, curve, _ = fit.plot("precision-recall").axes[0].lines
    assert f"{metrics.average_precision_score(bad, fit.held_out):.3f}" in curve.get_label()


def test_a_threshold_decides_predictions_scores_and_the_saved_model(tmp_path):
    rows = loans()
    usual = sf.fit(rows, "status", positive="bad")
    fit, flagged = usual.with_threshold(0.1), usual.predict_proba(rows)[:, 1] > 0.1
    fit.save(tmp_path / "m.json")
    for model in fit, sf.load(tmp_path / "m.json"), usual.model.with_threshold(0.1):
        assert ((model.predict(rows) == "bad") == flagged).all()
    assert fit.score(rows).accuracy == pytest.approx(np.mean(flagged == (rows.status == "bad")))
    assert (usual.threshold, fit.threshold) == (0.5, 0.1)
    assert fit.accuracy < usual.accuracy


def test_accuracy_leads_only_where_no_class_dominates():
    rows = loans()
    rare = sf.fit(rows, "status", positive="bad", degree=1).overview
    assert "correctly" not in rare.headline
    assert "ranks highest" in rare.headline
    assert "Accuracy" not in dict(rare.facts)
    assert "correctly" in sf.fit(rows.x, rows.grade == "A", degree=1).overview.headline
    three = np.where(rows.status == "bad", rows.grade.replace("A", "B"), "good")
    assert "each class's" in sf.fit(rows.x, three, degree=1).overview.headline


def test_the_classifier_keeps_scikit_learns_order():
    rows = loans()
    X, y = rows[["x", "grade"]], rows.status
    usual = sf.Classifier(degree=1).fit(X, y)
    chosen = sf.Classifier(degree=1, positive="bad", threshold=0.1).fit(X, y)
    assert chosen.classes_.tolist() == ["bad", "good"]
    np.testing.assert_allclose(chosen.predict_proba(X), usual.predict_proba(X), 1e-4)
    np.testing.assert_allclose(chosen.coef_, usual.coef_, 1e-4)
    assert ((chosen.predict(X) == "bad") == (chosen.predict_proba(X)[:, 0] > 0.1)).all()


@pytest.mark.parametrize("penalty", [None, "ridge"])
def test_the_reference_level_has_no_term_even_if_it_is_rare(penalty):
    grade = np.repeat(["A", "B", "C", "D", "E"], [300, 300, 2, 2, 2])
    y = pd.Series(grade).map({"A": 1.0, "B": 3.0, "C": 7.0, "D": 0.0, "E": 0.0})
    fit = sf.fit({"grade": grade}, y, degree=1, penalty=penalty, reference={"Grade": "c"})
    assert fit.terms == ["grade=A", "grade=B", "grade=other"]
    np.testing.assert_allclose([fit.intercept, *fit.coef], [7, -6, -4, -7], 1e-2)


def test_shapes_are_tabled_against_the_reference_and_predict_as_before(tmp_path):
    rows = loans()
    rows["y"] = np.sin(rows.x) + rows.grade.map({"A": 0, "B": 1, "C": 3}) + np.sin(rows.index**2)
    usual, fit = (
        sf.fit(rows, "y", drop="status", shapes="curve", reference=v)
        for v in (None, {"grade": "B"})
    )
    table, centred = fit.effects()["grade"], usual.effects()["grade"]["effect"]
    np.testing.assert_allclose(table["effect"], centred - centred[1], atol=1e-5)
    # The standard error of a difference between two means of about 400 rows.
    reach = 1.96 * (fit.cv_error * 2 / 400) ** 0.5
    np.testing.assert_allclose(table["high"] - table["effect"], [reach, 0, reach], 0.1, 1e-9)
    coef = dict(zip(fit.summary()["term"], fit.summary()["coef"], strict=True))
    assert coef["grade=C"] == pytest.approx(table["effect"][2])
    fit.save(tmp_path / "m.json")
    np.testing.assert_array_equal(sf.load(tmp_path / "m.json").predict(rows), usual.predict(rows))


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("status", {"positive": "late"}, "'late', which is no class of status.*'bad' and 'good'"),
        ("grade", {"positive": "A"}, "one of two classes, but grade has 3"),
        ("x", {"positive": 1, "family": "huber"}, "does not go with a family"),
        ("x", {"threshold": 0.2}, "needs a target of two classes"),
        ("status", {"threshold": 20}, "between 0 and 1"),
        ("status", {"reference": {"grade": "Z"}}, "no level of grade called 'Z'"),
        ("status", {"reference": {"x": 1}}, "not used as a category"),
        ("status", {"reference": {"grad": "A"}}, "Did you mean 'grade'"),
        ("status", {"reference": "A"}, "must map columns to levels"),
    ],
)
def test_bad_settings_are_refused(target, settings, message):
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(loans(), target, degree=1, **settings)


def test_the_commands_carry_the_threshold(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("d.csv", index=False)
    options = "--positive bad --reference grade=B --threshold 0.1 --miss-cost 9 --save m.json"
    assert cli.run(shlex.split(f"fit d.csv --target status --degree 1 {options} --json")) == 0
    record = json.loads(capsys.readouterr().out)
    fit = sf.fit("d.csv", "status", degree=1, positive="bad", reference={"grade": "B"})
    assert (record["positive"], list(record["coef"])) == ("bad", ["x", "grade=A", "grade=C"])
    assert (
        record["thresholds"]["cost"] == fit.with_threshold(0.1).thresholds(None, 9)["cost"].tolist()
    )
    for option, threshold in ("", 0.1), ("--threshold 0.3", 0.3):
        assert cli.run(shlex.split(f"predict m.json d.csv --output p.csv {option}")) == 0
        found = pd.read_csv("p.csv")
        assert ((found.prediction == "bad") == (found.probability_bad > threshold)).all()


def test_noise_is_not_said_to_rank_new_rows_backwards():
    rng = np.random.default_rng(0)
    fit = sf.fit(rng.normal(size=(400, 2)), rng.random(400) < 0.15)
    assert fit.auc < 0.4
    assert "no more of them than chance" in fit.overview.headline
