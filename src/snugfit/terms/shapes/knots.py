"""Place a number's knots, and measure how far apart they are for the purpose of smoothing."""

from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats, Ints


class Knots(NamedTuple):
    """Ascending `values`, and their `coordinates` from 0 to 1, in which curves are smooth."""

    values: Floats
    coordinates: Floats


def place_knots(values: Floats, weights: Floats, ends: Floats, most: int) -> Knots:
    """Put a knot at each distinct value or, if there are more than `most`, at some of them.

    The coordinate is half rank, a quarter the count of distinct values and a quarter value. So a
    curve can bend most where the rows are, a long tail still gets knots, and one wild value cannot
    squeeze all the others together.

    ends : the lowest and highest value of all rows, of which `values` may be a sample.
    """
    distinct, which = np.unique(np.append(values, ends), return_inverse=True)
    if len(distinct) < 2:
        return Knots(distinct, np.zeros(1))
    mass = np.bincount(which[: len(values)], weights, len(distinct))
    ranks = np.cumsum(mass) - mass / 2
    coordinates = _unit(ranks) / 2 + (_unit(distinct) + np.linspace(0, 1, len(distinct))) / 4
    kept = thinned(coordinates, most)
    return Knots(distinct[kept], coordinates[kept])


def thinned(coordinates: Floats, most: int) -> Ints:
    """Pick at most this many evenly spaced coordinates, with both ends among them."""
    if len(coordinates) <= most:
        return np.arange(len(coordinates))
    # A very common value makes a long step in the coordinate. Cap it, so that it wastes no knots.
    strides = np.minimum(np.diff(coordinates), 1 / most)
    along = np.append(0, np.cumsum(strides))
    nearest = np.interp(np.linspace(0, along[-1], most), along, np.arange(len(along)))
    return np.unique(nearest.round().astype(np.intp))


def _unit(ascending: Floats) -> Floats:
    return (ascending - ascending[0]) / (ascending[-1] - ascending[0])
