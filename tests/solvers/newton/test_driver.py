"""The driver's rules, on objectives whose minima are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from snugfit.solvers.newton.driver import Point, Proposal, Step, minimise
from snugfit.solvers.newton.quasi_newton import Lbfgs


class Hyperbola(Step):
    """Σ sqrt(1 + (x - centre)²). Full Newton steps diverge from over 1 away from the centre."""

    def __init__(self, centres):
        self.centres, self.batches = centres, []

    def evaluate(self, problems, coef):
        self.batches.append(len(problems))
        offset = coef - self.centres[problems]
        root = np.sqrt(1 + offset**2)
        return Point(problems, coef, root.sum(axis=-1), root.sum(axis=-1), offset / root)

    def suboptimality(self, here):
        return np.abs(here.gradient).max(axis=-1) / 1e-10

    def propose(self, here):
        direction = -here.gradient * (1 + (here.coef - self.centres[here.problems]) ** 2) ** 1.5
        return Proposal(direction, -np.vecdot(here.gradient, direction))


@pytest.mark.parametrize("shape", [(1, 3), (9, 2), (5, 4, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_every_fit_reaches_its_own_minimum_from_where_full_steps_diverge(shape, seed):
    centres = 5 * np.random.default_rng(seed).normal(size=shape)
    start = np.zeros(shape)
    found = minimise(Hyperbola(centres), start, 500)
    assert found.converged.all()
    assert_allclose(found.coef, centres, atol=1e-9)
    assert_allclose(found.loss, shape[-1])
    assert not start.any()


def test_a_problem_that_has_converged_is_not_evaluated_again():
    step = Hyperbola(np.array([[30.0], [0.0]]))
    minimise(step, np.zeros((2, 1)), 100)
    assert step.batches[0] == 2
    assert set(step.batches[1:]) == {1}


def test_a_fit_that_runs_out_of_steps_says_so():
    found = minimise(Hyperbola(np.array([[30.0], [0.0]])), np.zeros((2, 1)), 2)
    assert found.converged.tolist() == [False, True]
    assert found.loss[0] < np.hypot(1, 30)


@pytest.mark.parametrize("direction", [None, np.nan])
def test_a_fit_with_no_usable_step_stays_put_and_says_so(direction):
    class Lost(Hyperbola):
        def propose(self, here):
            return direction and Proposal(np.full((1, 1), direction), np.ones(1))

    step = Lost(np.ones((1, 1)))
    found = minimise(step, np.zeros((1, 1)), 10_000)
    assert (found.coef.item(), found.converged.item()) == (0, False)
    assert len(step.batches) < 50


def test_a_new_step_needs_only_its_objective_and_its_direction():
    class Preconditioned(Step):
        def __init__(self):
            self.lbfgs = Lbfgs()

        def evaluate(self, problems, coef):
            value = np.array([rosen(coef[0])])
            return Point(problems, coef, value, value, rosen_der(coef[0])[None])

        def suboptimality(self, here):
            return np.abs(here.gradient).max(axis=1) / 1e-8

        def propose(self, here):
            direction = self.lbfgs.direction(here.gradient, lambda vector: vector / 500)
            return Proposal(direction, -np.vecdot(here.gradient, direction))

        def update(self, before, after, accepted):
            self.lbfgs.remember(before, after)

    found = minimise(Preconditioned(), np.zeros((1, 4)), 500)
    assert found.converged[0]
    assert_allclose(found.coef, 1, atol=1e-7)
