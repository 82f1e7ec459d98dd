"""Penalise each interaction by how little its inputs matter on their own.

Most products of inputs are noise, and those that are not tend to involve inputs with strong
effects of their own.
"""

from dataclasses import replace
from math import prod

import numpy as np

from snugfit.rows.source import sample_numbers
from snugfit.spec.arrays import Floats
from snugfit.terms.design import Design
from snugfit.terms.polynomial.variables import degree_of
from snugfit.validation.choice import Choice

MEASURED_ROWS = 2_000
# An input with no effect of its own keeps this much of the strongest one's relevance.
LEAST_RELEVANCE = 0.05
# Relevance below 1 already makes higher terms dearer, so degree counts for less than usual.
GROWTH = 3.0


def relevance(additive: Choice) -> Floats:
    """(inputs,), up to 1: the spread of each input's part in a model without interactions."""
    rows, basis = additive.path.problem.rows, additive.path.design.polynomial
    block = rows.pick(sample_numbers(rows.count, MEASURED_ROWS))
    columns, shares = basis.evaluate(block.X)[:, 1:], block.counts / block.counts.sum()
    columns -= shares @ columns
    owned = np.array([term[0][0] for term in basis.listed_terms])[:, None] == np.arange(rows.width)
    coef = additive.path.coef(additive.at)[:, 1:]
    spread = np.sqrt(sum(shares @ (columns @ (owned * each[:, None])) ** 2 for each in coef))
    return (spread / max(spread.max(), 1e-300) + LEAST_RELEVANCE) / (1 + LEAST_RELEVANCE)


def focused(design: Design, weights: Floats) -> Design:
    relevances = weights.tolist()
    factors = [
        GROWTH ** (degree_of(term) - 1) / prod(relevances[index] for index, _ in term)
        for term in design.polynomial.listed_terms
    ]
    return replace(design, factors=np.array([np.nan, *factors]))
