"""The recipe for a new kind of term, followed with a toy that exists only here."""

from dataclasses import dataclass

import engines
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

import snugfit as sf
from snugfit.columns.encoding import Encoding
from snugfit.families import family_for
from snugfit.model.formula import Formula
from snugfit.rows.source import Block, MemoryRows
from snugfit.solvers import routes
from snugfit.spec.arrays import dense
from snugfit.spec.expressions import Clamp, plus
from snugfit.terms import kinds
from snugfit.terms.block import Joined, TermBlock
from snugfit.terms.design import Design
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.variables import Variables
from snugfit.terms.stored import Index, StoredBlock, require_input
from snugfit.validation.path import Problem
from snugfit.validation.splits import Validation


@dataclass(frozen=True, eq=False)
class Hinges(TermBlock):
    """max(x − knot, 0) for each knot."""

    input: int
    knots: tuple[float, ...]

    @property
    def width(self):
        return len(self.knots)

    @property
    def inputs(self):
        return (self.input,)

    def columns(self, X):
        return np.maximum(dense(X[:, [self.input]]) - self.knots, 0)

    def names(self, encoding):
        return [f"hinge({encoding.names[self.input]},{knot})" for knot in self.knots]

    def export(self, coef, scores):
        x = scores.inputs[self.input]
        for knot, own in zip(self.knots, coef.T, strict=True):
            scores.add(own, scores.step("hinge", x.label, Clamp(plus(x, -knot), 0, np.inf)))


class StoredHinges(StoredBlock, tag="hinges"):
    input: Index
    knots: tuple[float, ...]

    def restored(self, encoding, place):
        require_input(self.input, encoding, f"{place}.input")
        return Hinges(self.input, self.knots)


KNOTS = (-1.0, 0.25, 1.0)
RNG = np.random.default_rng(0)
X = RNG.normal(0.3, 1, size=(150, 2))
SIGNAL = 1 + X[:, 0] - 3 * np.maximum(X[:, 1] - 0.25, 0) + RNG.normal(0, 0.7, 150)
TERMS = np.column_stack([X, np.maximum(X[:, [1]] - KNOTS, 0)])
BASIS = Joined((Polynomial(Variables(X.mean(axis=0))), Hinges(1, KNOTS)))


def model_of(basis, coef, classes=0):
    formula, labels = Formula.of(basis, coef), np.arange(classes) if classes else None
    return sf.Model(Encoding(2), formula, "y", labels, 1, "ridge", 1.0, family=family_for(classes))


def fitted(penalty, y, classes=0, inputs=X, cv="none"):
    design = Design(BASIS, 1, np.full(BASIS.width, np.nan), standardize=False)
    rows = MemoryRows(Block(inputs, y, None))
    problem = Problem(rows, family_for(classes), penalty, Validation(cv, rows=len(y)), y.mean())
    (path,) = routes.fit_paths(problem, [design])
    return model_of(BASIS, path.coef(0), classes)


def plain_solve(y, l1, l2, classes):
    """Each slope is split into two parts that are not negative, which makes the lasso smooth."""

    def objective(values):
        slopes = values[1:6] - values[6:]
        scores = values[0] + TERMS @ slopes
        loss = np.logaddexp(0, scores) - y * scores if classes else (scores - y) ** 2 / 2
        residuals = (1 / (1 + np.exp(-scores)) if classes else scores) - y
        smooth = TERMS.T @ residuals + l2 * slopes
        value = loss.sum() + l2 * slopes @ slopes / 2 + l1 * values[1:].sum()
        return value, np.r_[residuals.sum(), l1 + smooth, l1 - smooth]

    bounds, options = [(None, None), *[(0, None)] * 10], {"ftol": 0, "gtol": 1e-10}
    values = minimize(objective, np.zeros(11), jac=True, bounds=bounds, options=options).x
    return np.r_[values[0], values[1:6] - values[6:]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("route", "classes", "penalty", "cv"),
    [
        ("single ridge", 0, sf.Ridge(4.0), "none"),
        ("ridge", 0, sf.Ridge(4.0), "loo"),
        ("float32 ridge", 0, sf.Ridge(4.0), "loo"),
        ("sparse ridge", 0, sf.Ridge(4.0), "none"),
        ("newton", 2, sf.Ridge(4.0), "loo"),
        ("lasso by summaries", 0, sf.Lasso(4.0), "none"),
        ("lasso by columns", 0, sf.Lasso(4.0), "none"),
        ("lasso by passes", 2, sf.Lasso(4.0), "none"),
        ("lasso by columns", 2, sf.Lasso(4.0), "none"),
    ],
)
def test_it_is_fitted_as_a_plain_solve_fits_it(route, classes, penalty, cv, form):
    y = (SIGNAL > 0) * 1.0 if classes else SIGNAL
    with routes.using(route):
        model = fitted(penalty, y, classes, form(X), cv)
    l1, l2 = (4, 0) if penalty.selects else (0, 4)
    found = [model.intercept, *model.coef]
    np.testing.assert_allclose(found, plain_solve(y, l1, l2, classes), atol=2e-5)
    assert not np.allclose(found, plain_solve(y, 2 * l1, 2 * l2, classes), atol=2e-5)
    assert model.terms == ["x0", "x1", "hinge(x1,-1.0)", "hinge(x1,0.25)", "hinge(x1,1.0)"]


def test_a_subset_finds_its_one_true_column():
    model = fitted(sf.Subset(2), SIGNAL)
    assert [t for t, v in zip(model.terms, model.coef, strict=True) if v] == [
        "x0",
        "hinge(x1,0.25)",
    ]


def test_one_line_lets_it_be_saved_and_loaded(tmp_path):
    model, path = fitted(sf.Lasso(4.0), SIGNAL), tmp_path / "model.json"
    with pytest.raises(sf.SnugfitError, match=r"Hinges terms cannot be saved"):
        model.save(path)
    kinds.KINDS[Hinges] = StoredHinges
    try:
        model.save(path)
        np.testing.assert_array_equal(sf.load(path).predict(X), model.predict(X))
        path.write_text(path.read_text().replace('"input": 1', '"input": 2'))
        with pytest.raises(sf.SnugfitError, match=r"damaged.*\$\.parts\[1\]\.input"):
            sf.load(path)
    finally:
        del kinds.KINDS[Hinges]


def test_every_language_prints_it(tmp_path):
    case = fitted(sf.Ridge(4.0), SIGNAL), {"x0": X[:9, 0].tolist(), "x1": X[:9, 1].tolist()}
    engines.assert_agrees(case, *engines.run_python(*case))
    engines.assert_agrees(case, *engines.run_sql(*case, engines.Embedded("sqlite3")))
    assert "MAX(" in case[0].export("excel")
    assert r"z_{2} &= \max(\text{x1} - 0.25, 0)" in case[0].export("latex")
    engines.assert_agrees(case, *engines.run_c(*case, tmp_path))


def test_some_of_its_columns_make_a_model_of_whole_blocks():
    kept, coef = np.array([0, 2, 4]), np.array([[1.0, 2.0, 3.0]])
    model = model_of(BASIS.only(kept), coef)
    np.testing.assert_allclose(model.predict(X), coef[0] @ BASIS.columns(X)[:, kept].T)
    assert [type(part.basis) for part in model.formula.parts] == [Polynomial, Hinges]
