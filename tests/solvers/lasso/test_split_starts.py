"""A split that starts from the fit on every row must not keep what its test rows taught that."""

import numpy as np
import pytest

import snugfit as sf


@pytest.mark.parametrize("columns", [25, 60])
@pytest.mark.parametrize(
    "settings",
    [
        {"penalty": sf.Lasso(0)},
        {"penalty": None, "monotone": {0: "rising"}},
        {"penalty": sf.Ridge([0, 1e-6, 1, 100]), "monotone": {0: "rising"}},
    ],
)
def test_separable_noise_validates_no_better_than_a_coin(columns, settings):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, columns)), rng.random(40) < 0.5
    assert sf.fit(X, y, degree=1, cv=5, **settings).cv_error > 0.8 * np.log(2)
