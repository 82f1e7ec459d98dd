"""Find the components that add too little to the evidence, by backward elimination.

Two components that say the same thing each look needless beside the other. So they are dropped one
at a time, the weakest first, and the posterior of the rest is updated after each.
"""

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.objective import scaled_product
from snugfit.spec.arrays import Bools, Floats

# A component whose terms, each taken alone, already clear its bar by this much is safe.
CLEAR = 15.0


def _gain(coef: Floats, covariance: Floats) -> float:
    """The log Bayes factor for some terms (Savage and Dickey's ratio of densities at 0).

    coef, covariance : (outputs, terms) and (outputs, terms, terms), in units of the prior.
    """
    ridge = 1e-12 * np.eye(coef.shape[1])
    solved = np.linalg.solve(covariance + ridge, coef[..., None])[..., 0]
    outputs = len(coef)
    log_volume = np.linalg.slogdet(covariance + ridge)[1].sum() * max(outputs - 1, 1) / outputs
    return float(np.vdot(coef, solved) + log_volume) / 2


def _excess_noise(fit: Posterior) -> Floats:
    """(dense components,): how many times the usual noise the rows behind each interaction show.

    Costs and counts have long tails, and scatter more where they are large. An interaction that
    rests on a few such rows has less evidence than one dispersion for all the rows would give it.
    """
    objective, layout = fit.objective, fit.objective.layout
    family, block, excess = objective.family, objective.sample.block, np.ones(len(layout.dense))
    products = [at for at, component in enumerate(layout.dense) if component.kind == "product"]
    if family.quadratic or family.has_classes or not products:
        return excess
    # The fit has bent toward those very rows, so their residuals are taken as if left out.
    mean = family.value_and_mean(fit.left_out_scores, block.y)[1]
    observed = family.gradient(mean, block.y)[0] ** 2 * block.counts * objective.weights
    expected = family.information(mean, block.y)[0] * objective.weights * fit.dispersion
    for at in products:
        place = layout.places[layout.dense[at]]
        squares = scaled_product(fit.point.coef[0, place], objective.terms[place]) ** 2
        excess[at] = max(squares @ observed / max(squares @ expected, 1e-300), 1)
    return excess


def worth_keeping(fit: Posterior, bars: Floats) -> Bools:
    """Which components gain at least their own bar in log evidence."""
    layout, kept = fit.objective.layout, np.ones(len(bars), bool)
    rough = fit.gains()
    dense = len(layout.dense)
    kept[dense:] = rough[dense:] >= bars[dense:]
    excess = _excess_noise(fit)
    suspects = np.flatnonzero(rough[:dense] < bars[:dense] + CLEAR * excess**2)
    if not len(suspects):
        return kept
    ranges = [np.arange(layout.starts[at], layout.starts[at + 1]) for at in suspects]
    terms, ends = np.concatenate(ranges), np.cumsum([0, *map(len, ranges)]).tolist()
    own = dict(zip(suspects.tolist(), map(slice, ends, ends[1:]), strict=False))
    unit = np.sqrt(fit.penalties[terms])
    coef = fit.point.coef[:, terms] * unit / fit.dispersion**0.5
    factors = [root[terms[0] :, terms] * unit for root in fit.covariance.roots]
    covariance = np.array([factor.T @ factor for factor in factors])

    def margin(at: int) -> float:
        return _gain(coef[:, own[at]] / excess[at] ** 0.5, covariance[:, own[at], own[at]]) - float(
            bars[at]
        )

    margins = {at: margin(at) for at in own}
    for at in sorted((at for at in own if margins[at] < 0), key=margins.__getitem__):
        if margin(at) < 0:
            kept[at], cross = False, covariance[:, own[at]]
            block = cross[:, :, own[at]] + 1e-12 * np.eye(cross.shape[1])
            weights = np.linalg.solve(block, cross).swapaxes(1, 2)
            coef -= (weights @ coef[:, own[at], None])[..., 0]
            covariance -= weights @ cross
    return kept
