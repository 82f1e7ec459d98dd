"""The lesson of `snugfit demo`: two cures for overfitting, on Mark Chang's 30 points."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from snugfit.fitting import Fit, fit
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.penalties import Ridge
from snugfit.spec.results import ResultTable
from snugfit.spec.validation import Holdout

CREDIT = 'The points are from the post "Overfitting and Regularization" by Mark Chang.'
# An order counts the terms, the constant included.
ORDERS = (4, 6, 7, 8, 9, 10, 12, 15, 20, 30)
USUAL_C = (10, 50, 100, 200, 500, 1000, 3000, 2e4, 5e5, 1e7)
HUGE_C = (1e10, 1e14, 1e18, 1e22, 1e26, 1e30)


class Lesson:
    """Training and test values at the same x. The test values choose."""

    def __init__(self) -> None:
        lines = (files(__package__) / "lesson.csv").read_text().splitlines()
        self.x, self.y_train, self.y_test = np.loadtxt(lines[2:], delimiter=",", unpack=True)

    def _fit(self, **settings: Any) -> Fit:
        holdout = Holdout({"x": self.x, "y": self.y_test})
        return fit({"x": self.x, "y": self.y_train}, "y", cv=holdout, **settings)

    def penalised(self, C: Sequence[float] | Floats, **settings: Any) -> Fit:
        """Order 30 in raw powers, with a penalty of 1/C on every coefficient."""
        penalty = Ridge([1 / value for value in C], factors={"intercept": 1})
        return self._fit(degree=ORDERS[-1] - 1, standardize=False, penalty=penalty, **settings)

    @cached_property
    def by_order(self) -> Fit:
        return self._fit(degree=[order - 1 for order in ORDERS], penalty=None)

    @cached_property
    def by_c(self) -> Fit:
        return self.penalised(USUAL_C)

    @property
    def points(self) -> ResultTable:
        return ResultTable({"x": self.x, "y_train": self.y_train, "y_test": self.y_test})

    @property
    def order_table(self) -> ResultTable:
        return _errors("order", ORDERS, self.by_order)

    @cached_property
    def c_table(self) -> ResultTable:
        return _errors("C", USUAL_C + HUGE_C, self.penalised(USUAL_C + HUGE_C))


def _errors(name: str, settings: Sequence[float], fitted: Fit) -> ResultTable:
    curve = fitted.curve
    errors = {"train_error": curve["train_error"], "test_error": curve["cv_error"]}
    return ResultTable({name: settings, **errors})
