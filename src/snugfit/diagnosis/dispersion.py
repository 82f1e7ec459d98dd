"""How far rows scatter about the fit, which scales the coefficients' standard errors."""

from typing import NamedTuple

from snugfit.rows.source import Block, block_rows
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats

# The estimate replaces a dispersion of 1 if it is above this, with a p-value below this.
MATERIAL_EXCESS, SIGNIFICANCE = 1.25, 0.001


class Dispersion(NamedTuple):
    """An estimate of the dispersion.

    value : the factor on the covariance from `Path.covariance_factor`.
    dof : the degrees of freedom of the estimate, or infinite if the dispersion is known.
    remark : what the summary should say of it, if anything.
    """

    value: float
    dof: float
    remark: str = ""


def chi_squared_tail(total: float, dof: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(dof, total))


def is_excessive(total: float, dof: float) -> bool:
    """Whether a chi-squared total is clearly and materially above its degrees of freedom."""
    return total > MATERIAL_EXCESS * dof and chi_squared_tail(total, dof) < SIGNIFICANCE


def _pearson(outcome: Outcome) -> float:
    """The weighted sum of the rows' squared Pearson residuals."""
    rows, family, formula = outcome.problem.rows, outcome.problem.family, outcome.formula
    if family.quadratic:
        return outcome.problem.weight * outcome.train_error

    def of_block(block: Block) -> Floats:
        mean = family.mean(formula.linear_predictor(block))
        return family.scatter(mean, block.y)[0] @ block.counts

    return float(rows.reduce(of_block, block_rows(rows.width)))


def dispersion(outcome: Outcome) -> Dispersion:
    """Estimate the dispersion. The fit must have some residual degrees of freedom."""
    problem, family, known = outcome.problem, outcome.problem.family, float("inf")
    spare = problem.observations - outcome.dof
    if family.has_classes:
        return Dispersion(problem.weight / problem.observations, known)
    if not family.is_likelihood:
        return Dispersion(problem.observations / spare, spare, "They are sandwich estimates.")
    total = _pearson(outcome)
    estimate = total / spare
    excessive = is_excessive(total, spare)
    if problem.weighting == "sigma":
        remark = f"The rows scatter {estimate**0.5:.2g} times as far, so they are too small."
        return Dispersion(
            1.0, known, f"They follow from the given sigmas. {remark * excessive}".strip()
        )
    # Relative weights leave a likelihood no scale of its own.
    if family.unit_dispersion and problem.weight == problem.observations:
        if not excessive:
            return Dispersion(1.0, known)
        return Dispersion(
            estimate,
            spare,
            f"The rows are overdispersed, with {estimate:.3g} times the variance that the "
            f"{family.name} family expects, and the standard errors allow for that.",
        )
    remark = (
        "" if family.quadratic else f"The dispersion, by Pearson's estimate, is {estimate:.3g}."
    )
    return Dispersion(estimate, spare, remark)
