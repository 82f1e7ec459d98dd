"""What a model says of rows beyond its training range."""

from dataclasses import replace

import numpy as np
import pytest

import snugfit as sf


@pytest.mark.parametrize(("degree", "said"), [(1, "overall trend"), (2, "swing wildly")])
def test_only_an_unclamped_curve_is_said_to_swing(degree, said):
    x = np.linspace(0, 1, 30)
    model = sf.fit(x, np.sin(3 * x), degree=degree, penalty=None).model
    (part,) = model.formula.parts
    # In an average of degree 3, a member that is a line lists its terms too.
    basis = replace(part.basis, terms=tuple(part.basis.listed_terms))
    formula = replace(model.formula, parts=(replace(part, basis=basis),))
    with pytest.warns(sf.FitWarning, match=said):
        replace(model, formula=formula, degree=3, ranges=np.array([[0.0], [1.0]])).predict([5.0])
