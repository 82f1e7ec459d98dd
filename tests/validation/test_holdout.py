import numpy as np
import pytest
from scipy import sparse

import snugfit as sf


def warns(X, y, held_X, held_y):
    fit = sf.fit(X, y, degree=1, cv=sf.Holdout(held_X, held_y))
    return any("are the training rows" in note for note in fit.doubts)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e3, 1e9)])
def test_only_the_training_rows_in_any_order_draw_the_warning(form, classes, scale, shift):
    rng = np.random.default_rng(0)
    X, order = shift + scale * rng.normal(size=(300, 4)), rng.permutation(300)
    y = rng.random(300) < 0.5 if classes else shift + scale * rng.normal(size=300)
    assert warns(form(X), y, form(X), y)
    assert warns(form(X), y, form(X[order]), y[order])
    assert not warns(form(X), y, form(X), y[order])
    assert not warns(form(X), y, form(X[:, ::-1]), y)
