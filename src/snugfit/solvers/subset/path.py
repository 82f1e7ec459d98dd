"""The best subset of each size, searched again in every split so that its score is honest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from snugfit.solvers.glm.tall import tall_path
from snugfit.solvers.subset.best import SubsetFits
from snugfit.solvers.subset.likelihood import LogisticSearcher
from snugfit.solvers.subset.search import Found, Searcher
from snugfit.solvers.subset.squares import SquaresSearcher
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note
from snugfit.spec.numbers import values_of
from snugfit.spec.penalties import NO_PENALTY
from snugfit.spec.words import counted
from snugfit.terms.design import Design
from snugfit.validation.choice import criterion
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.scoring import Scores, unscored
from snugfit.validation.splits import NOT_VALIDATED

# In least squares an automatic range has every size, if there are no more than this.
FEW_SIZES = 24
# Otherwise it grows from the first number until it reaches past the best by the second.
FIRST_SIZES = 7
MARGIN = 5
# The default search has many curved designs to try. Each ends its range sooner if its fits are
# logistic, and never takes more terms than this share of the rows.
CURVED_LOGISTIC_MARGIN = 3
CURVED_ROWS_SHARE = 1 / 3


def path_by_squares(problem: Problem, design: Design) -> Path:
    return SubsetPath(SquaresSearcher(problem, design), problem.penalty.size)


def path_by_likelihood(problem: Problem, design: Design) -> Path:
    return SubsetPath(LogisticSearcher(problem, design), problem.penalty.size)


class SubsetPath(Path):
    def __init__(self, searcher: Searcher, size: object) -> None:
        super().__init__(searcher.problem, searcher.design)
        self.searcher = searcher
        self.squared = isinstance(searcher, SquaresSearcher)
        self.kept = int(np.count_nonzero(searcher.pool.kept))
        if size is None:
            self._find_sizes()
        else:
            free = values_of(size).astype(np.int64) - self.kept
            self._adopt(searcher.prove(searcher.search(np.minimum(free, len(searcher.pool.free)))))

    def _find_sizes(self) -> None:
        searcher = self.searcher
        free, spare_rows = len(searcher.pool.free), self.problem.rows.count - self.kept
        # Among more terms than rows, half as many as the rows can already imitate any target.
        limit = free if free < spare_rows - 1 else max(spare_rows // 2, 0)
        margin = MARGIN
        if searcher.curved:
            limit = min(limit, max(int(CURVED_ROWS_SHARE * spare_rows), FIRST_SIZES))
            margin = MARGIN if self.squared else CURVED_LOGISTIC_MARGIN
        every = self.squared and limit <= FEW_SIZES
        top, margin = (limit, limit) if every else (min(FIRST_SIZES, limit), margin)
        while True:
            best = self._adopt(searcher.search(np.arange(top + 1)))
            if top == limit or best + margin <= top:
                # Proofs cost steeply more with size, so those far past the best are let go.
                sizes = self.found.sizes[: best + margin + 1]
                shorter = self.found._replace(sizes=sizes, proven=self.found.proven[sizes])
                if self._adopt(searcher.prove(shorter)) < sizes[-1] or sizes[-1] == limit:
                    return
                margin *= 2
            top = min(2 * top, limit)

    def _adopt(self, found: Found) -> int:
        """Make these the candidates, and return the place of the best."""
        self.found = found
        sizes, whole = found.sizes, found.whole
        terms = np.count_nonzero(whole.coefs[sizes][..., whole.columns > 0].any(axis=1), axis=1)
        dof = (terms + float(self.design.intercept != "none")) * max(
            self.problem.family.outputs - 1, 1
        )
        # Least squares gives sums of squares, which are twice its loss.
        losses = whole.errors[sizes] / (2 if self.squared else 1)
        train = self.train_errors(losses, self.coefs)
        self.candidates = Candidates(np.zeros(len(sizes)), terms, dof, train, *self._scores())
        return int(criterion(self.problem, self.candidates).argmin())

    def _scores(self) -> Scores:
        found = self.found
        if self.problem.validation.kind == "none":
            return unscored(len(found.sizes))
        if len(found.splits) > 1:
            return self.searcher.split_scores(found)
        fits = found.splits[0] if found.splits else found.whole
        return self.score_by_rows(self._dense(fits, found.sizes)[:, None])

    def _dense(self, fits: SubsetFits, sizes: Ints) -> Floats:
        coefs = fits.dense(sizes, self.design.width)
        coefs[..., 0] += self.searcher.shift
        return coefs

    def coef(self, index: int) -> Floats:
        return self._dense(self.found.whole, self.found.sizes[[index]])[0]

    def coefs(self) -> Floats:
        return self._dense(self.found.whole, self.found.sizes)

    def split_coefs(self, index: int) -> Floats:
        size = self.found.sizes[[index]]
        return np.concatenate([self._dense(fits, size) for fits in self.found.splits])

    def confirm(self, index: int) -> None:
        if self.squared and not self.found.proven[index]:
            self._adopt(self.searcher.prove_one(self.found, index))

    def notes(self, index: int) -> Sequence[Note]:
        size, asked = int(self.candidates.size[index]), self.found.sizes[index] + self.kept
        notes = [Note(text) for text in self._proof_texts(index)]
        if size < asked:
            text = f"No further term improves the fit, so it has {size:,} and not {asked:,}."
            notes.append(Note(text))
        return notes if self.squared else [*notes, *self._separation_notes(index)]

    def _proof_texts(self, index: int) -> Iterator[str]:
        found, size = self.found, int(self.candidates.size[index])
        subject = f"The subset of {counted(size, 'term')}"
        if not found.proven[index]:
            reason = "a proof would take too long" if self.squared else "only least squares can be"
            yield (
                f"{subject} is the best that a local search by forward selection and swaps found. "
                f"It is not proven best: {reason}."
            )
        elif self.squared and size > self.kept:
            yield f"{subject} is proven best for its size."
            if not found.proven.all():
                yield "The other sizes and the validation errors rest on a local search, for speed."
            elif not found.splits_proven:
                yield "The validation errors rest on a local search in each split, for speed."

    def _separation_notes(self, index: int) -> Sequence[Note]:
        """The chosen terms make a plain logistic model, which knows if it has a finite optimum."""
        design, used = self.design, np.flatnonzero(self.coef(index)[:, 1:].any(axis=0))
        if len(used) == 0:
            return ()
        basis = design.basis.only(np.append(0, used + 1))
        chosen = Design(basis, design.degree, np.full(basis.width, np.nan), design.intercept)
        plain = replace(self.problem, penalty=NO_PENALTY, validation=NOT_VALIDATED)
        return tall_path(plain, chosen).notes(0)
