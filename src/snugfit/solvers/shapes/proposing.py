"""Decide which components each round of growth tries, and count how many were screened."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import comb, log
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import sample_numbers
from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.pruning import sort_of
from snugfit.solvers.shapes.screening import Offer, Screen, is_small
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.components import (
    Component,
    linear_components,
    product,
    rough_components,
    smooth_components,
)
from snugfit.terms.shapes.predictor import Predictor

# New pairs and triples are looked for among this many predictors, and so many are tried at a time.
MAX_INTERACTING, NEW_PER_ROUND = 20, 12
# Beyond that, up to this many are screened for a plain product, which needs no effect of its own.
MAX_MULTIPLIED = 300
# A third predictor is tried with this many of the strongest pairs.
MAX_EXTENDED_PAIRS = 12
# Interactions of more than one term need this many rows, and this many for each predictor.
MIN_INTERACTING_ROWS, ROWS_PER_PREDICTOR = 50, 6
# The gain in log evidence that the screen must predict for a component to be tried. The screen
# understates one that overlaps others, so the bar is usually 0. It is higher where a trial is
# costly, as in late rounds on many rows, and higher still for a second trial.
PROMISE, DEAR_PROMISE, SECOND_PROMISE = 0.0, 1.5, 3.0
# With this few predictors every broad curve is tried, whatever it promises, and with this few
# anything is.
FEW_PREDICTORS, VERY_FEW_PREDICTORS = 20, 8
# Where there is nothing to find, seldom more than this many components are kept.
LUCKY_PICKS = 4
# Two numbers are twins if their ranks correlate by more than this, on so many rows.
TWINS, TWIN_ROWS = 0.97, 2_000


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

    def requires(self, component: Component) -> bool:
        """A linear model's components always stay, and so does whatever the user asked for."""
        if component.kind == "product":
            return component.band == 0 and self.interactions is not None
        asked = component.kind == "smooth" and component.predictors[0] in self.curves
        return asked or sort_of(component) == "line"


@dataclass(eq=False)
class Proposer:
    """Screens candidate components, and remembers which have been screened and tried.

    rows : how many there are.
    screened : the sort of each component that has been screened, by its key.
    tried : the keys of those that have been in a fit.
    """

    plan: Plan
    rows: int
    screened: dict[object, str] = field(default_factory=dict)
    tried: set[object] = field(default_factory=set)

    @cached_property
    def _broad(self) -> list[Component]:
        predictors = self.plan.predictors
        lines = [c for p in predictors for c in linear_components(p) if not c.is_diagonal]
        return lines + [c for p in predictors for c in smooth_components(p)]

    @cached_property
    def _rough(self) -> list[Component]:
        return [c for p in self.plan.predictors for c in rough_components(p)]

    def offers(self, fit: Posterior, rounds: int) -> Iterator[Offer]:
        """Yield the components worth trying after so many `rounds`. Required ones have gain ∞.

        The first round has only broad curves, and the interactions that were asked for.
        """
        screen, plan, kept = Screen(fit), self.plan, fit.objective.layout.components
        present: set[object] = {component.key for component in kept}
        waiting, offers = [*self._broad, *(plan.interactions or ())], []
        if rounds:
            finer = (product(c.predictors, c.band + 1) for c in kept if c.kind == "product")
            waiting += [*self._rough, *(c for c in finer if c and is_small(c))]
            if plan.interactions is None and len(plan.predictors) > 1:
                offers = self._interactions(screen, present | self.tried)
        self.screened |= {component.key: sort_of(component) for component in waiting}
        offers += screen.offers([each for each in waiting if each.key not in present])
        only_lines = not self._picked(fit)
        for offer in offers:
            if offer.component.kind == "product" and plan.requires(offer.component):
                yield offer._replace(gain=np.inf)
            elif offer.gain > self._least_promise(offer.component, fit, rounds, only_lines):
                yield offer

    def _least_promise(
        self, component: Component, fit: Posterior, rounds: int, only_lines: bool
    ) -> float:
        """The gain in log evidence that the screen must see in a component, for it to be tried."""
        count = len(self.plan.predictors)
        if component.key in self.tried:
            return SECOND_PROMISE
        if component.kind != "product" and component.predictors[0] in self.plan.curves:
            return DEAR_PROMISE
        if not rounds and count <= FEW_PREDICTORS:
            return -np.inf
        if rounds and only_lines:  # Lines overlap nothing, so the screen can be trusted.
            return DEAR_PROMISE
        if fit.objective.passes:
            return DEAR_PROMISE if rounds > 1 else PROMISE
        return -np.inf if count <= VERY_FEW_PREDICTORS else PROMISE

    def _interactions(self, screen: Screen, known: set[object]) -> list[Offer]:
        """New pairs and triples among the strongest predictors."""
        fit = screen.fit
        gains = dict(zip(fit.objective.layout.components, fit.gains().tolist(), strict=True))
        strength = dict.fromkeys(self.plan.predictors, 0.0)
        for component, gain in gains.items():
            for predictor in component.predictors:
                strength[predictor] += max(gain, 0)
        if len(strength) > MAX_INTERACTING:
            some = sorted(strength, key=strength.__getitem__, reverse=True)[:MAX_MULTIPLIED]
            for predictor, gain in zip(some, screen.best_products(some).tolist(), strict=True):
                strength[predictor] += max(gain - 2 * log(len(some)), 0)
        strongest = sorted(strength, key=strength.__getitem__, reverse=True)[:MAX_INTERACTING]
        if fit.objective.passes and fit.objective.family.support == (0, np.inf):
            strongest = _without_twins(strongest, fit)
        pairs = [component for component in gains if sort_of(component) == "pair"]
        pairs = sorted(pairs, key=gains.__getitem__, reverse=True)[:MAX_EXTENDED_PAIRS]
        offers = screen.interactions(strongest, pairs, known, NEW_PER_ROUND)
        if self.rows >= max(MIN_INTERACTING_ROWS, ROWS_PER_PREDICTOR * len(strongest)):
            return offers
        # On few rows, as in a designed experiment, only a plain product can be told from noise.
        return [offer for offer in offers if offer.component.width == 1]

    def candidates(self, fit: Posterior) -> Counter[str]:
        """How many components of each sort those in the fit were picked from."""
        found, count = Counter(self.screened.values()), len(self.plan.predictors)
        pairs = sum(sort_of(component) == "pair" for component in fit.objective.layout.components)
        thirds = min(pairs, MAX_EXTENDED_PAIRS) * min(count, MAX_INTERACTING)
        found["pair"] = comb(min(count, MAX_INTERACTING), 2)
        found["triple"] = min(comb(count, 3), thirds)
        return found

    def selection_bias(self, fit: Posterior) -> float:
        """Return the optimism of a fit's error from selecting its components, in rows' worth.

        The best of k candidates gains about log k rows' worth by luck alone.
        """
        kept, among = Counter(map(sort_of, self._picked(fit))), self.candidates(fit)
        return sum(count * (0.5 + log(max(among[sort] / count, 1))) for sort, count in kept.items())

    def max_selection_bias(self, fit: Posterior) -> float:
        """Return an upper estimate of that optimism, as if every selection had been luck.

        A pick that owes all to luck gains twice as much. Only a few get in so, unless the
        predictors are about as many as the rows.
        """
        lucky = min(LUCKY_PICKS / max(len(self._picked(fit)), 1), 1)
        crowded = min(len(self.plan.predictors) / self.rows, 1)
        picks = self.selection_bias(fit) * (1 + lucky + crowded)
        # A curve that was asked for was not picked, but its penalty was learned on these rows.
        return picks + len(self.plan.curves) / 2

    def _picked(self, fit: Posterior) -> list[Component]:
        return [each for each in fit.objective.layout.components if not self.plan.requires(each)]


def _without_twins(predictors: list[Predictor], fit: Posterior) -> list[Predictor]:
    """Keep one of any numbers that nearly repeat each other: the first, unless another interacts.

    Tables of twins have rows only along a diagonal, where they cancel. Under a log link, a row
    that lies off it can then be predicted a million times too high. It pays only on many rows,
    where such tables grow fine enough to follow the diagonal.
    """
    components, X = fit.objective.layout.components, fit.objective.sample.block.X
    used = {each for c in components if c.kind == "product" for each in c.predictors}
    X, ranks = X[sample_numbers(len(X), TWIN_ROWS)], dict[Predictor, Floats]()
    for each in sorted(predictors, key=lambda each: each not in used):
        if len(each.coordinates):
            places = each.axis.positions(X)
            own = np.sort(places).searchsorted(places).astype(float)
            own -= own.mean()
            own /= max(float(np.linalg.norm(own)), 1)
            if all(abs(own @ other) <= TWINS for other in ranks.values()):
                ranks[each] = own
    return [each for each in predictors if each in ranks or not len(each.coordinates)]
