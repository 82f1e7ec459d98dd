"""Add components to a fit, or take some out, keeping the terms and the Hessian that it has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior, posterior_at
from snugfit.solvers.shapes.hessian import extended_gram
from snugfit.solvers.shapes.screening import Offer
from snugfit.solvers.shapes.sums import Sums
from snugfit.spec.arrays import Bools
from snugfit.terms.shapes.layout import Layout


def with_offers(fit: Posterior, offers: Sequence[Offer]) -> Posterior:
    """Return the fit with these components added, and their coefficients at 0."""
    old, hessian, outputs = fit.objective, fit.hessian, len(fit.point.coef)
    dense = [offer for offer in offers if not offer.component.is_diagonal]
    large = [offer for offer in offers if offer.component.is_diagonal]
    # A new component starts with at least as much signal as noise, so that it gets a fair trial.
    noise = fit.dispersion * outputs / max(float(hessian.weights.sum()), 1e-300)
    least = [noise * offer.component.width for offer in dense] + [noise] * len(large)
    fresh = np.maximum([offer.variance for offer in [*dense, *large]], least)
    # The dense ones go after those that there are, and the large categories at the very end.
    places = [len(old.layout.dense)] * len(dense) + [len(fit.variances)] * len(large)
    variances = np.insert(fit.variances, places, fresh) if offers else fit.variances
    added = tuple(offer.component for offer in dense)
    last = old.layout.components[len(old.layout.dense) :] + tuple(each.component for each in large)
    layout, width = Layout(old.layout.dense + added + last), old.layout.dense_width
    terms = old.sample.terms(added, after=old.terms)
    coef = np.zeros((outputs, layout.width))
    coef[:, :width] = fit.point.coef[:, :width]
    coef[:, layout.dense_width :][:, : old.layout.width - width] = fit.point.coef[:, width:]
    objective = replace(old, layout=layout, terms=terms)
    point = objective.at(coef)
    pairs = zip(hessian.grams, hessian.weights, strict=True)
    grams = [extended_gram(gram, terms, weights) for gram, weights in pairs]
    hessian = hessian._replace(grams=grams, diagonal=point.sums.curvature)
    return posterior_at(objective, point, hessian, variances, fit.dispersion)


def keeping(fit: Posterior, kept: Bools) -> Posterior:
    """Return the fit without the components not `kept`, by the quadratic model of its loss.

    It takes no pass over the rows, so its scores are still the old ones. `settled` renews them.
    """
    old, point, hessian = fit.objective, fit.point, fit.hessian
    terms, width = old.layout.each(kept, True).astype(bool), old.layout.dense_width
    moved = point.moved(np.where(terms, 0, -point.coef), hessian)
    dense, diagonal = np.flatnonzero(terms[:width]), hessian.diagonal[:, terms[width:]]
    sums = Sums(moved.sums.loss, moved.sums.gradient[:, terms], diagonal)
    layout = Layout(tuple(c for c, keep in zip(old.layout.components, kept, strict=True) if keep))
    grams = [gram.take(dense, axis=0).take(dense, axis=1) for gram in hessian.grams]
    return posterior_at(
        replace(old, layout=layout, terms=old.terms[dense]),
        moved._replace(coef=moved.coef[:, terms], sums=sums),
        hessian._replace(grams=grams, diagonal=diagonal),
        fit.variances[kept],
        fit.dispersion,
    )
