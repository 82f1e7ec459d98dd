"""`fit` and `Fit`: the front door, which only wires the other parts together."""

from functools import cached_property
from typing import Any

from snugfit.model.model import Model
from snugfit.rows.threads import own_threads
from snugfit.search.curve import curve_of
from snugfit.search.descent_path import DescentPath
from snugfit.search.outcome import Outcome
from snugfit.search.run import has_shortcut, run_search
from snugfit.search.schemes import columns_set_aside, make_validation
from snugfit.search.splits import NOT_VALIDATED
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError, warn_of
from snugfit.spec.penalties import penalty_name
from snugfit.spec.request import Request
from snugfit.spec.results import ResultTable
from snugfit.terms.dataset import Dataset, Selection
from snugfit.terms.prepare import prepare


def fit(
    X: Any,
    y: Any = None,
    *,
    degree: Any = "auto",
    interactions: Any = "auto",
    penalty: Any = "ridge",
    cv: Any = "auto",
    rule: str = "auto",
    task: str = "auto",
    weights: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    solver: Any = None,
    **selection: Any,
) -> "Fit":
    request = Request.of(
        degree,
        penalty,
        interactions,
        rule=rule,
        standardize=standardize,
        intercept=intercept,
        solver=solver,
    )
    all_levels = penalty_name(request.penalty) != "none" or not intercept
    with own_threads():
        data = prepare(
            X,
            y,
            Selection(
                weights, task, aside=columns_set_aside(cv), all_levels=all_levels, **selection
            ),
        )
        return Fit(data, request, cv)


class Fit:
    def __init__(self, data: Dataset, request: Request, cv: Any) -> None:
        self._data, self._request = data, request
        self._validation, notes = make_validation(cv, data, has_shortcut(data, request))
        outcome = run_search(data, request, NOT_VALIDATED if request.fixed else self._validation)
        self._outcome = outcome
        self._notes = [*data.notes, *notes, *outcome.notes]
        self.degree, self.lam, self.train_error = (
            outcome.degree,
            outcome.choice.lam,
            outcome.train_error,
        )
        self.model = Model(
            data.encoding,
            outcome.formula,
            data.target.name,
            data.target.classes,
            self.degree,
            penalty_name(request.penalty),
            self.lam,
            outcome.ranges,
        )
        warn_of(self._notes)

    @cached_property
    def _validated(self) -> Outcome:
        if not self._request.fixed:
            return self._outcome
        self._data.check_unchanged()
        with own_threads():
            return run_search(self._data, self._request, self._validation)

    def __getattr__(self, name: str) -> Any:
        if name in ("terms", "coef", "intercept", "size", "classes", "predict", "predict_proba"):
            return getattr(self.model, name)
        raise AttributeError(name)

    @property
    def cv_error(self) -> float:
        return self._validated.cv_error

    @property
    def curve(self) -> ResultTable:
        return curve_of(self._validated, self._request.degrees is None)

    @property
    def notes(self) -> list[str]:
        return [note.text for note in self._notes]

    @property
    def history(self) -> Floats:
        path = self._outcome.choice.path
        if not isinstance(path, DescentPath):
            raise SnugfitError(
                "Only gradient descent has a history. Pass solver=sf.GradientDescent()."
            )
        return path.descent.history
