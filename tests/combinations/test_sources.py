"""The default search gives one model and one printout, from memory, from files and on Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import snugfit as sf
from snugfit.rows import streamed
from snugfit.rows.reading import reading_route
from snugfit.rows.source import SAMPLE_ROWS
from snugfit.validation import schemes


def table(rows):
    """Numbers with gaps, a category with a rare level, one of many levels, and four targets."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
    kind, shop = rng.choice(3, rows, p=[0.6, 0.399, 0.001]), rng.integers(300, size=rows)
    line = X.a - X.b + kind
    curve = np.sin(4 * X.a) + X.b * kind + rng.normal(0, 0.5, 300)[shop]
    return X.assign(
        b=X.b.mask(rng.random(rows) < 0.01),
        kind=np.array(["u", "v", "rare"])[kind],
        shop=[f"shop {each}" for each in shop],
        group=rng.integers(40, size=rows),
        line=rng.normal(line),
        curve=rng.normal(curve),
        count=rng.poisson(np.exp(curve)),
        grade=np.array(["low", "mid", "high"])[np.digitize(rng.logistic(curve), [0, 1.5])],
    )


FRAME = table(SAMPLE_ROWS + 3_000)
CASES = {
    "a line": ("line", {"columns": ["a", "kind"]}),
    "shapes by group": ("curve", {"columns": ["a", "shop"], "cv": sf.Groups("group", 3)}),
    "a link that is found": ("count", {"columns": ["a", "b", "shop"]}),
    "three classes": ("grade", {"columns": ["a", "kind"]}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_source_gives_the_same_default_search(case, tmp_path, monkeypatch):
    # These are the ways of millions of rows.
    monkeypatch.setattr(streamed, "MIN_ROWS_SAMPLED_IN_PASSING", SAMPLE_ROWS + 1)
    monkeypatch.setattr(schemes, "MAX_AUTOMATIC_LOO_ROWS", SAMPLE_ROWS)
    monkeypatch.setattr(schemes, "MANY_ROWS", SAMPLE_ROWS)
    target, settings = CASES[case]
    FRAME[:9_000].to_parquet(tmp_path / "0.parquet")
    FRAME[9_000:].to_parquet(tmp_path / "1.parquet")
    fit = sf.fit(FRAME, target, **settings)
    for source in tmp_path, dd.from_pandas(FRAME, npartitions=3):
        with reading_route("streamed"):
            other = sf.fit(source, target, **settings)
        assert (other.kind, other.terms) == (fit.kind, fit.terms)
        assert_allclose(other.coef, fit.coef, atol=1e-3)
        assert other.cv_error == pytest.approx(fit.cv_error, rel=1e-5)
        assert str(other).splitlines()[:3] == str(fit).splitlines()[:3]
        assert other.verdict == fit.verdict


def subjects():
    """Thirty traits can memorise forty subjects. Only whole groups show that they are useless."""
    rng = np.random.default_rng(0)
    group = rng.integers(40, size=800)
    frame = pd.DataFrame(rng.normal(size=(40, 30))[group]).add_prefix("trait")
    return frame.assign(group=group, key=rng.integers(99, size=800), y=rng.normal(size=40)[group])


@pytest.mark.parametrize("how", ["shuffle", "merge"])
def test_groups_stay_whole_when_dask_shuffles_the_rows(how):
    frame = dd.from_pandas(subjects(), npartitions=5)
    keys = dd.from_pandas(pd.DataFrame({"key": np.arange(99)}), npartitions=5)
    frame = frame.shuffle("key") if how == "shuffle" else frame.merge(keys, on="key")
    settings = {"degree": 1, "penalty": sf.Ridge(1), "drop": ["key"], "task": "regression"}
    cv = sf.Groups("group", 40)
    expected = sf.fit(subjects(), "y", cv=cv, **settings).cv_error
    assert sf.fit(frame, "y", cv=cv, **settings).cv_error == pytest.approx(expected)
    assert sf.fit(subjects().drop(columns="group"), "y", cv=10, **settings).cv_error < expected / 4


def test_groups_are_refused_on_rows_that_move_between_passes():
    rng, frame = np.random.default_rng(0), subjects()
    moving = dd.from_map(lambda _: frame.sample(frac=1, random_state=rng), [0], meta=frame[:0])
    with pytest.raises(sf.SnugfitError, match=r"another order.*persist"):
        sf.fit(moving, "y", degree=1, cv=sf.Groups("group"), task="regression")
