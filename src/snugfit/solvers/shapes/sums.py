"""What a pass over the rows finds, whether their terms are held or are looked up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block
from snugfit.spec.arrays import Floats

# Gives each row's weight in a fit.
Weigh = Callable[[Block], Floats]


class Sums(NamedTuple):
    """Over the rows: the loss, its gradient (outputs, width), and its curvature in the diagonal
    components' terms, (outputs, their width).
    """

    loss: float
    gradient: Floats
    curvature: Floats


def curvature_of(family: Family, mean: Floats, y: Floats) -> Floats:
    """(outputs, rows): a diagonal that stands for each row's Hessian in its scores.

    With many classes the Hessian is diag(p) − pp'. Its own diagonal is too small by a factor that
    is 2 where two classes share a row, and near 1 where many do.
    """
    curvature = family.curvature(mean, y)
    if family.outputs > 1:
        curvature *= _coupling(mean, curvature)
    return curvature


def left_out_slopes(family: Family, mean: Floats, y: Floats) -> Floats:
    """Return the slopes that, times a score's variance, move it to where it is without its row.

    With K classes, variances under `curvature_of` are too small for that. The slopes make up for
    it, so that the rows' optimism sums to the degrees of freedom, which are K − 1 for each term.
    """
    slopes = family.gradient(mean, y)
    if family.outputs > 1:
        slopes *= _coupling(mean, family.curvature(mean, y)) * (1 - 1 / family.outputs)
    return slopes


def _coupling(mean: Floats, diagonal: Floats) -> Floats:
    """Return each row's factor, from 1 to 2, for the curvature off its Hessian's `diagonal`."""
    squares = mean**2
    off_diagonal = (squares * (squares.sum(axis=0) - squares)).sum(axis=0)
    return 1 + np.clip(off_diagonal / ((diagonal**2).sum(axis=0) + 1e-30), 0, 1)
