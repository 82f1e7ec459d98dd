"""Check which designs have the terms for the subset that was asked for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.numbers import values_of
from snugfit.spec.spelling import setting
from snugfit.spec.words import counted
from snugfit.terms.design import Design, resolve_factors
from snugfit.validation.path import Problem


def cut_to(problem: Problem, terms: int) -> Problem:
    """Return the same problem, with no subset size above this number of terms."""
    penalty = problem.penalty
    if penalty.size is None:
        return problem
    sizes = np.minimum(values_of(penalty.size), terms)
    return replace(problem, penalty=penalty.fixed_at({"size": sizes}))


def require_sizes(problem: Problem, design: Design) -> None:
    """Refuse given sizes that the richest design of a search, or the rows, cannot support."""
    sizes, rows = values_of(problem.penalty.size), problem.rows.count
    least, most, kept = int(sizes.min()), int(sizes.max()), int((design.factors[1:] == 0).sum())
    determined = rows - (design.intercept != "none")
    _require_terms(most, design)
    if most > determined:
        raise SnugfitError(
            f"A subset of size {most:,} was asked for, but {counted(rows, 'row')} can determine "
            f"only {counted(determined, 'term')}. Lower the size, or leave it out to have it found."
        )
    if least < kept:
        raise SnugfitError(
            f"A subset of size {least:,} cannot hold the {counted(kept, 'term')} that keep names. "
            "The size counts kept terms: raise it, or keep fewer."
        )


def _require_terms(size: int, design: Design) -> None:
    if size > (terms := design.width - 1):
        raise SnugfitError(
            f"A subset of size {size:,} was asked for, but the model of degree {design.degree} has "
            f"only {counted(terms, 'term')}. Lower the size, or raise the degree."
        )


def able_designs(problem: Problem, designs: Sequence[Design]) -> list[Design]:
    """Return the designs with enough terms, including those in `keep`. Refuse if none has."""
    penalty, encoding = problem.penalty, problem.encoding or Encoding(problem.rows.width)
    if not penalty.counts_terms:
        return list(designs)

    def has(design: Design, name: str) -> bool:
        factors = resolve_factors({name: 0}, design.polynomial, encoding, strict=False)
        return name in encoding.columns or 0 in factors

    able = [design for design in designs if all(has(design, name) for name in penalty.keep)]
    if not able:
        raise SnugfitError(
            f"{setting('keep')} names {listed(map(repr, penalty.keep))}, and no model that the "
            "search tries has such terms. Give a degree that has them."
        )
    sizes, richest = values_of(penalty.size or 0), max(able, key=lambda design: design.width)
    _require_terms(int(sizes.max()), richest)
    return [design for design in able if design.width > sizes.min()]
