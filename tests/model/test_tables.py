"""All of a formula's tables at once, beside each block's own columns."""

import numpy as np
import pytest

from snugfit.model.formula import Formula, Part
from snugfit.model.tables import MIN_COMPILED_WORK, TableSum
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.table import Table
from snugfit.terms.tails import Tails


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("compiled", [False, True])
def test_tables_and_tails_add_up_as_their_columns_do(outputs, compiled):
    rng = np.random.default_rng(outputs)
    curve, coarse = (Axis(0, np.sort(rng.normal(size=knots)), gap=1) for knots in (9, 3))
    levels = Axis(2, np.arange(-1.0, 3), discrete=True)
    cycle, flag = Axis(3, np.linspace(0, 2, 5), period=2.0), Axis(1, np.arange(2.0), discrete=True)
    axes = [(curve,), (levels,), (cycle,), (levels, coarse), (coarse, cycle), (flag, levels)]
    blocks = [*map(Table, [*axes, (cycle, levels, coarse), (curve, coarse, cycle)])]
    blocks += [Tails(0, -1.0, 1.0), Tails(3, -2.0, 0.5, reach=1.0)]
    parts = tuple(Part(block, rng.normal(size=(outputs, block.width))) for block in blocks)
    work = TableSum([(part.basis, part.coef) for part in parts[:-2]]).work_per_row
    count = -(-MIN_COMPILED_WORK // work) - (not compiled)
    # Some rows lie beyond the knots, are gaps, or have a level that no table knows.
    X = rng.normal(0, 2, (count, 4))
    X[:, 1], X[:, 2] = rng.random(count) < 0.2, rng.integers(-2, 5, count)
    expected = sum(part.coef @ part.basis.columns(X[::7]).T for part in parts)
    np.testing.assert_allclose(Formula(parts).scores(X, True)[:, ::7], expected, atol=1e-12)
    np.testing.assert_allclose(Formula(parts).scores(X[:1], True), expected[:, :1], atol=1e-12)
