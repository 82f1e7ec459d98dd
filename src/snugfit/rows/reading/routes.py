"""The three routes by which a file is read, and the sizes that choose among them.

| Route | Text is tokenised by | Rows are |
|---|---|---|
| "csv" | Python's `csv` module | held in memory |
| "polars" | Polars | held in memory |
| "streamed" | Polars | read afresh in each pass |

Every route gives the same table. The choice depends on the files' size alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from sys import maxsize
from typing import Literal, NamedTuple

Route = Literal["csv", "polars", "streamed"]


class Sizes(NamedTuple):
    """The sizes at which the route changes, and those of the parts in which a file is read."""

    # Polars is the quicker on more text than this.
    csv_bytes: int = 2**18
    # Files that would take more memory than this are streamed.
    held_bytes: int = 2**28
    # Before Polars reads a file, its separator and header are found in this much of it.
    head_bytes: int = 2**16
    # Large enough to keep Polars' threads busy, and small enough to hold as Python strings.
    block_bytes: int = 2**23
    # The lines at the end of a file, among which totals and remarks are sought.
    tail_lines: int = 20
    # A Parquet slice is 64 MB as numbers: several fit in memory, even out of one vast row group.
    slice_cells: int = 2**23
    least_slice_rows: int = 1_024


_USUAL = Sizes()
_ROUTES: dict[Route, Sizes] = {
    "csv": Sizes(csv_bytes=maxsize, held_bytes=maxsize),
    "polars": Sizes(csv_bytes=0, held_bytes=maxsize),
    "streamed": Sizes(csv_bytes=0, held_bytes=0),
}
_sizes = ContextVar("sizes", default=_USUAL)


@contextmanager
def reading_route(route: Route, **sizes: int) -> Iterator[None]:
    """Read the files opened in this context by one route, whatever their size.

    Keywords replace fields of `Sizes`, so that a test can cut a small file into many blocks.
    """
    token = _sizes.set(_ROUTES[route]._replace(**sizes))
    try:
        yield
    finally:
        _sizes.reset(token)


def current_sizes() -> Sizes:
    """Return the usual sizes, or those of the enclosing `reading_route`."""
    return _sizes.get()
