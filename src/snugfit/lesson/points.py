"""Polynomials through Mark Chang's 30 points, by their order and by their penalty.

His post counts a polynomial's terms as its order, and gives the penalty as C = 1 / lam. The lesson
keeps those words, and gives snugfit's degree and lam beside them.
"""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from snugfit.fitting import fit
from snugfit.result import Fit
from snugfit.spec.caching import cached_property
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import GradientDescent
from snugfit.spec.results import ResultTable
from snugfit.spec.validation import Holdout

CREDIT = 'The points are from the post "Overfitting and Regularization" by Mark Chang.'
ORDERS = (4, 6, 7, 8, 9, 10, 12, 15, 20, 30)
USUAL_C = (10, 50, 100, 200, 500, 1000, 3000, 2e4, 5e5, 1e7)
HUGE_C = (1e10, 1e14, 1e18, 1e22, 1e26, 1e30)
DESCENT_STEPS = 10_000


def order_name(order: float) -> str:
    return f"order {order:g} (degree {order - 1:g})"


def c_name(C: float) -> str:
    return f"C = {C:g} (lam {1 / C:.3g})"


class Lesson:
    """Training and test values at the same x. The test values choose among the fits."""

    def __init__(self) -> None:
        lines = (files(__package__) / "points.csv").read_text().splitlines()
        self.x, self.y_train, self.y_test = np.loadtxt(lines[2:], delimiter=",", unpack=True)
        self.training = ResultTable({"x": self.x, "y": self.y_train})
        self.test = ResultTable({"x": self.x, "y": self.y_test})

    def _fit(self, **settings: Any) -> Fit:
        return fit(dict(self.training), "y", cv=Holdout(dict(self.test)), **settings)

    def of_order(self, *orders: float) -> Fit:
        """The best polynomial of these orders, with no penalty."""
        return self._fit(degree=[order - 1 for order in orders], penalty=None)

    def of_c(self, *C: float, **settings: Any) -> Fit:
        """The best fit of order 30 in raw powers, with a penalty of 1/C on every coefficient."""
        penalty = Ridge([1 / value for value in C], factors={"intercept": 1})
        return self._fit(degree=ORDERS[-1] - 1, standardize=False, penalty=penalty, **settings)

    @cached_property
    def by_order(self) -> Fit:
        return self.of_order(*ORDERS)

    @property
    def best_order(self) -> int:
        return ORDERS[self.order_table["test_error"].argmin()]

    @property
    def best_c(self) -> float:
        return float(self.c_table["C"][self.c_table["test_error"].argmin()])

    @cached_property
    def order_table(self) -> ResultTable:
        return _errors("order", ORDERS, self.by_order, "degree")

    @cached_property
    def c_table(self) -> ResultTable:
        return _errors("C", USUAL_C + HUGE_C, self.of_c(*USUAL_C, *HUGE_C), "lam")

    @cached_property
    def solver_table(self) -> ResultTable:
        """The training error as C grows, by three ways to solve the same problem."""
        C = USUAL_C + HUGE_C
        # A search compares exact fits, so each descent is a fit of its own.
        descents = [self.of_c(value, solver=GradientDescent(steps=DESCENT_STEPS)) for value in C]
        return ResultTable(
            {
                "C": C,
                "pseudo-inverse": [self._pseudo_inverse_error(value) for value in C],
                "gradient descent": [descent.train_error for descent in descents],
                "exact": self.c_table["train_error"],
            }
        )

    def _pseudo_inverse_error(self, C: float) -> float:
        """Use the textbook formula, which snugfit avoids: X'X squares the condition number."""
        X, y = np.vander(self.x, ORDERS[-1], increasing=True), self.y_train
        coef = np.linalg.pinv(X.T @ X + np.eye(X.shape[1]) / C) @ X.T @ y
        return float(np.mean((X @ coef - y) ** 2))


def _errors(name: str, settings: Sequence[float], fitted: Fit, own_name: str) -> ResultTable:
    """The errors at each setting, which is given by the post's `name` and by snugfit's own."""
    curve = fitted.curve
    errors = {"train_error": curve["train_error"], "test_error": curve["cv_error"]}
    return ResultTable({name: settings, **errors, own_name: curve[own_name]})
