"""A loss, its gradient and its Hessian for many fits, in one pass over the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block, Rows, block_rows
from snugfit.solvers.glm.curvature import assemble, weighted_grams
from snugfit.solvers.newton.quasi_newton import Evaluation
from snugfit.solvers.ridge.canonical import RotatedRows
from snugfit.spec.arrays import Floats, Ints, product
from snugfit.validation.splits import NO_FOLDS, WHOLE, Folds

# With more unknowns than this, a Hessian costs more than the steps that it saves.
MAX_HESSIAN = 2_000
# Each row has a curvature for every pair of classes.
MAX_HESSIAN_CLASSES = 40
# Fewer rows than this are not worth halving between threads.
MIN_SHARED_ROWS = 2_000
# Without a whole Hessian, each class keeps its own block, up to this width and so many numbers.
# On wider rows, the diagonal's further steps cost less than the blocks do.
MAX_BLOCK_WIDTH, MAX_BLOCK_CELLS = 150, 2**23


def has_room_for_hessian(outputs: int, width: int) -> bool:
    return width * outputs <= MAX_HESSIAN and outputs <= MAX_HESSIAN_CLASSES


def has_room_for_blocks(classes: int, width: int) -> bool:
    return width <= MAX_BLOCK_WIDTH and classes * width**2 <= MAX_BLOCK_CELLS


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A family's loss on some rows, evaluated for many fits and splits in each pass.

    `rows` hold the columns that the coefficients multiply, as `Problem.term_rows` gives.

    curvature_type : float32 halves a Hessian's cost, and serves a well-conditioned one.
    diagonal : whether to do without Hessians, even of a size that could be had.
    damped : whether Hessians are only for taking steps. See `Family.damped`.
    """

    rows: Rows
    family: Family
    folds: Folds = NO_FOLDS
    curvature_type: type = np.float64
    diagonal: bool = False
    damped: bool = False

    @property
    def has_hessian(self) -> bool:
        return has_room_for_hessian(self.family.outputs, self.rows.width) and not self.diagonal

    @property
    def has_blocks(self) -> bool:
        """Whether a block for each of many classes stands in for the Hessian."""
        classes = self.family.outputs
        return (
            classes > 1 and not self.has_hessian and has_room_for_blocks(classes, self.rows.width)
        )

    def evaluate(self, coef: Floats, splits: Ints, with_hessian: Ints) -> Evaluation:
        """Sum the weighted loss of each fit over its training rows.

        coef : (fits, outputs, width), which is also the gradient's shape.
        splits : (fits,), each one's split, or WHOLE.
        with_hessian : the fits whose Hessian is wanted. Its unknowns run class by class.
            Unless `has_hessian`, only its diagonal comes back or, if `has_blocks`, its diagonal
            blocks, (fits, outputs, width, width).
        """
        if isinstance(self.rows, RotatedRows) and len(with_hessian) == 0:
            # Rotating the coefficients back is far cheaper than rotating every row.
            plain, directions = replace(self, rows=self.rows.terms), self.rows.directions
            found = plain.evaluate(coef @ directions.T, splits, with_hessian)
            return found._replace(gradient=found.gradient @ directions)
        fits, outputs, width = coef.shape
        family, full, blocks = self.family, self.has_hessian, self.has_blocks
        rounded, damped = self.curvature_type, self.damped
        # Many sparse fits save more on their scores than picking their columns costs.
        used = np.flatnonzero(coef.any(axis=(0, 1))) if fits >= 8 and width > 32 else ()
        few = 0 < 2 * len(used) < width
        kept = coef[..., used] if few else coef
        folds = self.folds if (splits != WHOLE).any() else None

        def of_block(block: Block) -> tuple[Floats, Floats, Floats | None]:
            X = block.X
            scores = block._replace(X=X[:, used]).scores(kept) if few else block.scores(coef)
            values, mean = family.value_and_mean(scores, block.y)
            weights: Any = folds.train_weights(block, splits)[:, None] if folds else block.weights
            curvature = None
            if len(with_hessian):
                some = family.damped(mean[with_hessian], block.y) if damped else mean[with_hessian]
                row_weights = (family.pair_curvature if full else family.curvature)(some, block.y)
                if weights is not None:
                    row_weights *= weights[with_hessian] if folds else weights
                row_weights, columns = (
                    row_weights.reshape(-1, len(X)),
                    X.astype(rounded, copy=False),
                )
                if full or blocks:
                    curvature = weighted_grams(columns, row_weights)
                else:
                    curvature = product(row_weights, X**2)
            gradient = family.gradient(mean, block.y)
            if weights is not None:
                gradient *= weights
            total = np.vecdot(values, weights[:, 0]) if folds else values @ block.counts
            return total, product(gradient.reshape(-1, len(X)), X), curvature

        # Threads wait less for each other on long blocks, since a block takes many short calls.
        size = 2 * block_rows(
            width + 3 * fits * outputs + full * len(with_hessian) * (outputs**2 // 2)
        )
        total, gradient, curvature = self.rows.reduce(of_block, size)
        if curvature is None:
            hessian: Floats = np.empty(0)
        elif full:
            hessian = assemble(curvature.reshape(len(with_hessian), -1, width, width), outputs)
        elif blocks:
            hessian = curvature.reshape(-1, outputs, width, width)
        else:
            hessian = curvature.reshape(len(with_hessian), -1)
        return Evaluation(total, gradient.reshape(coef.shape), hessian)

    def on_splits(self, coef: Floats, splits: Ints, with_hessian: Ints) -> Evaluation:
        """Evaluate every fit on every one of `splits`, which becomes the results' first axis.

        Sums are taken cell by cell and then added, so it costs about as much as one split would.
        """
        (fits, outputs, width), family, folds = coef.shape, self.family, self.folds
        pairs, damped = max(outputs * (outputs - 1) // 2, 1), self.damped

        def of_block(block: Block) -> tuple[Floats, Floats, Floats]:
            cells = folds.cell_of(block.numbers)
            block = block.take(np.argsort(cells.astype(np.int16), kind="stable"))
            values, mean = family.value_and_mean(block.scores(coef), block.y)
            gradient = (family.gradient(mean, block.y) * block.counts).reshape(fits * outputs, -1)
            some = family.damped(mean[with_hessian], block.y) if damped else mean[with_hessian]
            curvature = family.pair_curvature(some, block.y) * block.counts
            curvature = curvature.reshape(len(with_hessian) * pairs, -1)
            ends = np.cumsum(np.bincount(cells, minlength=folds.cells)).tolist()
            parts = list(map(slice, [0, *ends], ends))
            return (
                np.array([values[:, part] @ block.counts[part] for part in parts]),
                np.array([product(gradient[:, part], block.X[part]) for part in parts]),
                np.array([weighted_grams(block.X[part], curvature[:, part]) for part in parts]),
            )

        size = folds.cells * block_rows(width + 3 * fits * outputs + len(with_hessian) * pairs)
        size = min(size, max(-(-self.rows.count // 2), MIN_SHARED_ROWS))
        uses = folds.sides[splits].astype(float)
        total, gradient, grams = (
            uses @ sums.reshape(folds.cells, -1) for sums in self.rows.reduce(of_block, size)
        )
        hessian = assemble(grams.reshape(-1, pairs, width, width), outputs)
        return Evaluation(
            total,
            gradient.reshape(len(splits), *coef.shape),
            hessian.reshape(len(splits), -1, *hessian.shape[1:]),
        )
