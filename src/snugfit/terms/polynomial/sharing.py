"""Split a polynomial into main effects and interactions: its functional ANOVA decomposition.

Each factor p of a term is written as its mean m plus the rest, p − m. Multiplied out, a·b becomes
(a − ā)(b − b̄) + b̄·(a − ā) + ā·(b − b̄) + ā·b̄. So a pair keeps only what its columns do together,
and each column's own share is its effect with the others averaged over.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod

import numpy as np

from snugfit.spec.arrays import Floats, Ints
from snugfit.terms.polynomial.variables import Term


def _splits(term: Term) -> Iterator[tuple[Term, Term]]:
    """Each subset of a term's factors, with the others."""
    for count in range(len(term) + 1):
        for some in combinations(term, count):
            yield some, tuple(factor for factor in term if factor not in some)


def share_out(
    terms: Sequence[Term], coef: Floats, means: Floats | None, column_of: Ints
) -> dict[tuple[int, ...], dict[Term, Floats]]:
    """For each set of columns, the coefficients of a polynomial of mean 0, its constant first.

    The empty set gets the overall mean.

    coef, means : (outputs, 1 + terms) and (1 + terms,). Without means, nothing is centred.
    """
    mean_of = {} if means is None else dict(zip(terms, means[1:].tolist(), strict=True))
    mean_of[()], columns = 1.0, column_of.tolist()

    def scale(factors: Term) -> float:
        return prod(mean_of.get((factor,), 0.0) for factor in factors)

    # The coefficient of each product of centred factors.
    centred: dict[Term, Floats] = {}
    for at in np.flatnonzero(coef[:, 1:].any(axis=0)).tolist():
        for kept, averaged in _splits(terms[at]):
            if kept and (share := scale(averaged)):
                centred[kept] = centred.get(kept, 0) + share * coef[:, 1 + at]
    zero = np.zeros(len(coef))
    overall = coef[:, 0] if means is None else coef @ means
    found: dict[tuple[int, ...], dict[Term, Floats]] = {(): {(): overall}}
    for product, value in centred.items():
        own = found.setdefault(tuple(sorted({columns[index] for index, _ in product})), {(): zero})
        for kept, averaged in _splits(product):
            if kept and (share := (-1) ** len(averaged) * scale(averaged)):
                own[kept] = own.get(kept, 0) + share * value
                own[()] = own[()] - share * value * mean_of.get(kept, 0.0)
    return found
