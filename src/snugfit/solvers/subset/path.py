"""The best subset of each size, searched again in every split so that its score is honest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from snugfit.solvers.glm.tall import tall_path
from snugfit.solvers.subset.likelihood import LikelihoodSearcher
from snugfit.solvers.subset.search import Found, Searcher
from snugfit.solvers.subset.squares import SquaresSearcher
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note
from snugfit.spec.numbers import values_of
from snugfit.spec.penalties import NO_PENALTY
from snugfit.spec.words import counted
from snugfit.terms.design import Design
from snugfit.validation.choice import criterion
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.scoring import unscored
from snugfit.validation.splits import NOT_VALIDATED

# In least squares an automatic range has every size, if there are no more than this.
FEW_SIZES = 24
# Otherwise it grows from the first number until it reaches past the best by the second.
FIRST_SIZES = 7
MARGIN = 5
# The default search has many curved designs to try. Each ends its range sooner if its fits are
# not least squares, and never takes more terms than this share of the rows.
CURVED_LIKELIHOOD_MARGIN = 3
CURVED_ROWS_SHARE = 1 / 3


def path_by_squares(problem: Problem, design: Design) -> Path:
    return _search(SquaresSearcher(problem, design))


def path_by_likelihood(problem: Problem, design: Design) -> Path:
    return _search(LikelihoodSearcher(problem, design))


def _search(searcher: Searcher) -> "SubsetPath":
    """Search the sizes that the penalty gives, or else find a range of them."""
    sizes, pool = searcher.problem.penalty.size, searcher.pool
    if sizes is None:
        return _automatic_sizes(searcher)
    free = np.minimum(values_of(sizes).astype(np.int64) - pool.kept_terms, len(pool.free))
    return _scored(searcher, searcher.prove(searcher.search(free)))


def _automatic_sizes(searcher: Searcher) -> "SubsetPath":
    """Double the largest size until it lies well past the best one."""
    problem, pool = searcher.problem, searcher.pool
    free, spare_rows = len(pool.free), problem.rows.count - pool.kept_terms
    # Among more terms than rows, half as many as the rows can already imitate any target.
    limit = free if free < spare_rows - 1 else max(spare_rows // 2, 0)
    margin = MARGIN
    if searcher.curved:
        limit = min(limit, max(int(CURVED_ROWS_SHARE * spare_rows), FIRST_SIZES))
        margin = MARGIN if problem.family.quadratic else CURVED_LIKELIHOOD_MARGIN
    every = problem.family.quadratic and limit <= FEW_SIZES
    top, margin = (limit, limit) if every else (min(FIRST_SIZES, limit), margin)
    while True:
        found = searcher.search(np.arange(top + 1))
        best = int(criterion(problem, _candidates(searcher, found)).argmin())
        if top == limit or best + margin <= top:
            # Proofs cost steeply more with size, so those far past the best are let go.
            sizes = found.sizes[: best + margin + 1]
            shorter = found._replace(sizes=sizes, proven=found.proven[sizes])
            path = _scored(searcher, searcher.prove(shorter))
            if criterion(problem, path.candidates).argmin() < sizes[-1] or sizes[-1] == limit:
                return path
            margin *= 2
        top = min(2 * top, limit)


def _scored(searcher: Searcher, found: Found) -> "SubsetPath":
    return SubsetPath(searcher, found, _candidates(searcher, found))


def _candidates(searcher: Searcher, found: Found) -> Candidates:
    problem, design, sizes, whole = searcher.problem, searcher.design, found.sizes, found.whole
    terms = np.count_nonzero(whole.coefs[sizes][..., whole.columns > 0].any(axis=1), axis=1)
    dof = (terms + float(design.intercept != "none")) * max(problem.family.outputs - 1, 1)
    # Least squares gives sums of squares, which are twice its loss.
    losses = whole.errors[sizes] / (2 if problem.family.quadratic else 1)
    train = problem.train_errors(design, losses, lambda: searcher.coefs(whole, sizes))
    if problem.validation.kind == "none":
        scores = unscored(len(sizes))
    elif len(found.splits) > 1:
        scores = searcher.split_scores(found)
    else:
        fits = found.splits[0] if found.splits else whole
        scores = problem.score_by_rows(design, searcher.coefs(fits, sizes)[:, None])
    return Candidates(np.zeros(len(sizes)), terms, dof, train, *scores)


class SubsetPath(Path):
    """The subsets that a search found. `confirm` may replace the chosen one by a proven one."""

    def __init__(self, searcher: Searcher, found: Found, candidates: Candidates) -> None:
        super().__init__(searcher.problem, searcher.design)
        self.searcher, self.found, self.candidates = searcher, found, candidates
        self.squared, self.kept = searcher.problem.family.quadratic, searcher.pool.kept_terms

    def coef(self, index: int) -> Floats:
        return self.searcher.coefs(self.found.whole, self.found.sizes[[index]])[0]

    def coefs(self) -> Floats:
        return self.searcher.coefs(self.found.whole, self.found.sizes)

    def split_coefs(self, index: int) -> Floats:
        size = self.found.sizes[[index]]
        return np.concatenate([self.searcher.coefs(fits, size) for fits in self.found.splits])

    def confirm(self, index: int) -> None:
        if self.squared and not self.found.proven[index]:
            self.found = self.searcher.prove_one(self.found, index)
            self.candidates = _candidates(self.searcher, self.found)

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
        """Refit the chosen terms as a plain model, which tells whether the optimum is finite."""
        design, used = self.design, np.flatnonzero(self.coef(index)[:, 1:].any(axis=0))
        if len(used) == 0:
            return ()
        basis = design.basis.only(np.append(0, used + 1))
        chosen = Design(basis, design.degree, np.full(basis.width, np.nan), design.intercept)
        plain = replace(self.problem, penalty=NO_PENALTY, validation=NOT_VALIDATED)
        return tall_path(plain, chosen).notes(0)
