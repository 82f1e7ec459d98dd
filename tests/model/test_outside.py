"""What a model says of rows beyond its training range."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("order", "CF")
def test_a_line_on_a_large_table_knows_its_range(order):
    X = np.asarray(np.random.default_rng(0).random((400_003, 3)), order=order)
    X[-1, 1], X[200_000, 2] = 2, -1
    frame = pd.DataFrame(X, columns=list("abc"), copy=False)
    fit = sf.fit(frame, X.sum(axis=1), degree=1, penalty=None)
    with warnings.catch_warnings(action="error"):
        fit.predict(frame)
    with pytest.warns(sf.FitWarning, match="1 value lies outside .*1 in 'a'"):
        fit.predict({"a": 2.0, "b": 2.0, "c": -1.0})
