"""Tables of coefficients: their uncertainty, and their path."""

from typing import Any

import numpy as np

from snugfit.diagnosis.dispersion import Dispersion, dispersion
from snugfit.diagnosis.selection import Stability
from snugfit.families.links import MAX_EXPONENT
from snugfit.model.model import Model
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.results import ResultTable
from snugfit.validation.path import Path

TAILS = (
    "The rows with min and max are the slopes beyond the training range. They do not count "
    "toward the number of terms."
)


def _standard_errors(outcome: Outcome, model: Model) -> Floats | None:
    """Return standard errors, (outputs, 1 + terms), at a dispersion of 1, or None if invalid."""
    path, at = outcome.choice
    factor = path.covariance_factor(at)
    if factor is None or outcome.problem.observations - outcome.dof < 0.5:
        return None
    basis, flat = path.design.basis, factor.reshape(-1, factor.shape[-1])
    errors = np.linalg.norm(basis.in_user_units(flat).reshape(factor.shape), axis=0)
    return _by_term(errors, path, model)


def _by_term(values: Floats, path: Path, model: Model) -> Floats:
    """Reorder values of the path's columns, (..., width), as the intercept and `model.terms`.

    A polynomial's tails are added after the search, so they get NaN.
    """
    if len(model.formula.parts) == 1:
        return values
    names = path.design.basis.names(model.encoding)[1:]
    position = {name: at for at, name in enumerate(names, start=1)}
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
    return padded[..., [0, *(position.get(name, -1) for name in model.terms)]]


def coefficient_rows(model: Model) -> Floats:
    """(outputs, 1 + terms), the intercept first."""
    return np.column_stack([np.atleast_1d(model.intercept), np.atleast_2d(model.coef)])


def _meaning(outcome: Outcome, scale: Dispersion | None, level: float) -> str:
    if outcome.problem.penalty.selects:
        return (
            "There are no standard errors, because choosing terms on the same rows makes the usual "
            "ones too small."
        )
    if outcome.degree is None:
        return (
            "A curve's coefficients are its values at its knots. Standard errors and "
            f"{level * 100:g}% intervals are Bayesian: they allow for the penalty's bias, and take "
            "the shapes and their penalties as given."
        )
    if scale is None:
        return "There are no standard errors, because the fit is not a unique, finite optimum."
    meaning = (
        f"Standard errors and {level * 100:g}% intervals show how these shrunken estimates would "
        "vary from sample to sample. They leave out the penalty's bias, so they are not confidence "
        "intervals for the true coefficients."
        if outcome.choice.lam
        else f"Classical standard errors and {level * 100:g}% confidence intervals."
    )
    if len(outcome.paths) > 1:
        meaning += " They take the chosen degree as given."
    problem = outcome.problem
    if problem.signs is not None:
        meaning += " They ignore the bounds on the slopes, and so err on the wide side."
    meaning = f"{meaning} {scale.remark}".strip()
    if problem.weight != problem.rows.count and problem.weighting != "sigma":
        counts = problem.weighting == "counts"
        meaning += f" The weights are taken as {'counts' if counts else 'relative precisions'}."
    if problem.validation.follows_dependence:
        meaning += " They assume independent rows, so with groups or time they may be too small."
    return meaning


def summary(
    outcome: Outcome, model: Model, level: float, kept: Stability | None, importance: ResultTable
) -> ResultTable:
    """The table of coefficients. `kept` is given if the penalty selects terms."""
    from scipy.special import stdtr, stdtrit

    if not 0 < level < 1:
        raise SnugfitError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    coef = coefficient_rows(model)
    path, at = outcome.choice
    errors, spare, scale, found = np.full(coef.shape, np.nan), np.inf, None, None
    if (posterior := path.coef_errors(at)) is not None:
        errors = _by_term(posterior, path, model)
    elif (found := _standard_errors(outcome, model)) is not None:
        scale = dispersion(outcome)
        errors, spare = found * scale.value**0.5, scale.dof
    reach = errors * stdtrit(spare, (1 + level) / 2)
    columns: dict[str, Any] = {"term": np.tile(["intercept", *model.terms], len(coef))}
    if len(coef) > 1 and model.classes is not None:
        columns["class"] = np.repeat(model.classes, coef.shape[1])
    numbers = {"coef": coef, "stderr": errors, "low": coef - reach, "high": coef + reach}
    if found is not None and not outcome.choice.lam and len(outcome.paths) == 1:
        with np.errstate(divide="ignore", invalid="ignore"):
            numbers["p_value"] = 2 * stdtr(spare, -np.abs(coef / errors))
    if ratio := model.family.ratio_name:
        names = {"coef": ratio, "low": "ratio_low", "high": "ratio_high"}
        numbers |= {
            new: np.exp(np.minimum(numbers[old], MAX_EXPONENT)) for old, new in names.items()
        }
    columns |= {name: values.ravel() for name, values in numbers.items()}
    if kept is not None:
        columns["kept"] = np.tile(np.append(1.0, kept_shares(kept, path, model)), len(coef))
    shares = zip(importance["column"], importance["share"], strict=True)
    caption = [
        _meaning(outcome, scale, level),
        *([kept.words] if kept else []),
        *[TAILS] * (not model.acts_within.all()),
        f"Effective degrees of freedom: {outcome.dof:.1f}.",
        f"Importance: {listed(f'{name} {share:.0%}' for name, share in shares) or 'none'}.",
    ]
    return ResultTable(columns, "\n".join(caption))


def kept_shares(kept: Stability, path: Path, model: Model) -> Floats:
    """(terms,): the share of the half-samples that kept each. A tail counts as kept if it acts."""
    shares = _by_term(np.append(1.0, kept.shares), path, model)[1:]
    return np.where(np.isnan(shares), np.atleast_2d(model.coef).any(axis=0), shares)


def coef_path(path: Path, model: Model) -> ResultTable:
    """A row per penalty or size of the path, and per class if there are many."""
    coefs, found = path.coefs(), path.candidates
    basis, outputs = path.design.basis, coefs.shape[1]
    columns = {name: np.repeat(v, outputs) for name, v in found.settings.items()}
    if outputs > 1 and model.classes is not None:
        columns["class"] = np.tile(model.classes, len(coefs))
    names = basis.names(model.encoding)
    for name, values in zip(
        names, basis.in_user_units(coefs.reshape(-1, basis.width)).T, strict=True
    ):
        columns[f"{name} (term)" if name in columns else name] = values
    return ResultTable(columns)
