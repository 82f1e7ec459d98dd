"""The small tables that results come in."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from snugfit.spec.errors import unknown

SHOWN_ROWS = 40


def cell_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.6g}"
    return str(value)


class ResultTable(dict[str, NDArray[Any]]):
    """Named columns of one length: `table["lam"]` is an array, and `len(table)` counts rows.

    `pandas.DataFrame(table)` and `polars.DataFrame(table)` convert it. It is a `dict` because
    pandas takes nothing else for named columns. It cannot be changed, since a fit keeps it.
    """

    def __init__(self, columns: Mapping[str, Any], caption: str = "") -> None:
        super().__init__((name, np.array(values)) for name, values in columns.items())
        for values in self.values():
            values.flags.writeable = False
        self.caption = caption

    @property
    def columns(self) -> list[str]:
        return list(self.keys())

    def __iter__(self) -> Iterator[str]:
        # Overriding this makes `dict(table)` go through `__getitem__`, and so receive copies.
        return iter(self.keys())

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise unknown("column", name, self)
        return super().__getitem__(name).copy()

    def __len__(self) -> int:
        return len(next(iter(self.values())))

    def __bool__(self) -> bool:
        """True even with no rows, or Polars would take it for a table with no columns."""
        return True

    def _refuse_change(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("A result table cannot be changed. Copy it first, with dict(table).")

    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change
    # A dict's comparison would ask for the truth of whole arrays.
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self), self.caption)

    def _shown(self) -> list[list[str]]:
        """The header and the rows as text, without the middle of a long table."""
        count, half = len(self), SHOWN_ROWS // 2
        rows = range(count) if count <= SHOWN_ROWS else [*range(half), *range(count - half, count)]
        lines = [[cell_text(values[row]) for values in self.values()] for row in rows]
        if count > SHOWN_ROWS:
            lines.insert(half, ["…"] * len(self.columns))
        return [self.columns, *lines]

    def __repr__(self) -> str:
        lines = self._shown()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if v.dtype.kind in "iuf" else str.ljust for v in self.values()]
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
