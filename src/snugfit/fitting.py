"""`fit`: the front door, which only wires the other parts together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from snugfit.columns.dataset import Dataset
from snugfit.columns.indicators import with_indicators
from snugfit.columns.prepare import prepare
from snugfit.columns.selection import Selection
from snugfit.diagnosis.selection import copy_notes
from snugfit.diagnosis.study import Study
from snugfit.diagnosis.training import Training
from snugfit.diagnosis.trust import trust_notes
from snugfit.diagnosis.zero_levels import zero_level_notes
from snugfit.families import as_family
from snugfit.model.decision import checked_threshold, require_two_classes
from snugfit.model.model import Model
from snugfit.result import Fit
from snugfit.rows.threads import own_threads
from snugfit.search.many_levels import suits_sparse_indicators
from snugfit.search.problems import problem_of
from snugfit.search.run import has_shortcut, run_search
from snugfit.spec.errors import warn_of
from snugfit.spec.monotone import monotone_of
from snugfit.spec.reading import Reading
from snugfit.spec.request import GradientDescent, Request
from snugfit.spec.weights import weighting_of
from snugfit.validation.schemes import (
    columns_set_aside,
    goes_by_position,
    keeping_copies_together,
    make_validation,
)
from snugfit.validation.splits import NOT_VALIDATED

_USUAL_READING = Reading()


def fit(
    X: Any,
    y: Any,
    *,
    degree: Any = "auto",
    shapes: Any = None,
    interactions: Any = "auto",
    monotone: Any = None,
    penalty: Any = "ridge",
    cv: Any = "auto",
    rule: str = "auto",
    task: str = "auto",
    family: Any = "auto",
    positive: Any = None,
    threshold: float | None = None,
    reference: Mapping[str, Any] | None = None,
    exposure: Any = None,
    weights: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    solver: GradientDescent | None = None,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    reading: Reading | None = None,
    scheduler: Any = None,
) -> Fit:
    """Find the model of y that neither underfits nor overfits.

    A number fixes a setting, a list searches it, and leaving it out finds it.

    Parameters
    ----------
    X : an array, a sparse matrix, a data frame, a Dask collection, or a path or glob of files.
    y : the values or labels to predict, or the name of their column in X.
    degree : an int, an iterable of them, or "auto", which finds a line, one polynomial or a sum
        of shapes.
    shapes : asks for a sum of shapes. It is "line", "curve", "levels" or a `Cycle` for every
        numeric column, or a mapping of those by column. Columns that it leaves out are found.
    interactions : whether inputs may act together; or, for a sum of shapes, a list of the only
        pairs and triples of columns that do.
    monotone : maps columns to "rising" or "falling", which the prediction then is in every row.
    penalty : None, "ridge", "lasso", "elastic-net" or "subset"; or, with settings, a `Ridge`,
        `Lasso`, `ElasticNet` or `Subset`. A list of these searches each on the same splits.
    cv : "auto", "loo", a number of folds, (train, test) index pairs, a scikit-learn splitter,
        `Groups`, `TimeOrder` or `Holdout`.
    rule : how to choose: "auto", "min", "one-se", "aic" or "bic".
    task : "auto", "regression" or "classification".
    family : the likelihood, such as "poisson". "auto" is squared error, or log loss for classes.
    positive : which of two classes is the event. It then comes second in `classes`.
    threshold : the probability above which the event is predicted. Left out, it is 0.5.
    reference : a mapping from a category to the level that its others are measured against.
    exposure : what multiplies each row's mean under a log link, or the name of that column.
    weights : each row's relative precision, or the name of that column. `Counts` says that rows
        repeat, and `Sigma` gives their known standard deviations.
    standardize : whether the penalty ignores each column's unit and origin.
    intercept : whether the model has a constant term.
    solver : None for the fastest exact method, or a `GradientDescent`.
    columns, drop : the only columns to use as inputs, and those not to use.
    reading : what a file cannot tell of itself, such as its markers for missing values.
    scheduler : the address or client of a Dask cluster, whose workers then read the files.
    """
    options = {"rule": rule, "standardize": standardize, "intercept": intercept, "solver": solver}
    request = Request.of(
        degree, penalty, interactions, shapes, monotone=monotone_of(monotone), **options
    )
    all_levels = all(each.penalty.shrinks for each in request.singly)
    aside, reading = columns_set_aside(cv), reading or _USUAL_READING
    weights, weighting = weighting_of(weights)
    selection = Selection(
        weights,
        task,
        columns,
        drop,
        aside,
        reading,
        all_levels,
        scheduler,
        as_family(family),
        exposure,
        weighting,
        indexed=True,
        positive=positive,
        reference=reference,
        ordered=goes_by_position(cv),
    )
    with own_threads():
        data = prepare(X, y, selection)
        if threshold is None:
            return Fit(_run_study(data, request, cv))
        require_two_classes(data.target.name, data.target.classes)
        threshold = checked_threshold(threshold)
        return Fit(_run_study(data, request, cv).with_threshold(threshold))


def _run_study(data: Dataset, request: Request, cv: Any) -> Study:
    """Search for the model, or fit the fixed one, and warn of what puts it in doubt."""
    lone = request.fixed and data.rows.count == 1 and isinstance(cv, str)
    sparse = not (isinstance(cv, str) and cv == "loo") and suits_sparse_indicators(data, request)
    shortcut = has_shortcut(data, request) and not sparse
    validation, notes = (NOT_VALIDATED, []) if lone else make_validation(cv, data, shortcut)
    if validation.automatic and not request.fixed:
        validation, notes = keeping_copies_together(data) or (validation, notes)
    if sparse and request.degrees:
        data = with_indicators(data, sparse=True)
    outcome = run_search(data, request, NOT_VALIDATED if request.fixed else validation)
    if outcome.by_penalty:
        request = replace(request, penalty=request.penalties[outcome.best_penalty])
    data = outcome.data or data
    validation = problem_of(data, request, validation).validation
    model = Model(
        data.encoding,
        outcome.formula,
        data.target.name,
        data.target.classes,
        outcome.degree,
        request.penalty.name,
        outcome.choice.lam,
        outcome.ranges,
        family=outcome.family,
        exposure=data.target.exposure,
    )
    notes = [*data.notes, *notes, *outcome.notes, *copy_notes(outcome)]
    notes += zero_level_notes(data, outcome)
    distrust = [] if request.fixed else trust_notes(data, outcome)
    notes += distrust
    warn_of(notes)
    study = Study(model, Training(data, request, validation, outcome, notes))
    if outcome.ranges is not None or distrust:
        study.inspect_inputs()
    return study
