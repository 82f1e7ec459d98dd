"""scikit-learn estimators: thin shells over `fit`."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snugfit.fitting import fit
from snugfit.rows.reading import is_table
from snugfit.rows.reading.libraries import collected
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import Reading
from snugfit.spec.request import GradientDescent
from snugfit.spec.validation import DEFAULT_FOLDS, Groups
from snugfit.spec.weights import Counts, Sigma

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise SnugfitError(
        "sf.Regressor and sf.Classifier need scikit-learn 1.7 or later. Install snugfit with its "
        "extra 'sklearn', or use sf.fit."
    ) from error


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SnugfitError(str(error)) from error


def _is_plain(values: Any, dimensions: int, kinds: str) -> bool:
    """Whether scikit-learn's checks, which take as long as a small fit, would change nothing."""
    exact = type(values) is np.ndarray
    return exact and values.ndim == dimensions and values.size > 0 and values.dtype.kind in kinds


def _is_masked(values: Any) -> bool:
    """scikit-learn would drop the mask, and use the values that it hides."""
    return np.ma.isMaskedArray(values) and np.ma.is_masked(values)


class _Estimator(BaseEstimator):
    _task: str

    def __init__(
        self,
        *,
        degree: Any = "auto",
        interactions: bool | str = "auto",
        penalty: Any = "ridge",
        cv: Any = "auto",
        rule: str = "auto",
        family: Any = "auto",
        exposure: str | None = None,
        weights: str | Counts | Sigma | None = None,
        standardize: bool = True,
        intercept: bool = True,
        solver: GradientDescent | None = None,
        columns: Sequence[str] | None = None,
        drop: Sequence[str] = (),
        reading: Reading | None = None,
    ) -> None:
        self.degree = degree
        self.interactions = interactions
        self.penalty = penalty
        self.cv = cv
        self.rule = rule
        self.family = family
        self.exposure = exposure
        self.weights = weights
        self.standardize = standardize
        self.intercept = intercept
        self.solver = solver
        self.columns = columns
        self.drop = drop
        self.reading = reading

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        """`groups` keeps each group's rows on one side of every split."""
        with _as_refusal():
            if y is None:
                raise ValueError(
                    "This estimator requires y to be passed, but the target y is None."
                )
            X = self._checked(X, reset=True)
            as_given = _is_plain(y, 1, "biufU") or _is_masked(y)
            y = self._target(y if as_given else column_or_1d(y, warn=True))
            settings = {name: getattr(self, name) for name in _SETTINGS}
            settings["cv"] = self._splits(X, y, groups)
        if sample_weight is not None:
            if self.weights is not None:
                raise SnugfitError("Give either weights or sample_weight, not both.")
            settings["weights"] = sample_weight
        if exposure is not None:
            if self.exposure is not None:
                raise SnugfitError("Give the exposure either as a setting or to fit, not both.")
            settings["exposure"] = exposure
        self.result_ = fit(X, y, task=self._task, **settings)
        return self

    def _target(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    def _checked(self, X: Any, reset: bool) -> Any:
        """Frames go through as they are, with their categories and gaps."""
        if _is_plain(X, 2, "biuf") and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        if is_table(X) or _is_masked(X):
            return validate_data(self, collected(X), reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)

    def _splits(self, X: Any, y: Any, groups: Any) -> Any:
        cv = self.cv
        if groups is None:
            return cv
        if isinstance(cv, Integral) or (isinstance(cv, str) and cv == "auto"):
            return Groups(groups, DEFAULT_FOLDS if cv == "auto" else int(cv))
        if isinstance(cv, str) or not hasattr(cv, "split"):
            raise ValueError("With groups, cv must be 'auto', a number of folds or a splitter.")
        return list(cv.split(X, y, groups))

    def _new_rows(self, X: Any) -> Any:
        if not hasattr(self, "result_"):
            check_is_fitted(self, "result_")
        with _as_refusal():
            return self._checked(X, reset=False)

    def predict(self, X: Any, exposure: Any = None) -> NDArray[Any]:
        X = self._new_rows(X)
        return self.result_.predict(X, exposure)

    @property
    def terms_(self) -> list[str]:
        """What each entry of `coef_` multiplies. With `degree=1` on numbers, the columns."""
        return self.result_.terms

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


_SETTINGS = tuple(inspect.signature(_Estimator).parameters)


class Regressor(RegressorMixin, _Estimator):
    """Takes the keywords of `fit`. `result_` is the full `Fit`."""

    _task = "regression"

    @property
    def coef_(self) -> Floats:
        return self.result_.coef

    @property
    def intercept_(self) -> float:
        return self.result_.intercept


class Classifier(ClassifierMixin, _Estimator):
    """Takes the keywords of `fit`. `result_` is the full `Fit`."""

    _task = "classification"

    def _target(self, y: NDArray[Any]) -> NDArray[Any]:
        # Gaps are for `fit` to deal with, and would trip this check.
        if y.dtype.kind == "f":
            check_classification_targets(y[np.isfinite(y)])
        return y

    def predict_proba(self, X: Any) -> Floats:
        X = self._new_rows(X)
        return self.result_.predict_proba(X)

    @property
    def classes_(self) -> Any:
        return self.result_.classes

    @property
    def coef_(self) -> Floats:
        """A row for each class, or a single row for two."""
        return np.atleast_2d(self.result_.coef)

    @property
    def intercept_(self) -> Floats:
        return np.atleast_1d(self.result_.intercept)
