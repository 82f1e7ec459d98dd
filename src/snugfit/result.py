"""`Fit`, the public face of a fitted model and its diagnostics."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from snugfit.columns.dataset import ColumnUse
from snugfit.columns.encoding import Encoding
from snugfit.diagnosis.effects import LEVEL
from snugfit.diagnosis.metrics import Score
from snugfit.diagnosis.overview import Overview, overview_of
from snugfit.diagnosis.study import Study
from snugfit.diagnosis.thresholds import threshold_table
from snugfit.diagnosis.verdict import Verdict
from snugfit.families.family import Family
from snugfit.model.decision import require_two_classes
from snugfit.model.model import Model
from snugfit.printing import notebook, text
from snugfit.rows.source import SAMPLE_ROWS
from snugfit.solvers.descent.path import DescentPath
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.results import ResultTable


class Fit:
    """The result of `fit`. What needs more work than the fit itself is computed on first use.

    kind : "linear", "polynomial" or "shapes".
    degree, lam : what was chosen. With no penalty, or a subset, `lam` is 0. A sum of shapes has
        no degree, and its `lam` multiplies every penalty that was learned.
    train_error : the mean squared error, the mean log loss, or a named family's mean error.
    rows : how many were used.
    target_mean : the mean of a numeric target, and None for classes.
    uses : how each column of a table was read and used.
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        outcome, data = study.outcome, study.data
        self.kind: str = outcome.choice.path.design.kind
        self.degree: int | None = outcome.degree
        self.lam: float = outcome.choice.lam
        self.train_error: float = outcome.train_error
        self.rows: int = data.rows.count
        self.target_mean: float | None = data.target.mean if data.target.classes is None else None
        self.uses: Sequence[ColumnUse] = data.uses
        path = outcome.choice.path
        self._history = path.descent.history if isinstance(path, DescentPath) else None
        self._cv_error = None if study.request.fixed else outcome.cv_error
        self._overview: Overview | None = None

    @property
    def model(self) -> Model:
        """The formula with its prediction intervals, and without the training rows."""
        return self._study.calibrated

    @property
    def encoding(self) -> Encoding:
        """The columns that the model reads, and the numeric inputs that it makes of them."""
        return self._study.model.encoding

    @property
    def terms(self) -> list[str]:
        return self._study.model.terms

    @property
    def coef(self) -> Floats:
        """Of each of `terms`, in the user's units. With many classes, a row for each."""
        return self._study.model.coef

    @property
    def intercept(self) -> Any:
        return self._study.model.intercept

    @property
    def size(self) -> int:
        """How many terms are not zero, besides the tails that act only beyond the range."""
        return self._study.model.size

    @property
    def dof(self) -> float:
        """The effective degrees of freedom, the intercept included."""
        return self._study.dof

    @property
    def family(self) -> Family:
        """The likelihood. It has a `name`, its `settings` and an `error_name`."""
        return self._study.model.family

    @property
    def classes(self) -> NDArray[Any] | None:
        return self._study.model.classes

    @property
    def positive(self) -> Any:
        """The event, which is the second of two classes. Otherwise None."""
        return self.classes[1] if self.classes is not None and len(self.classes) == 2 else None

    @property
    def threshold(self) -> float | None:
        """The probability above which the event is predicted. None without two classes."""
        return None if self.positive is None else self._study.model.threshold or 0.5

    def with_threshold(self, threshold: float) -> "Fit":
        """The same fit, whose predictions, model file and exports use this threshold."""
        return Fit(self._study.with_threshold(threshold))

    def thresholds(
        self, at: Any = None, miss_cost: float = 1, alarm_cost: float = 1
    ) -> ResultTable:
        """Precision, recall, lift and cost at each threshold, on held-out rows.

        at : the thresholds to show. Left out, they cover the range and include the cheapest.
        miss_cost, alarm_cost : the cost of an event that is missed, and of a false alarm.
        """
        study, model = self._study, self._study.model
        require_two_classes(model.target, model.classes, "A table of thresholds")
        return threshold_table(study.held_out, study.ties, model, at, miss_cost, alarm_cost)

    def predict(self, X: Any, exposure: Any = None) -> NDArray[Any]:
        """Without `exposure`, a model that has one reads it from the same column of X."""
        return self._study.inspected.model.predict(X, exposure)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes`."""
        return self._study.inspected.model.predict_proba(X)

    def predict_interval(
        self, X: Any, level: float = 0.9, exposure: Any = None, sigma: Any = None
    ) -> Floats:
        """(rows, 2): the ends of an interval that holds this share of new rows."""
        return self.model.predict_interval(X, level, exposure, sigma)

    def confidence_band(self, X: Any, level: float = 0.9, exposure: Any = None) -> Floats:
        """(rows, 2): a confidence interval for the mean at each row, and not for a new row.

        For two classes it is for the probability of the second.
        """
        return self._study.band.at(self._study.inspected.model, X, level, exposure)

    def inverse(self, y: Any, level: float = 0.9, sigma: float | None = None) -> Floats:
        """(values, 3): the value of the one input that gives each y, and its interval's ends.

        Each y is taken for one new reading, as noisy as those in training, unless `sigma` gives
        its standard deviation. With 0, it is an exact value of the mean.
        """
        return self._study.inversion.solve(y, level, sigma)

    def explain(self, X: Any, exposure: Any = None, of: Any = None) -> ResultTable:
        """A row for each row of X: the `base`, and what each shape adds to it.

        They add up to the prediction on the link's scale. With more than two classes they add up
        to the score of the row's `class`, which is its likeliest unless `of` names one.
        """
        return self._study.centred.explain(X, exposure, of)

    def score(self, X: Any, y: Any = None, exposure: Any = None) -> Score:
        """The error on other rows. Without `y`, X is a table that holds the target."""
        return self._study.score(X, y, exposure)

    @property
    def cv_error(self) -> float:
        """The error on held-out rows. After a search it is the winner's score."""
        if self._cv_error is None:
            self._cv_error = self._study.validated.cv_error
        return self._cv_error

    @property
    def held_out(self) -> Floats:
        """Each given row's prediction by a fit that left it out, or NaN if it was never tested.

        For two classes it is the probability of the second, and for more there is a column for
        each. With a `Holdout`, the rows are those of the holdout set.
        """
        return self._study.held_out_predictions.copy()

    @property
    def adjusted_error(self) -> float:
        """The error that `print` leads with: `cv_error`, plus a quick allowance for the search."""
        return self._study.adjusted_error

    @property
    def expected_error(self) -> float:
        """The error to expect on new rows: the whole search, repeated in outer folds."""
        return self._study.expected_error

    @property
    def r_squared(self) -> float | None:
        """The share of the target's variance that the fit removes on its training rows."""
        return self._study.closeness.r_squared if self.classes is None else None

    @property
    def worst_residual(self) -> float | None:
        """Actual less predicted, in the training row that is missed most. None for classes."""
        return self._study.closeness.worst if self.classes is None else None

    @property
    def chi_squared(self) -> float | None:
        """The sum of squared residuals, each in units of its own sigma. None without `Sigma`."""
        return self._study.chi_squared

    @property
    def accuracy(self) -> float | None:
        """The share of held-out rows whose class is predicted. None for a numeric target."""
        return None if self.classes is None else self._study.held_score.accuracy

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve on held-out rows. None unless there are two classes."""
        return None if self.classes is None else self._study.held_score.auc

    @property
    def curve(self) -> ResultTable:
        """A row for each candidate, in the order given."""
        return self._study.curve

    @property
    def coef_path(self) -> ResultTable:
        """The coefficients at each penalty or size, for the chosen degree."""
        return self._study.coef_path

    @property
    def kept_shares(self) -> Floats:
        """For each of `terms`, the share of half-samples of the rows whose fit has it."""
        return self._study.kept_shares

    @property
    def verdict(self) -> Verdict:
        """Equal to "underfit", "good", "overfit" or "no signal". Has `evidence` and `advice`."""
        return self._study.verdict

    @property
    def notes(self) -> list[str]:
        """What the user should know. Validating a fixed model may add to them."""
        return [note.text for note in self._study.inspected.notes]

    @property
    def doubts(self) -> list[str]:
        """The notes that put the result in doubt, which were also raised as warnings."""
        return [note.text for note in self._study.inspected.notes if note.doubt]

    @property
    def history(self) -> Floats | None:
        """Gradient descent's cost J before the first step and after each. Otherwise None."""
        return self._history

    @property
    def overview(self) -> Overview:
        """The plain record that `print` shows."""
        if self._overview is None:
            self._overview = overview_of(self._study)
        return self._overview

    def summary(self, level: float = 0.95) -> ResultTable:
        """The coefficients, the intercept first, with standard errors and intervals."""
        return self._study.summary if level == 0.95 else self._study.summary_at(level)

    def effects(self, level: float = LEVEL) -> dict[str, ResultTable]:
        """By each shape's name, a table of its columns' values, its `effect`, `low` and `high`."""
        study = self._study
        return dict(study.usual_effect_tables) if level == LEVEL else study.effect_tables(level)

    def importance(self) -> ResultTable:
        """How much each original column moves the prediction, the largest first."""
        return self._study.importance

    def learning_curve(self) -> ResultTable:
        """Training and validation error against the number of rows."""
        return self._study.learning_curve

    def bias_variance(self) -> ResultTable:
        """The held-out error across complexity, split into variance, and bias with noise."""
        return self._study.bias_variance

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """A Matplotlib figure. A kind that does not suit the model says which ones do."""
        from snugfit.pictures import output as pictures

        return pictures.plot(self._study, kind, ax, **options)

    def animate(self, path: str | os.PathLike[str], over: str | None = None) -> None:
        """Write a GIF with a frame for each "degree", "lam" or "step"."""
        from snugfit.pictures import output as pictures

        pictures.animate(self._study, path, over)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no network."""
        from snugfit.pictures import output as pictures

        pictures.report(self._study, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `load`."""
        self.model.save(path)

    def export(self, language: str, *, name: str | None = None, precision: str = "double") -> str:
        """The formula in "python", "c", "sql", "excel" or "latex". The options are for C."""
        return self._study.inspected.model.export(language, name=name, precision=precision)

    def details(self) -> str:
        """All that `print` shows, and what it leaves out to stay short."""
        return text.plain_text(self.overview, most=None)

    def __str__(self) -> str:
        return text.plain_text(self.overview) if self._can_describe else repr(self)

    @property
    def _can_describe(self) -> bool:
        return self._overview is not None or (self._study.has_rows and self.rows > 1)

    def __repr__(self) -> str:
        target = self._study.model.target
        form = "shapes" if self.degree is None else f"degree {self.degree}"
        return f"<Fit of {target!r}: {form}, lam {self.lam:.3g}, size {self.size}>"

    def __rich__(self) -> Any:
        return text.rich_text(self.overview)

    def _repr_html_(self) -> str | None:
        return notebook.notebook_html(self.overview) if self._can_describe else None

    def __deepcopy__(self, memo: Any) -> "Fit":
        return self  # Its results never change, and a copy would have to drop the rows.

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries no training rows, so what is most often wanted is worked out now."""
        wanted: list[Callable[[], object]] = [
            lambda: self.cv_error,
            self._study.keep_curve,
            lambda: self.model,
            lambda: self.dof,
        ]
        if self.rows <= SAMPLE_ROWS:
            wanted += [lambda: self.verdict, lambda: self.adjusted_error]
        for compute in wanted:
            with suppress(SnugfitError):
                compute()
        return self.__dict__


def study_of(fitted: Fit) -> Study:
    """The rows and the search behind a fit, for the parts of snugfit that take several fits."""
    return fitted._study
