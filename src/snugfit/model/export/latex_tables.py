"""A shape's values as LaTeX tables, cut into pieces that keep to the page."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from snugfit.model.export.latex_text import maths_width
from snugfit.model.export.printer import batches, lines
from snugfit.spec.arrays import Floats

# A table cannot break across pages, so a piece has at most this many rows.
MAX_ROWS = 20
# The space between two columns, in digits.
PADDING = 3


def tabulars(
    values: Floats,
    names: Sequence[str],
    labels: Sequence[Sequence[str]],
    number: Callable[[float], str],
    room: int,
) -> Iterator[str]:
    """The last dimension runs across, and any others down. All text is in maths mode."""
    *down, across = labels
    sides = [list(side) for side in product(*down)] if down else [["f"]]
    corner = list(names[:-1]) if down else [names[0]]
    rows = [list(map(number, row)) for row in values.reshape(len(sides), -1).tolist()]
    for piece in batches(list(zip(sides, rows, strict=True)), MAX_ROWS):
        left = list(zip(corner, *(side for side, _ in piece), strict=True))
        columns = list(zip(across, *(row for _, row in piece), strict=True))
        for shown in _side_by_side(columns, room - sum(map(_column_width, left))):
            head, *body = (
                " & ".join(f"${v}$" for v in row) for row in zip(*left, *shown, strict=True)
            )
            over = rf"\multicolumn{{{len(shown)}}}{{l}}{{${names[-1]}$}} \\"
            alignments = f"{'l' * len(left)}|{'r' * len(shown)}"
            yield lines(
                [
                    rf"\noindent\begin{{tabular}}{{{alignments}}}",
                    *(["& " * len(left) + over] if down else []),
                    rf"{head} \\ \hline",
                    *(rf"{row} \\" for row in body),
                    r"\end{tabular}\par\smallskip",
                ]
            )


def _column_width(column: Sequence[str]) -> int:
    return PADDING + max(map(maths_width, column))


def _side_by_side(columns: Sequence[Sequence[str]], room: int) -> Iterator[list[Sequence[str]]]:
    shown: list[Sequence[str]] = []
    for column in columns:
        if shown and sum(map(_column_width, [*shown, column])) > room:
            yield shown
            shown = []
        shown.append(column)
    yield shown
