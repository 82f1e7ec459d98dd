"""The names of tails are formulas for their columns."""

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.terms.tails import Tails


def test_an_end_at_zero_is_left_out_of_the_name():
    tails, x = Tails(0, 0.0, 2.5), np.array([-1.0, 1, 4])
    names = tails.names(Encoding(1))
    assert names == ["min(x0,0)", "max(x0-2.5,0)"]
    values = [eval(name, {"x0": x, "min": np.minimum, "max": np.maximum}) for name in names]
    np.testing.assert_array_equal(np.transpose(values), tails.columns(x[:, None]))
