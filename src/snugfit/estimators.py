"""scikit-learn estimators: thin shells over `fit`."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snugfit.columns.sources import level_key
from snugfit.columns.target import in_sorted_order
from snugfit.fitting import fit
from snugfit.rows.reading import is_table, open_table
from snugfit.rows.reading.indexes import check_indexes
from snugfit.rows.reading.libraries import collected, frame_class
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note, SnugfitError, warn_of
from snugfit.spec.reading import Reading
from snugfit.spec.request import GradientDescent
from snugfit.spec.results import ResultTable
from snugfit.spec.validation import DEFAULT_FOLDS, Groups
from snugfit.spec.weights import Counts, Sigma
from snugfit.spec.words import counted

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise SnugfitError(
        "sf.Regressor and sf.Classifier need scikit-learn 1.7 or later. Install snugfit with its "
        "extra 'sklearn', or use sf.fit."
    ) from error

# The uses of a column that only training needs, so that new rows may come without it.
_TRAINING_ONLY = ("weights", "validation", "exposure", "dropped", "target")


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
    """Return whether an array has masked values, whose mask scikit-learn would drop."""
    return np.ma.isMaskedArray(values) and np.ma.is_masked(values)


def _can_have_gaps(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.kind == "f"


class _Estimator(BaseEstimator):
    _task: str

    def __init__(
        self,
        *,
        degree: Any = "auto",
        shapes: Any = None,
        interactions: Any = "auto",
        monotone: Any = None,
        penalty: Any = "ridge",
        cv: Any = "auto",
        rule: str = "auto",
        family: Any = "auto",
        positive: Any = None,
        threshold: float | None = None,
        reference: Mapping[str, Any] | None = None,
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
        self.shapes = shapes
        self.interactions = interactions
        self.monotone = monotone
        self.penalty = penalty
        self.cv = cv
        self.rule = rule
        self.family = family
        self.positive = positive
        self.threshold = threshold
        self.reference = reference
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
        """Fit the model. `groups` keeps each group's rows on one side of every split."""
        with _as_refusal():
            if y is None:
                raise ValueError(
                    "This estimator requires y to be passed, but the target y is None."
                )
            X = self._checked(X, reset=True)
            # A series keeps its index, and the type of its categories or durations.
            series = frame_class(y) in ("pandas.Series", "polars.Series")
            as_given = series or _is_plain(y, 1, "biufU") or _is_masked(y)
            if not series:
                _check_pairing(X, y)
            y = y if as_given else column_or_1d(y, warn=True)
            self._check_target(y)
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
        self.result_ = fit(self._with_gaps_marked(X), y, task=self._task, **settings)
        self._note_target(y, weighted=settings["weights"] is not None)
        return self

    def _check_target(self, y: Any) -> None:
        """Refuse a target that does not suit this kind of estimator."""

    def _note_target(self, y: Any, weighted: bool) -> None:
        """Keep what this kind of estimator must know of the target, beyond `result_`."""

    def _with_gaps_marked(self, X: Any) -> Any:
        """Return an array that has NaNs as a table, since `fit` accepts gaps only in tables.

        For an array with none, remember the columns' means, to fill any gaps in new rows.
        """
        self._means = None
        if not _can_have_gaps(X):
            return X
        with np.errstate(all="ignore"):
            means = np.full(len(X), 1 / len(X), X.dtype) @ X
        if np.isnan(means).any():
            return {f"x{at}": column for at, column in enumerate(X.T)}
        self._means = means
        return X

    def _checked(self, X: Any, reset: bool) -> Any:
        """Validate X as scikit-learn does, but leave a frame its categories and gaps."""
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
        if self._lacks_only_training_columns(X):
            return X
        with _as_refusal():
            X = self._checked(X, reset=False)
        if type(X) is np.ndarray and self._training_only:
            # The model would count its columns' positions without some of those.
            return dict(zip(self._features, X.T, strict=True))
        if self._means is not None and _can_have_gaps(X) and np.isnan(X.min()):
            gaps = np.isnan(X)
            text = f"X has {counted(int(gaps.sum()), 'gap')}, filled with the means in training."
            warn_of([Note(text, doubt=True)])
            return np.where(gaps, self._means, X)
        return X

    @property
    def _features(self) -> list[str]:
        """The name that the model knows each of X's columns by."""
        uses = self.result_.uses
        return [use.name for use in uses] or [f"x{at}" for at in range(self.n_features_in_)]

    @property
    def _training_only(self) -> set[str]:
        return {use.name for use in self.result_.uses if use.use in _TRAINING_ONLY}

    def _lacks_only_training_columns(self, X: Any) -> bool:
        """Whether X is a table of the features, less some such as the weights or the groups."""
        if not (is_table(X) and (optional := self._training_only)):
            return False
        names = set(open_table(X, empty_rows=True).names)
        return set(self._features) - optional <= names < set(self._features)

    def predict(self, X: Any, exposure: Any = None) -> NDArray[Any]:
        X = self._new_rows(X)
        return self.result_.predict(X, exposure)

    def explain(self, X: Any, exposure: Any = None, of: Any = None) -> ResultTable:
        """What each shape adds to each row's prediction, as `Fit.explain` gives it."""
        X = self._new_rows(X)
        return self.result_.explain(X, exposure, of)

    def _layout(self) -> list[tuple[str, int]]:
        """The entries of `coef_`, each as its name and its index among the model's terms, or -1.

        Each feature has one, in order, since scikit-learn pairs the two by position.
        """
        encoding, terms = self.result_.encoding, self.result_.terms
        own = {source.column.name: source.inputs[0].name for source in encoding.used}
        left = {term: at for at, term in enumerate(terms)}
        # A polynomial that the search found holds its inputs within their range.
        own = {name: term if term in left else f"clip({term})" for name, term in own.items()}
        layout = [
            (own[name], left.pop(own[name])) if own.get(name) in left else (name, -1)
            for name in self._features
        ]
        gaps = {made.name for made in encoding.inputs if made.kind == "missing"}
        return layout if left.keys() <= gaps else [*layout, *left.items()]

    def _coef(self) -> Floats:
        """(outputs, entries of `terms_`)."""
        coef = np.pad(np.atleast_2d(self.result_.coef), [(0, 0), (0, 1)])
        return coef[:, [at for _, at in self._layout()]]

    @property
    def terms_(self) -> list[str]:
        """What each entry of `coef_` multiplies: each feature in turn, then any further terms."""
        return [name for name, _ in self._layout()]

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of `result_.importance()`, whatever terms are made of it."""
        table = self.result_.importance()
        shares = dict(zip(table["column"].tolist(), table["share"].tolist(), strict=True))
        return np.array([shares.get(name, 0.0) for name in self._features])

    def __getstate__(self) -> Any:
        """Compute the importances before pickling, since a pickle carries no training rows."""
        if hasattr(self, "result_"):
            with suppress(SnugfitError):
                self.result_.importance()
        return super().__getstate__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


_SETTINGS = tuple(inspect.signature(_Estimator).parameters)


class Regressor(RegressorMixin, _Estimator):
    """A scikit-learn regressor that takes the keywords of `fit`. `result_` is the full `Fit`."""

    _task = "regression"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as in scikit-learn."""
        _check_pairing(X, y, sample_weight)
        return super().score(X, y, sample_weight)

    @property
    def coef_(self) -> Floats:
        return self._coef()[0]

    @property
    def intercept_(self) -> float:
        return self.result_.intercept


class Classifier(ClassifierMixin, _Estimator):
    """A scikit-learn classifier that takes the keywords of `fit`. `result_` is the full `Fit`."""

    _task = "classification"

    def _check_target(self, y: Any) -> None:
        # Gaps are for `fit` to deal with, and would trip this check.
        if (values := np.asarray(y)).dtype.kind == "f":
            check_classification_targets(values[np.isfinite(values)])

    def _note_target(self, y: Any, weighted: bool) -> None:
        """Set `classes_`, and the position in it of each class that the model has.

        A class whose rows all have weight 0 is not in the model, but is in `classes_`.

        Those are sorted, as scikit-learn's scorers assume, whichever of them is `positive`.
        """
        fitted: Any = self.result_.classes
        self.classes_, self._modelled = fitted, list(range(len(fitted)))
        if self.positive is not None and in_sorted_order(fitted.tolist()) != fitted.tolist():
            self.classes_, self._modelled = fitted[::-1], [1, 0]
        if not weighted:
            return
        own, known = fitted.tolist(), {level_key(label) for label in fitted.tolist()}
        labels = set(np.asarray(y).tolist())
        absent = [label for label in labels if _is_label(label) and level_key(label) not in known]
        if absent:
            every = in_sorted_order([*own, *absent])
            self.classes_ = np.array(every, object if fitted.dtype == object else None)
            self._modelled = [every.index(label) for label in own]

    def _for_every_class(self, values: Floats, absent: float) -> Floats:
        """Spread `values`, whose first axis runs over the model's classes, over `classes_`."""
        if self._modelled == [1, 0] and len(self.classes_) == 2:
            return -values if len(values) == 1 else values[::-1]
        if len(self._modelled) == len(self.classes_):
            return values
        # Two classes have one score, which is the second's against 0 for the first.
        spread = np.full((len(self.classes_), *values.shape[1:]), absent)
        spread[self._modelled[0]] = 0
        spread[self._modelled[-len(values) :]] = values
        return spread

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, as in scikit-learn."""
        _check_pairing(X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        X = self._new_rows(X)
        return self._for_every_class(self.result_.predict_proba(X).T, 0.0).T

    @property
    def coef_(self) -> Floats:
        """A row for each class, or a single row for two."""
        return self._for_every_class(self._coef(), 0.0)

    @property
    def intercept_(self) -> Floats:
        return self._for_every_class(np.atleast_1d(self.result_.intercept), -np.inf)


def _check_pairing(X: Any, y: Any, weights: Any = None) -> None:
    """Check the indexes of pandas objects, which scikit-learn would pair by position."""
    warn_of(check_indexes({"X": X, "y": y, "the weights": weights}))


def _is_label(value: Any) -> bool:
    """Return whether a value is a class label, and not None, NaN, NA or blank text."""
    return (
        bool(value.strip())
        if isinstance(value, str)
        else isinstance(value, Real) and value == value
    )
