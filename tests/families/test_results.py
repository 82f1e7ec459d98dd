"""Everything that a fit gives follows its family."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from family_reference import REFERENCES, sample

import snugfit as sf
from snugfit import cli
from snugfit.rows.reading import reading_route


def table_of(name, rows=300, seed=0):
    """A frame, and the keywords that fit it."""
    data = sample(name, rows, inputs=3, seed=seed)
    frame = pd.DataFrame(data.X, columns=["a", "b", "c"]).assign(y=data.y, **data.beside)
    frame["shop"] = np.array(["north", "south", "east"])[np.arange(rows) % 3]
    return frame, {"family": data.options["family"], **{key: key for key in data.beside}}


@pytest.mark.parametrize("settings", [{}, {"degree": 1}, {"degree": 2, "penalty": "lasso"}])
@pytest.mark.parametrize("name", REFERENCES)
def test_streamed_and_dask_rows_give_the_same_fit(name, settings, tmp_path):
    frame, options = table_of(name)
    expected = sf.fit(frame, "y", **options, **settings)
    for at in range(3):
        frame[100 * at : 100 * at + 100].to_parquet(tmp_path / f"part{at}.parquet")
    with reading_route("streamed"):
        for source in str(tmp_path / "part*.parquet"), dd.from_pandas(frame, npartitions=4):
            fit = sf.fit(source, "y", **options, **settings)
            assert fit.cv_error == pytest.approx(expected.cv_error, rel=1e-3)
            np.testing.assert_allclose(fit.predict(source), expected.predict(frame), atol=1e-3)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_sum_of_shapes_finds_a_wave(name):
    rng, reference = np.random.default_rng(0), REFERENCES[name]
    X, exposure = rng.uniform(-2, 2, (1500, 3)), rng.uniform(0.5, 2, 1500)
    beside = {"exposure": exposure} if reference.exposed else {}
    truth = 1 + np.sin(3 * X[:, 0]) + 0.4 * np.abs(X[:, 1])
    y = reference.draw(rng, truth + np.log(exposure) * reference.exposed)
    fit = sf.fit(X, y, shapes="curve", family=reference.family, **beside)
    scores = fit.family.link(fit.predict(X, 1 if beside else None))
    assert np.std(scores - truth) < 0.15 * truth.std()
    assert abs(np.mean(scores - truth)) < (0.2 if name == "quantile" else 0.06)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_saved_model_predicts_as_the_fit_does(name, tmp_path):
    frame, options = table_of(name)
    fit = sf.fit(frame, "y", **options)
    fit.save(tmp_path / "model.json")
    model = sf.load(tmp_path / "model.json")
    assert (model.family.name, model.family.settings) == (name, fit.family.settings)
    np.testing.assert_array_equal(model.predict(frame), fit.predict(frame))
    np.testing.assert_array_equal(model.predict_interval(frame), fit.predict_interval(frame))


@pytest.mark.parametrize("intercept", [-1, 1, 4])
@pytest.mark.parametrize("name", REFERENCES)
def test_intervals_hold_their_share_and_keep_to_the_range(name, intercept):
    data = sample(name, 22_000, intercept=intercept)
    train = {key: values[:2000] for key, values in data.beside.items()}
    fit = sf.fit(data.X[:2000], data.y[:2000], degree=1, family=data.options["family"], **train)
    low, high = fit.predict_interval(data.X, **data.beside).T
    inside, means = (low <= data.y) & (data.y <= high), fit.predict(data.X, **data.beside)
    assert 0.88 < inside.mean() < 0.92
    for part in np.array_split(inside[np.argsort(means)], 3):
        assert 0.85 < part.mean() < 0.95
    least, most = fit.family.support
    assert least <= low.min() <= high.max() <= most
    assert (high % 1).any() == (data.y % 1).any()


@pytest.mark.parametrize("name", REFERENCES)
def test_the_verdict_and_the_errors_names_follow_the_family(name):
    frame, options = table_of(name, 500)
    fit = sf.fit(frame, "y", **options)
    assert fit.verdict == "good"
    assert fit.family.error_name in str(fit)
    assert "root" not in str(fit)
    assert fit.expected_error == pytest.approx(fit.cv_error, rel=0.1)
    assert sf.fit(frame, "y", degree=1, penalty=sf.Ridge(1e5), **options).verdict == "underfit"
    assert sf.fit(frame, "y", columns=["shop"], **options).verdict == "no signal"


@pytest.mark.parametrize("name", REFERENCES)
def test_every_picture_is_drawn(name, tmp_path):
    frame, options = table_of(name, 120)
    fit = sf.fit(frame, "y", degree=[1, 2, 3], **options)
    for kind in "fit", "curve", "map", "compare", "path", "learning", "bias-variance", "residuals":
        assert fit.plot(kind).axes
    assert fit.plot("curve").axes[0].get_ylabel() == fit.family.error_name
    fit.report(tmp_path / "report.html")
    assert fit.family.error_name in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--quantile 0.8", {"family": sf.Quantile(0.8)}),
        ("--family tweedie --power 1.3,1.6", {"family": sf.Tweedie([1.3, 1.6])}),
        ("--sigma exposure", {"weights": sf.Sigma("exposure")}),
        ("--counts exposure", {"weights": sf.Counts("exposure")}),
    ],
)
def test_the_command_line_takes_each_setting(flags, options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = table_of("tweedie")[0]
    frame.to_csv("data.csv", index=False)
    assert not cli.run(f"fit data.csv --target y --degree 1 --json --summary {flags}".split())
    found, expected = json.loads(capsys.readouterr().out), sf.fit(frame, "y", degree=1, **options)
    assert found["family"]["name"] == expected.family.name
    np.testing.assert_allclose(found["summary"]["stderr"], expected.summary()["stderr"], rtol=1e-6)


def test_the_command_line_and_the_estimator_take_a_family(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame, options = table_of("poisson")
    frame.to_csv("data.csv", index=False)
    expected = sf.fit(frame, "y", degree=1, **options)
    fitting = "fit data.csv --target y --degree 1 --family poisson --exposure exposure"
    assert not cli.run([*fitting.split(), "--save", "model.json"])
    assert "log(mean y / exposure)" in capsys.readouterr().out
    for more, exposure in [([], None), (["--exposure", "2"], 2)]:
        cli.run(["predict", "model.json", "data.csv", "--output", "out.csv", *more])
        predictions = pd.read_csv("out.csv")["prediction"]
        np.testing.assert_allclose(predictions, expected.predict(frame, exposure), rtol=1e-9)
    X = frame.drop(columns="y")
    estimator = sf.Regressor(degree=1, **options).fit(X, frame.y)
    np.testing.assert_allclose(estimator.predict(X), expected.predict(frame))
