"""Compiled loops for passes over many rows: find them on an axis, look tables up, sum into cells.

A position is as in `Axis`. Tables are padded with one more cell along each axis, so that a row at
the last knot can read its neighbour, with a weight of 0.
"""

import numpy as np

from snugfit.solvers.compiled import kernel
from snugfit.spec.arrays import Floats


@kernel
def locate(values: Floats, knots: Floats, out: Floats) -> None:
    """Bisect for all the rows in step, so that no row waits for another's comparison."""
    last, below = len(knots) - 1, np.zeros(len(values), np.uint32)
    span = last
    while span > 1:
        half = np.uint32(span >> 1)
        for row in range(len(values)):
            below[row] += half * np.uint32(knots[below[row] + half] <= values[row])
        span -= span >> 1
    for row in range(len(values)):
        left, right = knots[below[row]], knots[below[row] + np.uint32(1)]
        share = (values[row] - left) / (right - left)
        # Even a NaN gets a position, since the loops below check no bounds.
        out[row] = below[row] + (min(share, 1.0) if share > 0 else 0.0)


@kernel
def look_up_1(table: Floats, x: Floats, out: Floats) -> None:
    one = np.uintp(1)
    for row in range(len(out)):
        i = np.uintp(x[row])
        out[row] += table[i] + (x[row] - i) * (table[i + one] - table[i])


@kernel
def look_up_2(table: Floats, x: Floats, y: Floats, out: Floats) -> None:
    one = np.uintp(1)
    for row in range(len(out)):
        i, j = np.uintp(x[row]), np.uintp(y[row])
        u, v = x[row] - i, y[row] - j
        near = table[i, j] + v * (table[i, j + one] - table[i, j])
        far = table[i + one, j] + v * (table[i + one, j + one] - table[i + one, j])
        out[row] += near + u * (far - near)


@kernel
def look_up_3(table: Floats, x: Floats, y: Floats, z: Floats, out: Floats) -> None:
    one = np.uintp(1)
    for row in range(len(out)):
        i, j, k = np.uintp(x[row]), np.uintp(y[row]), np.uintp(z[row])
        u, v, w = x[row] - i, y[row] - j, z[row] - k
        for a, along in ((i, 1 - u), (i + one, u)):
            near = table[a, j, k] + w * (table[a, j, k + one] - table[a, j, k])
            far = table[a, j + one, k] + w * (table[a, j + one, k + one] - table[a, j + one, k])
            out[row] += along * (near + v * (far - near))


@kernel
def spread_1(table: Floats, x: Floats, amounts: Floats) -> None:
    one = np.uintp(1)
    for row in range(len(amounts)):
        i = np.uintp(x[row])
        above = (x[row] - i) * amounts[row]
        table[i] += amounts[row] - above
        table[i + one] += above


@kernel
def spread_2(table: Floats, x: Floats, y: Floats, amounts: Floats) -> None:
    one = np.uintp(1)
    for row in range(len(amounts)):
        i, j = np.uintp(x[row]), np.uintp(y[row])
        far, v = (x[row] - i) * amounts[row], y[row] - j
        for a, amount in ((i, amounts[row] - far), (i + one, far)):
            table[a, j] += amount - v * amount
            table[a, j + one] += v * amount


@kernel
def spread_3(table: Floats, x: Floats, y: Floats, z: Floats, amounts: Floats) -> None:
    one = np.uintp(1)
    for row in range(len(amounts)):
        i, j, k = np.uintp(x[row]), np.uintp(y[row]), np.uintp(z[row])
        far, v, w = (x[row] - i) * amounts[row], y[row] - j, z[row] - k
        for a, amount in ((i, amounts[row] - far), (i + one, far)):
            for b, share in ((j, amount - v * amount), (j + one, v * amount)):
                table[a, b, k] += share - w * share
                table[a, b, k + one] += w * share


# By a table's number of axes.
LOOK_UP = {1: look_up_1, 2: look_up_2, 3: look_up_3}
SPREAD = {1: spread_1, 2: spread_2, 3: spread_3}
