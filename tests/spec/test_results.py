import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import snugfit as sf
from snugfit.spec.results import ResultTable


def tables_of(fit):
    by_method = [fit.summary(), fit.importance(), fit.learning_curve(), fit.bias_variance()]
    return [fit.curve, fit.coef_path, *by_method]


def assert_converts(table):
    for frame in pd.DataFrame(table), pl.DataFrame(table), pd.DataFrame(dict(table)):
        assert list(frame.columns) == table.columns
        assert len(frame) == len(table)
        for name in table:
            np.testing.assert_array_equal(frame[name].to_numpy(), table[name])


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_every_table_converts_to_a_data_frame(classes, penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    y = X[:, 0] + rng.normal(size=90)
    if classes:
        y = np.array(["a", "b", "c"])[np.digitize(y, [-0.5, 0.5][: classes - 1])]
    for table in tables_of(sf.fit(X, y, degree=1, penalty=penalty)):
        assert_converts(table)


@pytest.mark.parametrize("rows", [0, 1, 2, 50])
def test_a_table_of_any_length_converts(rows):
    assert_converts(ResultTable({"a": np.arange(rows), "b": np.arange(rows).astype(str)}))


def test_a_table_cannot_be_changed_but_its_copies_can():
    table = ResultTable({"a": [1.0, 2.0]}, "A caption.")
    table["a"][0] = dict(table)["a"][0] = 9
    frame = pd.DataFrame(table)
    frame.loc[0, "a"] = 9
    with pytest.raises(TypeError, match="cannot be changed"):
        table["b"] = [3, 4]
    for same in table, pickle.loads(pickle.dumps(table)), copy.deepcopy(table):
        assert (same["a"].tolist(), same.caption) == ([1, 2], "A caption.")
