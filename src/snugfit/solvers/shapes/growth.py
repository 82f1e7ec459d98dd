"""Grow a sum of shapes: start from a linear model, and add what its residuals ask for.

Each round screens the components that are not in the model, adds the most promising, and learns
every penalty again. Those that then add too little to the evidence are dropped.
"""

from dataclasses import dataclass, replace
from math import exp

import numpy as np

from snugfit.solvers.shapes.editing import keeping, with_offers
from snugfit.solvers.shapes.evidence import (
    Posterior,
    Scale,
    learn,
    posterior_at,
    retuned,
    scatter_of,
    settled,
)
from snugfit.solvers.shapes.excess import from_groups, from_long_tails
from snugfit.solvers.shapes.objective import objective_of
from snugfit.solvers.shapes.proposing import Plan, Proposer
from snugfit.solvers.shapes.pruning import worth_keeping
from snugfit.solvers.shapes.sample import Sample
from snugfit.solvers.shapes.screening import Offer, Screen
from snugfit.solvers.shapes.validating import Scored, score
from snugfit.spec import progress
from snugfit.spec.arrays import Bools
from snugfit.terms.shapes.components import (
    linear_components,
    smooth_components,
)
from snugfit.terms.shapes.layout import Layout
from snugfit.validation.path import Problem

MAX_ROUNDS = 5
# Limits on the dense terms of one output. Many classes get fewer.
MAX_TERMS, TERMS_PER_ROUND = 1_500, 500
# A fit is pruned and learned again at most so many times, with so many updates.
PRUNINGS, PRUNED_UPDATES = 2, 2
# Growth ends with a round that lowers the held-out error by less than this share.
WORTHWHILE = 0.003
# An error dwarfs the smaller ones if it is this share of their sum, and so many times their mean.
WILD_SHARE, WILD_ROWS = 0.02, 40
LONE_ROWS = 2
# A fit is distrusted once its dof, as a share of the rows, pass CROWDED + rows / CROWDED_ROWS.
CROWDED, CROWDED_ROWS = 0.15, 1_500
# A column with fewer degrees of freedom than this is left out in the end.
IDLE_DOF = 0.1
# A round tries one new component for every so many rows, or at least so many.
ROWS_PER_OFFER, MIN_OFFERS = 6, 4
# Updates of the variances, for each Hessian, at the start and in a round.
FIRST_UPDATES, UPDATES = 4, 3
# Under a log or logit link, the first scores vary by no more than this.
MAX_FIRST_VARIANCE = 4.0


@dataclass(eq=False)
class Growth:
    """One family's search. `best` is the fit with the least held-out error so far."""

    problem: Problem
    proposer: Proposer
    best: Scored
    rounds: int = 0
    finished: bool = False

    def _kept(self, fit: Posterior) -> Bools:
        proposer, components = self.proposer, fit.objective.layout.components
        required = np.array(list(map(proposer.plan.requires, components)), bool)
        excess, groups = from_long_tails(fit), self.problem.validation.groups
        if not self.problem.family.has_classes:
            # Components that were picked for fitting the noise have made it look smaller.
            excess *= exp(min(proposer.selection_bias(fit) / self.problem.observations, 5))
        if groups is not None and self.best.held is not None:
            excess *= from_groups(fit, self.best.held, groups)
        return worth_keeping(fit, excess, required, proposer.candidates(fit))

    def _pruned(self, fit: Posterior) -> Posterior:
        """Drop the components with too little evidence, and repeat.

        Needless components lower the dispersion, so dropping them weakens the evidence for the
        rest.
        """
        pruned = fit
        for _ in range(PRUNINGS):
            if (keep := self._kept(pruned)).all():
                break
            pruned = retuned(keeping(pruned, keep), scale_of(self.problem), PRUNED_UPDATES)
        return fit if pruned is fit else settled(pruned)

    def step(self) -> None:
        """Run one round."""
        progress.report("Growing shapes", self.rounds, MAX_ROUNDS)
        fit, most = self.best.fit, term_limit(self.problem)
        room = min(most - fit.objective.layout.dense_width, most * TERMS_PER_ROUND // MAX_TERMS)
        count = max(self.problem.rows.count // ROWS_PER_OFFER, MIN_OFFERS)
        chosen, gain = _best_within(list(self.proposer.offers(fit, self.rounds)), room, count), 0.0
        if chosen:
            self.proposer.tried |= {offer.component.key for offer in chosen}
            learned = learn(with_offers(fit, chosen), scale_of(self.problem), UPDATES)
            grown = score(self.problem, self._pruned(learned))
            gain = self.best.error - grown.error * self._crowding(grown) / self._crowding(self.best)
            gain = min(gain + self._lone_losses(grown), self._gain_on_most_rows(grown))
            if gain > 0 or any(offer.gain == np.inf for offer in chosen):
                self.best = grown
        ordinary = self.problem.family.ordinary_error(self.best.error)
        small = gain <= WORTHWHILE * ordinary + self.problem.negligible_error
        self.finished = self.rounds > 0 and (small or self.rounds == MAX_ROUNDS - 1)
        self.rounds += 1

    def _crowding(self, scored: Scored) -> float:
        """Return the factor by which to inflate the error of a fit with many dof on few rows.

        Penalties that were learned on so few can make even the left-out rows come out right.
        """
        rows = self.problem.observations
        free = max(1 - CROWDED - rows / CROWDED_ROWS, 0)
        return max(free / max(1 - scored.fit.dof / rows, 0.05), 1) ** 2

    def _lone_losses(self, grown: Scored) -> float:
        """Return the rise in error that one or two rows cause, beyond a cap on each row's share.

        A row with a typo in its inputs is an extrapolation once it is left out, and would
        otherwise veto what all the others gain.
        """
        before, after = self.best.held, grown.held
        if before is None or after is None or len(before.y) != len(after.y):
            return 0.0
        rises = np.sort((after.errors - before.errors) * before.weights)[-LONE_ROWS:]
        say = max(WILD_SHARE, WILD_ROWS / len(before.y)) * self.best.error
        excess = np.maximum(rises / before.weights.sum() - say, 0).sum()
        # Past the error of the model that it grew from, no gain elsewhere could make up for it.
        return float(min(excess, self.best.error))

    def _gain_on_most_rows(self, grown: Scored) -> float:
        """Return the loss on the other rows if a few huge errors hide one, and otherwise infinity.

        Penalties that were learned on such rows flatter even their held-out errors.
        """
        before, after = self.best.held, grown.held
        if before is None or after is None or len(before.y) != len(after.y):
            return np.inf
        errors = before.errors * before.weights
        ascending = np.sort(errors)
        wild = ascending > max(WILD_SHARE, WILD_ROWS / len(errors)) * ascending.cumsum()
        wild[: -max(len(errors) // 50, 1)] = False
        if not wild.any():
            return np.inf
        usual = errors < ascending[wild.argmax()]
        gain = (errors - after.errors * after.weights)[usual].sum() / before.weights.sum()
        return np.inf if gain > 0 else float(gain)

    def finish(self) -> Posterior:
        """Run the remaining rounds, and return the best fit."""
        while not self.finished:
            self.step()
        fit = self.best.fit
        if self.proposer.plan.keep_columns:
            return fit
        # A column that adds next to nothing would only be one more shape to read.
        layout = fit.objective.layout
        idle = layout.totals(fit.term_dof) < IDLE_DOF
        return settled(keeping(fit, ~idle)) if idle.any() else fit


def term_limit(problem: Problem) -> int:
    return int(MAX_TERMS / max(problem.family.outputs - 1, 1) ** 0.5)


def _best_within(offers: list[Offer], room: int, most: float = np.inf) -> list[Offer]:
    """Return at most `most` of the best offers that fit the room, and any that is required."""
    chosen: list[Offer] = []
    for offer in sorted(offers, key=lambda offer: -offer.gain):
        if (offer.component.width <= room and len(chosen) < most) or offer.gain == np.inf:
            chosen.append(offer)
            room -= offer.component.width
    return chosen


def scale_of(problem: Problem) -> Scale:
    # Only squared error has a dispersion in the target's own units.
    least = problem.negligible_error if problem.family.quadratic else 1e-24
    return Scale(
        problem.observations,
        problem.weight,
        max(least * problem.weight / problem.rows.count, 1e-290),
    )


def _constant(problem: Problem, sample: Sample) -> Posterior:
    """The model with no components, as the sample alone gives it."""
    family, scale = problem.family, scale_of(problem)
    objective = objective_of(problem, sample, Layout(()))
    if family.has_classes:
        shares = family.targets(sample.block.y) @ sample.weights / sample.weights.sum()
        coef = family.link(shares)[:, None]
    else:
        coef = np.array([[family.start(problem.rows)]])
    point, dispersion = replace(objective, passes=None).at(coef), scale.weight / scale.observations
    if not family.has_classes:
        dispersion = max(
            scatter_of(objective, point, scale.weight) / scale.observations, scale.least
        )
    return posterior_at(objective, point, objective.hessian(point), np.empty(0), dispersion)


def start_growth(problem: Problem, sample: Sample, plan: Plan) -> Growth:
    """Fit the linear model and any curves that were asked for, within the limit on terms."""
    constant, room = _constant(problem, sample), term_limit(problem) * 2 // 3
    first = [component for each in plan.predictors for component in linear_components(each)]
    first += [c for each in plan.curves for c in smooth_components(each) if c.kind == "smooth"]
    dense = [component for component in first if not component.is_diagonal]
    if sum(component.width for component in dense) > room:
        best = _best_within(list(Screen(constant).offers(dense)), room)
        first = [each.component for each in best] + [each for each in first if each.is_diagonal]
    # The columns start with equal shares of the variance that a single row's score could have.
    curvature = float((constant.hessian.weights * sample.chances).mean())
    variance = constant.dispersion / max(curvature, 1e-300)
    variance = min(variance, MAX_FIRST_VARIANCE) if problem.family.is_bounded else variance
    offers = [Offer(component, 0.0, variance / max(len(first), 4)) for component in first]
    fit = learn(with_offers(constant, offers), scale_of(problem), FIRST_UPDATES)
    return Growth(problem, Proposer(plan, problem.rows.count), score(problem, fit))
