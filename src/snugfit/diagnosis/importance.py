"""How much each of the user's columns moves the prediction."""

from collections import defaultdict
from typing import Any

import numpy as np

from snugfit.model.model import Model
from snugfit.rows.source import Block, MemoryRows, sample_numbers, scramble
from snugfit.spec.arrays import Floats
from snugfit.spec.results import ResultTable
from snugfit.terms.ranges import measure_ranges

MAX_ROWS = 2_000


def _by_shuffling(model: Model, block: Block) -> Floats:
    """Permutation importance: how far predictions move when each column is shuffled.

    Only a column's own terms are evaluated, so the work does not grow as columns squared.
    """
    column_of, order = model.encoding.column_of, np.argsort(scramble(np.arange(len(block.y))))
    changes: dict[int, Any] = defaultdict(float)
    for part in model.formula.parts:
        for column, change in part.basis.shuffled_changes(block.X, part.coef, column_of, order):
            changes[column] += change
    effects = np.zeros(len(model.encoding.columns))
    for column, change in changes.items():
        effects[column] = np.sqrt(np.average((change**2).mean(axis=0), weights=block.weights) / 2)
    return effects


def importance(model: Model, sample: Block) -> ResultTable:
    block = sample.take(sample_numbers(len(sample.y), MAX_ROWS))
    encoding, (first, *others) = model.encoding, model.formula.parts
    plain = first.basis.centres is not None and not others
    if plain and len(encoding.columns) == len(encoding.column_of):
        # What shuffling would find, without a pass for each of many columns.
        effects = np.sqrt(
            (first.coef[:, 1:] ** 2).mean(axis=0) * measure_ranges(MemoryRows(block)).variance
        )
    else:
        effects = _by_shuffling(model, block)
    order, total = np.argsort(-effects, kind="stable"), effects @ effects
    unit = "the log odds" if model.family.has_classes else model.score_name
    return ResultTable(
        {
            "column": np.array(encoding.columns, dtype=str)[order],
            "importance": effects[order],
            "share": effects[order] ** 2 / (total or 1),
        },
        f"Importance is the typical change in {unit} that a column makes in this model: for a "
        "straight line, its slope times its standard deviation.",
    )
