"""Look in the held-out residuals for structure of any form, which the search may not have tried.

If a model has missed something smooth, rows that are close in their inputs have like residuals.
So each row's residual is predicted from those of its nearest neighbours, among a few of the most
important columns and among more. That assumes no shape and no limit on interactions.
"""

from typing import NamedTuple

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import sample_numbers
from snugfit.rows.threads import in_order
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats, Ints, Matrix, is_sparse
from snugfit.validation.comparison import independent_units

# The number of rows whose residuals are predicted, and of those searched for neighbours.
PROBED_ROWS, NEIGHBOURHOOD_ROWS = 1_500, 4_000
MIN_ROWS, NEIGHBOURS = 100, 8
BUNDLE = 20
# Where fewer targets than this share differ from the usual one, as with a rare class, nearly every
# residual is just the prediction, which neighbours share.
MIN_VARIED = 0.02
# Distances are measured in this many of the most important columns, for each number in turn.
COLUMNS = 3, 6, 12
# Structure counts if it is this many standard errors strong, and this share of the error.
CERTAIN, MATERIAL = 4.5, 0.05
# A category's level counts as this far from any other, where a number's ranks span 1.
LEVEL_DISTANCE, MAX_LEVELS = 0.5, 32


class Structure(NamedTuple):
    """The `share` of the squared residuals that neighbours in these `columns` can predict."""

    share: float
    columns: list[str]


def _coordinates(X: Matrix, encoding: Encoding, column: int) -> Floats:
    """(rows, a few): a number's rank, or an indicator for each of a category's common levels."""
    source, values = encoding.used[column], X[:, encoding.column_of == column]
    if source.indexed:
        levels, counts = np.unique(values, return_counts=True)
        values = values == levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
    if source.levels:
        return values[:, np.argsort(-values.sum(axis=0))[:MAX_LEVELS]] * (LEVEL_DISTANCE / 2**0.5)
    ordered = np.sort(values[:, 0])
    ranks = (ordered.searchsorted(values[:, 0]) + ordered.searchsorted(values[:, 0], "right")) / 2
    return np.column_stack([ranks / len(ranks), values[:, 1:] * LEVEL_DISTANCE])


def _smallest(values: Floats) -> Ints:
    """(rows, NEIGHBOURS): the places of each row's smallest values.

    They lie in the bundles with the smallest minima, and finding those first spares much work.
    """
    count = values.shape[1]
    bundles = count // BUNDLE
    if bundles <= NEIGHBOURS:
        return np.argpartition(values, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    minima = values[:, : BUNDLE * bundles].reshape(-1, BUNDLE, bundles).min(axis=1)
    best = np.argpartition(minima, NEIGHBOURS, axis=1)[:, :NEIGHBOURS, None]
    members = (best + bundles * np.arange(BUNDLE)).reshape(len(values), -1)
    places = np.hstack([members, np.tile(np.arange(BUNDLE * bundles, count), (len(values), 1))])
    order = np.argpartition(np.take_along_axis(values, places, axis=1), NEIGHBOURS, axis=1)
    return np.take_along_axis(places, order[:, :NEIGHBOURS], axis=1)


def _neighbours(points: Floats, probed: Ints, units: Ints) -> Ints:
    """(probed, NEIGHBOURS): the nearest rows that are not of the same unit, such as its group."""
    # A little jitter breaks ties among equal rows, which would otherwise all go to the first.
    jitter = np.random.default_rng(0).normal(0, 2e-3, (len(points), 2))
    points = np.hstack([points - points.mean(axis=0), jitter]).astype(np.float32)
    halves = np.vecdot(points, points) / 2
    grouped = len(np.unique(units)) < len(units)

    def nearest(rows: Ints) -> Ints:
        distances = -points[rows] @ points.T
        distances += halves
        own = units[rows, None] == units if grouped else (np.arange(len(rows)), rows)
        distances[own] = np.inf
        return _smallest(distances)

    return np.concatenate(list(in_order(nearest, np.array_split(probed, -(-len(probed) // 64)))))


def missed_structure(outcome: Outcome, encoding: Encoding, ranked: Ints) -> Structure | None:
    """Return the strongest clear structure in the residuals, with a share of 0 if none is.

    Return None if the rows do not allow the test. `ranked` lists the columns, most important first.
    """
    problem, held = outcome.problem, outcome.problem.even_part(outcome.held_out)
    some = sample_numbers(len(held.y), NEIGHBOURHOOD_ROWS)
    if len(some) < MIN_ROWS or np.mean(held.y != np.median(held.y)) < MIN_VARIED:
        return None
    numbers, validation = held.numbers[some], problem.validation
    X = (validation.holdout or problem.rows).pick(numbers).X
    if is_sparse(X):
        return None
    # Residuals are on the scale of the mean, in which errors are reported.
    mean, y, weights = held.mean[:, some], held.y[some], held.weights[some]
    residuals = held.family.gradient(mean, y) * np.sqrt(weights / weights.mean())
    # A few wild rows must neither hide structure nor pass for it.
    limit = np.quantile(np.abs(residuals), 0.995)
    residuals = np.clip(residuals / (limit or 1), -1, 1)
    residuals -= residuals.mean(axis=1, keepdims=True)
    units = None if validation.holdout else independent_units(validation, numbers)
    units = np.arange(len(some)) if units is None else units
    probed = sample_numbers(len(some), PROBED_ROWS)
    coordinates = [_coordinates(X, encoding, column) for column in ranked[: max(COLUMNS)].tolist()]
    best = Structure(0.0, [])
    for count in sorted({min(count, len(coordinates)) for count in COLUMNS}):
        near = _neighbours(np.hstack(coordinates[:count]), probed, units)
        own, predicted = residuals[:, probed], residuals[:, near].mean(axis=2)
        products = np.bincount(units[probed], (own * predicted).sum(axis=0))
        # Two rows that are each other's neighbours count the same product twice.
        certainty = products.sum() / max((2 * products @ products) ** 0.5, 1e-300)
        share = products.sum() ** 2 / max(np.vdot(own, own) * np.vdot(predicted, predicted), 1e-300)
        if certainty > CERTAIN and share > max(best.share, MATERIAL):
            best = Structure(float(share), [encoding.columns[at] for at in ranked[:count]])
    return best
