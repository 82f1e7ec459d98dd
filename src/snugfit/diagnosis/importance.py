"""How much each of the user's columns moves the prediction."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.model.formula import Part
from snugfit.model.model import Model
from snugfit.rows.arrays import as_array
from snugfit.rows.source import Block, MemoryRows, sample_numbers, scramble
from snugfit.spec.arrays import Floats, Ints, is_sparse
from snugfit.spec.results import ResultTable
from snugfit.terms.polynomial.basis import Basis
from snugfit.terms.ranges import measure_ranges

MAX_ROWS = 2_000


def _terms_by_column(part: Part, column_of: Ints) -> dict[int, list[int]]:
    """The positions of the non-zero terms that each column is a factor of."""
    found, terms = defaultdict(list), part.basis.listed_terms
    for at in np.flatnonzero(part.coef[:, 1:].any(axis=0)).tolist():
        for index, _ in terms[at]:
            found[int(column_of[index])].append(at)
    return found


def _excerpt(part: Part, positions: list[int]) -> tuple[Ints, Part]:
    """The inputs that these terms use, and the terms as a polynomial in those alone."""
    terms, variables = [part.basis.listed_terms[at] for at in positions], part.basis.variables
    inputs = np.unique([index for term in terms for index, _ in term])
    place = {index: at for at, index in enumerate(inputs.tolist())}
    arrays: dict[str, Any] = {
        name: value[..., inputs] for name, value in vars(variables).items() if np.ndim(value)
    }
    renumbered = tuple(tuple((place[index], power) for index, power in term) for term in terms)
    coef = part.coef[:, [0, *np.add(positions, 1)]]
    return inputs, Part(Basis(replace(variables, **arrays), renumbered), coef)


def _by_shuffling(model: Model, block: Block) -> Floats:
    """Only a column's own terms are evaluated, so the work does not grow as columns squared."""
    column_of, order = model.encoding.column_of, np.argsort(scramble(np.arange(len(block.y))))
    source = block.X.tocsc() if is_sparse(block.X) else block.X
    owned = [(part, _terms_by_column(part, column_of)) for part in model.formula.parts]

    def change(column: int, inputs: Ints, part: Part) -> Floats:
        X = as_array(source[:, inputs], "X")
        shuffled = np.where(column_of[inputs] == column, X[order], X)
        return part.basis.combine(shuffled, part.coef) - part.basis.combine(X, part.coef)

    effects = np.zeros(len(model.encoding.columns))
    for column in {column for _, terms in owned for column in terms}:
        excerpts = (_excerpt(part, terms[column]) for part, terms in owned if column in terms)
        moved = np.sum([change(column, *excerpt) for excerpt in excerpts], axis=0) ** 2
        effects[column] = np.sqrt(np.average(moved.mean(axis=0), weights=block.weights) / 2)
    return effects


def importance(model: Model, sample: Block) -> ResultTable:
    block = sample.take(sample_numbers(len(sample.y), MAX_ROWS))
    encoding, (first, *others) = model.encoding, model.formula.parts
    plain = first.basis.terms is None and first.basis.variables.bounds is None and not others
    if plain and len(encoding.columns) == len(encoding.column_of):
        # What shuffling would find, without a pass for each of many columns.
        effects = np.sqrt(
            (first.coef[:, 1:] ** 2).mean(axis=0) * measure_ranges(MemoryRows(block)).variance
        )
    else:
        effects = _by_shuffling(model, block)
    order, total = np.argsort(-effects, kind="stable"), effects @ effects
    unit = model.target if model.classes is None else "the log odds"
    return ResultTable(
        {
            "column": np.array(encoding.columns, dtype=str)[order],
            "importance": effects[order],
            "share": effects[order] ** 2 / (total or 1),
        },
        f"Importance is the typical change in {unit} that a column makes in this model: for a "
        "straight line, its slope times its standard deviation.",
    )
