"""Read a positive number for each new row, such as its exposure, beside the model's inputs."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.checks import as_positive, onwards, row_place
from snugfit.rows.opening import values_in_memory
from snugfit.rows.reading import find_name
from snugfit.rows.table import Column, Table
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import setting


class ExtraColumn(NamedTuple):
    """A value that a model needs for each new row besides its inputs: an exposure or a sigma.

    keyword : the keyword of `predict` that gives the values.
    noun : how a message names one value, as in "An exposure".
    column : the column that held them in training, which is used unless the keyword is given.
    """

    keyword: str
    noun: str
    column: Column

    def find(self, given: Any, table: Table | None) -> Any:
        """Return `given`, or else the table's name for the training column, or else None."""
        if given is not None or table is None:
            return given
        try:
            return find_name(self.column.name, table.names)
        except SnugfitError:
            return None

    def require(self, given: Any, table: Table | None) -> Any:
        if (found := self.find(given, table)) is None:
            raise SnugfitError(
                f"This model needs each row's {self.keyword}, and none was given. Add the column "
                f"{self.column.name!r}, or say where it is with {setting(self.keyword)}."
            )
        return found


def wanted_exposure(column: Column | None, given: Any) -> ExtraColumn | None:
    """Return the exposure to read, or None for a model without one, which refuses any `given`."""
    if column is None and given is not None:
        raise SnugfitError("This model was fitted without an exposure, so it takes none.")
    return None if column is None else ExtraColumn("exposure", "An exposure", column)


def wanted_sigma(column: Column | None, given: Any) -> ExtraColumn | None:
    """Return the sigma to read, or None for a model without one, which refuses any `given`."""
    if column is None and given is not None:
        raise SnugfitError("This model was not fitted with known sigmas, so it takes none.")
    return None if column is None else ExtraColumn("sigma", "A standard deviation", column)


class ExtraValues:
    """Supplies an `ExtraColumn`'s values for consecutive rows, reading a file only as needed.

    given : one number for every row, a value for each, or the name of a column of `table`.
    """

    def __init__(self, wanted: ExtraColumn, given: Any, table: Table | None) -> None:
        self.wanted, self.taken, self.constant = wanted, 0, None
        self.waiting: Floats = np.empty(0)
        self.pieces: Iterator[Floats] = iter(())
        if isinstance(given, str):
            if table is None:
                raise SnugfitError(
                    f"{wanted.keyword} names the column {given!r}, but X is an array, whose "
                    "columns have no names. Pass the values themselves, or pass X as a table."
                )
            self.pieces = self._of_column(table, find_name(given, table.names))
            return
        lone = np.isscalar(given)
        if isinstance(given, Real) and not 0 < float(given) < np.inf:
            raise SnugfitError(
                f"{setting(wanted.keyword)} is {float(given):g}. {wanted.noun} must be above 0 and "
                "finite: give one number for all the rows, or the name of a column."
            )
        values = values_in_memory([given] if lone else given, wanted.keyword)
        self.waiting = as_positive(values, wanted.keyword, wanted.noun, row_place)
        self.constant = float(self.waiting[0]) if lone else None

    def _of_column(self, table: Table, name: str) -> Iterator[Floats]:
        column, first = self.wanted.column, 0
        # The training column's decimal mark and markers of gaps still apply.
        if name != column.name or column == Column(name, "number"):
            (column,) = table.columns([name], quantities=True)
        for part in table.parts([column]):
            for chunk in part():
                place = onwards(first, table.place)
                yield as_positive(chunk.values[name], name, self.wanted.noun, place)
                first += chunk.count

    def take(self, count: int) -> Floats:
        if self.constant is not None:
            return np.full(count, self.constant)
        while len(self.waiting) < count:
            if (piece := next(self.pieces, None)) is None:
                raise self._wrong_length("more")
            self.waiting = np.concatenate([self.waiting, piece])
        taken, self.waiting = np.split(self.waiting, [count])
        self.taken += count
        return taken

    def finish(self) -> None:
        """Refuse values that are left over once every row has had its own."""
        if self.constant is None and len(self.waiting):
            raise self._wrong_length("fewer")

    def _wrong_length(self, word: str) -> SnugfitError:
        return SnugfitError(
            f"{self.wanted.keyword} has {self.taken + len(self.waiting):,} values, but X has "
            f"{word} rows. They must have the same length."
        )
