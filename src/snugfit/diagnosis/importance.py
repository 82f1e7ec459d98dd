"""How much each shape, and each of the user's columns, moves the prediction.

A shape's size is its standard deviation over the rows. Correlated shapes can be huge and cancel,
so they are replaced by the nearest uncorrelated ones that have the same sum. With C the shapes'
covariance, those have the sizes C^(1/2)·1, whose squares add up to the variance of that sum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.model.model import Model
from snugfit.rows.source import Block, MemoryRows, sample_numbers
from snugfit.spec.arrays import Bools, Floats, Ints, dense, is_sparse
from snugfit.spec.results import ResultTable
from snugfit.terms.ranges import measure_ranges

MAX_ROWS = 2_000
# Correlation is allowed for among this many of the largest shapes.
MAX_CORRELATED = 400
# Shapes count as correlated above this, and above this many standard errors of a correlation.
CORRELATED, STANDARD_ERRORS = 0.3, 4.0
# A large shape is tied to others if they cancel it by this factor.
TIED = 2.0


class Sizes(NamedTuple):
    """Each shape's standard deviation: its own (`gross`), and `net` of its correlations."""

    gross: Floats
    net: Floats

    @property
    def tied(self) -> Bools:
        """Which are mostly cancelled by others, so that their own effect would mislead."""
        return (self.gross > TIED * self.net) & (self.gross > self.net.max(initial=0) / TIED)


def _groups(linked: Floats) -> list[Ints]:
    """The connected components of a graph, from its adjacency matrix with a full diagonal."""
    labels = np.arange(len(linked))
    while ((lowest := np.where(linked, labels, len(labels)).min(axis=1)) != labels).any():
        labels = lowest
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _centred(values: Floats, block: Block) -> Floats:
    """Values (..., outputs, rows), flattened so that products of two sum to their covariance."""
    shares = block.counts / block.counts.sum()
    values = (values - (values @ shares)[..., None]) * np.sqrt(shares / values.shape[-2])
    return values.reshape(*values.shape[:-2], -1)


def _sizes(gross: Floats, values_of: Callable[[Ints], Floats], block: Block) -> Sizes:
    """`values_of` gives the values of some of the shapes, (shapes, outputs, rows)."""
    largest, net = np.argsort(-gross, kind="stable")[:MAX_CORRELATED], gross.copy()
    if len(largest := largest[gross[largest] > 0]) > 1:
        values = _centred(values_of(largest), block) / gross.max()
        covariance = values @ values.T
        least = np.clip(STANDARD_ERRORS / len(block.y) ** 0.5, CORRELATED, 0.9)
        spreads = np.sqrt(covariance.diagonal())
        for group in _groups(np.abs(covariance) >= least * spreads * spreads[:, None]):
            if len(group) > 1:
                # Take C^(1/2) from an SVD of the values, since forming C loses half their digits.
                vectors, roots, _ = np.linalg.svd(values[group], full_matrices=False)
                net[largest[group]] = gross.max() * np.abs(vectors @ (roots * vectors.sum(axis=0)))
    return Sizes(gross, net)


def shape_sizes(model: Model, sample: Block) -> Sizes:
    """Return the size of each shape in a centred model's decomposition."""
    block, shapes = sample.take(sample_numbers(len(sample.y), MAX_ROWS)), model.decomposition.shapes
    X = block.X.tocsc() if is_sparse(block.X) else block.X
    gross = np.array([np.linalg.norm(_centred(shape.values(X), block)) for shape in shapes])
    return _sizes(gross, lambda some: np.array([shapes[at].values(X) for at in some]), block)


def is_plain_line(model: Model) -> bool:
    """Whether the model is just a slope for each column, which may be very many."""
    encoding, (first, *others) = model.encoding, model.formula.parts
    one_each = len(encoding.columns) == len(encoding.column_of)
    return first.basis.centres is not None and not others and one_each


def slope_sizes(model: Model, sample: Block) -> Sizes:
    """Return the size of each column's effect in a plain line, from one pass over the rows."""
    block, slopes = (
        sample.take(sample_numbers(len(sample.y), MAX_ROWS)),
        model.formula.parts[0].coef,
    )
    gross = np.sqrt((slopes[:, 1:] ** 2).mean(axis=0) * measure_ranges(MemoryRows(block)).variance)
    return _sizes(
        gross, lambda some: slopes.T[1 + some, :, None] * dense(block.X[:, some]).T[:, None], block
    )


def column_sizes(model: Model, shapes: Sizes) -> Sizes:
    """Return each column's size, from the summed variances of all the shapes that involve it."""
    variances = np.zeros((len(model.encoding.columns), 2))
    for shape, own in zip(model.decomposition.shapes, np.transpose(shapes), strict=True):
        variances[list({side.column for side in shape.sides})] += own**2
    return Sizes(*np.sqrt(variances.T))


def importance(model: Model, sizes: Floats) -> ResultTable:
    order, total = np.argsort(-sizes, kind="stable"), sizes @ sizes
    unit = "the log odds" if model.family.has_classes else model.score_name
    return ResultTable(
        {
            "column": np.array(model.encoding.columns, dtype=str)[order],
            "importance": sizes[order],
            "share": sizes[order] ** 2 / (total or 1),
        },
        f"Importance is the typical change in {unit} that a column makes in this model: for a "
        "straight line, its slope times its standard deviation. Correlated columns share what "
        "they do together, so effects that cancel do not count.",
    )
