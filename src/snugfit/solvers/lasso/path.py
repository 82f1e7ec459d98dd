"""Paths of the lasso and the elastic net, and of ridge on many sparse columns."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from snugfit.solvers.glm.separation import separates, separating_terms
from snugfit.solvers.lasso.by_columns import ColumnRoute
from snugfit.solvers.lasso.by_passes import PassRoute
from snugfit.solvers.lasso.by_summaries import SummaryRoute
from snugfit.solvers.lasso.dof import Freedom
from snugfit.solvers.lasso.lam_range import budget_lam, top_lam, widen
from snugfit.solvers.lasso.optimality import Penalties
from snugfit.solvers.lasso.polish import polished
from snugfit.solvers.lasso.suitability import is_lone_fit
from snugfit.solvers.lasso.tracing import FINAL, Job, Route, Stretch
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.errors import Note
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.splits import WHOLE

# Tolerances. Fits that are only compared get more as data grows, within COMPARED, and never more
# than NOISE_SHARE of the noise in a slope.
COMPARED = 3e-6, 1e-4
COMPARED_PER_CELL = 1e-10
NOISE_SHARE = 0.015
# The path on every row is shown, so it is this much closer than the folds'.
SHOWN = 0.1
# The worst of this many coefficients is several times the typical one, so that path and the folds
# then get these shares instead.
MANY_COEFFICIENTS = 2_000
SLACK = 0.25, 4.0
# A full solution that moves the loss by this share of the first shows the compared fits were off.
MOVED = 1e-3

UNFINISHED = (
    "The fit at lam={:.3g} did not meet its optimality test, so its coefficients may be far from "
    "the minimum. "
)
OTHERS_UNFINISHED = (
    "Some fits at lam={:.3g} or below did not meet their optimality test, so the errors shown "
    "there may be inexact. "
)
ROUGH = (
    "The terms are so nearly dependent that the errors shown at lam={:.3g} and below are inexact, "
    "though the chosen fit was then solved in full. "
)
REMEDY = "Raise lam, lower the degree, standardise, or drop columns that nearly repeat others."
SEPARATED = (
    "{}, which the penalty leaves free, so the best coefficients "
    "there are infinite. Give each a factor above 0, and a lam above 0."
)


def path_by_summaries(problem: Problem, design: Design) -> Path:
    return LassoPath(SummaryRoute(problem, design))


def path_by_passes(problem: Problem, design: Design) -> Path:
    return LassoPath(PassRoute(problem, design))


def path_by_columns(problem: Problem, design: Design) -> Path:
    return LassoPath(ColumnRoute(problem, design))


class _Place(NamedTuple):
    """Where a candidate's fits are."""

    mix: float
    stretch: Stretch
    row: int

    @property
    def lam(self) -> float:
        return float(self.stretch.lams[self.row])

    @property
    def coef(self) -> Floats:
        return self.stretch.coefs[self.row]

    @property
    def loss(self) -> float:
        return float(self.stretch.losses[self.row])

    @property
    def met(self) -> Bools:
        return self.stretch.met[self.row]

    def summary(self) -> tuple[float, ...]:
        """The mix, the lam, the loss, and the validation's error and standard error."""
        columns = self.stretch.lams, self.stretch.losses, *self.stretch.scores
        return self.mix, *(column[self.row] for column in columns)


class LassoPath(Path):
    """Every `lam` at each `mix` in turn. A candidate is solved in full when it is asked for."""

    def __init__(self, route: Route) -> None:
        super().__init__(route.problem, route.design)
        self.route = route
        self._final: dict[int, Stretch] = {}
        settings = route.problem.penalty.settings
        mixes = values_of(settings.get("mix", 0))
        # A lone fit is solved in full at once. Classes need a rough one too, to detect separation.
        self._direct = route.test.squared and is_lone_fit(route.problem)
        self._places = [place for mix in mixes for place in self._trace(mix)]
        mixes, lams, losses, error, se = np.transpose([place.summary() for place in self._places])
        coefs = self.coefs()
        ridges = np.outer((1 - mixes) * lams, route.strengths.l2)
        self.candidates = Candidates(
            lams,
            self._sizes(coefs),
            Freedom(route).of(np.array([place.coef for place in self._places]), ridges),
            self.train_errors(losses, lambda: coefs),
            error,
            se,
            {"mix": mixes} if "mix" in settings else {},
        )

    def _penalties(self, mix: float) -> Penalties:
        l1, l2 = self.route.strengths
        return Penalties(mix * l1, (1 - mix) * l2)

    def _trace(self, mix: float) -> list[_Place]:
        route, penalty, penalties = self.route, self.problem.penalty, self._penalties(mix)
        solve, given = partial(self._whole, penalties), penalty.lam
        if penalty.budget is not None:
            given = [
                budget_lam(route, penalties, each, solve) for each in values_of(penalty.budget)
            ]
        if given is not None:
            lams, rows = np.unique(values_of(given), return_inverse=True)
            stretch = self._extend(penalties, lams[::-1].copy(), None)
            return [_Place(mix, stretch, len(lams) - 1 - row) for row in rows.tolist()]
        top = top_lam(route, penalties, solve)
        found = widen(route, penalties, top, partial(self._extend, penalties))
        return [_Place(mix, *place) for place in found]

    def _extend(self, penalties: Penalties, lams: Floats, before: Stretch | None) -> Stretch:
        """Fit and score every split at these penalties."""
        validation = self.problem.validation
        splits = np.append(np.arange(validation.folds.count), WHOLE)
        if before:
            known_lams = before.lams[-2:]
            last = range(len(before.lams))[-2:]
            known = np.stack([before.by_split(row) for row in last], axis=1)
        else:
            known_lams, known = np.array([np.inf]), np.tile(self.route.start, (len(splits), 1, 1))
        stretch = self.route.trace(
            Job(penalties, lams, splits, known_lams, known, self._tolerances(splits))
        )
        if validation.kind == "none" or not np.isnan(stretch.scores.error).all():
            return stretch
        tested = slice(WHOLE, None) if validation.holdout else slice(WHOLE)
        coefs = np.array([stretch.by_split(row)[tested] for row in range(len(lams))])
        return stretch._replace(scores=self.score_by_rows(self._shaped(coefs)))

    def _tolerances(self, splits: Ints) -> Floats:
        if self._direct:
            return np.array([FINAL])
        count = self.problem.rows.count
        by_size = np.clip(COMPARED_PER_CELL * count * self.design.width, *COMPARED)
        shares = SLACK if self.design.width > MANY_COEFFICIENTS else (SHOWN, 1.0)
        tolerance = min(by_size, NOISE_SHARE / count**0.5)
        return np.maximum(tolerance * np.where(splits == WHOLE, *shares), COMPARED[0])

    def _whole(self, penalties: Penalties, lam: float, start: Floats) -> Stretch:
        """One fit on every row, to full accuracy."""
        lams = np.array([lam])
        job = Job(penalties, lams, np.array([WHOLE]), lams, start[None, None], np.array([FINAL]))
        return self.route.trace(job)

    def _shaped(self, coefs: Floats) -> Floats:
        """As (..., outputs, width). A free term's coefficients sum to 0 over several classes."""
        coefs = coefs.reshape(*coefs.shape[:-1], -1, self.design.width)
        if coefs.shape[-2] == 1:
            return coefs
        free = self.route.strengths.l1[: self.design.width] == 0
        return coefs - free * coefs.mean(axis=-2, keepdims=True)

    def _sizes(self, coefs: Floats) -> Ints:
        return np.count_nonzero(coefs[..., 1:].any(axis=-2), axis=-1)

    def confirm(self, index: int) -> None:
        """Bring the chosen candidate's size and training error to those of its full solution."""
        self._finished(index)

    def _finished(self, index: int) -> _Place:
        place = self._places[index]
        if self.route.exact or self._direct:
            return place
        if index not in self._final:
            penalties = self._penalties(place.mix)
            final = self._whole(penalties, place.lam, place.coef)
            # Rounding may deny the last digits to a fit that has met the path's own test.
            final = polished(
                self.route, penalties, final._replace(met=final.met | place.met[WHOLE])
            )
            self.candidates.size[index] = self._sizes(self._shaped(final.coefs[0]))
            self.candidates.train_error[index] = self.train_errors(
                final.losses, lambda: self._shaped(final.coefs)
            )[0]
            self._final[index] = final
        return _Place(place.mix, self._final[index], 0)

    def coef(self, index: int) -> Floats:
        return self._shaped(self._finished(index).coef)

    def coefs(self) -> Floats:
        return self._shaped(np.array([place.coef for place in self._places]))

    def split_coefs(self, index: int) -> Floats:
        _, stretch, row = self._places[index]
        return self._shaped(stretch.by_split(row))[:WHOLE]

    def notes(self, index: int) -> Sequence[Note]:
        place = self._places[index]
        if names := self._separating(index):
            return [Note(SEPARATED.format(self.problem.family.separation(names)), doubt=True)]
        final = self._finished(index)
        if not final.met[WHOLE]:
            return [Note(UNFINISHED.format(place.lam) + REMEDY, doubt=True)]
        if (
            len(self._places) > 1
            and abs(final.loss - place.loss) > MOVED * self.route.test.null_loss
        ):
            return [Note(ROUGH.format(place.lam) + REMEDY, doubt=True)]
        if missed := [each.lam for each in self._places if not each.met.all()]:
            return [Note(OTHERS_UNFINISHED.format(max(missed)) + REMEDY, doubt=not place.met.all())]
        return ()

    def _separating(self, index: int) -> str:
        """Free terms that separate classes: their coefficients grow as the tolerance shrinks."""
        problem, place, test = self.problem, self._places[index], self.route.test
        free = np.isfinite(test.norms) & (place.lam * self.route.strengths.l1 == 0)
        if test.squared or not free[1 : self.design.width].any():
            return ""
        step = self.coef(index) - self._shaped(place.coef)
        if not separates(problem.term_rows(self.design), problem.family, step):
            return ""
        norms = np.where(free, test.norms, 0)[: self.design.width]
        return separating_terms(self, step, norms)
