"""The tables of a sum of shapes in SQL, and the joins that look them up.

The engines share no arrays, and interpolating each shape by itself would take more text than its
table does. So the tables are lists of VALUES, and one join reads many of them: each row of data
becomes a point for each shape, the points are looked up, and their values become columns again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.model.export.lookups import Cells, Curve
from snugfit.model.export.printer import digits, filled, indented, lines
from snugfit.model.export.sql_text import literal, materialized, real, select
from snugfit.spec.arrays import Floats

# A join's work grows as the square of its shapes, so it reads at most this many.
JOINED = 48

_SEGMENTS = f"""\
SELECT sf_id, x, y, LEAD(x) OVER w AS x2, LEAD(y) OVER w AS y2,
    CASE WHEN LAG(x) OVER w IS NULL THEN -1e308 ELSE x END AS low,
    COALESCE(LEAD(x) OVER w, 1e308) AS high
FROM (SELECT sf_id, {real("x")} AS x, {real("y")} AS y FROM sf_knots{{0}}) AS knots
WINDOW w AS (PARTITION BY sf_id ORDER BY x)"""

_ON_CURVES = """\
-- Straight lines between the knots, and level beyond them.
SELECT sf_row, sf_id,
    CASE WHEN p > x AND p < x2 THEN y + (y2 - y) * ((p - x) / (x2 - x)) ELSE y END AS v
FROM sf_points{0} JOIN sf_segments{0} USING (sf_id)
WHERE p >= low AND p < high"""

_ON_GRIDS = f"""\
-- Position 2.25 is a quarter of the way from line or cell 2 to 3. Both count from 0.
SELECT sf_row, sf_id, sf_unit * (1 - ABS(p - i)) * (
    (1 - (q - j)) * {real("SUBSTR(cells, 1 + sf_width * j, sf_width)")}
    + (q - j) * {real("SUBSTR(cells, 1 + sf_width * CAST(CEIL(q) AS INTEGER), sf_width)")}
) AS v
FROM (
    SELECT *, CAST(FLOOR(p) AS INTEGER) + step AS i, CAST(FLOOR(q) AS INTEGER) AS j
    FROM sf_points{{0}} CROSS JOIN (SELECT 0 AS step UNION ALL SELECT 1) AS steps
    WHERE step = 0 OR p > FLOOR(p)
) AS points JOIN sf_lines{{0}} ON line = sf_first + i"""


class Wanted(NamedTuple):
    """A `column` to fill from a table, which is read at these values or positions."""

    column: str
    table: Curve | Cells
    at: tuple[str, ...]


def joined(wanted: Sequence[Wanted], number: int, rows: str) -> list[str]:
    """The subqueries that give `sf_found` and this number: `sf_row`, and each wanted column.

    wanted : all from curves, or all from grids.
    rows : the stage that holds what they are read at.
    """
    curves = [v.table for v in wanted if isinstance(v.table, Curve)]
    if curves:
        ids, columns = f"(SELECT DISTINCT sf_id FROM sf_knots{number}) AS ids", "sf_row, sf_id"
        segments = materialized(f"sf_segments{number}", indented(_SEGMENTS.format(number)))
        tables, found = [_knots(curves, number), segments], _ON_CURVES
    else:
        ids, columns = f"sf_grids{number}", "sf_row, sf_id, sf_first, sf_width, sf_unit"
        grids = [v.table for v in wanted if isinstance(v.table, Cells)]
        tables, found = _lines(grids, number), _ON_GRIDS
    arguments = [
        _by_id(values, name)
        for name, values in zip("pq", zip(*(v.at for v in wanted), strict=True), strict=False)
    ]
    points = select([columns, *arguments], f"{rows} CROSS JOIN {ids}")
    sums = [f"SUM(v) FILTER (WHERE sf_id = {at}) AS {v.column}" for at, v in enumerate(wanted, 1)]
    inner = f"(\n{indented(found.format(number))}\n) AS found\nGROUP BY sf_row"
    return [
        *tables,
        materialized(f"sf_points{number}", points),
        materialized(f"sf_found{number}", select(["sf_row", *sums], inner)),
    ]


def _by_id(values: Sequence[str], name: str) -> str:
    cases = filled(f"WHEN {at} THEN {value}" for at, value in enumerate(values, 1))
    return f"CASE sf_id\n{indented(cases)}\nEND AS {name}"


def _values(heading: str, blocks: Sequence[str]) -> str:
    return f"{heading} AS (VALUES\n{lines(blocks).removesuffix(',')}\n)"


def _knots(curves: Sequence[Curve], number: int) -> str:
    blocks = []
    for at, curve in enumerate(curves, 1):
        points = (
            f"({at},{literal(x, at == 1 and not row)},{literal(y, at == 1 and not row)}),"
            for row, (x, y) in enumerate(curve.points)
        )
        blocks += [f"-- The {curve.role} of {curve.name!r}", filled(points, "")]
    return _values(f"sf_knots{number}(sf_id, x, y)", blocks)


def _lines(grids: Sequence[Cells], number: int) -> list[str]:
    """A grid is a run of lines of text, in which each number takes the same width."""
    blocks, places, count = [], {}, 0
    for cells in dict.fromkeys(grids):
        unit, values = _in_units(cells.values)
        rows = [list(map(digits, row)) for row in values.tolist()]
        # Each number has a space or its minus sign before it.
        width = 1 + max(len(text.lstrip("-")) for row in rows for text in row)
        places[cells] = f"{count},{width},{literal(unit, typed=True)}"
        sides = f"Down: {cells.row_name!r}. Across: {cells.column_name!r}."
        blocks.append(f"-- {sides} Unit: {digits(unit)}.")
        for row in rows:
            blocks.append(f"({count},'{''.join(text.rjust(width) for text in row)}'),")
            count += 1
    index = filled(f"({at},{places[cells]})," for at, cells in enumerate(grids, 1))
    return [
        _values(f"sf_lines{number}(line, cells)", blocks),
        _values(f"sf_grids{number}(sf_id, sf_first, sf_width, sf_unit)", [index]),
    ]


def _in_units(values: Floats) -> tuple[float, Floats]:
    """Return a power of ten and the values as whole multiples of it, or else 1 and the values."""
    for decimals in range(-9, 16):
        if np.abs(values).max() > 10.0 ** (12 - decimals):
            break
        if (values.round(decimals) == values).all():
            # Adding 0 takes the sign off -0.
            return float(f"1e{-decimals}"), (values * 10.0**decimals).round() + 0.0
    return 1.0, values
