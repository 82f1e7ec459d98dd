"""Grow a sum of shapes: start from a linear model, and add what its residuals ask for.

Each round screens the components that are not in the model, adds the most promising, and learns
every penalty again. Those that then add too little to the evidence are dropped.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
from snugfit.solvers.shapes.pruning import sort_of, worth_keeping
from snugfit.solvers.shapes.sample import Sample
from snugfit.solvers.shapes.screening import Offer, Screen, is_small
from snugfit.solvers.shapes.validating import Scored, score
from snugfit.spec import progress
from snugfit.spec.arrays import Bools
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.components import (
    Component,
    linear_components,
    product,
    rough_components,
    smooth_components,
)
from snugfit.terms.shapes.layout import Layout
from snugfit.terms.shapes.predictor import Predictor
from snugfit.validation.path import Problem

MAX_ROUNDS = 5
# Limits on the dense terms of one output. Many classes get fewer.
MAX_TERMS, TERMS_PER_ROUND = 1_500, 500
# New pairs and triples are looked for among this many predictors, and so many are tried at a time.
MAX_INTERACTING, NEW_PER_ROUND = 20, 12
# A third predictor is tried with this many of the strongest pairs.
MAX_EXTENDED_PAIRS = 12
# The screen understates a component that overlaps others, so one is tried on almost any promise of
# gain. It must promise more where a trial is dear beside the rest of the fit, as in late rounds on
# many rows or in refining a curve that was asked for, and more still to be tried a second time.
PROMISE, DEAR_PROMISE, SECOND_PROMISE = 0.0, 1.5, 3.0
# A fit is pruned and learned again at most so many times, with so many updates.
PRUNINGS, PRUNED_UPDATES = 2, 2
# Interactions of more than one term need this many rows, and this many for each predictor.
MIN_INTERACTING_ROWS, ROWS_PER_PREDICTOR = 50, 6
# With this few predictors, every broad curve is tried without screening.
FEW_PREDICTORS = 20
# Growth ends with a round that lowers the held-out error by less than this share.
WORTHWHILE = 0.003
# A column with fewer degrees of freedom than this is left out in the end.
IDLE_DOF = 0.1
# Updates of the variances, for each Hessian, at the start and in a round.
FIRST_UPDATES, UPDATES = 4, 3
# Under a log or logit link, the first scores vary by no more than this.
MAX_FIRST_VARIANCE = 4.0


class Plan(NamedTuple):
    """What a sum of shapes may hold.

    interactions : those that it must have, and no others. None leaves them to be found.
    curves : the predictors that the user asked to be curves or cycles.
    keep_columns : whether a column stays even if it shows no effect.
    """

    predictors: Sequence[Predictor]
    interactions: Sequence[Component] | None
    curves: Sequence[Predictor]
    keep_columns: bool


@dataclass(eq=False)
class Growth:
    """One family's search. `best` is the fit with the least held-out error so far.

    tried : the sort of each component that has been in a fit, by its key.
    """

    problem: Problem
    plan: Plan
    best: Scored
    rounds: int = 0
    finished: bool = False
    tried: dict[object, str] = field(default_factory=dict)

    @cached_property
    def _main_effects(self) -> list[Component]:
        """The broad ones. Rough ones cost an eigendecomposition, and are made when first wanted."""
        predictors = self.plan.predictors
        lines = [c for p in predictors for c in linear_components(p) if not c.is_diagonal]
        return lines + [c for p in predictors for c in smooth_components(p)]

    @cached_property
    def _rough_effects(self) -> list[Component]:
        return [c for p in self.plan.predictors for c in rough_components(p)]

    def _is_required(self, component: Component) -> bool:
        """A linear model's components always stay, and so does whatever the user asked for."""
        if component.kind == "product":
            return component.band == 0 and self.plan.interactions is not None
        asked = component.kind == "smooth" and component.predictors[0] in self.plan.curves
        return asked or sort_of(component) == "line"

    def _kept(self, fit: Posterior) -> Bools:
        components = fit.objective.layout.components
        required = np.array(list(map(self._is_required, components)), bool)
        count = min(len(self.plan.predictors), MAX_INTERACTING)
        excess, groups = from_long_tails(fit), self.problem.validation.groups
        if groups is not None and self.best.held is not None:
            excess *= from_groups(fit, self.best.held, groups)
        return worth_keeping(fit, excess, required, Counter(self.tried.values()), count)

    def _interactions(self, screen: Screen, known: set[object]) -> list[Offer]:
        fit = screen.fit
        gains = dict(zip(fit.objective.layout.components, fit.gains().tolist(), strict=True))
        strength = dict.fromkeys(self.plan.predictors, 0.0)
        for component, gain in gains.items():
            for predictor in component.predictors:
                strength[predictor] += max(gain, 0)
        strongest = sorted(strength, key=strength.__getitem__, reverse=True)[:MAX_INTERACTING]
        pairs = [c for c in gains if len(c.predictors) == 2 and c.band == 0]
        pairs = sorted(pairs, key=gains.__getitem__, reverse=True)[:MAX_EXTENDED_PAIRS]
        return screen.interactions(strongest, pairs, known, NEW_PER_ROUND)

    def _offers(self, fit: Posterior) -> Iterator[Offer]:
        """The first round has only broad curves, and the interactions that were asked for."""
        screen, plan = Screen(fit), self.plan
        kept = fit.objective.layout.components
        present: set[object] = {c.key for c in kept}
        waiting = [*self._main_effects, *(plan.interactions or ())]
        if self.rounds:
            finer = (product(c.predictors, c.band + 1) for c in kept if c.kind == "product")
            waiting += [*self._rough_effects, *(c for c in finer if c and is_small(c))]
            rows, count = self.problem.rows.count, len(plan.predictors)
            enough = rows >= max(
                MIN_INTERACTING_ROWS, ROWS_PER_PREDICTOR * min(count, MAX_INTERACTING)
            )
            if plan.interactions is None and count > 1:
                found = self._interactions(screen, present | set(self.tried))
                # On few rows, as in a designed experiment, only a plain product can be told.
                simple = (offer for offer in found if enough or offer.component.width == 1)
                yield from (offer for offer in simple if offer.gain > self._least_promise(offer))
        for offer in screen.offers([c for c in waiting if c.key not in present]):
            if offer.component.kind == "product" and self._is_required(offer.component):
                yield offer._replace(gain=np.inf)
            elif offer.gain > self._least_promise(offer):
                yield offer

    def _least_promise(self, offer: Offer) -> float:
        """The gain in log evidence that the screen must see in a component, for it to be tried."""
        component, plan = offer.component, self.plan
        if component.key in self.tried:
            return SECOND_PROMISE
        if component.kind != "product" and component.predictors[0] in plan.curves:
            return DEAR_PROMISE
        if not self.rounds and len(plan.predictors) <= FEW_PREDICTORS:
            return -np.inf
        return DEAR_PROMISE if self.best.fit.objective.passes and self.rounds > 1 else PROMISE

    def _pruned(self, fit: Posterior) -> Posterior:
        """Needless components lower the dispersion, which flatters the rest, so prune again."""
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
        layout = fit.objective.layout
        room = min(most - layout.dense_width, most * TERMS_PER_ROUND // MAX_TERMS)
        chosen, gain = _best_within(list(self._offers(fit)), room), 0.0
        if chosen:
            self.tried |= {offer.component.key: sort_of(offer.component) for offer in chosen}
            learned = learn(with_offers(fit, chosen), scale_of(self.problem), UPDATES)
            grown = score(self.problem, self._pruned(learned))
            gain = self.best.error - grown.error
            if gain > 0 or any(offer.gain == np.inf for offer in chosen):
                self.best = grown
        ordinary = self.problem.family.ordinary_error(self.best.error)
        small = gain <= WORTHWHILE * ordinary + self.problem.negligible_error
        self.finished = self.rounds > 0 and (small or self.rounds == MAX_ROUNDS - 1)
        self.rounds += 1

    def finish(self) -> Posterior:
        """Run the remaining rounds, and return the best fit."""
        while not self.finished:
            self.step()
        fit = self.best.fit
        if self.plan.keep_columns:
            return fit
        # A column that adds next to nothing would only be one more shape to read.
        layout = fit.objective.layout
        idle = layout.totals(fit.term_dof) < IDLE_DOF
        return settled(keeping(fit, ~idle)) if idle.any() else fit


def term_limit(problem: Problem) -> int:
    return int(MAX_TERMS / max(problem.family.outputs - 1, 1) ** 0.5)


def _best_within(offers: list[Offer], room: int) -> list[Offer]:
    chosen = []
    for offer in sorted(offers, key=lambda offer: -offer.gain):
        if offer.component.width <= room or offer.gain == np.inf:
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
    return Growth(problem, plan, score(problem, fit))
