"""The small tables that results come in."""

from collections.abc import Iterator, KeysView, Mapping
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.spec.errors import unknown

SHOWN_ROWS = 40


def cell_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.6g}"
    return str(value)


class ResultTable:
    """Named columns of one length: `table["lam"]` is an array, and `len(table)` counts rows.

    `pandas.DataFrame(dict(table))` and `polars.DataFrame(dict(table))` convert it.
    """

    def __init__(self, columns: Mapping[str, Any], caption: str = "") -> None:
        self._columns = {name: np.asarray(values) for name, values in columns.items()}
        self.caption = caption

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def keys(self) -> KeysView[str]:
        return self._columns.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            raise unknown("column", name, self._columns)
        return self._columns[name].copy()

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def _shown(self) -> list[list[str]]:
        """The header and the rows as text, without the middle of a long table."""
        count, half = len(self), SHOWN_ROWS // 2
        rows = range(count) if count <= SHOWN_ROWS else [*range(half), *range(count - half, count)]
        lines = [[cell_text(values[row]) for values in self._columns.values()] for row in rows]
        if count > SHOWN_ROWS:
            lines.insert(half, ["…"] * len(self._columns))
        return [self.columns, *lines]

    def __repr__(self) -> str:
        lines = self._shown()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if v.dtype.kind in "iuf" else str.ljust for v in self._columns.values()]
        rows = (zip(pads, line, widths, strict=True) for line in lines)
        text = ["  ".join(pad(cell, width) for pad, cell, width in row).rstrip() for row in rows]
        return "\n".join([*text, self.caption]).rstrip()

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line) + "</tr>"
            for at, line in enumerate(self._shown())
            for tag in ["td" if at else "th"]
        )
        return f"<table>{rows}</table><p>{escape(self.caption)}</p>"
