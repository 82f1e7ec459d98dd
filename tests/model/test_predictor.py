"""What a model answers for new rows."""

import numpy as np
import pandas as pd
import pytest

import snugfit as sf


@pytest.mark.parametrize("settings", [{"degree": 2}, {"shapes": "curve"}])
def test_a_table_with_no_rows_gets_empty_answers(settings):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=90), "kind": list("abc") * 30})
    y, none = table["x"] + rng.normal(size=90), table[:0]
    numbers, classes = sf.fit(table, y, **settings), sf.fit(table, y > 0, **settings)
    assert numbers.predict(none).shape == classes.predict(none).shape == (0,)
    assert numbers.predict_interval(none).shape == classes.predict_proba(none).shape == (0, 2)
    explained = pd.DataFrame(numbers.explain(none))
    assert explained.empty
    assert list(explained) == numbers.explain(table).columns
