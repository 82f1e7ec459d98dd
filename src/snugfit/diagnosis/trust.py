"""Warn when the validation error may mislead: dependent rows, near copies or a few outliers."""

from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.diagnosis.resampling import fixed_problem
from snugfit.diagnosis.wild_targets import wild_target_notes
from snugfit.rows.source import SAMPLE_ROWS, MemoryRows, sample_numbers
from snugfit.search.outcome import Outcome
from snugfit.solvers.routes import fit_paths
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, dense, is_sparse
from snugfit.spec.errors import Note
from snugfit.spec.spelling import spelled
from snugfit.validation.splits import Validation, partition, shuffled_fold

MIN_ROWS = 20
# Under a robust loss, a row with this many times the ordinary error is an outlier.
OUTLYING = 10
# Neighbours are compared on at most this many values, at the start of the data.
NEIGHBOUR_CELLS = 2**18
# Rows are compared on at most this many inputs, and this many are tried before all are.
COMPARED_INPUTS = 32
PROBES = 24
# A row's usual distance from the others is measured on this many.
RADIUS_ROWS = 600
# Repeats matter once leaving them out together raises the error by this factor.
MIN_OPTIMISM = 1.3
# With this many degrees of freedom a group, and exact copies, that factor is about 1.15.
MIN_DOF_PER_GROUP = 0.07
# Rows may be sorted by one of the first so many inputs. A missed curve in it has up to this degree.
MAX_SORTED_INPUTS, SORTED_DEGREE = 50, 8


def _standardized(X: Matrix) -> Floats:
    """At most `COMPARED_INPUTS` evenly spaced inputs, centred and scaled to length 1."""
    X = X[:, :: -(-X.shape[1] // COMPARED_INPUTS)]
    values = np.array(dense(X), dtype=float)
    values -= np.full(len(values), 1 / len(values)) @ values
    return values / np.maximum(np.sqrt(np.einsum("ij,ij->j", values, values)), 1e-300)


def _autocorrelation(series: Floats) -> float:
    """The lag-one autocorrelation of a series of mean 0."""
    return float(np.vdot(series[1:], series[:-1]) / (np.vdot(series, series) + 1e-300))


def _without_sorted_curve(residuals: Floats, X: Matrix) -> Floats:
    """Centre the residuals and, if the rows are sorted by an input, remove a curve in that input.

    A curve that the fit misses would make sorted neighbours alike, with no dependence at all.
    """
    for column in dense(X[:, :MAX_SORTED_INPUTS]).T:
        steps = np.diff(column)
        if np.count_nonzero(steps) > 2 and (steps.min() >= 0 or steps.max() <= 0):
            x = 2 * (column - column.min()) / np.ptp(column) - 1
            curves = np.polynomial.chebyshev.chebvander(x, min(SORTED_DEGREE, len(x) // 4))
            return residuals - curves @ np.linalg.lstsq(curves, residuals, rcond=1e-10)[0]
    return residuals - residuals.mean(axis=0)


def _dependent_neighbours(outcome: Outcome) -> list[Note]:
    """Warn if consecutive rows are autocorrelated, which makes shuffled validation too hopeful."""
    problem = outcome.problem
    count = min(problem.rows.count, max(NEIGHBOUR_CELLS // problem.rows.width, 5 * MIN_ROWS), 2_000)
    block = problem.rows.pick(np.arange(count))
    level = _autocorrelation(block.y - block.y.mean())
    chance, steps = max(3 / count**0.5, 0.25), np.diff(block.y)
    # Rows that were merely sorted by their target say nothing of dependence.
    turns = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    if level < chance or turns < max(count / 50, 3):
        return []
    mean = problem.family.mean(outcome.formula.linear_predictor(block))
    residuals = problem.family.gradient(mean, block.y).T
    correlation = _autocorrelation(_without_sorted_curve(residuals, block.X))
    # A rich model can absorb the dependence, but then the inputs drift along with the target.
    drifting = (
        problem.rows.width >= 5 and min(level, _autocorrelation(_standardized(block.X))) > 0.8
    )
    if (correlation < chance and not drifting) or outcome.cv_error <= problem.negligible_error:
        return []
    text = (
        f"Neighbouring rows are dependent (their {'targets' if drifting else 'residuals'} "
        f"correlate at {level if drifting else correlation:.2f}), so the error estimate may be too "
        f"low. If the rows are in time order, say so with {spelled('cv=sf.TimeOrder()', '--time')}"
        f"; if they come in groups, with {spelled('cv=sf.Groups(...)', '--groups')}."
    )
    if not drifting and _autocorrelation(_standardized(block.X)) > chance:
        text += " Their inputs are alike too, so an underfit model could be the whole cause."
    return [Note(text, doubt=True)]


class _Neighbourhoods:
    """Finds the rows that are far closer to one another than chance would put any."""

    def __init__(self, points: Floats) -> None:
        count, self.inputs = points.shape
        lengths, ones = np.vecdot(points, points), np.ones(count)
        # The product of these two is the squared distance.
        self.left = np.column_stack([-2 * points, lengths, ones])
        self.right = np.column_stack([points, ones, lengths])
        self.some = self.right[sample_numbers(count, RADIUS_ROWS)]

    def near(self, probes: slice, among: slice = slice(None)) -> Bools:
        """(probes, rows): which rows are near copies of each probe."""
        count, rank = len(self.left), max(len(self.left) // 20, 10)
        distances, place = self.left[probes] @ self.some.T, rank * len(self.some) // count
        usual = np.partition(distances, place, axis=1)[:, place, None]
        # In d dimensions, a share s of that radius holds about rank·s^d rows by chance.
        radius = min((0.1 / rank) ** (2 / self.inputs), 0.15) * usual + 1e-14 / count
        return self.left[probes] @ self.right[among].T <= radius

    def sizes(self, probes: int) -> Ints:
        """How many near copies each of about so many rows has, itself included."""
        count = len(self.left)
        return np.maximum(self.near(slice(0, count, -(-count // probes))).sum(axis=1), 1)

    def are_common(self) -> bool:
        return bool(np.mean(self.sizes(PROBES) > 1) >= 0.5)

    def labels(self) -> Ints:
        """A label for each row that its near copies share."""
        count = len(self.left)
        step = max(2**19 // count, 1)
        # Each row points to its first copy, which is itself at the latest.
        parts = [
            self.near(slice(at, at + step), slice(at + step)).argmax(axis=1)
            for at in range(0, count, step)
        ]
        labels = np.concatenate(parts)
        for _ in range(4):
            labels = labels[labels]
        return np.unique(labels, return_inverse=True)[1]


def _numbers_repeat(data: Dataset) -> bool:
    """Whether rows are alike in more than their categories."""
    table = data.indexed or data
    if table.encoding.sources is None:
        return True
    levels = np.array([bool(source.levels) for source in table.encoding.used])
    if not levels.any():
        return True
    X = table.rows.whole().X[:, ~levels[table.encoding.column_of] & ~table.encoding.indicator]
    return X.size > 0 and _Neighbourhoods(_standardized(X)).are_common()


def _repeated_rows(data: Dataset, outcome: Outcome) -> list[Note]:
    """Warn if rows form clusters of near copies, and holding those out whole raises the error."""
    problem, choice = outcome.problem, outcome.choice
    count = problem.rows.count
    # A model can only profit from repeats if it is rich enough to remember them.
    if count > SAMPLE_ROWS or outcome.dof < max(count / 50, 3) or not _numbers_repeat(data):
        return []
    block = problem.rows.whole()
    if is_sparse(block.X) and block.X.nnz < np.prod(block.X.shape) / 2:
        return []  # Rows that are mostly zeros all look alike.
    copies = _Neighbourhoods(_standardized(block.X))
    if not copies.are_common():
        return []
    # Nor can it profit much if it has few degrees of freedom for each group of copies.
    if outcome.dof < MIN_DOF_PER_GROUP * count * np.mean(1 / copies.sizes(8 * PROBES)):
        return []
    labels = copies.labels()
    # Discrete columns give a few rows near copies by chance.
    if not max(10, outcome.dof / 4) <= labels.max() <= 0.65 * count:
        return []
    validation = Validation("folds", "", count, partition(shuffled_fold(labels, 10).take, 10))
    apart = replace(fixed_problem([choice], MemoryRows(block)), validation=validation)
    error = float(fit_paths(apart, [choice.path.design])[0].candidates.cv_error[0])
    if not error > MIN_OPTIMISM * choice.cv_error + problem.negligible_error:
        return []
    text = (
        f"Rows look repeated: the {count:,} rows form about {labels.max() + 1:,} groups of near "
        f"copies. Leaving those out whole gives an error of {error:.3g}, so the estimate of "
        f"{outcome.cv_error:.3g} may be too low for new groups. Name the grouping column with "
        f"{spelled('cv=sf.Groups(...)', '--groups')}."
    )
    return [Note(text, doubt=True)]


def _outliers(data: Dataset, outcome: Outcome) -> list[Note]:
    """Note the outliers' share of a robust fit's error, if they make most of it."""
    ordinary = outcome.problem.family.ordinary_error(outcome.cv_error)
    if outcome.cv_error < 2 * ordinary or outcome.problem.validation.holdout:
        return []
    held = outcome.held_out
    errors = held.errors
    wild = np.argsort(-errors)[: np.count_nonzero(errors > OUTLYING * ordinary)]
    if not len(wild) or not ordinary:
        return []
    share = errors[wild] @ held.weights[wild] / (errors @ held.weights)
    text = (
        f"Outliers make {share:.0%} of the validation error, though their pull on the fit is "
        f"limited. They are {len(wild) / len(errors):.1%} of the rows, and the worst is "
        f"{data.place(int(held.numbers[wild[0]]))}."
    )
    return [Note(text)]


def _keeps_neighbours_together(validation: Validation) -> bool:
    """Whether the user's own splits hold out long stretches of rows."""
    if not validation.structured:
        return False
    cells = validation.folds.cell_of(np.arange(min(validation.rows, SAMPLE_ROWS)))
    return bool(np.count_nonzero(np.diff(cells)) < min(len(cells) / 10, 2 * validation.folds.cells))


def trust_notes(data: Dataset, outcome: Outcome) -> list[Note]:
    """The warnings about a validated `outcome`'s error estimate."""
    validation = outcome.problem.validation
    if data.rows.count < MIN_ROWS or data.rows.width == 0:
        return []
    robust = not outcome.problem.family.is_likelihood
    notes = _outliers(data, outcome) if robust else wild_target_notes(data, outcome)
    if validation.holdout or validation.follows_dependence:
        return notes
    neighbours = [] if _keeps_neighbours_together(validation) else _dependent_neighbours(outcome)
    return [*_repeated_rows(data, outcome), *neighbours, *notes]
