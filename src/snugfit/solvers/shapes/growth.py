"""Grow a sum of shapes: start from a linear model, and add what its residuals ask for.

Each round screens the components that are not in the model, adds the most promising, and learns
every penalty again. Those that then add too little to the evidence go at the start of the next.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior, Scale, first_dispersion, learn, solve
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
# gain in log evidence. To be tried a second time, it must promise more.
PROMISE, SECOND_PROMISE = 0.0, 3.0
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


class Plan(NamedTuple):
    """What a sum of shapes may hold.

    interactions : those that it must have, and no others. None leaves them to be found.
    keep_columns : whether a column stays even if it shows no effect.
    """

    predictors: Sequence[Predictor]
    interactions: Sequence[Component] | None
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
        # A cycle has no line, so its broad curve is the least that it can be.
        cycle = component.kind == "smooth" and component.axes[0].period is not None
        return sort_of(component) == "line" or (cycle and self.plan.keep_columns)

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
                yield from (offer for offer in simple if offer.gain > PROMISE)
        unscreened = not self.rounds and len(plan.predictors) <= FEW_PREDICTORS
        for offer in screen.offers([c for c in waiting if c.key not in present]):
            new = offer.component.key not in self.tried
            if self._is_required(offer.component) and sort_of(offer.component) != "line":
                yield offer._replace(gain=np.inf)
            elif offer.gain > (PROMISE if new else SECOND_PROMISE) or (new and unscreened):
                yield offer

    def _pruned(self, fit: Posterior) -> Posterior:
        """Needless components lower the dispersion, which flatters the rest, so prune again."""
        for _ in range(PRUNINGS):
            if (keep := self._kept(fit)).all():
                break
            fit = _refit(self.problem, fit, keep, [], PRUNED_UPDATES)
        return fit

    def step(self) -> None:
        """Run one round."""
        progress.report("Growing shapes", self.rounds, MAX_ROUNDS)
        fit, most = self.best.fit, term_limit(self.problem)
        layout = fit.objective.layout
        room = min(most - layout.dense_width, most * TERMS_PER_ROUND // MAX_TERMS)
        chosen, gain = _best_within(list(self._offers(fit)), room), 0.0
        if chosen:
            self.tried |= {offer.component.key: sort_of(offer.component) for offer in chosen}
            every = np.ones(len(layout.components), bool)
            grown = score(
                self.problem, self._pruned(_refit(self.problem, fit, every, chosen, UPDATES))
            )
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
        return _refit(self.problem, fit, ~idle, [], 1) if idle.any() else fit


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


def _refit(
    problem: Problem, fit: Posterior, keep: Bools, offers: Sequence[Offer], updates: int
) -> Posterior:
    """Learn the model that has the components to `keep` of this one, and those on offer."""
    old, coef = fit.objective, fit.point.coef
    entries = [
        (component, variance, coef[:, old.layout.places[component]])
        for component, variance, keeps in zip(
            old.layout.components, fit.variances, keep, strict=True
        )
        if keeps
    ]
    # A new component starts with at least as much signal as noise, so that it gets a fair trial.
    noise = fit.dispersion * len(coef) / max(float(fit.hessian.weights.sum()), 1e-300)
    for component, _, variance in offers:
        start = np.zeros((len(coef), component.width))
        entries.append(
            (
                component,
                max(variance, noise * (1 if component.is_diagonal else component.width)),
                start,
            )
        )
    entries.sort(key=lambda entry: entry[0].is_diagonal)
    layout = Layout(tuple(entry[0] for entry in entries))
    objective = replace(old, layout=layout, terms=old.sample.terms(layout.dense, first=1))
    start = np.hstack([coef[:, :1], *(entry[2] for entry in entries)])
    variances = np.array([entry[1] for entry in entries])
    return learn(objective, start, variances, fit.dispersion, scale_of(problem), updates)


def start_growth(problem: Problem, sample: Sample, plan: Plan) -> Growth:
    """Fit the linear model, or as much of it as the limit on terms allows."""
    family, objective = problem.family, objective_of(problem, sample, Layout(()))
    coef = np.zeros((family.outputs, 1))
    if family.has_classes:
        coef[:, 0] = family.link(
            family.targets(sample.block.y) @ sample.weights / sample.weights.sum()
        )
    else:
        coef += family.start(problem.rows)
    dispersion = first_dispersion(objective, coef, scale_of(problem))
    constant = solve(objective, coef, np.empty(0), dispersion, 1.0)
    lines = [component for each in plan.predictors for component in linear_components(each)]
    dense, room = [c for c in lines if not c.is_diagonal], term_limit(problem) * 2 // 3
    if sum(component.width for component in dense) > room:
        dense = [
            offer.component for offer in _best_within(list(Screen(constant).offers(dense)), room)
        ]
    lines = dense + [component for component in lines if component.is_diagonal]
    # The columns start with equal shares of the variance that a single row's score could have.
    spread = dispersion / max(
        float(constant.hessian.weights.mean() * sample.chances.mean()), 1e-300
    )
    variance = (
        min(spread, 4) if family.support[0] > -np.inf or family.has_classes else spread
    ) / max(len(lines), 4)
    offers = [Offer(component, 0.0, variance) for component in lines]
    fit = _refit(problem, constant, np.empty(0, bool), offers, FIRST_UPDATES)
    return Growth(problem, plan, score(problem, fit))
