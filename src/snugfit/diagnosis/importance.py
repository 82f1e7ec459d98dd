"""How much each of the user's columns moves the prediction."""

import numpy as np

from snugfit.model.model import Model
from snugfit.rows.source import Block, MemoryRows, sample_numbers, scramble
from snugfit.spec.arrays import Floats, is_sparse
from snugfit.spec.results import ResultTable
from snugfit.terms.ranges import measure_ranges

MAX_ROWS = 2_000


def _by_shuffling(model: Model, block: Block) -> Floats:
    X = np.array(block.X.toarray() if is_sparse(block.X) else block.X, dtype=float)
    scores, order = model.formula.scores(X), np.argsort(scramble(np.arange(len(X))))
    effects = []
    for column in range(len(model.encoding.columns)):
        inputs = model.encoding.column_of == column
        shuffled = X.copy()
        shuffled[:, inputs] = X[:, inputs][order]
        moved = ((model.formula.scores(shuffled) - scores) ** 2).mean(axis=0)
        effects.append(np.sqrt(np.average(moved, weights=block.weights) / 2))
    return np.array(effects)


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
