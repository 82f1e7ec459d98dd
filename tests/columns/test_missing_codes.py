"""Numbers that stand for a missing value are gaps in a table, and are named in an array."""

import numpy as np
import pandas as pd
import pytest

import snugfit as sf
from snugfit.cli import run

PLAIN = {"degree": 1, "penalty": None}


def table(rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"depth": rng.normal(5, 3, rows), "flow": rng.uniform(10, 60, rows)})
    return frame.assign(level=2 * frame.depth - frame.flow / 5 + rng.normal(size=rows)).round(2)


def with_code(frame, name, code, step=20):
    return frame.assign(**{name: frame[name].mask(np.arange(len(frame)) % step == 3, code)})


@pytest.mark.parametrize("code", [-999, -99.99, -200, 9999, 999.9, -32768, 1e30])
@pytest.mark.parametrize("name", ["depth", "level"])
def test_a_code_gives_the_fit_of_the_same_table_with_gaps(name, code):
    coded, gapped = (with_code(table(), name, each) for each in (code, np.nan))
    with pytest.warns(sf.FitWarning, match=rf"code for a missing value.*{name} \(15 rows\)"):
        fit = sf.fit(coded, "level", **PLAIN)
    expected = sf.fit(gapped, "level", **PLAIN)
    assert fit.terms == expected.terms
    np.testing.assert_allclose(fit.coef, expected.coef)
    np.testing.assert_allclose(fit.predict(coded), expected.predict(gapped))
    assert fit.score(coded) == pytest.approx(expected.score(gapped))


def test_float32_and_a_saved_model_know_the_code(tmp_path):
    coded = with_code(table(), "depth", -99.99).astype(np.float32)
    sf.fit(coded, "level", **PLAIN).save(tmp_path / "model.json")
    rows = {"depth": [-99.99, np.nan], "flow": [20, 20]}
    first, second = sf.load(tmp_path / "model.json").predict(rows)
    assert first == second


def test_a_code_can_be_overruled(tmp_path, capsys):
    coded = with_code(table(), "depth", -999)
    fit = sf.fit(coded, "level", reading=sf.Reading(not_missing=[-999]), **PLAIN)
    assert fit.terms == ["depth", "flow"]
    coded.to_csv(tmp_path / "rows.csv", index=False)
    for extra in [], ["--not-missing", "-999"]:
        words = ["fit", str(tmp_path / "rows.csv"), "--target", "level", "--degree", "1", *extra]
        assert run(words) == 0
        assert ("depth=missing" in capsys.readouterr().out) == (not extra)


REAL = {
    "zeros": lambda rng: np.where(rng.random(400) < 0.3, 0, rng.normal(900, 10, 400)),
    "top-coded": lambda rng: np.minimum(rng.lognormal(10.5, 0.7, 400).round(), 99_999),
    "top-coded tail": lambda rng: np.r_[np.zeros(360), rng.uniform(1, 20_000, 37), [99_999] * 3],
    "ages": lambda rng: np.r_[rng.integers(18, 80, 397), [99] * 3],
    "prices": lambda rng: rng.choice([4.99, 9.99, 14.99, 19.99, 99.99], 400),
    "a stake": lambda rng: np.where(rng.random(400) < 0.5, -100, rng.uniform(80, 120, 400)),
    "balances": lambda rng: np.r_[rng.uniform(-900, 900, 397), [-999] * 3],
}


@pytest.mark.parametrize("kind", REAL)
def test_real_spikes_are_left_alone(kind):
    rng = np.random.default_rng(0)
    fit = sf.fit({"x": REAL[kind](rng)}, rng.normal(size=400), **PLAIN)
    assert (fit.terms, fit.doubts) == (["x"], [])


def test_an_array_is_fitted_as_it_is_with_a_warning():
    coded = with_code(with_code(table(), "depth", -999), "level", 9999, step=30)
    X, y = coded[["depth", "flow"]].to_numpy(), coded.level.to_numpy()
    fit = sf.fit(X, y, **PLAIN)
    expected = np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0][1:]
    np.testing.assert_allclose(fit.coef, expected)
    assert [doubt.split()[0] for doubt in fit.doubts] == ["9999", "-999"]


def test_a_code_among_counts_or_classes_is_a_gap_but_another_negative_is_refused():
    frame = table().assign(level=np.arange(300) % 7)
    assert sf.fit(with_code(frame, "level", -999), "level", family="poisson", **PLAIN).rows == 285
    with pytest.raises(sf.SnugfitError, match="row 3 is -999"):
        sf.fit(with_code(frame, "level", -999, step=300), "level", family="poisson", **PLAIN)
    classes = with_code(frame.assign(level=frame.level % 2), "level", 99)
    assert sf.fit(classes, "level", **PLAIN).classes.tolist() == [0, 1]


def test_a_code_is_found_however_the_rows_are_cut():
    dd = pytest.importorskip("dask.dataframe")
    coded = with_code(table(), "depth", -999).sort_values("depth", ignore_index=True)
    whole, cut = (sf.fit(X, "level", **PLAIN) for X in (coded, dd.from_pandas(coded, 30)))
    assert cut.doubts == whole.doubts != []
    np.testing.assert_allclose(cut.coef, whole.coef)


def test_the_air_quality_file_needs_no_option(shared):
    path = shared / "data/messy/AirQualityUCI.csv"
    found, told = (
        sf.fit(path, "C6H6(GT)", reading=sf.Reading(missing=missing), **PLAIN)
        for missing in ([], [-200])
    )
    assert [use.missing for use in found.uses] == [use.missing for use in told.uses]
    np.testing.assert_allclose(found.predict(path), told.predict(path))
