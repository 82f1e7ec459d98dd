"""How far the likelihood overstates each component's evidence, where its assumptions fail.

It takes the rows as independent, with one dispersion for them all. Each function here gives a
factor for every dense component, by which its chi-squared is divided.
"""

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.objective import scaled_product
from snugfit.spec.arrays import Floats, Ints
from snugfit.terms.shapes.components import Component
from snugfit.validation.scoring import HeldOut


def _effect(fit: Posterior, component: Component) -> Floats:
    """(outputs, sampled rows): what the component adds to the scores."""
    place = fit.objective.layout.places[component]
    return scaled_product(fit.point.coef[:, place], fit.objective.terms[place])


def from_long_tails(fit: Posterior) -> Floats:
    """Return the variance inflation of each interaction, from the residuals of its own rows.

    Costs and counts have long tails, and scatter more where they are large. An interaction that
    rests on a few such rows has less evidence than one dispersion for all the rows would give it.
    """
    objective, dense = fit.objective, fit.objective.layout.dense
    family, block, excess = objective.family, objective.sample.block, np.ones(len(dense))
    products = [at for at, component in enumerate(dense) if component.kind == "product"]
    if family.reports_squares or family.has_classes or not products:
        return excess
    # The fit has bent toward those very rows, so their residuals are taken as if left out.
    mean = family.value_and_mean(fit.left_out_scores, block.y)[1]
    observed = family.gradient(mean, block.y)[0] ** 2 * block.counts * objective.weights
    expected = family.information(mean, block.y)[0] * objective.weights * fit.dispersion
    for at in products:
        squares = _effect(fit, dense[at])[0] ** 2
        excess[at] = max(squares @ observed / max(squares @ expected, 1e-300), 1)
    return excess


def from_groups(fit: Posterior, held: HeldOut, groups: Ints) -> Floats:
    """Return each component's design effect, for errors that are correlated within groups.

    A component that is level within each group learns from the groups, not from the rows. One that
    varies within them loses nothing.

    held : held-out scores from before the component was added. They give each group's mean error.
    groups : the group of every row.
    """
    objective, sample = fit.objective, fit.objective.sample
    at = sample.numbers.searchsorted(held.numbers)
    group = np.unique(groups[held.numbers], return_inverse=True)[1]
    slopes = objective.family.gradient(held.mean, held.y) * held.weights
    means = np.array([np.bincount(group, own) for own in slopes]) / np.bincount(group)
    expected = fit.dispersion * (fit.hessian.weights * sample.chances)[:, at]
    excess = np.ones(len(objective.layout.dense))
    for place, component in enumerate(objective.layout.dense):
        effect = _effect(fit, component)[:, at]
        totals = np.array([np.bincount(group, own) for own in effect])
        shared = ((totals * means) ** 2).sum() / max(np.vdot(effect**2, expected), 1e-300)
        excess[place] = max(shared, 1)
    return excess
