"""Warn where a model that was trained on percentages is given what look like fractions."""

from collections.abc import Sequence

import numpy as np

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.inference.counts import count_values
from snugfit.rows.reading.numerals import read_numbers
from snugfit.rows.table import Column
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note
from snugfit.spec.reading import option

# Bare numbers whose median is no larger than this may be fractions: 2 would be 200%.
LARGEST_FRACTION = 2


def bare_numbers(batches: Sequence[Batch], name: str, column: Column) -> Floats:
    """Return a sample of the column's numbers that have no unit."""
    texts = count_values(batches, name, column.markers).texts
    values, units = read_numbers(texts, column.decimal)
    return values[np.array([not unit for unit in units], bool)]


def notes_on_fractions(column: Column, bare: Floats) -> list[Note]:
    """Return a warning if these `bare` numbers, of a column in percent, may be fractions."""
    bare = bare[np.abs(bare) > 0]
    if not len(bare) or np.median(np.abs(bare)) > LARGEST_FRACTION:
        return []
    value, unit = bare[np.abs(bare) <= LARGEST_FRACTION][0], column.unit
    other = value * (100 if unit == "%" else 1000)
    text = (
        f"Column {column.name!r} was in {unit} in training, and now has bare numbers: {value:g} "
        f"was taken as {value:g}{unit}, not as {other:g}{unit}. If they are fractions, rescale "
        f"them. If not, write the {unit}, or confirm them with {option('numbers', column.name)}."
    )
    return [Note(text, doubt=True)]
