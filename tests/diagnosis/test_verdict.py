"""The verdict, on seeded problems whose truth is known."""

import re

import numpy as np
import pytest
import reference as ref

import snugfit as sf


def cubic(seed, rows, classes=False, signal=1.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, rows) if seed % 2 else rng.normal(0, 0.5, rows)
    truth = signal * (6 * x**3 + 1.5 * x**2 - 3.5 * x - 0.5)
    return x, (2.5 * truth > rng.logistic(size=rows) if classes else rng.normal(truth, 0.4))


KINDS = {
    "too low a degree": ({"degree": 1, "penalty": None}, 1, "underfit"),
    "too much penalty": ({"degree": 3, "penalty": sf.Ridge(1000)}, 1, "underfit"),
    "the true degree": ({"degree": 3, "penalty": None}, 1, "good"),
    "the default search": ({}, 1, "good"),
    "far too high a degree": ({"degree": 16, "penalty": None}, 1, "overfit"),
    "pure noise": ({"degree": 3, "penalty": None}, 0, "no signal"),
    "pure noise, searched": ({}, 0, "no signal"),
}


@pytest.mark.parametrize(("rows", "classes"), [(60, False), (400, False), (250, True)])
@pytest.mark.parametrize("kind", KINDS)
def test_right_nine_times_in_ten(kind, rows, classes):
    settings, signal, expected = KINDS[kind]
    seeds = range(10 if classes else 20)
    found = [sf.fit(*cubic(seed, rows, classes, signal), **settings).verdict for seed in seeds]
    assert found.count(expected) >= 0.9 * len(found)


def test_a_quartic_through_five_houses_is_overfit():
    fit = sf.fit([50, 80, 100, 150, 210], [150, 260, 270, 390, 420], degree=4, penalty=None)
    assert fit.train_error < 1e-18
    assert fit.verdict == "overfit"
    assert "passes through every row" in fit.verdict.evidence


def test_the_lessons_three_models(shared):
    points = ref.read_csv(shared / "data/lesson/points.csv")
    cv = sf.Holdout(points["x"], points["y_test"])
    fits = [
        sf.fit(points["x"], points["y_train"], degree=d, penalty=None, cv=cv) for d in (3, 8, 29)
    ]
    assert [fit.verdict for fit in fits] == ["underfit", "good", "overfit"]


def test_advice_names_the_remedy_and_ties_are_admitted():
    x, y = cubic(1, 200)
    assert "Raise the degree" in sf.fit(x, y, degree=1).verdict.advice
    assert "Lower the penalty" in sf.fit(x, y, degree=3, penalty=sf.Ridge(1e3)).verdict.advice
    assert "Lower the degree" in sf.fit(x, y, degree=30, penalty=None).verdict.advice
    assert "Degrees 3 to 5 are equally good" in sf.fit(x, y, degree=range(1, 6)).verdict.evidence


def test_expected_error_undoes_the_winners_flattery():
    """On noise the best of many subsets looks good, and the repeated search does not."""
    winners, expected = [], []
    for seed in range(12):
        x, y = cubic(seed, 30, signal=0)
        fit = sf.fit(x, y, degree=range(6), penalty=None)
        winners.append(fit.cv_error)
        expected.append(fit.expected_error)
    assert np.mean(winners) < 0.4**2 * 1.02 < np.mean(expected)


def test_learning_curve_tells_whether_rows_would_help():
    x, y = cubic(1, 2000)
    plenty, few = sf.fit(x, y, degree=3), sf.fit(x[:30], y[:30], degree=9, penalty=None)
    assert "change little" in plenty.learning_curve().caption
    assert "would help" in few.learning_curve().caption
    assert plenty.learning_curve()["cv_error"][-1] == pytest.approx(0.4**2, rel=0.1)


def test_bias_falls_and_variance_rises_with_degree():
    x, y = cubic(1, 300)
    table = sf.fit(x, y, degree=range(1, 9), penalty=None).bias_variance()
    assert table["bias_and_noise"][0] > 3 * table["bias_and_noise"][2]
    assert table["bias_and_noise"][2] == pytest.approx(0.4**2, rel=0.2)
    assert table["variance"][-1] > 1.5 * table["variance"][2]


@pytest.mark.parametrize("seed", range(4))
def test_the_noise_does_not_vanish_where_the_variance_explodes(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 40)
    y = np.sin(4 * x) + rng.normal(0, 0.3, 40)
    table = sf.fit(x, y, degree=range(1, 16), penalty=None).bias_variance()
    assert table["variance"][-1] > 10
    assert table["bias_and_noise"].min() > 0.3**2 / 3
    assert table["bias_and_noise"][-1] < 0.3**2 * 3
    np.testing.assert_allclose(table["bias_and_noise"] + table["variance"], table["error"])


def test_a_slope_of_four_standard_errors_is_a_signal_and_one_of_two_is_not():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 80))
    noise -= np.polyval(np.polyfit(x, noise, 1), x)
    stderr = noise.std(ddof=2) / x.std() / 80**0.5
    verdicts = [sf.fit(x, t * stderr * x + noise, degree=1, penalty=None).verdict for t in (2, 4)]
    assert verdicts == ["no signal", "good"]


def test_the_lessons_wrong_degrees_are_sent_to_a_good_one(shared):
    points = ref.read_csv(shared / "data/lesson/points.csv")
    rows, cv = (points["x"], points["y_train"]), sf.Holdout(points["x"], points["y_test"])
    for degree, verb in (3, "Raise"), (12, "Lower"), (14, "Lower"), (29, "Lower"):
        advice = sf.fit(*rows, degree=degree, penalty=None, cv=cv).verdict.advice
        advised = int(re.match(rf"{verb} the degree to (\d+), with penalty='ridge'", advice)[1])
        assert sf.fit(*rows, degree=advised, cv=cv).verdict == "good"
