"""What a shape depends on: a column, or one part of a date column."""

from typing import NamedTuple

from snugfit.columns.encoding import Encoding


class Side(NamedTuple):
    """One axis of a shape: a column's position, and for a date a `part` such as "season"."""

    column: int
    part: str | None = None

    def name(self, encoding: Encoding) -> str:
        column = encoding.columns[self.column]
        return column if self.part is None else f"{self.part}({column})"
