"""Rank several fits of the same rows by their errors on the same splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np

from snugfit.diagnosis.held_out import every_held_out
from snugfit.diagnosis.resampling import fixed_problem
from snugfit.diagnosis.same_rows import unrelated_columns
from snugfit.diagnosis.study import Study
from snugfit.diagnosis.training import unchanged_rows
from snugfit.families.family import Family
from snugfit.families.gaussian import Gaussian
from snugfit.rows.reading.cells import text_of
from snugfit.solvers.routes import fit_paths
from snugfit.solvers.shapes.validating import leaves_one_out
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.results import ResultTable
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import compare, independent_units
from snugfit.validation.schemes import default_folds
from snugfit.validation.scoring import HeldOut
from snugfit.validation.splits import Validation

# One needless term raises the error by up to about this many times the error of a single row.
ONE_TERM = 2.0

_SAME_ROWS = "Errors can be compared only on the same rows and target: fit every model on those."


def _targets(study: Study, classes: Sequence[str], holdout: bool = False) -> Floats:
    """Each row's target or, for classes, its place among these labels."""
    rows = study.validation.holdout if holdout else study.data.rows
    assert rows is not None
    y = np.concatenate(rows.reduce(lambda block: [block.y], 2**20))
    return np.array([classes.index(v) for v in _labels(study)])[y.astype(int)] if classes else y


def _labels(study: Study) -> list[str]:
    return [] if study.model.classes is None else list(map(text_of, study.model.classes))


def _require_same_rows(studies: Mapping[str, Study]) -> None:
    (name, first), *others = studies.items()
    data, labels = first.data, _labels(first)
    y = _targets(first, labels)
    for other, study in others:
        pair, count = f"{name!r} and {other!r}", study.data.rows.count
        if count != data.rows.count:
            fault = f"were fitted on {data.rows.count:,} and {count:,} rows"
        elif set(_labels(study)) != set(labels):
            fault = "do not predict the same classes, or only one of them predicts classes"
        elif (differing := ~np.isclose(_targets(study, labels), y, rtol=1e-6, atol=0)).any():
            fault = f"have different targets, first in {data.place(int(differing.argmax()))}"
        else:
            continue
        raise SnugfitError(f"{pair} {fault}. {_SAME_ROWS}")
    # Equal targets prove little if they are sorted classes, say.
    for name, other in combinations(studies, 2):
        if unrelated := unrelated_columns(studies[name], studies[other]):
            raise SnugfitError(
                f"{name!r} and {other!r} have the same targets but unrelated values of "
                f"{listed(unrelated, 4)}, so they were fitted on different rows. {_SAME_ROWS} "
                "If you replaced a column on purpose, give it a new name."
            )


def _leaves_one_out(study: Study) -> bool:
    validation = study.validated.problem.validation
    return leaves_one_out(validation) if study.model.degree is None else validation.kind == "loo"


def _same_splits(one: Validation, other: Validation) -> bool:
    if not one.kind == other.kind == "folds":
        return False
    mine, theirs, rows = one.folds, other.folds, np.arange(one.rows)
    same_sides = np.array_equal(mine.sides, theirs.sides)
    return same_sides and np.array_equal(mine.cell_of(rows), theirs.cell_of(rows))


def _require_one_holdout(studies: Mapping[str, Study]) -> None:
    name, first = next((name, s) for name, s in studies.items() if s.validation.holdout)
    y = _targets(first, _labels(first), holdout=True)
    for other, study in studies.items():
        if not (
            study.validation.holdout
            and np.array_equal(_targets(study, _labels(first), holdout=True), y)
        ):
            raise SnugfitError(
                f"{name!r} was validated on a holdout set, and {other!r} was not validated on the "
                "same one. Give every fit the same cv."
            )


def _shared_validation(studies: Mapping[str, Study]) -> tuple[Validation, list[HeldOut]]:
    """Choose the splits, and give each model's held-out scores on them.

    Splits that follow groups or time come first, since shuffled ones would leak.
    """
    each = list(studies.values())
    own = [study.validated.problem.validation for study in each]
    if any(validation.holdout for validation in own):
        _require_one_holdout(studies)
        return own[0], [study.held_out for study in each]
    if all(map(_leaves_one_out, each)):
        return Validation("loo", "leave-one-out"), [study.held_out for study in each]
    folded = [validation for validation in own if validation.kind == "folds"]
    folded.sort(key=lambda v: (not v.structured, v.automatic))
    shared = replace(folded[0] if folded else default_folds(each[0].data)[0], automatic=False)
    return shared, [
        study.held_out
        if _same_splits(validation, shared) and not _leaves_one_out(study)
        else _revalidated(study, shared)
        for study, validation in zip(each, own, strict=True)
    ]


def _revalidated(study: Study, validation: Validation) -> HeldOut:
    """Refit the chosen model in each of these splits, with its settings as they are."""
    choice = study.validated.choice
    problem = replace(fixed_problem([choice], choice.path.problem.rows), validation=validation)
    return every_held_out(Choice(fit_paths(problem, [choice.path.design])[0], 0))


def _on_one_scale(held: Mapping[str, HeldOut]) -> tuple[Family, list[HeldOut]]:
    """Choose the loss that measures every model, and restate their scores for it."""
    (name, first), *_ = held.items()
    family = first.family
    for other, each in held.items():
        if len({0.5 if f.level is None else f.level for f in (family, each.family)}) > 1:
            raise SnugfitError(
                f"{name!r} and {other!r} predict different quantiles of the target, or one of "
                "them its mean, so no error is fair to both. Compare fits of the same family."
            )
    if family.has_classes:
        return family, list(held.values())
    if all(each.family.name == family.name for each in held.values()):
        return family, [each._replace(family=family) for each in held.values()]
    return Gaussian(), [
        each._replace(scores=each.mean, family=Gaussian()) for each in held.values()
    ]


def ranking(studies: Mapping[str, Study], level: float) -> ResultTable:
    """A row for each model, best first, with its paired gap to the best."""
    from scipy.special import stdtrit

    first = next(iter(studies.values()))
    for study in studies.values():
        study.data.check_unchanged()
    with unchanged_rows(first.data):
        _require_same_rows(studies)
        validation, held = _shared_validation(studies)
    family, held = _on_one_scale(dict(zip(studies, held, strict=True)))
    numbers = reduce(np.intersect1d, [each.numbers for each in held])
    held = [each.among(numbers) for each in held]
    weights = held[0].weights
    reweighted = any(not np.array_equal(each.weights, weights) for each in held)
    held = [each._replace(weights=weights) for each in held]
    order = np.argsort([each.errors @ weights for each in held], kind="stable")
    problem = replace(first.validated.problem, validation=validation)
    gaps = [compare(problem, held[at], held[order[0]]) for at in order]
    excess, se = np.array([(gap.excess, gap.se) for gap in gaps]).T
    units = independent_units(validation, numbers)
    count = len(numbers if units is None else np.unique(units))
    if units is None and problem.weighting == "counts":
        # A row that stands for several is that many independent ones.
        errors = np.array([held[at].errors for at in order])
        count = max(int(weights.sum()), 2)
        se = np.sqrt((errors - errors[0] - excess[:, None]) ** 2 @ weights / count / (count - 1))
    # The best is picked on the same rows, so every pair shares the risk (Bonferroni's correction).
    pairs = len(held) * (len(held) - 1) / 2
    reach = se * stdtrit(max(count - 1, 1), 1 - (1 - level) / (2 * pairs))
    names = np.array(list(studies))
    caption = (
        f"The error is the {family.error_name}, {'on' if validation.holdout else 'by'} "
        f"{validation.label}{f', with the weights of {str(names[0])!r}' * reweighted}. A model is "
        f"worse if its gap to the best is beyond chance at the {level * 100:g}% level."
    )
    columns = {"model": names[order], "error": [gap.error for gap in gaps], "gap": excess}
    # Between nearly identical models the standard error vanishes, and any gap would be beyond it.
    trifle = gaps[0].error * ONE_TERM / max(len(numbers), count)
    worse = excess > np.maximum(reach, trifle) + problem.negligible_error
    return ResultTable(columns | {"gap_se": se, "worse": worse}, caption)
