"""Find the components that add too little to the evidence, by backward elimination.

Two components that say the same thing each look needless beside the other. So they are dropped one
at a time, the weakest first, and the posterior of the rest is updated after each.
"""

from collections import Counter

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior
from snugfit.spec.arrays import Bools, Floats
from snugfit.terms.shapes.components import Component

# A component whose terms, each taken alone, already clear its bar by this much is safe.
CLEAR = 15.0
# A component has proved real with this gain in log evidence.
FIRM = 2.5
# The gain that each sort needs at even odds of being real, and what each log of the odds adds.
BARS = {"smooth": 0.0, "rough": 0.0, "pair": 1.5, "triple": 0.5, "finer": 0.0}
ODDS = {"smooth": 0.5, "rough": 0.75, "pair": 1.0, "triple": 1.0, "finer": 0.75}


def _gain(coef: Floats, covariance: Floats) -> float:
    """The log Bayes factor for some terms (Savage and Dickey's ratio of densities at 0).

    coef, covariance : (outputs, terms) and (outputs, terms, terms), in units of the prior.
    """
    ridge = 1e-12 * np.eye(coef.shape[1])
    solved = np.linalg.solve(covariance + ridge, coef[..., None])[..., 0]
    outputs = len(coef)
    log_volume = np.linalg.slogdet(covariance + ridge)[1].sum() * max(outputs - 1, 1) / outputs
    return float(np.vdot(coef, solved) + log_volume) / 2


def sort_of(component: Component) -> str:
    """Return a component's category. Those of one have about the same chance of being real."""
    if component.kind == "product":
        return "finer" if component.band else "pair" if len(component.predictors) == 2 else "triple"
    if component.kind in ("line", "gap", "levels"):
        return "line"
    return "rough" if component.kind in ("rough", "detail") else "smooth"


def worth_keeping(
    fit: Posterior, excess: Floats, required: Bools, candidates: Counter[str]
) -> Bools:
    """Which components have evidence enough, given how many of their sort have proved real.

    Where most pairs of columns interact, one more needs little proof. Where few do, the best of
    many is likely to be luck.

    excess : by what factor the likelihood overstates each dense component's evidence.
    candidates : how many components of each sort these were picked from.
    """
    sorts = np.array([sort_of(component) for component in fit.objective.layout.components])
    firm = Counter(sorts[_eliminate(fit, excess, np.where(required, -np.inf, FIRM))].tolist())
    chance = {sort: (firm[sort] + 1) / (max(candidates[sort], firm[sort]) + 2) for sort in BARS}
    for sort in ("triple", "finer"):
        chance[sort] = max(chance[sort], chance["pair"] ** 2)
    bars = {s: max(bar + ODDS[s] * np.log(1 / chance[s] - 1), 0) for s, bar in BARS.items()}
    return _eliminate(
        fit, excess, np.where(required, -np.inf, [bars.get(sort, 0) for sort in sorts])
    )


def _eliminate(fit: Posterior, excess: Floats, bars: Floats) -> Bools:
    """Return which components survive backward elimination at these `bars` of log evidence."""
    layout, kept = fit.objective.layout, np.ones(len(bars), bool)
    rough = fit.gains()
    dense = len(layout.dense)
    kept[dense:] = rough[dense:] >= bars[dense:]
    suspects = np.flatnonzero(rough[:dense] < bars[:dense] + CLEAR * excess**2)

    def posterior(places: list[int]) -> tuple[Floats, Floats]:
        """These components' coefficients and covariance, in units of their priors."""
        terms = np.concatenate([np.arange(*layout.starts[at : at + 2]) for at in places])
        unit, first = np.sqrt(fit.penalties[terms]), terms.min()
        factors = [root[first:, terms] * unit for root in fit.covariance.roots]
        covariance = np.array([factor.T @ factor for factor in factors])
        return fit.point.coef[:, terms] * unit / fit.dispersion**0.5, covariance

    def margin(at: int, coef: Floats, covariance: Floats) -> float:
        return _gain(coef / excess[at] ** 0.5, covariance) - float(bars[at])

    margins = {at: margin(at, *posterior([at])) for at in suspects.tolist()}
    if not (weak := sorted((at for at in margins if margins[at] < 0), key=margins.__getitem__)):
        return kept
    # Each is judged given that those dropped before it are 0, as in a Cholesky factorisation.
    coef, covariance = posterior(weak)
    dropped, count, first = np.empty_like(covariance), 0, 0
    for at in weak:
        size = layout.starts[at + 1] - layout.starts[at]
        own, earlier = slice(first, first + size), dropped[:, :count, first:]
        cross = covariance[:, own, first:] - earlier[..., :size].swapaxes(1, 2) @ earlier
        if margin(at, coef[:, own], cross[..., :size]) < 0:
            whiten = np.linalg.inv(np.linalg.cholesky(cross[..., :size] + 1e-12 * np.eye(size)))
            rows = dropped[:, count : count + size, first:] = whiten @ cross
            coef[:, first:] -= (rows.swapaxes(1, 2) @ (whiten @ coef[:, own, None]))[..., 0]
            kept[at], count = False, count + size
        first += size
    return kept
