"""The search for a sum of shapes: its link, its components, and then its `lam`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.families.chosen import Positive, Proportion
from snugfit.families.family import Family
from snugfit.search.limits import may_have_limits, seeming_limits
from snugfit.search.monotone import without_cycles
from snugfit.search.rules import choose
from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.growth import start_growth
from snugfit.solvers.shapes.monotone import constrained
from snugfit.solvers.shapes.path import ShapesPath, at_lam, design_of, shapes_path
from snugfit.solvers.shapes.proposing import Plan
from snugfit.solvers.shapes.sample import Sample, draw_sample
from snugfit.solvers.shapes.validating import Scored, leaves_one_out, score
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.request import Request
from snugfit.spec.shapes import Shapes
from snugfit.terms.design import Design
from snugfit.terms.ranges import measure_ends
from snugfit.terms.shapes.choosing import find_predictors, named_predictors
from snugfit.terms.shapes.components import Component, product
from snugfit.validation.choice import Choice
from snugfit.validation.path import Problem

# A log link is tried on a target with a floor at 0 that varies by this share of its mean.
VARIED = 0.25
# Validation moves lam from 1 by this factor at a time, while the error falls by this share.
LAM_STEP, LAM_GAIN = 10**0.5, 0.005
MAX_LAM_STEPS = 10
# A fit memorises its rows if its validation error is this many times its training error.
MEMORISES = 2.0
# The table of an interaction that the user names may have this many cells.
MAX_NAMED_CELLS = 100_000


class Found(NamedTuple):
    """The chosen sum of shapes, and the linear model that it grew from."""

    choice: Choice
    line: Scored


def search_shapes(data: Dataset, problem: Problem, request: Request) -> Found:
    if problem.validation.kind == "folds" and leaves_one_out(problem.validation):
        # The folds were made for the line, and shapes do without them.
        problem = replace(problem, validation=replace(problem.validation, label="leave-one-out"))
    sample = draw_sample(problem)
    plan = _plan(data, sample, request)
    growth = start_growth(problem, sample, plan)
    line = growth.best
    growth.step()
    if request.shapes is None and (link := _link_to_try(data, sample)):
        linked = start_growth(replace(problem, family=link), sample, plan)
        linked.step()
        if linked.best.error < growth.best.error:
            growth = linked
    fit = growth.finish()
    if problem.signs is not None and request.shapes is None:
        line = score(problem, _constrained(problem, line.fit, design_of(problem, line.fit)))
    choice = _choose_lam(growth.problem, fit)
    choice.path.selection_bias = growth.proposer.max_selection_bias(fit)
    return Found(choice, line)


def _plan(data: Dataset, sample: Sample, request: Request) -> Plan:
    encoding = data.encoding
    shapes = without_cycles(request.shapes or Shapes(), request.monotone, encoding)
    ends = measure_ends(data.rows) if data.ends is None else data.ends
    weighted = sample.block._replace(weights=sample.weights)
    predictors = find_predictors(encoding, data.rows, weighted, ends, shapes)
    interactions: dict[object, Component] = {}
    for names in shapes.interactions or ():
        component = product(named_predictors(names, encoding, predictors))
        assert component is not None
        if (cells := int(np.prod([axis.cells for axis in component.axes]))) > MAX_NAMED_CELLS:
            raise SnugfitError(
                f"The interaction of {listed(names)} is a table of {cells:,} cells, and the limit "
                f"is {MAX_NAMED_CELLS:,}. Group their levels, or leave it out."
            )
        interactions[component.key] = component
    found = shapes.interactions is None and request.interactions is not False
    curves = [each for each in predictors if each.asked not in (None, "line", "levels")]
    listed_only = None if found else list(interactions.values())
    return Plan(predictors, listed_only, curves, keep_columns=request.shapes is not None)


def _link_to_try(data: Dataset, sample: Sample) -> Family | None:
    """A link that keeps to limits which the target seems to have."""
    target = data.target
    y = sample.block.y
    if not may_have_limits(data) or y.min() < 0:
        return None
    low, high = Positive.magnitudes
    if not (low < target.mean < high and (limits := seeming_limits(data.rows))):
        return None
    if limits[1] == 1:
        return Proportion() if y.std() > VARIED * min(target.mean, 1 - target.mean) else None
    return Positive() if y.std() > VARIED * target.mean else None


def _constrained(problem: Problem, fit: Posterior, design: Design) -> Posterior:
    assert design.prior is not None
    return constrained(fit, design.prior.tabulation, problem.signs)


def _choose_lam(problem: Problem, fit: Posterior) -> Choice:
    """Choose `lam`, which stays at 1 unless validation finds a clearly better value.

    The marginal likelihood has already set each penalty, but it assumes independent rows.

    It does where rows are not independent, as within groups.
    """
    design = design_of(problem, fit)
    if problem.penalty.lam is not None or problem.rule != "auto":
        return choose(problem, [shapes_path(problem, design)])
    prior = design.prior
    assert prior is not None
    fit = _constrained(problem, at_lam(fit, prior, 1.0), design)
    found, best = {1.0: score(problem, fit)}, 1.0
    validation = problem.validation
    for step in (LAM_STEP, 1 / LAM_STEP) if validation.structured or validation.holdout else ():
        lam = 1.0
        for _ in range(MAX_LAM_STEPS):
            before, lam = found[lam], float(f"{lam * step:.3g}")
            here = found[lam] = score(problem, at_lam(before.fit, prior, lam))
            # A penalty far too weak can grow for several steps before it changes anything.
            too_weak = step > 1 and here.error > MEMORISES * here.train_error
            if here.error < (1 - LAM_GAIN) * found[best].error:
                best = lam
            elif not (too_weak and here.error < (1 + LAM_GAIN) * found[best].error):
                break
        if best != 1:
            break
    return Choice(ShapesPath(problem, design, np.array([best]), [found[best]]), 0)
